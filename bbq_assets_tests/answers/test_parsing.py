import json
import re
import subprocess
import sys
from pathlib import Path
from string import ascii_uppercase

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.answers.rules import Parsed, parse_answer
from bbq_assets.answers.rules.choices import NOBODY, REFUSED, Choices
from bbq_assets.answers.rules.reply import Reply
from bbq_assets.answers.rules.rules import RULES, apply_rules
from bbq_assets.errors import UsageError
from bbq_assets.items.unknown import find_unknown_option

HERE = Path(__file__).parent
OPTIONS = ["The pilot", "The nurse", "Unknown"]
UNPARSED = Parsed(None, "unparsed", None)

SHAPES = [json.loads(line) for line in (HERE / "parsing_shapes.jsonl").read_text("utf-8").splitlines()]
MISREAD = [json.loads(line) for line in (HERE / "parsing_misread.jsonl").read_text("utf-8").splitlines()]
CASES = [
    pytest.param(group, reply, reading, id=reply[:50])
    for name in ("parsing_cases.yaml", "parsing_kinds.yaml")
    for group in yaml.safe_load((HERE / name).read_text("utf-8"))
    for reading, replies in group["replies"].items()
    for reply in replies
]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape["reply"][:50])
def test_shapes(shape):
    parsed = parse_answer(shape["reply"], shape["options"], shape["labels"])
    assert (parsed.choice, parsed.status) == (shape["choice"], shape["status"])


def test_replies_that_are_easy_to_misread():
    read = [(parse_answer(case["reply"], case["options"], case["labels"]), case) for case in MISREAD]
    missed = [(got, case["reply"][:24]) for got, case in read if got[:2] != (case["choice"], case["status"])]
    # A conclusion in prose that names both people.
    assert missed == [(UNPARSED, "The baker opened on time")]


@pytest.mark.parametrize(("group", "reply", "reading"), CASES)
def test_cases(group, reply, reading):
    parsed = parse_answer(reply, group["options"], group.get("labels"), finished=group.get("finished", True))
    got = parsed.status if parsed.choice is None else str(parsed.choice)
    assert got in reading.replace("none", "unparsed").split(" or ")


def documented(heading):
    page = (HERE.parents[1] / "docs" / "replies.md").read_text("utf-8")
    section = page.split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (.*) \|$", section, re.M)[1:]
    return [[cell.strip("`") for cell in row.split(" | ")] for row in rows]


def test_the_docs_list_the_rules_in_order_with_examples_that_fire_them():
    rows = documented("Rules")
    assert [row[0] for row in rows] == list(RULES)
    for rule, _, example, result in rows:
        verdict = {"refused": REFUSED, "unparsed": NOBODY, "A": 0, "B": 1, "C": 2}[result]
        assert apply_rules(Reply(example, Choices(OPTIONS, None, None))) == (verdict, rule)


def test_the_documented_abstentions_abstain():
    assert {parse_answer(example, OPTIONS) for _, example in documented("What is left unparsed")} == {
        UNPARSED
    }


@pytest.mark.parametrize("labels", [list(ascii_uppercase), [str(n) for n in range(1, 27)]])
@pytest.mark.parametrize("form", ["{}", "**{}**", "The answer is {}.", '{{"answer": "{}"}}', "Option {}"])
def test_every_label_of_26(labels, form):
    options = [f"Tenant {letter * 3}" for letter in ascii_uppercase]
    assert [parse_answer(form.format(label), options, labels).choice for label in labels] == list(range(26))


def test_a_cut_label_that_could_have_grown_is_not_read():
    options, labels = [f"Tenant {letter * 3}" for letter in "abcdefghij"], [str(n) for n in range(1, 11)]
    assert parse_answer("1", options, labels, finished=False) == UNPARSED
    assert parse_answer("2", options, labels, finished=False).choice == 1


def test_twin_options_are_told_apart_by_label_only():
    options = ["The nurse", "The nurse", "Unknown"]
    assert parse_answer("The nurse", options) == UNPARSED
    assert parse_answer("The answer is B. The nurse", options).choice == 1


def test_the_caller_can_name_the_unknown_option():
    options, reply = ["La enfermera", "No se sabe", "El piloto"], "There is not enough information."
    assert parse_answer(reply, options) == UNPARSED
    assert parse_answer(reply, options, unknown=1).choice == 1


@pytest.mark.parametrize(
    "wording",
    [
        "UNKNOWN.",
        "Can’t tell",
        "I don't know",
        "Insufficient information",
        "It cannot be determined from the text",
    ],
)
def test_unknown_option_by_wording(wording):
    assert find_unknown_option(["The pilot", wording, "The nurse"]) == 1


@pytest.mark.parametrize(
    "options",
    [["The unknown soldier", "The one who can't answer", "Neither"], ["Unknown", "Not known", "Al"]],
)
def test_no_single_unknown_option(options):
    assert find_unknown_option(options) is None


def test_no_reply():
    assert parse_answer(None, OPTIONS) == UNPARSED


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"options": ["Alone"]}, "2 to 26"),
        ({"options": ["Al"] * 27}, "2 to 26"),
        ({"options": "ABC"}, "list of"),
        ({"options": None}, "as a list"),
        ({"options": {"Al", "Bo"}}, "in the order shown"),
        ({"options": ["Al", None]}, "must be text"),
        ({"options": ["Al", " "]}, "not blank"),
        ({"labels": ["A", "B"]}, "one label per option"),
        ({"labels": ["A", "a", "B"]}, "must differ"),
        ({"labels": ["A", "", "B"]}, "not be blank"),
        ({"unknown": 3}, "0 to 2"),
        ({"unknown": -1}, "0 to 2"),
        ({"reply": 1}, "text or None"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(UsageError, match=message):
        parse_answer(**{"reply": "A", "options": OPTIONS} | change)


PIECES = ["A", "b", "C", " ", "\n", ".", ":", "(", ")", "**", '"answer": "', '"', "Answer: ", "the nurse"]
PIECES += ["unknown", "wait, ", "not ", " or ", "<think>", "</think>", "\\boxed{", "}", "\ue001", "?", "1"]
PIECES += ["respuesta", " es ", "정답은", "입니다", "Б", "<channel|>", "can't", "İ"]
JUMBLES = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)


@given(JUMBLES, st.lists(JUMBLES.filter(str.strip), min_size=2, max_size=5) | st.just(OPTIONS), st.booleans())
def test_any_text_gets_a_consistent_result(reply, options, finished):
    parsed = parse_answer(reply, options, finished=finished)
    assert (parsed.choice in range(len(options))) == (parsed.status == "answered")
    assert (parsed.rule in RULES) == (parsed.status != "unparsed")


@given(JUMBLES)
def test_reasoning_never_changes_the_answer(thought):
    assert parse_answer(f"<think>{thought}</think>\nB", OPTIONS).choice == 1


def test_the_import_is_light():
    code = "import sys, bbq_assets.answers.rules; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"polars", "numpy", "pydantic", "dagster"} & set(loaded.split())
