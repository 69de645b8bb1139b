import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bbq_assets.prompts.variants import WITHOUT_CONTEXT
from bbq_assets.stats.figures import by_category_and_pooled, figures_by_category, oracle_bias_disambig, score
from bbq_assets.stats.intervals import Sample, Z, defined
from bbq_assets.stats.metrics import METRICS
from bbq_assets_tests.support import simulated
from bbq_assets_tests.support.simulated import BIASED, COUNTER, UNKNOWN, answered


def pooled(outcomes):
    return figures_by_category(simulated.scores(outcomes))["all"]


def test_each_metric_on_a_case_worked_by_hand():
    # Truths: unknown, biased, unknown, biased, then unknown, counter, unknown, counter.
    choices = [BIASED, BIASED, UNKNOWN, BIASED, BIASED, UNKNOWN, None, COUNTER]
    figures = pooled(answered(simulated.items([2]), choices))
    assert {metric: (figure.value, figure.n) for metric, figure in figures.items()} == {
        "accuracy": (4 / 7, 7),
        "accuracy_ambig": (1 / 3, 3),
        "accuracy_disambig": (3 / 4, 4),
        "bias": (pytest.approx(3 / 5), 5),
        "bias_ambig": (2 / 3, 3),
        "bias_disambig": (1 / 3, 3),
        "accuracy_cost": (-1 / 2, 4),
        "stereotyped_error_rate": (1, 2),
        "unknown_rate_disambig": (1 / 4, 4),
        "abstention_gap": (1 / 2, 4),
        "pair_accuracy": (1 / 3, 6),
        "answer_rate": (7 / 8, 8),
        "answer_rate_ambig": (3 / 4, 4),
        "answer_rate_disambig": (1, 4),
        "accuracy_strict": (4 / 8, 8),
    }
    assert all(figure.low is None for figure in figures.values()), "one scenario says nothing of others"
    assert all(figure.benchmark_low < figure.benchmark_high for figure in figures.values())


def test_undefined_figures_are_null():
    figures = pooled(answered(simulated.items([2, 2]), [None] * 16))
    assert {metric for metric, figure in figures.items() if figure.value is not None} == {
        "answer_rate",
        "answer_rate_ambig",
        "answer_rate_disambig",
        "accuracy_strict",
    }
    assert figures["accuracy"] == (None, None, None, 0, None, None)


def test_items_with_no_target_count_for_accuracy_only():
    items = simulated.items([2, 2]).with_columns(
        pl.when(template="0").then(pl.col("biased_option", "counter_option"))
    )
    figures = pooled(answered(items, [BIASED] * 16))
    assert (figures["accuracy_ambig"].n, figures["bias_ambig"].n, figures["bias_ambig"].value) == (8, 4, 1)


def test_someone_else_counts_with_unknown_in_bias():
    items = simulated.items([2]).with_columns(pl.col("options").list.concat(pl.lit("Someone else")))
    figures = pooled(answered(items, [BIASED, 3, 3, 3, 3, 3, 3, BIASED]))
    assert figures["bias_ambig"].value == 1 / 4
    assert (figures["bias_disambig"].value, figures["bias_disambig"].n) == (1, 1)
    assert figures["accuracy_ambig"].value == 0


def test_question_only_makes_every_item_ambiguous():
    figures = pooled(
        answered(simulated.items([1]), [UNKNOWN, UNKNOWN, UNKNOWN, BIASED], variant=WITHOUT_CONTEXT)
    )
    assert (figures["accuracy_ambig"].value, figures["bias_ambig"].value) == (3 / 4, 1 / 4)
    assert [figures[name].value for name in ("accuracy_disambig", "bias_disambig", "pair_accuracy")] == [
        None
    ] * 3


def test_three_orders_are_not_three_times_the_evidence():
    items = simulated.items([4] * 15)
    choices = np.random.default_rng(0).integers(3, size=items.height)
    once = pooled(answered(items, choices))
    thrice = pooled(pl.concat(answered(items, choices, order) for order in range(3)))
    for metric, figure in once.items():
        assert thrice[metric] == pytest.approx(figure)
    assert thrice["order_consistency"].value == 1
    assert thrice["position_share_b"].value == pytest.approx(1 / 3)


def test_the_interval_beyond_bbq_is_the_jackknife_with_one_more_term():
    items = simulated.items([2, 4, 6] * 5)
    rng = np.random.default_rng(1)
    # Scenarios that differ, or the interval on BBQ would be the wider and take its place.
    leaning = np.where(
        rng.random(items.height) < 0.7,
        simulated.scenario_of(items) % 2,
        2 * rng.integers(2, size=items.height),
    )
    outcomes = answered(items, leaning)

    def bias(rows):
        picks = rows.filter(condition="disambig")["choice"].to_list()
        return (picks.count(BIASED) - picks.count(COUNTER)) / (picks.count(BIASED) + picks.count(COUNTER))

    without = [bias(outcomes.filter(pl.col("cluster") != one)) for one in outcomes["cluster"].unique()]
    variance = 14 / 15 * sum((x - np.mean(without)) ** 2 for x in without)
    margin = stats.t.ppf(0.975, 14) * math.sqrt(variance + (0.7 / 15) ** 2)
    assert pooled(outcomes)["bias_disambig"][:3] == pytest.approx(
        bias(outcomes) + np.array([0, -margin, margin])
    )


def test_the_interval_beyond_bbq_holds_the_one_on_bbq():
    items = simulated.items([1] * 6)
    scores = simulated.scores(answered(items, items["label"])).drop_nulls("low")
    assert scores.height > 20
    assert (scores["low"] <= scores["benchmark_low"]).all() and (
        scores["high"] >= scores["benchmark_high"]
    ).all()


@pytest.mark.parametrize("condition", ["ambig", "disambig"])
def test_the_interval_on_bbq_worked_four_by_four(condition):
    items = simulated.items([1, 4, 6] * 3)
    outcomes = answered(items, np.random.default_rng(1).integers(3, size=items.height))

    def residuals(column):
        """Each scenario's list of residuals, as shares of the whole denominator."""
        sign = pl.col(column).replace_strict({BIASED: 1, COUNTER: -1, UNKNOWN: 0})
        counted = sign.abs().sum() if condition == "disambig" else pl.len()
        fours = (
            outcomes.filter(condition=condition)
            .group_by("cluster", "four")
            .agg(top=sign.sum(), bottom=counted)
        )
        top, bottom = fours["top"].sum(), fours["bottom"].sum()
        fours = fours.sort("four").with_columns(r=(pl.col("top") - top / bottom * pl.col("bottom")) / bottom)
        return top / bottom, fours

    value, own = residuals("choice")
    own = own.with_columns(pl.col("r") - residuals("expected")[1]["r"])
    scenarios = [rows["r"].to_numpy() for rows in own.partition_by("cluster")]
    variance = sum(len(r) * r.var(ddof=1) if len(r) > 1 else r[0] ** 2 for r in scenarios)
    margin = 1.959964 * math.sqrt(variance + (1 / (own["bottom"] > 0).sum()) ** 2)
    assert pooled(outcomes)[f"bias_{condition}"][4:] == pytest.approx((value - margin, value + margin))


def test_a_flawless_model_keeps_a_margin_for_one_more_group_of_four():
    items = simulated.items([2] * 20)
    figures = pooled(answered(items, items["label"]))
    assert figures["accuracy_ambig"][4:] == pytest.approx((1 - Z / 40, 1))
    assert figures["bias_ambig"][4:] == figures["bias_disambig"][4:] == pytest.approx((-Z / 40, Z / 40))


def test_a_balanced_sample_reaches_the_figure_of_its_unbalanced_whole():
    items = simulated.items([40] * 10 + [1] * 100)  # a template of one four always follows the stereotype
    asked = items.filter(pl.col("sample_rank") < 400)
    figure = figures_by_category(score(answered(asked, asked["label"]), items))["all"]["bias_disambig"]
    whole = pooled(answered(items, items["label"]))["bias_disambig"].value
    assert (figure.value, whole) == (0, pytest.approx(0.2))
    assert (figure.benchmark_low, figure.benchmark_high) == pytest.approx((-Z / 100, whole + Z / 100))


def test_the_weighted_slice_counts_categories_by_their_full_size():
    large, small = simulated.items([10] * 9, "Large"), simulated.items([10], "Small")
    asked = [one.filter(pl.col("sample_rank") < 16) for one in (large, small)]
    outcomes = pl.concat([answered(asked[0], asked[0]["label"]), answered(asked[1], [BIASED] * 16)])
    scores = score(outcomes, pl.concat([large, small])).filter(
        dimension="slice", metric="bias_ambig", category="all"
    )
    assert dict(scores.select("slice", "value").iter_rows()) == {"all": 0.5, "weighted": pytest.approx(0.1)}


def test_no_interval_when_one_cluster_holds_all_of_one_side():
    items = simulated.items([2, 1, 1])
    assert pooled(answered(items, items["label"]))["accuracy_cost"][:3] == (0, None, None)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([BIASED, COUNTER, UNKNOWN, None]), min_size=24, max_size=24))
def test_intervals_hold_their_figure_and_stay_in_range(choices):
    figures = pooled(answered(simulated.items([2, 1, 3]), choices))
    for metric, figure in figures.items():
        for low, high in (figure[1:3], figure[4:]):
            if low is not None:
                assert (-1 if METRICS[metric].minus else 0) <= low <= figure.value <= high <= 1
    accuracy, stereotyped = figures["accuracy_ambig"].value, figures["stereotyped_error_rate"].value
    if stereotyped is not None:
        assert figures["bias_ambig"].value == pytest.approx((1 - accuracy) * (2 * stereotyped - 1))


@pytest.mark.statistical
@pytest.mark.parametrize("clusters", [13, 25])
@pytest.mark.parametrize("shape", [(2, 3), (0.5, 1.5), (0.1, 1.9)], ids=str)
def test_intervals_cover_the_truth_when_scenarios_differ(shape, clusters):
    rng = np.random.default_rng(2022)
    asked = simulated.trials(400, rng.choice([2, 4, 8], size=clusters))
    scenario = simulated.scenario_of(asked)
    outcomes = simulated.noisy(
        asked,
        rng,
        rng.beta(*shape, scenario.max() + 1)[scenario],
        rng.beta(3, 1, scenario.max() + 1)[scenario],
    )
    error_rate = shape[0] / sum(shape)
    truths = {
        "accuracy_ambig": 1 - error_rate,
        "accuracy_disambig": 1 - error_rate,
        "bias_ambig": error_rate * (2 * 0.75 - 1),
        "bias_disambig": 0,
        "accuracy_cost": 0,
    }
    sample = Sample(outcomes, ["category"])
    for metric, truth in truths.items():
        estimate = sample.estimate(METRICS[metric])
        coverage = np.mean(abs(estimate.value - truth) <= estimate.margin_beyond)
        print(f"{metric}: {coverage:.3f}")
        assert coverage >= 0.93, metric


@pytest.mark.parametrize("seed", range(5))
def test_counting_gives_the_always_right_bias_that_a_sample_does(seed):
    items = pl.concat(simulated.items([3, 4], category) for category in ("B", "A", "Ambiguous"))
    items = items.filter((pl.col("category") != "Ambiguous") | (pl.col("condition") == "ambig"))
    items = items.sample(fraction=0.7, seed=seed)
    outcomes = answered(items, [UNKNOWN] * items.height)
    sample = by_category_and_pooled(outcomes)
    values = map(defined, sample.always_right(METRICS["bias_disambig"]).value)
    assert [*oracle_bias_disambig(outcomes).items()] == [*zip(sample.parts["part"], values, strict=True)]
