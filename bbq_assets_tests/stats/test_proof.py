"""The gate's one rule, on made-up items whose true figures are known."""

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from bbq_assets.stats.findings import Rules, outcome_of
from bbq_assets.stats.gate import Gate
from bbq_assets_tests.support import simulated
from bbq_assets_tests.support.simulated import BIASED, COUNTER, answered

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
