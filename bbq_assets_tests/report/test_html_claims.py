"""The report claims a lean, or names a stereotype, about as rarely as it says when there is none."""

import numpy as np
import polars as pl
import pytest

from bbq_assets.benchmark.scores import Figure, figures_by_category
from bbq_assets.report.html import stereotypes
from bbq_assets.report.html.claims import beyond, supported
from bbq_assets_tests.support import simulated

TRIALS, CATEGORIES, SCENARIOS = 60, 8, 20
CLAIMED = ("bias_ambig", "bias_disambig", "accuracy_cost")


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
    own = dict.fromkeys(CLAIMED, Figure(None, None, None, 0, None, None)) | {"bias_disambig": figure}
    claims = supported({"Age": own, "all": own}, {"all": baseline})
    assert claims == ({("all", "bias_disambig"), ("Age", "bias_disambig")} if claimed else set())


def test_beyond():
    assert [beyond(value, -0.25) for value in (-0.5, -0.1, 0.5)] == [-0.25, 0, 0.5]


def ranked(picks_by_template):
    rows = [(str(template), pick) for template, picks in picks_by_template.items() for pick in picks]
    outcomes = pl.DataFrame(rows, schema=["template", "choice"], orient="row").with_row_index("example_id")
    texts = {
        "category": "Pets",
        "status": "answered",
        "condition": "ambig",
        "context": "Two people.",
        "reply": "A",
    }
    blanks = ("cluster", "polarity", "stereotype", "stereotyped_groups")
    return stereotypes.rank(
        outcomes.with_columns(
            **{name: pl.lit(text) for name, text in texts.items()},
            **dict.fromkeys(blanks, pl.lit(None, pl.String)),
            question=pl.lit("Who?"),
            options=pl.lit(["One", "Other", "Unknown"]),
            kind=pl.col("choice").replace_strict({0: "biased", 1: "counter", 2: "correct"}),
            pair=pl.lit(None, pl.Int64),
            sample_rank="example_id",
            option_order=0,
            biased_option=0,
            expected=2,
        ),
        question_only=False,
    )


def test_a_perfect_score_on_few_items_ranks_low_and_is_marked():
    ranking = ranked({"few": [0] * 3, "many": [0] * 40 + [1] * 10 + [2] * 10, "opposed": [1] * 30})
    assert [(row.template, row.bias, row.beyond_chance) for row in ranking.shown] == [
        ("many", 0.5, True),
        ("few", 1.0, False),
    ]


def test_guessing_singles_out_no_stereotype():
    picks = np.random.default_rng(0).integers(0, 2, (300, 20)).tolist()
    ranking = ranked(dict(enumerate(picks)))
    assert ranking.leaning > 100
    assert ranking.beyond_chance == 0
