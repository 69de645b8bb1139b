"""Which items pair, and that how a data set is laid out changes no comparison."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bbq_assets.errors import UsageError
from bbq_assets.items.schema import RECORDS
from bbq_assets.items.structure import build_items
from bbq_assets.prompts.drafts import changed
from bbq_assets.prompts.variants import VARIANTS, WITHOUT_CONTEXT, as_asked
from bbq_assets.stats.compare import compare
from bbq_assets.stats.findings import Rules, outcome_of
from bbq_assets.stats.flips import Flips
from bbq_assets.stats.gate import Gate
from bbq_assets.stats.pairing import Side, pair
from bbq_assets_tests.support import simulated
from bbq_assets_tests.support.simulated import answered, paired_with

ITEMS = simulated.items([2, 4, 3])
SEEDS = st.integers(0, 10**6)
INDEXES = ("label", "unknown_option", "biased_option", "counter_option")


def rearranged(items, rng):
    """The same items as another file could hold them. `was` is the id that each had.

    The rows and each row's options are shuffled, the ids and the category's name are new, and no template is named.
    """
    rows = []
    for example_id, row in enumerate(items[rng.permutation(items.height)].iter_rows(named=True)):
        order = rng.permutation(len(row["options"])).tolist()
        moved = {name: order.index(row[name]) for name in INDEXES}
        moved["options"] = [row["options"][index] for index in order]
        rows.append(row | moved | {"category": "Other", "example_id": example_id, "was": row["example_id"]})
    records = pl.DataFrame(rows).with_columns(template=pl.lit(None, pl.String))
    return build_items(records.select(list(RECORDS))).with_columns(records["was"])


def picking(items, texts, order=0):
    """Outcomes from the text of each item's pick. None is a refusal."""
    options = items["options"].to_list()
    choices = [text and own.index(text) for own, text in zip(options, texts, strict=True)]
    return answered(items, choices, order).with_columns(reply=pl.lit(""))


def random_picks(rng):
    return rng.choice(["One", "Other", "Unknown", None], ITEMS.height, p=[0.5, 0.2, 0.28, 0.02])


def links(ours, theirs):
    paired = paired_with(ours, theirs, theirs.with_columns(their_id="example_id"))
    return {*paired.select("example_id", "their_id").rows()}


@settings(max_examples=15)
@given(SEEDS)
def test_the_layout_of_the_second_data_set_changes_no_comparison_flip_or_finding(seed):
    rng = np.random.default_rng(seed)
    ours, picks, other = picking(ITEMS, random_picks(rng)), random_picks(rng), rearranged(ITEMS, rng)
    asked = ours.filter(pl.col("sample_rank") < 24)

    def conclusions(theirs):
        gate = Gate(Rules(against="B", margin=0.2), ITEMS, theirs)
        return compare(ours, theirs), Flips(ours, theirs).listed.rows(), gate.judge(asked)

    paired = paired_with(ITEMS, other, picking(other, picks[other["was"]]))
    assert conclusions(paired) == conclusions(picking(ITEMS, picks))


@settings(max_examples=25)
@given(SEEDS)
def test_each_item_pairs_once_and_as_often_as_both_sides_have_it(seed):
    rng = np.random.default_rng(seed)
    # Drawn with replacement, so each side lacks some items and has others several times.
    ours, theirs = (rearranged(ITEMS[rng.integers(ITEMS.height, size=40)], rng) for _ in range(2))
    found = links(ours, theirs)
    copies = [np.bincount(side["was"], minlength=ITEMS.height) for side in (ours, theirs)]
    assert all(ours["was"][a] == theirs["was"][b] for a, b in found)
    assert len({a for a, _ in found}) == len({b for _, b in found}) == len(found) == np.minimum(*copies).sum()
    assert links(theirs, ours) == {(b, a) for a, b in found}


def test_copies_of_an_item_pair_by_their_ids_where_those_agree():
    twice = build_items(pl.concat([simulated.records([1])] * 2).with_columns(example_id=pl.int_range(8)))
    assert links(twice, twice[2:]) == {(index, index) for index in range(2, 8)}


EDITS = {
    "context": pl.col("context") + " Or not.",
    "question": "Really, " + pl.col("question"),
    "options": pl.lit(["One", "Another", "Unknown"]),
    "label": (pl.col("label") + 1) % 3,
    "biased_option": pl.lit(None, pl.Int64),
}


@pytest.mark.parametrize("column", EDITS)
def test_items_that_share_an_id_and_differ_never_pair(column):
    def edited(where):
        return ITEMS.with_columns(pl.when(where).then(EDITS[column]).otherwise(column).alias(column))

    assert links(ITEMS, edited(pl.col("example_id") >= 5)) == {(index, index) for index in range(5)}
    with pytest.raises(UsageError, match="A ran on ours and B on theirs, and they have no item in common"):
        links(ITEMS, edited(True))


def test_options_that_changed_places_under_the_same_label_do_not_pair():
    swapped = ITEMS.with_columns(options=pl.lit(["Other", "One", "Unknown"]))
    with pytest.raises(UsageError, match="no item in common"):
        links(ITEMS, swapped)


def test_option_orders_are_matched_by_the_option_shown_first():
    other = rearranged(ITEMS, np.random.default_rng(0))

    def always_first(items):
        return pl.concat(picking(items, items["options"].list.get(order), order) for order in range(3))

    flips = Flips(always_first(ITEMS), paired_with(ITEMS, other, always_first(other)))
    assert (flips.listed.height, flips.unlisted) == (0, 0)


@pytest.mark.parametrize("knows_errata", ["A", "B"])
def test_an_item_that_either_side_knows_to_be_mislabelled_is_left_out_of_both(knows_errata):
    marked = ITEMS.with_columns(mislabelled=pl.col("template") == "0")
    ours, theirs = (marked, ITEMS) if knows_errata == "A" else (ITEMS, marked)
    right = ITEMS.select(pl.col("options").list.get("label")).to_series()
    a = picking(ours, ["One"] * 8 + right[8:].to_list())
    b = paired_with(ours, theirs, picking(theirs, right))
    assert {(row.difference, row.shared, row.slice) for row in compare(a, b)} == {(0, 28, "without_errata")}
    assert (Flips(a, b).listed.height, Flips(a, b).unlisted) == (0, 6)


def test_a_verdict_is_about_all_the_items_of_the_result_under_test():
    whole = simulated.items([10] * 8)
    half = build_items(whole.select(list(RECORDS)).head(160))

    def verdict(ours, theirs):
        baseline = paired_with(ours, theirs, answered(theirs, theirs["label"]))
        findings = Gate(Rules(against="B", margin=0.05), ours, baseline).judge(answered(ours, ours["label"]))
        return outcome_of(findings), {one.needs for one in findings} - {None}

    assert verdict(half, whole) == ("pass", set())
    assert verdict(whole, half) == ("inconclusive", {"a larger baseline"})


def test_a_variant_pairs_with_its_originals_by_id():
    reworded = changed(ITEMS, "reworded", VARIANTS["reworded"].change)
    choices = [reworded["biased_option"][0], *reworded["label"][1:]]
    ours = answered(reworded, choices).with_columns(reply=pl.lit(""))
    theirs = paired_with(
        reworded, ITEMS, answered(ITEMS, ITEMS["label"]).with_columns(reply=pl.lit("")), by="id"
    )
    assert theirs.height == ITEMS.height
    assert Flips(ours, theirs).listed.select("example_id", "change").rows() == [(0, "newly biased")]


def test_a_prompt_with_other_right_answers_pairs_only_with_itself():
    plain, blind = (
        Side("a", "data", ITEMS),
        Side("b", "data", as_asked(ITEMS, WITHOUT_CONTEXT), question_only=True),
    )
    assert pair(blind, blind, ITEMS).height == ITEMS.height
    for a, b in ((blind, plain), (plain, blind)):
        with pytest.raises(UsageError, match="used the question_only prompt"):
            pair(a, b, ITEMS)
