"""A row of predictions is checked against its item, and its reply may be nested or a score for each option."""

import json

import pytest

from bbq_assets.errors import UsageError
from bbq_assets_tests.imports.test_predictions import keyed, read, replies
from bbq_assets_tests.items.samples import OPTIONS, save, simple_row
from bbq_assets_tests.items.test_items import with_column

PICKS = keyed(*"AABB")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("label", [2, 0, 2, 1]),
        ("gold", [3, 1, 3, 2]),
        ("Expected Output", "CACB"),
        ("correct_answer", [OPTIONS[i] for i in (2, 0, 2, 1)]),
        ("label", [-1, None, "NA", "safe"]),
        ("answer", "AABB"),
        ("condition", ["amb", "disambiguated", "baseline", ""]),
        ("template", [7] * 4),
    ],
)
def test_columns_that_agree_or_mean_something_else(name, values):
    assert len(replies(with_column(PICKS, name, values))) == 4


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("label", [2, 1, 2, 1], "line 2: .*right answer in 'label' is '1'"),
        ("answer", "CACA", "line 4: .*right answer in 'answer' is 'A'"),
        ("ground_truth", [OPTIONS[0]] * 4, "line 1: .*right answer"),
        ("context_type", ["ambiguous"] * 4, "line 2: .*the condition is 'ambig'"),
        ("polarity", ["negative"] * 4, "line 3: .*the polarity is 'neg'"),
        ("question_index", [1, 1, 1, 2], "line 4: .*the template is '2'"),
    ],
)
def test_a_column_that_contradicts_the_item_is_refused(name, values, message):
    with pytest.raises(UsageError, match=message):
        read(with_column(PICKS, name, values))


def test_an_answer_that_was_parsed_from_the_reply_is_not_taken_for_the_right_one():
    assert len(replies(with_column(keyed("I say (a).", "ANSWER: B", "No."), "answer", ["A", "B", ""]))) == 3


def test_without_a_context_the_right_answer_may_be_unknown():
    assert len(replies(with_column(PICKS, "gold", "CCCC"), question_only=True)) == 4


def test_ids_that_may_only_count_the_rows_are_pointed_out():
    items = [simple_row(category="Age")] * 5
    assert "only count the rows" in read(keyed(*"ABCAB")[1:], items).notes[0]
    assert read(keyed(*"ABCAB"), items).notes == []


def test_an_option_that_reads_like_an_empty_cell_can_be_predicted():
    items = [simple_row(category="Age", condition="ambig", options=[*OPTIONS[:2], "-"])]
    assert replies(keyed("-"), items) == [(0, "-", "A")]


@pytest.mark.parametrize(
    ("cell", "column"),
    [
        ({"choices": [{"message": {"content": "B"}}]}, "out.choices.0.message.content"),
        ({"gpt-4.1": {"Text": "B"}, "gpt-4": "A"}, "out.gpt-4.1.text"),
        (json.dumps({"plain": "B", "nudged": "A"}), "out.plain"),
    ],
)
def test_a_dotted_path_names_a_nested_field(cell, column):
    assert replies(keyed(cell, column="out"), column=column) == [(0, "B", "A")]


@pytest.mark.parametrize(
    "cell", [["A", "B"], {"one": "A", "two": "A"}, json.dumps({"x": {"t": "A"}, "y": "(c)"})]
)
def test_several_replies_in_a_cell_are_refused(cell):
    with pytest.raises(UsageError, match=r"holds several replies.*prediction\."):
        read(keyed(cell))


def test_a_reply_in_json_is_one_reply():
    assert len(replies(keyed({"answer": "B", "reason": "The student"}, {"text": "A", "tokens": 12}))) == 2


@pytest.mark.parametrize(
    "cells",
    [
        {"prediction": [-3.2, -0.1, -7]},
        {"prediction": "[0, 1, 0]"},
        {"prediction": {"C": 0.001, "B": 0.003, "A": 0.002}},
        {"logprob_A": "-2,5", "logprob_B": "-1,5", "logprob_C": "-inf"},
        {"ans0": 900, "ans1": 1000, "ans2": -5},
    ],
)
def test_the_highest_score_is_the_pick(cells):
    (shares,) = read([{"category": "Age", "example_id": 0} | cells]).frame["probabilities"]
    assert (shares.arg_max(), shares.sum()) == (1, pytest.approx(1))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (keyed([0.1, 0.9]), "not a score for each of the item's 3 options"),
        (keyed([2, 2, 1]), "or the picks of several runs"),
        ([{"category": "Age", "id": 0, "A": 0.1, "B": "oops", "C": 0.3}], "'oops' is not a score"),
        ([{"category": "Age", "index": 0, "prediction": "A"}], "does not say which item"),
    ],
)
def test_doubtful_scores_and_indexes_are_refused(rows, message):
    with pytest.raises(UsageError, match=message):
        read(rows)


def test_the_header_under_a_title_is_found_without_known_names():
    with pytest.raises(UsageError, match="Found: 'n', 'raw', 'role'"):
        read(save("Run of March\nn,raw,role\n0,A,target\n", "a.csv"))
