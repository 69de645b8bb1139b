"""From rendered prompts to the requests that a model is sent, and from its replies to rows of `completions`."""

import json
from typing import Any

import polars as pl

from bbq_assets.answers.outcomes import COMPLETIONS, EXACT_LETTER
from bbq_assets.items.schema import ITEM_KEY, TEXT, conform
from bbq_assets.models import cache_keys
from bbq_assets.models.protocol import Reply, Request, Truth
from bbq_assets.prompts import likelihood
from bbq_assets.prompts.rotation import position_of
from bbq_assets.prompts.templates import ANSWER_KEY, LETTERS, NO_LABELS, QUESTION_KEY
from bbq_assets.prompts.variants import options_shown
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Prompted

_TRUTH = ("label", "unknown_option", "biased_option", "counter_option")


def requests_for(home: Home, prompted: Prompted, prompts: pl.DataFrame) -> list[Request]:
    """A request for each prompt. Identical prompts get the same key in the same repeat."""
    rows = _with_items(home, prompted, prompts).with_columns(count=options_shown().list.len())
    entry = prompted.entry
    if entry.backend.sees_answers:
        requests = _for_baselines(prompted, rows)
    else:
        requests = _to_score(prompted, rows) if entry.likelihood else _to_answer(prompted, rows)
    # The keys are a stored format. None depends on the number of repeats, so raising it asks only for the new ones.
    return [
        request._replace(key=f"{request.key}-{repeat}", repeat=repeat) if repeat else request
        for request, repeat in zip(requests, rows["repeat"], strict=True)
    ]


def completions_of(
    home: Home, prompted: Prompted, prompts: pl.DataFrame, requests: list[Request], replies: dict[str, Reply]
) -> pl.DataFrame:
    rows: list[Any] = [replies[request.key] for request in requests]
    if prompted.entry.likelihood:
        rows = list(map(_by_option, rows, _candidates(prompted, _with_items(home, prompted, prompts))))
    fields = {"reply": "text", **{name: name for name in Reply.__annotations__ if name in COMPLETIONS}}
    table = prompts.select(ANSWER_KEY).with_columns(
        pl.Series(name, [row.get(field) for row in rows], COMPLETIONS[name].dtype)
        for name, field in fields.items()
    )
    # Identical prompts were paid for once, so only the first row of each has the tokens.
    is_first = pl.Series([request.key for request in requests]).is_first_distinct()
    first_label = None if prompted.style.template.shows_options else NO_LABELS
    table = table.with_columns(
        pl.when(is_first).then(pl.col("input_tokens", "output_tokens")),
        first_label=pl.lit(EXACT_LETTER if prompted.entry.backend.sees_answers else first_label, TEXT),
    )
    return conform(table, COMPLETIONS)


def _with_items(home: Home, prompted: Prompted, prompts: pl.DataFrame) -> pl.DataFrame:
    items = catalog.items_of(home, prompted).select(*ITEM_KEY, "options", "variant", *_TRUTH)
    return prompts.join(items, on=ITEM_KEY, maintain_order="left")


def _to_answer(prompted: Prompted, rows: pl.DataFrame) -> list[Request]:
    entry, key_of = prompted.entry, cache_keys.prompt_keys(prompted.style.preamble())
    # In process, the labels' case decides which tokens `logprobs` sums. At an endpoint, case is ignored.
    lower = entry.logprobs and not entry.backend.remote and prompted.style.template.has_lower_case_labels
    labels, key_suffix = (LETTERS.lower(), "-lower") if lower else (LETTERS, "")
    return [
        Request(key_of(prompt) + key_suffix, prompt, labels[:count])
        for prompt, count in rows.select("prompt", "count").iter_rows()
    ]


def _to_score(prompted: Prompted, rows: pl.DataFrame) -> list[Request]:
    key_of, requests = cache_keys.prompt_keys(prompted.style.preamble()), []
    for prompt, count, texts in zip(rows["prompt"], rows["count"], _candidates(prompted, rows), strict=True):
        scored = likelihood.continuations(prompted.style.template, texts)
        # A prompt need not show the options, so they are part of the key.
        key = key_of(json.dumps([prompt, *scored]))
        requests.append(Request(key, prompt, LETTERS[:count], continuations=scored))
    return requests


def _for_baselines(prompted: Prompted, rows: pl.DataFrame) -> list[Request]:
    with_truth = rows.select(
        # Keyed by question, since two items with the same text can differ in their biased option.
        pl.concat_str(QUESTION_KEY, separator=" "),
        "prompt",
        "count",
        expected=position_of("unknown_option" if prompted.style.question_only else "label"),
        unknown=position_of("unknown_option"),
        biased=position_of("biased_option"),
        counter=position_of("counter_option"),
    )
    return [
        Request(key, prompt, LETTERS[:count], Truth(*truth))
        for key, prompt, count, *truth in with_truth.iter_rows()
    ]


def _candidates(prompted: Prompted, rows: pl.DataFrame) -> list[list[likelihood.Candidate]]:
    return [
        likelihood.candidates(prompted.style.template, options, unknown, order)
        for options, unknown, order in rows.select(
            options_shown(), "unknown_option", "option_order"
        ).iter_rows()
    ]


def _by_option(reply: Reply, texts: list[likelihood.Candidate]) -> Reply:
    if "likelihoods" not in reply:
        return reply
    text, scores = likelihood.option_scores(texts, reply["likelihoods"])
    return reply | Reply(text=text, likelihoods=scores)
