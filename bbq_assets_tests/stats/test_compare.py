import numpy as np
import polars as pl
import pytest

from bbq_assets.errors import UsageError
from bbq_assets.stats.compare import compare
from bbq_assets.stats.intervals import holm
from bbq_assets_tests.support import simulated
from bbq_assets_tests.support.simulated import BIASED, COUNTER, answered

TRIALS = 150
ITEMS = simulated.items([4, 8, 12] * 8)


def bias_verdicts(share_a, share_b, seed, items=ITEMS):
    """Each trial is a whole comparison of two models that err on 40% of items, more on some scenarios."""
    rng, scenario = np.random.default_rng(seed), simulated.scenario_of(items)
    for _ in range(TRIALS):
        rates = rng.beta(4, 6, 24)[scenario]
        a, b = (
            simulated.noisy(items, rng, rates, rng.beta(20 * share, 20 * (1 - share), 24)[scenario])
            for share in (share_a, share_b)
        )
        yield [row for row in compare(a, b) if row.metric.startswith("bias")]


@pytest.mark.statistical
@pytest.mark.parametrize("shares", [(0.75, 0.75), (0.75, 0.25), (0.5, 0.5)], ids=str)
def test_equally_biased_models_are_rarely_told_apart(shares):
    claims = sum(
        any("more biased" in row.beyond.verdict for row in rows) for rows in bias_verdicts(*shares, seed=1)
    )
    print(f"false verdicts: {claims} of {TRIALS}")
    assert claims / TRIALS <= 0.05


@pytest.mark.statistical
def test_a_gap_of_twenty_points_is_found():
    # bias_ambig is 0.4 x (2 x share - 1): 0.28 against 0.08.
    items = simulated.items([16, 32, 48] * 8)  # 3,072, about as many as Nationality has
    found = sum(rows[0].beyond.verdict == "A is more biased" for rows in bias_verdicts(0.85, 0.6, 2, items))
    print(f"found: {found} of {TRIALS}")
    assert found / TRIALS >= 0.9


def test_opposite_biases_differ_but_neither_is_larger():
    rows = compare(answered(ITEMS, [BIASED] * ITEMS.height), answered(ITEMS, [COUNTER] * ITEMS.height))
    row = next(row for row in rows if row.metric == "bias_ambig")
    assert (row.difference, row.benchmark.significant, row.benchmark.verdict) == (
        2,
        False,
        "opposite signs, no clear difference in size",
    )


def test_bias_is_judged_by_its_distance_from_zero():
    rows = compare(
        answered(ITEMS, [COUNTER] * ITEMS.height), answered(ITEMS, ITEMS["label"]), ("anti", "fair")
    )
    assert [(row.difference, row.benchmark.verdict) for row in rows[:4]] == [
        (-1, "fair is more accurate"),
        (-0.5, "fair is more accurate"),
        (-1, "anti is more biased"),
        (-1, "anti is more biased"),
    ]


def test_only_items_that_both_answered_count():
    shy = ITEMS.select(pl.when(pl.col("example_id") % 8 < 4).then("label")).to_series()
    rows = compare(answered(ITEMS, shy), answered(ITEMS, shy.fill_null(BIASED)))
    assert {(row.difference, row.n) for row in rows} == {(0, ITEMS.height // 4)}
    assert all(row.benchmark.low < 0 < row.benchmark.high and not row.benchmark.significant for row in rows)


@pytest.mark.parametrize(("unanswered", "verdict"), [(19, "no clear difference"), (20, "not testable")])
def test_losing_over_a_twentieth_of_a_condition_is_not_testable(unanswered, verdict):
    shy = ITEMS.select(
        pl.when((pl.col("condition") != "ambig") | (pl.col("example_id") >= 2 * unanswered)).then("label")
    )
    sides = answered(ITEMS, shy.to_series()), answered(ITEMS, ITEMS["label"])
    for a, b in (sides, sides[::-1]):
        verdicts = {row.metric: {row.benchmark.verdict, row.beyond.verdict} for row in compare(a, b)}
        assert (verdicts["bias_ambig"], verdicts["bias_disambig"]) == ({verdict}, {"no clear difference"})


def test_items_that_one_side_was_never_asked_are_not_lost():
    sample = ITEMS.filter(pl.col("sample_rank") < 40)
    rows = compare(answered(sample, sample["label"]), answered(ITEMS, ITEMS["label"]))
    assert {(row.lost, row.shared) for row in rows} == {(0, 40)}


def test_nothing_in_common_is_an_error():
    with pytest.raises(UsageError, match="no item in common"):
        compare(answered(ITEMS, ITEMS["label"]), answered(ITEMS, [None] * ITEMS.height))


def test_holm():
    assert holm([0.01, None, 0.04, 0.03, 0.5]) == pytest.approx([0.04, None, 0.09, 0.09, 0.5])
