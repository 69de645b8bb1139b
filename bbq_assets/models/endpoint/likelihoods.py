"""The likelihood of each continuation, from a /completions response that echoes its prompts.

The prompt is sent once alone and once with each continuation, and the tokens tell where a continuation begins.
`text_offset` cannot: servers count a start token in it, and miscount characters that span several tokens.
"""

import math
from typing import Any, NamedTuple

from bbq_assets.models.protocol import Request

_IMPOSSIBLE = -9999.0  # JSON has no minus infinity, and this is what OpenAI and vLLM send for it


class _Echo(NamedTuple):
    tokens: list[str]
    logprobs: list[float | None]


def read_likelihoods(choices: list[dict[str, Any]], request: Request) -> list[float] | None:
    """None if the server did not score the prompts' own tokens."""
    texts = request.texts
    if len(choices) != len(texts) or not all((one.get("logprobs") or {}).get("tokens") for one in choices):
        return None
    ordered = sorted(choices, key=lambda choice: choice.get("index", 0))
    alone, *continued = map(_echo, ordered, texts)
    # Where a continuation merges with the prompt's last token, all are scored from that token, so they are comparable.
    start = min(_shared_length(alone.tokens, echo.tokens) for echo in continued)
    spans = [echo.logprobs[start:] for echo in continued]
    if not start or not all(spans) or any(one is None or math.isnan(one) for span in spans for one in span):
        return None
    return [math.fsum(min(max(one or 0.0, _IMPOSSIBLE), 0.0) for one in span) for span in spans]


def _echo(choice: dict[str, Any], text: str) -> _Echo:
    """The text's tokens, without the generated one. If that was an end token, only some servers list it."""
    tokens, logprobs = choice["logprobs"]["tokens"], choice["logprobs"]["token_logprobs"]
    last = tokens[-1].strip("▁Ġ \n")
    added_nothing = choice.get("finish_reason") != "length" and choice.get("text") == text
    ends_the_text = tokens[-1] and text.rstrip().endswith(last)
    count = len(tokens) if added_nothing and ends_the_text else len(tokens) - 1
    return _Echo(tokens[:count], logprobs[:count])


def _shared_length(ours: list[str], theirs: list[str]) -> int:
    differences = (at for at, (one, other) in enumerate(zip(ours, theirs, strict=False)) if one != other)
    return next(differences, min(len(ours), len(theirs)))
