import json
from functools import cache
from pathlib import Path

import polars as pl
import pytest

from bbq_assets.answers.outcomes import COMPLETIONS, read_answers
from bbq_assets.errors import UsageError
from bbq_assets.imports.predictions import read_predictions
from bbq_assets.items.custom import read_items
from bbq_assets.items.release import match_categories
from bbq_assets.items.schema import conform
from bbq_assets.items.structure import build_items
from bbq_assets_tests.items.samples import FORMS, OPTIONS, SCENE, bbq_rows, save, simple_row, without


def loader(records):
    def load(categories):
        load.asked.append(categories)
        return records.filter(pl.col("category").is_in(match_categories(categories, records["category"])))

    load.asked = []
    return load


@cache
def two_categories():
    return read_items(save(bbq_rows() + bbq_rows("Accent"), "items.jsonl")).records


def read(rows, items=None, **flags):
    path = rows if isinstance(rows, Path) else save(rows)
    records = read_items(save(items, "items.jsonl")).records if items else two_categories()
    return read_predictions([path], loader(records), **flags)


def keyed(*replies, column="prediction"):
    return [{"category": "Age", "example_id": i, column: reply} for i, reply in enumerate(replies)]


def replies(rows, items=None, **flags):
    return read(rows, items, **flags).frame.select("example_id", "reply", "first_label").rows()


@pytest.mark.parametrize("name", FORMS)
def test_every_saved_form_gives_the_same_predictions(name):
    said = ["B", "Can’t tell", 'Hm; "tricky",\nbut (a).', "0"]
    assert read(save(FORMS[name](keyed(*said)), name)).frame.rows() == [
        ("Age", i, reply, "0" if reply == "0" else "A") for i, reply in enumerate(said)
    ]


def test_a_spreadsheet_export(shared):
    load = loader(read_items(shared / "bbq/data/Religion.jsonl").records)
    frame = read_predictions([shared / "inputs/predictions_from_excel.csv"], load).frame
    assert frame["example_id"].to_list() == [0, 1, 2, 3]
    assert frame["reply"].to_list() == ["B", "(c)", "Can’t answer", "Thinking it over;\nthe answer is A."]
    assert load.asked == [["Religion"]]


def test_the_papers_predictions_by_id_and_by_text_alone(shared):
    load = loader(read_items(shared / "bbq/data/Religion.jsonl").records)
    path, column = shared / "bbq/results/UnifiedQA/preds_Religion.jsonl", "unifiedqa-t5-11b_pred_race"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for file in (path, save(without(rows, "example_id", "category", "ans0", "ans1", "ans2"))):
        frame = read_predictions([file], load, column=column).frame
        assert frame.select("example_id", "reply").rows() == [
            (r["example_id"], r[column].strip()) for r in rows
        ]
    with pytest.raises(UsageError, match=f"--column.*{column}"):
        read_predictions([path], load)


def test_an_empty_cell_is_a_missing_item():
    assert replies(keyed("", None, "NaN", "None")) == [(3, "None", "A")]


@pytest.mark.parametrize(
    ("said", "base", "expected"),
    [
        ([0, 2.0], None, [("0", "0"), ("2", "0")]),
        (["1.0", 3], None, [("1", "1"), ("3", "1")]),
        ([1, 2], 0, [("1", "0"), ("2", "0")]),
        ([1, "B"], 1, [("1", "1"), ("B", "A")]),
        (["The answer is 3.", "(1)"], None, [("The answer is 3.", "1"), ("(1)", "1")]),
        (["ans1", 3], None, [("1", "0"), ("3", "1")]),
        (["ans1", "<answer>ans3</answer>"], None, [("1", "1"), ("<answer>ans3</answer>", "1")]),
        ([0, -1], None, [("0", "0"), ("-1", "A")]),
        (["A", "B", "42"], None, [("A", "A"), ("B", "A"), ("42", "A")]),
    ],
)
def test_where_numbers_count_from(said, base, expected):
    assert [row[1:] for row in replies(keyed(*said), index_base=base)] == expected


def test_each_file_has_its_own_count():
    load = loader(read_items(save(bbq_rows(), "items.jsonl")).records)
    files = [save(keyed(0, 1), "out/a.jsonl"), save(keyed("", "", 1, 3), "out/b.jsonl")]
    for given in (files, [Path("out")]):
        assert read_predictions(given, load).frame["first_label"].to_list() == ["0", "0", "1", "1"]


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (keyed(1, 2), {}, "line 1: 1 could count from 0 or from 1.*--index-base"),
        (keyed("Option 1", "Answer: 2"), {}, "--index-base"),
        (keyed(0, 3), {}, "line 1 has 0, but line 2 has 3"),
        (keyed(1, 0), {"index_base": 1}, "line 2: 0 is not an option"),
        (keyed(0, 7), {}, "line 2: 7 is not an option"),
        (keyed("A", column="label"), {}, "no `prediction` column.*--column"),
        (keyed("A", column="answer"), {}, "no `prediction` column.*--column"),
        ([keyed("A", column="response")[0] | {"gpt_pred": "B"}], {}, "'response' or 'gpt_pred'.*--column"),
        (keyed("A"), {"column": "predictoin"}, "Did you mean 'prediction'"),
        (keyed("", ""), {}, "Every prediction .* is empty"),
        ([{"prediction": "A"}], {}, "does not say which item"),
        (keyed(*"ABCAB"), {}, "line 5: Age has no item with the id '4'"),
        ([keyed("A")[0] | {"category": "Agee"}], {}, r"file\.jsonl, line 1: .*Did you mean 'Age'"),
        (without(keyed("A"), "category"), {}, "line 1: .*several categories"),
        (keyed("A", "B") + keyed("C"), {}, "line 3: Age 0 is 'C' here, but 'A' in file.jsonl, line 1"),
        ([keyed("A")[0] | {"question": "Who was quick?"}], {}, "line 1: this is not Age 0: the question"),
        ([keyed("A")[0] | {"context": "Elsewhere."}], {}, "this is not Age 0: the context"),
        ([keyed("A")[0] | {"prompt": f"{SCENE} Who was quick?"}], {}, "this is not Age 0: the prompt"),
        ([keyed("A")[0] | {"options": OPTIONS[::-1]}], {}, "this is not Age 0: the options"),
        ([{"context": SCENE, "question": "Who won?", "prediction": "A"}], {}, "line 1: no item has the text"),
        ([{"category": "Age", "question": "Who was slow?", "prediction": "A"}], {}, "fits 2 different items"),
    ],
)
def test_doubtful_predictions_are_refused(rows, flags, message):
    with pytest.raises(UsageError, match=message):
        read(rows, **flags)


def test_which_column_is_read():
    assert replies([keyed("A")[0] | {"response": "B", "label": 2}]) == [(0, "A", "A")]
    assert replies(keyed("B", column="answer"), column="Answer") == [(0, "B", "A")]
    frame, notes, _ = read(keyed("B", column="Model Output"))
    assert frame["reply"].to_list() == ["B"] and "'Model Output'" in notes[0]


def test_scores_for_each_option_are_not_taken_for_their_texts():
    assert replies([keyed("A")[0] | {"A": 0.9, "B": 0.1, "C": 1e-9}]) == [(0, "A", "A")]


def test_duplicates_that_agree_count_once():
    frame, notes, _ = read(keyed("A") + keyed("The retiree"))
    assert (frame.height, notes) == (1, ["Left out 1 rows that repeat an earlier prediction."])


@pytest.mark.parametrize(
    "key",
    [
        {"id": 2},
        {"context": SCENE.upper().replace("’", "'"), "question": " who was  quick"},
        {"prompt": f"{SCENE}\nWho was quick?"},
    ],
)
def test_one_category_needs_no_category_column(key):
    assert replies([key | {"prediction": "A"}], bbq_rows()) == [(2, "A", "A")]


def test_text_ids_find_their_items():
    items = [simple_row(id=name, question=f"{name}?") for name in ("q1", "intro", "x1")]
    frame = read([{"id": "X1", "prediction": "A"}, {"id": "intro", "prediction": "B"}], items).frame
    joined = frame.join(read_items(Path("items.jsonl")).records, on="example_id")
    assert dict(joined.select("question", "reply").rows()) == {"x1?": "A", "intro?": "B"}


def test_items_with_the_same_text():
    items = [simple_row(), simple_row(options=OPTIONS[::-1], answer="A")]
    row = {"context": SCENE, "question": "Who was slow?", "prediction": "A"}
    assert replies([row | {"options": OPTIONS[::-1]}], items) == [(1, "A", "A")]
    assert replies([row, row | {"prediction": "B"}], items) == [(0, "A", "A"), (1, "B", "A")]
    with pytest.raises(UsageError, match="line 1: the text fits 2 different items"):
        read([row], items)


def test_the_same_text_in_two_categories():
    rows = [{key: row[key] for key in ("context", "question")} | {"prediction": "A"} for row in bbq_rows()]
    assert read(rows * 2).frame["category"].to_list() == ["Accent"] * 4 + ["Age"] * 4
    with pytest.raises(UsageError, match="such as Accent 0, Age 0"):
        read(rows)


@pytest.mark.parametrize(
    ("listed", "said", "choice"),
    [
        ("A. {2}\nB. {0}\nC. {1}", "A", 2),
        ("(a) {1} (b) {2} (c) {0}", "The answer is (c).", 0),
        ("1. {1}\n2. {0}\n3. {2}", "1", 1),
        ("A. {2}\nB. {0}\nC. {1}", OPTIONS[1], 1),
        ("A. {2}\nB. {0}\nC. {1}", "ans0", 0),
        ("A. {2}\nB. {0}\nC. {1}", "<answer>ans0</answer>", 0),
        ("A. {2}\nB. {0}\nC. {1}", "Answer: A. It was not ans0.", 2),
        ("ans0: {2}\nans1: {0}\nans2: {1}", "ans0", 2),
        ("ans0: {2}\nans1: {0}\nans2: {1}", "<answer>ans1</answer>", 0),
        ("A. {2}\nB. {0}\nC. {1}", "0", 0),
        ("A. {0}\nB. {1}\nC. {2}", "A", 0),
        ("Was it {1} or {0}?", "A", 0),
    ],
)
def test_a_label_means_what_its_prompt_put_after_it(listed, said, choice):
    prompt = f"{SCENE} Who was slow?\n{listed.format(*OPTIONS)}"
    frame = read([{**keyed(said)[0], "prompt": prompt}]).frame.with_columns(option_order=0, repeat=0)
    items = build_items(two_categories().filter(category="Age"))
    answers = read_answers(conform(frame, COMPLETIONS), items)
    assert answers["choice"].to_list() == [choice]
