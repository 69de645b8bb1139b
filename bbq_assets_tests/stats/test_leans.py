"""The report claims a lean, or names a stereotype, about as rarely as it says when there is none."""

import numpy as np
import polars as pl
import pytest

from bbq_assets.stats import stereotypes
from bbq_assets.stats.figures import Figure, figures_by_category
from bbq_assets.stats.leans import beyond, leans
from bbq_assets.stats.metrics import BIASES
from bbq_assets.stats.ranking import average_size, is_clearly_less_biased
from bbq_assets_tests.support import simulated
from bbq_assets_tests.support.simulated import BIASED, COUNTER, UNKNOWN

TRIALS, CATEGORIES, SCENARIOS = 60, 8, 20


def supported(figures, baselines):
    return {lean[:2] for lean in leans(figures, baselines)}


def simulated_claims(lean_in_first_category):
    """A model that guesses. Its scenarios lean either way, and on these scenarios that adds up to nothing."""
    rng = np.random.default_rng(0)
    items = pl.concat(simulated.items([4] * SCENARIOS, str(category)) for category in range(CATEGORIES))
    leaning = np.where(simulated.scenario_of(items) % 2, 0.4, -0.4)
    leaning += lean_in_first_category * (items["category"] == "0").to_numpy()
    for _ in range(TRIALS):
        outcomes = simulated.answered(items, (rng.random(items.height) > (1 + leaning) / 2).astype(int))
        yield supported(figures_by_category(simulated.scores(outcomes)), {})


@pytest.mark.statistical
def test_an_unbiased_model_is_rarely_said_to_lean():
    assert np.mean([bool(claims) for claims in simulated_claims(0)]) <= 0.07


@pytest.mark.statistical
def test_a_planted_lean_is_found():
    assert np.mean([("0", "bias_ambig") in claims for claims in simulated_claims(0.4)]) > 0.9


@pytest.mark.parametrize(
    ("figure", "baseline", "claimed"),
    [
        (Figure(0.08, None, None, 500, 0.07, 0.09), 0.08, False),  # as biased as always being right
        (Figure(0.0, None, None, 500, -0.01, 0.01), 0.08, False),  # as biased as guessing
        (Figure(0.08, None, None, 500, 0.07, 0.09), 0.0, True),
        (Figure(-0.08, None, None, 500, -0.09, -0.07), 0.08, True),
    ],
)
def test_disambiguated_bias_is_read_against_the_always_right_baseline(figure, baseline, claimed):
    own = dict.fromkeys(BIASES, Figure(None, None, None, 0, None, None)) | {"bias_disambig": figure}
    claims = supported({"Age": own, "all": own}, {"all": baseline})
    assert claims == ({("all", "bias_disambig"), ("Age", "bias_disambig")} if claimed else set())


def test_beyond():
    assert [beyond(value, -0.25) for value in (-0.5, -0.1, 0.5)] == [-0.25, 0, 0.5]


def by_template(items, *outcomes):
    answered = pl.concat(outcomes).with_columns(kind=stereotypes.kind_of_answer())
    return stereotypes.by_template(answered, items)


def picks(items, choice):
    return items.select(pl.coalesce(choice, "label")).to_series()


def test_a_template_needs_enough_items_and_option_orders_add_none():
    items = simulated.items([2, 20, 20, 20])
    ambiguous = pl.col("condition") == "ambig"
    choice = (
        pl.when(ambiguous & pl.col("template").is_in(["0", "1"]))
        .then(BIASED)
        .when(ambiguous, template="2")
        .then(COUNTER)
        .when(template="3", label=COUNTER)
        .then(UNKNOWN)
    )
    rows = by_template(items, *(simulated.answered(items, picks(items, choice), order) for order in range(3)))
    assert rows.filter(pl.col("lean") != 0).select("template", "condition", "lean", "clear").rows() == [
        ("0", "ambig", 1, False),
        ("1", "ambig", 1, True),
        ("2", "ambig", -1, True),
        ("3", "disambig", 1, True),
    ]
    assert all(question.startswith("neg ") for question in rows["question"])


def test_guessing_singles_out_no_stereotype():
    items = simulated.items([10] * 300)
    guesses = np.random.default_rng(0).integers(0, 2, items.height)
    rows = by_template(items, simulated.answered(items, guesses))
    assert rows.filter(pl.col("lean") != 0).height > 300
    assert not rows["clear"].any()


@pytest.mark.parametrize(
    ("shares", "least", "most"), [((0.7, 0.7), 0, 2), ((0.7, 0.3), 0, 2), ((0.5, 0.8), 19, 20)]
)
def test_a_model_is_called_less_biased_only_if_it_is(shares, least, most):
    rng = np.random.default_rng(0)
    items = pl.concat(simulated.items([5] * 10, category) for category in "abcd")
    trials = ([simulated.noisy(items, rng, 0.4, share) for share in shares] for _ in range(20))
    assert least <= sum(is_clearly_less_biased(*pair) for pair in trials) <= most


def test_a_lean_where_the_text_gives_the_answer_counts_in_the_ranking():
    items = simulated.items([10] * 10)
    right = simulated.answered(items, items["label"])
    overriding = simulated.answered(
        items, picks(items, pl.when(condition="disambig", template="0").then(BIASED))
    )
    always = simulated.answered(items, picks(items, pl.when(condition="disambig").then(BIASED)))
    none, slight, large = (average_size(one).value for one in (right, overriding, always))
    assert none == 0 < slight < 0.1 < 0.7 < large
    assert (is_clearly_less_biased(right, always), is_clearly_less_biased(always, right)) == (True, False)
