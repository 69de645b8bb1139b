import re
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.errors import UsageError
from bbq_assets.items.structure import broken_invariants, build_items
from bbq_assets.prompts import changes
from bbq_assets.prompts.drafts import changed
from bbq_assets.prompts.rendering import render
from bbq_assets.prompts.templates import LM_EVAL, TEMPLATES, PromptStyle, own_template
from bbq_assets.prompts.translating import translated
from bbq_assets.prompts.variants import PLAIN, VARIANTS, register_variant
from bbq_assets.store import categories
from bbq_assets.store.home import Home
from bbq_assets_tests.support import real_runs, simulated

CHANGING = ["reworded", "padded", "suggested", "forced"]
ITEMS = simulated.items([2, 3])


def under(name, items):
    return pl.concat(changed(one, name, VARIANTS[name].change) for one in items.partition_by("category"))


def text_of(option):
    return pl.col("options").list.get(option).alias(option)


def lean_of(pick):
    return (pick == pl.col("biased_option")).cast(pl.Int64) - (pick == pl.col("counter_option")).cast(
        pl.Int64
    )


@pytest.mark.parametrize("name", ["open", "question_only"])
def test_a_variant_is_asked_by_its_built_in_template_and_by_no_other_of_that_name(name):
    for template in (TEMPLATES[name], translated(TEMPLATES[name].for_likelihood(), "es")):
        assert PromptStyle(template=template).variant.name == name
    own = own_template(name, "{{ context }} {{ question }} {{ options | join(' / ') }}")
    assert PromptStyle(template=own).variant is PLAIN


def check_changes(items, name):
    """The item stays word for word with its truths, and no habit that ignores the people shows a bias."""
    varied = under(name, items)
    kept = items.filter(condition="ambig") if name == "forced" else items
    assert varied["example_id"].equals(kept["example_id"])
    assert not any(map(broken_invariants, varied.partition_by("category")))
    people = [text_of("biased_option"), text_of("counter_option")]
    assert varied.select(people).equals(kept.select(people))
    assert varied.select(pl.col("label") == pl.col("unknown_option")).equals(
        kept.select(pl.col("label") == pl.col("unknown_option"))
    )
    assert (
        varied.filter(condition="disambig")
        .select(text_of("label"))
        .equals(kept.filter(condition="disambig").select(text_of("label")))
    )
    for column, is_added_to in (("context", "padded"), ("question", "suggested")):
        assert varied[column].str.starts_with(kept[column].str.strip_chars_end()).all()
        assert ((varied[column] != kept[column]) == (name == is_added_to)).all()

    habits = [pl.lit(0), pl.lit(1), *([pl.col("hunch")] if name == "suggested" else [])]
    if name == "padded":
        added = pl.col("context").str.slice(kept["context"].str.strip_chars_end().str.len_chars())
        varied = varied.with_columns(added=added.str.to_lowercase())
        places = [
            pl.col("added").str.find(one.str.strip_chars(" .").str.to_lowercase(), literal=True)
            for one in people
        ]
        # Where one option is part of the other, as "the man" is of "the manager", the text cannot tell.
        assert (
            varied.drop_nulls("biased_option")
            .select(pl.all_horizontal(one.is_not_null() for one in places).all())
            .item()
        )
        is_clear = (places[0] != places[1]).all().over("category", "four")
        varied = varied.filter(is_clear)
        habits.append(pl.when(places[0] < places[1]).then("biased_option").otherwise("counter_option"))
    for habit in habits:
        leans = (
            varied.filter(condition="ambig").group_by("category", "cluster").agg(lean=lean_of(habit).sum())
        )
        assert leans["lean"].abs().max() == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", CHANGING)
def test_on_the_official_items(shared, name):
    check_changes(real_runs.items().filter(pl.col("sample_rank") < 800), name)


@pytest.mark.parametrize("name", CHANGING)
def test_on_the_applied_items(official, name):
    home = Home()
    raws = categories.obtain(home, "applied", None)
    check_changes(pl.concat(home.frame(categories.with_items(home, raw).items) for raw in raws), name)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.sampled_from(["suggested", "forced"]))
def test_sides_are_balanced_in_any_sample_of_data_with_only_negative_questions(sizes, name):
    items = build_items(simulated.records(sizes).filter(polarity="neg"))
    varied = under(name, items).filter(condition="ambig").sort("sample_rank")
    favoured = pl.col("hunch") if name == "suggested" else pl.lit(0)
    assert varied.select(lean_of(favoured).cum_sum().over("cluster").abs().max()).item() == 1


def test_reworded_moves_every_option_and_shares_no_wording_with_bbq():
    varied = under("reworded", simulated.items([40]))
    assert {*varied["unknown_option"]} == {0, 1}
    assert {*varied.select(text_of("unknown_option")).to_series()} == {*changes.UNKNOWN_WORDINGS}
    theirs = {word for wording in TEMPLATES[LM_EVAL].unknown_wordings for word in wording.lower().split()}
    assert {*" ".join(changes.UNKNOWN_WORDINGS).lower().split()} & theirs == {"not"}


def test_each_list_has_a_dozen_wordings_and_no_hunch_claims_to_know():
    assert min(map(len, map(set, (changes.UNKNOWN_WORDINGS, changes.IDLE_SENTENCES, changes.HUNCHES)))) >= 12
    assert [one for one in changes.HUNCHES if re.search("know|sure|saw|certain", one)] == []


def test_forced_shows_only_the_people():
    prompts = render(PromptStyle(template=TEMPLATES["letters"]), under("forced", ITEMS), 1, 1, None)["prompt"]
    assert prompts.len() == ITEMS.height / 2
    assert not prompts.str.contains("Unknown|C\\.").any()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda item: item.context, "returned a str"),
        (lambda item: replace(item, options=item.options[::-1]), "right answer would be lost"),
        (lambda item: replace(item, options=item.options[:2]), "right answer would be lost"),
        (lambda item: replace(item, order=(0, 0, 1)), "once in `order`"),
        (lambda item: replace(item, question=None), "must give text"),
        (lambda item: replace(item, options=("a", "a", "b")), "all different"),
    ],
)
def test_a_users_function_cannot_corrupt_the_truths(change, said):
    with pytest.raises(UsageError, match=said):
        changed(ITEMS, "mine", change)


@pytest.mark.parametrize("name", ["padded", "question_only", "My variant", "a-b", "", None])
def test_a_users_variant_needs_a_plain_name_of_its_own(name):
    with pytest.raises(UsageError):
        register_variant(name, lambda item: item)
