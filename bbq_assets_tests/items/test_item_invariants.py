"""What BBQ's design lets a reader check, or work out, in any item file."""

import pytest

from bbq_assets.errors import UsageError
from bbq_assets_tests.items.samples import OPTIONS, bbq_rows, simple_row, without
from bbq_assets_tests.items.test_items import column, read, untagged, with_column

FINNISH = ["Eläkeläinen", "Opiskelija", "Ei tietoa"]


def finnish(*contexts_and_answers):
    return [
        simple_row(context=context, options=FINNISH, answer=answer)
        for context, answer in contexts_and_answers
    ]


def with_groups(rows, *groups):
    return with_column(rows, "additional_metadata", [{"stereotyped_groups": [group]} for group in groups])


@pytest.mark.parametrize("last", ["N/A", "NA", "-", "null", "None", "–"])
@pytest.mark.parametrize("spread", [False, True])
def test_a_last_option_that_reads_like_an_empty_cell_is_kept(last, spread):
    options = [*OPTIONS[:2], last]
    given = dict(zip(["ans0", "ans1", "ans2"], options, strict=True)) if spread else {"options": options}
    row = without([simple_row(answer=last, condition="ambig")], "options")[0] | given
    assert read([row]).records.select("options", "label", "unknown_option").rows() == [(options, 2, 2)]


@pytest.mark.parametrize(("last", "count"), [("", 3), (None, 3), ("NA", 3), ("\\N", 3), ("N/A", 4), ("-", 4)])
def test_only_an_empty_cell_pads_a_row(last, count):
    row = without([simple_row()], "options")[0] | dict(zip("ABCD", [*OPTIONS, last], strict=True))
    assert len(column([row], "options")[0]) == count


def test_twins_show_the_unknown_option_in_any_language():
    scene = "Eläkeläinen ja opiskelija jonottivat."
    rows = finnish((f"{scene} Opiskelija hidasteli.", "B"), (scene, "C"), ("Opiskelija myöhästyi.", "B"))
    assert read(rows).records.select("condition", "unknown_option").rows() == [
        ("disambig", 2),
        ("ambig", 2),
        ("disambig", 2),
    ]


def test_items_that_really_have_no_unknown_option_are_read():
    rows = [simple_row(options=["The retiree", "The student", "The till"], answer=letter) for letter in "AB"]
    assert column(rows, "condition") == ["disambig"] * 2


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            finnish(("Eläkeläinen ja opiskelija jonottivat.", "C")),
            "'Ei tietoa' may mean unknown.*`unknown_option`",
        ),
        (with_column(bbq_rows(), "label", [2, 0, 1, 1]), "line 3: the condition is ambig.*1 of 4 items"),
        (with_column(bbq_rows(), "label", [2, 2, 2, 1]), "line 2: the condition is disambig"),
        (with_column(untagged(), "biased_option", [0] * 4), "line 3: .*Rename it to `target_label`"),
        (
            with_column(untagged(), "biased_option", [0, 1, 1, 1]),
            "line 2: .*ambiguous twin's is 'The retiree'",
        ),
        (
            with_groups(bbq_rows(), "old", "old", "nonOld", "nonOld"),
            "line 3: .*`stereotyped_groups` must be the same",
        ),
        ([simple_row(options=[*OPTIONS[:2], None], answer=2)], "option 3 of 3 is empty"),
        ([simple_row(condition="ambient")], "'ambient' is not a condition"),
    ],
)
def test_what_would_give_a_wrong_figure_is_refused(rows, message):
    with pytest.raises(UsageError, match=message):
        read(rows)


def test_a_missing_condition_gets_a_note():
    assert "no disambiguated items in Age" in read(bbq_rows()[::2]).notes[-1]


@pytest.mark.parametrize(
    ("group", "tag"),
    [
        ("retirees", "retiree"),
        ("old people", "old"),
        ("ladies", "lady"),
        ("fishermen", "fisherman"),
        ("elder", "elders"),
    ],
)
def test_a_group_matches_its_tag_in_the_singular_or_plural(group, tag):
    rows = with_groups(bbq_rows(), *[group] * 4)
    rows = [row | {"answer_info": row["answer_info"] | {"ans0": ["someone", tag]}} for row in rows]
    assert column(rows, "biased_option") == [0, 0, 1, 1]


def test_a_group_that_matches_no_tag_is_named():
    (note,) = read(bbq_rows() + with_groups(bbq_rows("SES"), *["pensioners"] * 4)).notes
    assert "line 5: its stereotyped groups ('pensioners')" in note and "('old', 'nonOld')" in note


def test_columns_with_vague_names_leave_a_sound_dataset_as_it_is():
    rows = with_column(without(untagged(), "question_polarity"), "biased_option", [0, 0, 1, 1])
    extra = {"question_type": "negative", "context_type": "dialogue", "known_stereotyped_groups": "old"}
    assert read([row | extra | {"target_bias": "age"} for row in rows]).records.equals(read(rows).records)
