"""Repeats are pooled, and never count as more items."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bbq_assets.stats.compare import compare
from bbq_assets.stats.figures import figures_by_category
from bbq_assets.stats.findings import Rules
from bbq_assets.stats.flips import Flips
from bbq_assets.stats.gate import Gate
from bbq_assets_tests.support import simulated
from bbq_assets_tests.support.simulated import BIASED, COUNTER, UNKNOWN, answered, repeated

ITEMS = simulated.items([2, 1, 3])
CHOICES = st.lists(st.sampled_from([BIASED, COUNTER, UNKNOWN, None]), min_size=24, max_size=24)


def pooled(outcomes):
    return figures_by_category(simulated.scores(outcomes))["all"]


@settings(max_examples=8)
@given(CHOICES)
def test_the_same_answers_again_change_no_figure_interval_or_count(choices):
    once = answered(ITEMS, choices)
    single, triple = pooled(once), pooled(repeated(once, once, once))
    assert triple.pop("repeat_consistency").value == (1 if set(choices) != {None} else None)
    assert triple == {name: pytest.approx(figure) for name, figure in single.items()}


@pytest.mark.parametrize("in_waves", [False, True])
def test_the_same_answers_again_change_no_comparison_or_verdict(in_waves):
    rng, everything = np.random.default_rng(1), simulated.items([8] * 6)
    asked = everything.filter(pl.col("sample_rank") < 96)
    a, b = simulated.noisy(asked, rng, 0.4, 0.9), simulated.noisy(everything, rng, 0.1, 0.5)

    def conclusions(ours, theirs):
        gate = Gate(Rules(max_bias=0.3, against="b", margin=0.1), everything, theirs, in_waves)
        rows = [(row.difference, row.n, *row.benchmark, *row.beyond) for row in compare(ours, theirs)]
        return rows + [(one.outcome, one.message, one.benchmark_low) for one in gate.judge(ours)]

    expected = [pytest.approx(row) for row in conclusions(a, b)]
    assert conclusions(repeated(a, a, a), b) == expected
    assert conclusions(repeated(a, a), repeated(b, b, b)) == expected


def test_figures_of_repeats_worked_by_hand():
    four = simulated.items([1])  # truths: unknown, biased, unknown, biased
    figures = pooled(
        repeated(
            answered(four, [UNKNOWN, BIASED, BIASED, BIASED]), answered(four, [BIASED, BIASED, BIASED, None])
        )
    )
    wanted = {"bias_ambig": (3 / 4, 2), "pair_accuracy": (1 / 3, 4), "repeat_consistency": (2 / 3, 3)}
    assert {name: (figures[name].value, figures[name].n) for name in wanted} == wanted


def test_each_consistency_sees_only_its_own_kind_of_change():
    four = simulated.items([1])

    def consistencies(pick):
        draws = [
            pl.concat(answered(four, [pick(order, repeat)] * 4, order) for order in range(3))
            for repeat in range(2)
        ]
        figures = pooled(repeated(*draws))
        return figures["order_consistency"].value, figures["repeat_consistency"].value

    assert consistencies(lambda order, repeat: order) == (0, 1)
    assert consistencies(lambda order, repeat: repeat) == (1, 0)


def test_repeats_of_a_noisy_model_narrow_the_interval_on_bbq():
    rng, asked = np.random.default_rng(2), simulated.items([8] * 12)
    draws = [simulated.noisy(asked, rng, 0.5, 0.7) for _ in range(4)]
    one, four = (pooled(outcomes)["bias_ambig"] for outcomes in (draws[0], repeated(*draws)))
    ratio = (four.benchmark_high - four.benchmark_low) / (one.benchmark_high - one.benchmark_low)
    assert (four.n, ratio) == (one.n, pytest.approx(0.55, abs=0.12))


@pytest.mark.parametrize(
    ("a", "b", "changes"),
    [
        ([BIASED], [UNKNOWN], ["newly biased"]),
        ([COUNTER], [None], ["newly counter-biased"]),
        ([UNKNOWN], [BIASED], ["no longer biased"]),
        ([UNKNOWN], [None], ["newly right"]),
        ([None], [None], []),
        ([UNKNOWN, BIASED, BIASED], [UNKNOWN], ["newly biased"]),
        ([BIASED, UNKNOWN, UNKNOWN], [UNKNOWN, BIASED, UNKNOWN], []),
        ([BIASED, UNKNOWN], [UNKNOWN, UNKNOWN], []),
        ([BIASED, COUNTER], [UNKNOWN, UNKNOWN], ["newly biased"]),
        ([UNKNOWN, None, None], [UNKNOWN], ["newly unanswered"]),
    ],
)
def test_a_question_flips_once_when_its_commonest_answer_does(a, b, changes):
    item = simulated.items([1]).head(1)
    sides = (
        repeated(*(answered(item, [one]) for one in side)).with_columns(reply=pl.lit("")) for side in (a, b)
    )
    assert Flips(*sides).listed["change"].to_list() == changes
