"""The gate's one rule, on made-up items whose true figures are known."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom

from bbq_assets.stats.findings import Rules, outcome_of
from bbq_assets.stats.gate import Gate
from bbq_assets.stats.stopping import waves
from bbq_assets_tests.support import simulated
from bbq_assets_tests.support.simulated import BIASED, COUNTER, UNKNOWN, answered

ITEMS = simulated.items([6, 10, 14] * 2)


def verdict(outcomes, items=ITEMS, **rules):
    return outcome_of(Gate(Rules(min_answer_rate=0, **rules), items).judge(outcomes))


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.floats(0, 0.4), st.sampled_from([BIASED, COUNTER]))
def test_a_pass_on_every_item_holds_whatever_the_unread_replies_meant(seed, max_bias, meant):
    rng = np.random.default_rng(seed)
    picks = simulated.noisy(ITEMS, rng, 0.1, 0.8)["choice"].to_list()
    unread = rng.random(ITEMS.height) < 0.08
    as_read, truly = (
        answered(ITEMS, [fill if hidden else pick for pick, hidden in zip(picks, unread, strict=True)])
        for fill in (None, meant)
    )
    assert verdict(truly, max_bias=max_bias) != "inconclusive", "a whole category gets the plain verdict"
    if verdict(as_read, max_bias=max_bias) == "pass":
        assert verdict(truly, max_bias=max_bias) == "pass"


def test_a_group_of_mislabelled_items_is_not_judged():
    in_first = pl.col("template") == "0"
    items = ITEMS.with_columns(mislabelled=in_first, stereotyped_groups=in_first.cast(pl.String))
    assert verdict(answered(items, items["label"]), items, max_group_bias=0) == "pass"


@pytest.mark.parametrize("margin", [0.05, 0.1, 0.2])
def test_waves_that_agree_pass_only_once_they_would_have_met_a_regression(margin):
    """The fewest fours that hold a regression are those whose right answers all turn into the stereotype."""
    fours = 1000
    items = simulated.items([40] * 25)
    right = answered(items, items["label"])
    gate = Gate(Rules(against="old", margin=margin), items, right, in_waves=True)
    changed = round(fours * margin / 2) + 1
    turned = right.filter(label=COUNTER)["four"].unique().sort().tail(changed).to_list()
    worse = right.with_columns(
        choice=pl.when(pl.col("four").is_in(turned), label=COUNTER).then(BIASED).otherwise("choice")
    )
    assert outcome_of(gate.judge(worse)) == "fail"

    enough = next(
        asked
        for asked in waves(items.height)
        if outcome_of(gate.judge(right.filter(pl.col("sample_rank") < asked))) == "pass"
    )
    assert 0.001 < hypergeom.pmf(0, fours, changed, enough // 4) < 0.03


def test_a_difference_that_a_small_sample_cannot_give_is_not_a_fail():
    right = answered(ITEMS, ITEMS["label"])
    shy = right.with_columns(choice=pl.lit(UNKNOWN, pl.Int64))
    gate = Gate(Rules(against="old", margin=1), ITEMS, right)
    found = [
        next(one for one in gate.judge(asked) if one.figure == "bias_disambig difference")
        for asked in (shy.filter(pl.col("sample_rank") < 24), shy)
    ]
    assert [(one.outcome, one.needs) for one in found] == [("inconclusive", "more items"), ("fail", None)]
