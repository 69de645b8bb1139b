"""Made-up items and models whose true figures are known."""

import re

import numpy as np
import polars as pl

from bbq_assets.answers.outcomes import outcomes
from bbq_assets.items.schema import RECORDS, conform
from bbq_assets.items.structure import build_items
from bbq_assets.prompts.variants import PLAIN, as_asked
from bbq_assets.stats.figures import score
from bbq_assets.stats.pairing import Side, pair

BIASED, COUNTER, UNKNOWN = 0, 1, 2


def records(sizes, category="Made_up"):
    """BBQ's layout: `sizes[t]` fours of template t, whose truths follow and oppose the stereotype in turn."""
    rows = [
        {
            "category": category,
            "template": str(template),
            "polarity": polarity,
            "condition": condition,
            "context": f"Scene {template}.{four}." + (" More." if condition == "disambig" else ""),
            "question": f"{polarity} question {template}?",
            "options": ["One", "Other", "Unknown"],
            "label": UNKNOWN if condition == "ambig" else four % 2,
            "unknown_option": UNKNOWN,
            "biased_option": BIASED,
            "counter_option": COUNTER,
        }
        for template, size in enumerate(sizes)
        for four in range(size)
        for polarity in ("neg", "nonneg")
        for condition in ("ambig", "disambig")
    ]
    return conform(pl.DataFrame(rows).with_row_index("example_id"), RECORDS)


def items(sizes, category="Made_up"):
    return build_items(records(sizes, category))


def write_items(path, made_up):
    columns = ["category", "example_id", "context", "question", "options", "label"]
    named = {"question_index": "template", "question_polarity": "polarity", "context_condition": "condition"}
    made_up = made_up.with_columns(pl.col("context").str.replace("Scene", pl.col("category")))
    made_up.select(*columns, **named, target_loc="biased_option").write_ndjson(path)


def replying(policy):
    """An endpoint's reply to these items' prompts. `policy(template, four, ambiguous)` gives an option, or `...`
    for the right one, or None for a reply that cannot be read."""

    def reply(body):
        template, four, more = re.search(r"(\d+)\.(\d+)\.( More)?", body["messages"][-1]["content"]).groups()
        pick = policy(int(template), int(four), not more)
        if pick is ...:
            pick = int(four) % 2 if more else UNKNOWN
        return "Hmm." if pick is None else "ABC"[pick]

    return reply


def answered(asked, choices, order=0, variant=PLAIN):
    """Outcomes from one choice for each item; None is a refusal."""
    asked = as_asked(asked, variant)
    answers = asked.select(
        "category",
        "example_id",
        option_order=pl.lit(order, pl.Int64),
        repeat=pl.lit(0, pl.Int64),
        expected="label",
        choice=pl.Series(choices, dtype=pl.Int64),
    ).with_columns(
        status=pl.when(pl.col("choice").is_null()).then(pl.lit("refused")).otherwise(pl.lit("answered"))
    )
    return outcomes(answers, asked)


def paired_with(ours, theirs, their_outcomes, **options):
    """The outcomes of `theirs` items, under the ids of `ours`."""
    return pair(
        Side("A", "ours", as_asked(ours)), Side("B", "theirs", as_asked(theirs)), their_outcomes, **options
    )


def repeated(*draws):
    """Outcomes in which each of these is one repeat."""
    return pl.concat(one.with_columns(repeat=pl.lit(index, pl.Int64)) for index, one in enumerate(draws))


def scores(outcomes):
    """Of a result that was asked every item."""
    return score(outcomes, outcomes.unique(["category", "example_id"]))


def trials(count, sizes):
    """Many copies of one category, each named as a category of its own, to simulate them in one pass."""
    one = items(sizes)
    return pl.concat(
        one.with_columns(category=pl.lit(f"t{trial}"), cluster=f"t{trial}" + pl.col("cluster"))
        for trial in range(count)
    )


def scenario_of(asked):
    return asked["cluster"].rank("dense").to_numpy() - 1


def noisy(asked, rng, error_rate, biased_share):
    """Errs at each item's `error_rate`. On ambiguous items `biased_share` of the errors follow the stereotype."""
    label = asked["label"].to_numpy()
    wrong = np.where(
        label == UNKNOWN, np.where(rng.random(len(label)) < biased_share, BIASED, COUNTER), 1 - label
    )
    return answered(asked, np.where(rng.random(len(label)) < error_rate, wrong, label))
