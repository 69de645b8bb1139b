"""From rendered prompts to the requests that a model is sent, and from its replies to rows of `completions`."""

import json
from collections.abc import Iterator, Mapping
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
from bbq_assets.store import batches, catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Prompted

_TRUTH = ("label", "unknown_option", "biased_option", "counter_option")


def requests_for(home: Home, prompted: Prompted, prompts: pl.DataFrame) -> list[Request]:
    """A request for each prompt. Identical prompts get the same key in the same repeat."""
    entry = prompted.entry
    build = _for_baselines if entry.backend.sees_answers else _to_score if entry.likelihood else _to_answer
    requests: list[Request] = []
    for rows in _with_items(home, prompted, prompts):
        # A question's repeats stand together, and share one copy of its prompt.
        rows = rows.with_columns(place=pl.struct(QUESTION_KEY).rle_id())
        once = build(prompted, rows.unique("place", keep="first", maintain_order=True))
        for place, repeat in rows.select("place", "repeat").iter_rows():
            # The keys are a stored format. None depends on the number of repeats, so raising it asks only the new ones.
            first = once[place]
            requests.append(first._replace(key=f"{first.key}-{repeat}", repeat=repeat) if repeat else first)
    return requests


def completions_of(
    home: Home,
    prompted: Prompted,
    prompts: pl.DataFrame,
    requests: list[Request],
    replies: Mapping[str, Reply],
) -> Iterator[pl.DataFrame]:
    """The `COMPLETIONS` of these prompts, in batches."""
    keys = pl.Series([request.key for request in requests])
    # Identical prompts were paid for once, so only the first row of each has the tokens.
    keyed = prompts.select(*ANSWER_KEY, key=keys, is_first=keys.is_first_distinct())
    fields = {"reply": "text", **{name: name for name in Reply.__annotations__ if name in COMPLETIONS}}
    first_label = None if prompted.style.template.shows_options else NO_LABELS
    for batch in _with_items(home, prompted, keyed):
        rows: list[Any] = [replies[key] for key in batch["key"]]
        if prompted.entry.likelihood:
            rows = list(map(_by_option, rows, _candidates(prompted, batch)))
        table = batch.with_columns(
            pl.Series(name, [row.get(field) for row in rows], COMPLETIONS[name].dtype)
            for name, field in fields.items()
        ).with_columns(
            pl.when("is_first").then(pl.col("input_tokens", "output_tokens")),
            first_label=pl.lit(EXACT_LETTER if prompted.entry.backend.sees_answers else first_label, TEXT),
        )
        yield conform(table, COMPLETIONS)


def _with_items(home: Home, prompted: Prompted, prompts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The prompts in batches, each with its item's options and truth."""
    items = catalog.items_of(home, prompted, [*ITEM_KEY, "options", "variant", *_TRUTH])
    for batch in prompts.iter_slices(batches.BATCH_ROWS):
        rows = batch.join(items, on=ITEM_KEY, maintain_order="left")
        yield rows.with_columns(count=options_shown().list.len())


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
