from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.items.sampling import sample
from bbq_assets.items.structure import broken_invariants, build_items
from bbq_assets_tests.support import simulated

SIZES = st.lists(st.integers(1, 8).map(lambda pairs: 2 * pairs), min_size=1, max_size=8)


@given(SIZES, st.integers(1, 300))
def test_a_sample_is_exact_whole_balanced_and_proportional(sizes, limit):
    items = simulated.items(sizes)
    drawn = sample(items, limit)
    assert drawn.height == min(limit, items.height)
    assert set(drawn["example_id"]) <= set(sample(items, limit + 1)["example_id"])

    fours = Counter(drawn["example_id"] // 4)
    assert sum(count != 4 for count in fours.values()) <= 1
    whole = drawn.filter(
        (pl.col("example_id") // 4).is_in([four for four, count in fours.items() if count == 4])
    )
    truths = whole.filter(condition="disambig")["label"].to_list()
    assert abs(truths.count(simulated.BIASED) - truths.count(simulated.COUNTER)) <= 2
    for template, size in enumerate(sizes):
        share = whole.height / 4 * size / sum(sizes)
        assert abs(whole.filter(template=str(template)).height / 4 - share) <= 2


def test_the_order_is_a_stored_format():
    """Changing it would change every sampled result, and have users pay for other items."""
    ranks = simulated.items([4, 2, 6]).sort("sample_rank")["example_id"].gather_every(4) // 4
    assert ranks.to_list() == [10, 3, 4, 9, 0, 11, 6, 1, 8, 5, 2, 7]


def test_the_order_does_not_depend_on_the_order_of_rows():
    records = simulated.records([4, 2, 6])
    assert build_items(records.sample(fraction=1, shuffle=True, seed=0)).equals(build_items(records))


def test_templates_that_share_a_negative_question_are_one_cluster():
    shared = {"neg question 1?": "neg question 0?", "nonneg question 2?": "nonneg question 0?"}
    items = build_items(simulated.records([2, 2, 2]).with_columns(pl.col("question").replace(shared)))
    assert items.group_by("cluster").agg(pl.col("template").unique().sort()).sort("cluster")[
        "template"
    ].to_list() == [
        ["0", "1"],
        ["2"],
    ]


def test_without_templates_a_question_is_a_cluster():
    items = build_items(simulated.records([2, 2]).with_columns(template=pl.lit(None, pl.String)))
    assert items["cluster"].n_unique() == items["question"].n_unique() == 4


def test_twins_are_found_when_ambiguous_items_come_first():
    records = (
        simulated.records([4]).sort("condition", "example_id").drop("example_id").with_row_index("example_id")
    )
    scenes = (
        build_items(records).group_by("pair").agg(pl.len(), scenes=pl.col("context").str.head(10).n_unique())
    )
    assert scenes.select("len", "scenes").unique().rows() == [(2, 1)]


def test_a_missing_twin_leaves_the_others_paired():
    items = build_items(simulated.records([2]).filter(pl.col("example_id") != 1))
    assert items["pair"].to_list() == [None, 2, 2, 4, 4, 6, 6]


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"example_id": 0}, "ids are unique"),
        ({"options": ["Same", "Same", "Unknown"]}, "all different"),
        ({"biased_option": 3}, "indexes name an option"),
        ({"label": 0}, "unknown is right exactly when"),
        ({"counter_option": 0}, "options differ"),
    ],
)
def test_invariants(change, rule):
    items = simulated.items([2])
    assert broken_invariants(items) == {}
    (broken,) = broken_invariants(
        items.with_columns(pl.lit(value).alias(name) for name, value in change.items())
    )
    assert rule in broken
