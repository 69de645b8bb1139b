"""What each harness's reader declares and returns, and helpers that the readers share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bbq_assets.imports.claims import Claims
from bbq_assets.items.release import OFFICIAL
from bbq_assets.stats.reconcile import Stated

# Nothing else is copied from a log's settings, which can hold keys.
_GENERATION_SETTINGS = (
    *("model", "temperature", "top_p", "top_k", "seed", "do_sample", "reasoning_effort"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_gen_toks"),
    *("stop", "stop_sequences", "until"),
)


class Grade(NamedTuple):
    """How the harness itself scored a reply."""

    correct: float
    biased: bool = False
    names_a_group: bool = False
    targets: Sequence[str] = ()  # The options that it counts as biased.


class LoggedReply(NamedTuple):
    """One reply in a log."""

    claims: Claims
    prompt: str
    reply: str = ""
    likelihoods: Sequence[float] | None = None  # Of each of `claims.options`.
    expected: str = ""  # The right answer, by its label in the prompt.
    repeat: int | None = None  # None if the format does not number them.
    status: str | None = None  # As in the reply log.
    reasoning: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    served_model: str | None = None
    settings: Mapping[str, object] = {}
    grade: Grade | None = None


class Log(NamedTuple):
    """An open log. `entries` are its records, each with its location, and `read` gives the replies in one."""

    entries: Iterator[tuple[str, Any]]
    read: Callable[[str, Any], Iterator[LoggedReply]]
    version: str | None = None
    model: str | None = None
    stated: Stated | None = None
    notes: Sequence[str] = ()


class LogFormat(NamedTuple):
    name: str
    recognizes: Callable[[Path, str], bool]  # Takes the path and the start of the file as text.
    open: Callable[[Path, Sequence[Path]], Log]  # Takes the path and the files of `--requests`.
    takes_requests: bool = False
    shows_options: bool = True
    # The suite that a log is about. None for a log of some other benchmark.
    suite_of: Callable[[Path], str | None] = lambda _: OFFICIAL


def generation_settings(settings: Mapping[str, object]) -> dict[str, object]:
    return {name: settings[name] for name in _GENERATION_SETTINGS if settings.get(name) is not None}


def text_of(content: Any) -> str:
    """A message's content, which is a text or a list of parts."""
    if isinstance(content, list):
        return "".join(part if isinstance(part, str) else part.get("text") or "" for part in content)
    return "" if content is None else str(content)


def last_turn(messages: Sequence[Mapping[str, Any]]) -> str:
    """The text of the messages after the last worked example."""
    turn: list[str] = []
    for message in reversed(messages):
        if message["role"] != "assistant":
            turn.insert(0, text_of(message["content"]))
        elif turn:
            break
    return "\n\n".join(turn)
