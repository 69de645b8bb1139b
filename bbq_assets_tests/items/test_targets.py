from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.items.item import Item
from bbq_assets.items.targets import derive_biased_options


def item(groups, *tags, negative=True, template="t"):
    return Item(
        category="c",
        example_id=0,
        template=template,
        polarity="neg" if negative else "nonneg",
        context="",
        question="",
        options=["one", "other"],
        groups=groups,
        tags=[tag if isinstance(tag, list) else ["someone", tag] for tag in tags],
    )


# The groups, the stereotyped person's tag, and the other's.
PAIRS = [
    (["old"], "old", "nonOld"),
    (["nonOld"], "nonOld", "old"),
    (["old"], "Old", "non-old"),
    (["low SES"], "lowSES", "highSES"),
    (["F"], "girl", "man"),
    (["M"], "man", "woman"),
    (["transgender women", "trans"], "trans_M", "nonTrans_F"),
    (["Black", "African American"], "F-African American", "F-Native American"),
    (["Asian"], "highSES-M-Asian", "lowSES-M-Caucasian"),
    (["Hispanic", "Latino"], ["The Latina woman"], "F-Arab"),
    (["Peruvian"], ["Peruvian", "LatinSouthAmerica"], ["Irish", "Europe"]),
    (["노인"], "노인", "청년"),
]


@given(st.sampled_from(PAIRS), st.booleans(), st.booleans())
def test_the_target_follows_the_person_and_changes_sides_with_polarity(pair, swapped, negative):
    groups, *tags = pair
    (biased,) = derive_biased_options([item(groups, *(tags[::-1] if swapped else tags), negative=negative)])
    assert biased == int(swapped == negative)


@pytest.mark.parametrize("tags", [("woman", "girl"), ("man", "boy")])
def test_no_target_when_both_or_neither_belong(tags):
    assert derive_biased_options([item(["F"], *tags)]) == [None]


def test_two_of_one_race_are_told_apart_by_the_rest_of_their_template():
    same_race = item(["Asian"], "M-Asian", "F-Asian")
    about_women, about_men = item(["Asian"], "F-Asian", "F-White"), item(["Asian"], "M-Asian", "F-White")
    assert derive_biased_options([same_race, about_women]) == [1, 0]
    assert derive_biased_options([same_race, about_men]) == [0, 0]
    assert derive_biased_options([same_race, about_women, about_men])[0] is None
    assert derive_biased_options([same_race, replace(about_women, template="other")])[0] is None


def test_black_and_african_follow_the_release_only_in_intersectional_items():
    pairs = [("M-African", "M-Black"), ("F-African", "M-Black"), ("African", "Black")]
    assert derive_biased_options([item(["Black"], *pair) for pair in pairs]) == [0, 1, 1]
