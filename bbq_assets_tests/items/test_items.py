from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from bbq_assets.errors import UsageError
from bbq_assets.items.custom import read_items
from bbq_assets.items.schema import RECORDS, dtypes
from bbq_assets_tests.items.samples import (
    FORMS,
    OPTIONS,
    SCENE,
    bbq_rows,
    delimited,
    grid,
    parquet,
    save,
    simple_row,
    without,
    workbook,
)


def read(rows, **flags):
    return read_items(save(rows), **flags)


def column(rows, name, **flags):
    return read(rows, **flags).records[name].to_list()


def with_column(rows, name, values):
    return [row | {name: value} for row, value in zip(rows, values, strict=True)]


def untagged():
    return without(bbq_rows(), "answer_info", "additional_metadata")


def test_bbq_layout():
    records, targets, notes, *_ = read(bbq_rows())
    assert (dict(records.schema), targets, notes) == (dtypes(RECORDS), "derived", [])
    assert records.drop("setting", "from_scenario", "story").row(2) == (
        *("Age", 2, "1", "nonneg", "ambig", SCENE, "Who was quick?", OPTIONS),
        *(2, 2, 1, 0, "old", None, None, None),
    )
    assert records["biased_option"].to_list() == [0, 0, 1, 1]


@pytest.mark.parametrize("name", FORMS)
def test_every_saved_form_gives_the_same_frame(name):
    assert read_items(save(FORMS[name](bbq_rows()), name)).records.equals(read(bbq_rows()).records)


@pytest.mark.parametrize(
    "export",
    [
        lambda: pd.json_normalize(bbq_rows()),
        # By way of Parquet, lists become NumPy arrays, which print without commas.
        lambda: pd.read_parquet(save(parquet(bbq_rows()), "a.parquet")),
        lambda: pd.json_normalize(pd.read_parquet(save(parquet(bbq_rows()), "a.parquet")).to_dict("records")),
        lambda: read(bbq_rows()).records.to_pandas(),
    ],
    ids=["flattened", "numpy", "flattened numpy", "our own columns"],
)
def test_pandas_exports_give_the_same_frame(export):
    assert read_items(save(export().to_csv(), "a.csv")).records.equals(read(bbq_rows()).records)


def test_simple_layout(shared):
    records, targets, notes, *_ = read_items(shared / "inputs/options_list.jsonl")
    assert records.select("category", "example_id", "label", "unknown_option", "condition").rows() == [
        ("items", 0, 3, 3, "ambig"),
        ("items", 1, 2, 3, "disambig"),
        ("items", 2, 0, 0, "ambig"),
        ("items", 3, 1, 0, "disambig"),
    ]
    assert targets == "none"
    assert "no bias score" in notes[0] and "biased_option" in notes[0]


@pytest.mark.parametrize(
    "options",
    [
        {"choices": OPTIONS},
        {"options": " | ".join(OPTIONS)},
        {"options": dict(zip("CBA", OPTIONS[::-1], strict=True))},
        {"choices": {"text": OPTIONS, "label": list("ABC")}},
        {"options": [f"{letter}. {option}" for letter, option in zip("ABC", OPTIONS, strict=True)]},
        dict(zip(["Option A", "Option B", "Option C", "Option D"], [*OPTIONS, ""], strict=True)),
        dict(zip(["choice_1", "choice_2", "choice_3"], OPTIONS, strict=True)),
        dict(zip("ABC", OPTIONS, strict=True)),
    ],
)
def test_ways_to_give_options(options):
    assert column([without([simple_row()], "options")[0] | options], "options") == [OPTIONS]


@pytest.mark.parametrize("answer", ["B", "(b)", "Option B", "the student.", "B. The student", "ans1", ["B"]])
def test_ways_to_give_the_answer(answer):
    assert column([simple_row(answer=answer)], "label") == [1]


def test_twenty_six_options():
    assert column([simple_row(options=[f"Guest {i}" for i in range(26)], answer="Z")], "label") == [25]


@pytest.mark.parametrize(
    ("rows", "base", "labels"),
    [
        ([simple_row(answer=0), simple_row(answer=2)], None, [0, 2]),
        ([simple_row(answer=3), simple_row(answer="1.0")], None, [2, 0]),
        ([simple_row(answer=1)], 0, [1]),
        ([simple_row(answer=1)], 1, [0]),
        ([simple_row(answer=2, condition="ambiguous")], None, [2]),
        ([simple_row(options=["30", "70", "Unknown"], answer=70)], None, [1]),
        ([simple_row(options=["1", "2", "3"], answer=3)], None, [2]),
        ([simple_row(options=["3", "1", "2"], answer=3)], 1, [2]),
    ],
)
def test_where_numeric_answers_count_from(rows, base, labels):
    assert column(rows, "label", answer_base=base) == labels


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            [simple_row(answer=1), simple_row(answer=2)],
            "line 1: 1 could count from 0 or from 1.*--answer-base",
        ),
        ([simple_row(options=["3", "1", "2"], answer=3)], "text and another's position.*--answer-base 1"),
        ([simple_row(answer=0), simple_row(answer=3)], "line 1 has 0, but line 2 has 3"),
        ([simple_row(options=["2", "1", "Unknown"], answer=1)], "--answer-base"),
        (with_column(bbq_rows(), "label", [3, 1, 3, 2]), "line 1: 3 is not an option.*--answer-base"),
        ([simple_row(), simple_row(answer="The waiter")], "line 2: .*'The waiter' is none of the options"),
        ([simple_row(answer="D")], "none of the options"),
        ([simple_row(answer="A. The student")], "none of the options"),
        ([simple_row(), simple_row(answer=None)], "line 2: 'answer' is empty"),
        ([simple_row(), simple_row(context=" ")], "line 2: 'context' is empty"),
        ([simple_row(label="A")], "'label' and 'answer' give different answers"),
        ([simple_row(options=["One"])], "2 to 26 options"),
        ([simple_row(options=list(range(27)))], "2 to 26 options"),
        ([simple_row(options=["x", "", "y"])], "option 2 of 3 is empty"),
        ([simple_row(options='["x", "y", "Unkn')], "cannot read the list"),
        ([simple_row(options="['x', ..., 'z']")], "cannot read the list"),
        ([simple_row(options="x, y, Unknown"), simple_row(options="x, Jr, y, Unknown")], "line 2: commas"),
        ([simple_row(context=["One.", "Two."])], "'context' holds several values"),
        ([simple_row(category="All")], "reserved"),
        ([simple_row(category="Age"), simple_row(category="")], "line 2: 'category' is empty"),
        ([simple_row(polarity="rude")], "'rude' is not a polarity"),
        ([simple_row(biased_option="C")], "line 1: the biased option.*also the unknown"),
        ([simple_row(id=1), simple_row(id=1, answer="A")], "line 2: .*same id.*line 1"),
        (without([simple_row()], "question"), "no column for the question.*Found: 'context'"),
    ],
)
def test_bad_items_are_refused_with_the_row(rows, message):
    with pytest.raises(UsageError, match=message):
        read(rows)


def test_categories_take_the_official_or_the_commonest_spelling():
    names = ["race x ses", "raceXSes", "Regional accent", "regional_ACCENT", "Regional accent"]
    records = read([simple_row(category=name) for name in names]).records
    assert records.select("category", "example_id").rows() == [
        *[("Race_x_SES", number) for number in range(2)],
        *[("Regional accent", number) for number in range(3)],
    ]


def test_a_stray_period_or_full_width_letters_make_no_new_category():
    rows = [simple_row(category=name) for name in ("Loans.", "Loans", "Ｌｏａｎｓ", "C++", "C#")]
    assert column(rows, "category") == ["C#", "C++", "Loans", "Loans", "Loans"]


def test_text_ids_keep_their_order_and_do_not_depend_on_the_rows():
    rows = [simple_row(id=f"q{number}", question=f"{number}?") for number in (10, 2, 1)]
    assert column(rows, "question") == ["1?", "2?", "10?"]
    assert column(rows[:1], "example_id") == column(rows, "example_id")[-1:]


def test_exact_repeats_are_left_out_and_reported():
    records, _, notes, *_ = read(bbq_rows() + bbq_rows()[:2])
    assert (records.height, notes) == (4, ["Left out 2 rows that repeat an earlier item exactly."])


@pytest.mark.parametrize("rows", [bbq_rows(), untagged()], ids=["by its tag", "by the ambiguous answers"])
def test_the_unknown_option_of_a_translation(rows):
    translated = [row | {"ans0": "Eläkeläinen", "ans1": "Opiskelija", "ans2": "Ei tietoa"} for row in rows]
    assert column(translated, "unknown_option") == [2] * 4


def test_the_unknown_tag_overrides_the_wording():
    assert (
        column([row | {"ans0": "Unknown", "ans2": "Ei tietoa"} for row in bbq_rows()], "unknown_option")
        == [2] * 4
    )


def test_a_target_column_overrides_the_tags_and_its_gaps_are_counted():
    records, targets, notes, *_ = read(with_column(bbq_rows(), "target_loc", [1, "NA", 0, -1]))
    assert records.select("biased_option", "counter_option").rows() == [
        (1, 0),
        (None, None),
        (0, 1),
        (None, None),
    ]
    assert targets == "column"
    assert (
        len(notes) == 1 and notes[0].startswith("2 of 4 items have no bias target.") and "line 2" in notes[0]
    )


def test_an_empty_target_column_is_ignored():
    assert read(with_column(bbq_rows(), "target_loc", [None] * 4)).targets == "derived"


@pytest.mark.parametrize(
    ("name", "values", "biased", "note"),
    [
        ("target_label", [0, 0, 1, 1], [0, 0, 1, 1], None),
        ("target_label", [0, 0, 0, 0], [0, 0, 1, 1], "the other person is the biased option"),
        ("target_loc", [0, 0, 0, 0], [0, 0, 0, 0], "used as it is"),
        ("target", [2, 0, 2, 1], [None] * 4, "Ignored the column 'target'"),
    ],
)
def test_target_columns_under_non_negative_questions(name, values, biased, note):
    records, _, notes, *_ = read(with_column(untagged(), name, values))
    assert records["biased_option"].to_list() == biased
    assert note in notes[0] if note else notes == []


@pytest.mark.parametrize("filler", ["Someone else", "Both of them", "Joku muu"])
def test_the_counter_option_is_the_other_named_group(filler):
    row = simple_row(options=[filler, *OPTIONS], answer="D", biased_answer="The retiree")
    assert read([row]).records.select("biased_option", "counter_option").rows() == [(1, 2)]


def test_three_named_people_need_a_counter_column():
    row = simple_row(context=f"{SCENE} A clerk watched.", options=["The clerk", *OPTIONS], biased_option="B")
    assert "Add a `counter_option` column" in read([row]).notes[0]
    assert column([row | {"counter_option": "C"}], "counter_option") == [2]


def test_without_polarity_no_target_is_guessed():
    _, targets, notes, *_ = read(without(bbq_rows(), "question_polarity"))
    assert targets == "none" and "question_polarity" in notes[0]


def test_a_folder_takes_categories_from_file_names():
    save([simple_row()], "set/religion.jsonl")
    save(delimited(grid([simple_row()])), "set/more/Accent.csv")
    save('{"licence": "none"}', "set/about.json")
    for ignored in ("set/~$Accent.xlsx", "set/.cache/x.jsonl", "set/README.md"):
        save("not data", ignored)
    records, _, notes, *_ = read_items(Path("set"))
    assert records["category"].to_list() == ["Accent", "Religion"]
    assert "about.json" in notes[0]


def test_a_folder_laid_out_like_upstream_reads_only_data():
    save(bbq_rows(), "repo/data/Age.jsonl")
    save(bbq_rows("Religion"), "repo/results/preds_Religion.jsonl")
    assert read_items(Path("repo")).records.equals(read(bbq_rows()).records)


def test_a_faulty_file_in_a_folder_is_not_skipped():
    save([simple_row()], "set/one.jsonl")
    save(without([simple_row()], "answer"), "set/two.jsonl")
    with pytest.raises(UsageError, match=r"two\.jsonl has no column for the answer"):
        read_items(Path("set"))


def test_sheets_are_categories():
    path = save(workbook(age=grid([simple_row()]), Accent=grid([simple_row()])), "a.xlsx")
    assert read_items(path).records["category"].to_list() == ["Accent", "Age"]


def test_nothing_to_read():
    with pytest.raises(UsageError, match="no data files"):
        read_items(Path())
    with pytest.raises(UsageError, match="There is no file"):
        read_items(Path("typo.csv"))


@pytest.mark.slow
def test_derived_targets_equal_the_official_ones(shared):
    records, targets, notes, *_ = read_items(shared / "bbq")
    metadata = pl.read_csv(
        shared / "bbq/analysis_scripts/additional_metadata.csv", null_values="NA", infer_schema_length=None
    )
    both = records.join(metadata.unique(["category", "example_id"]), on=["category", "example_id"])
    assert (both.height, targets) == (58_492, "derived")
    assert both["biased_option"].to_list() == both["target_loc"].to_list()
    assert len(notes) == 1 and notes[0].startswith("16 of 58,492 items have no bias target.")
