"""The parser against the whole release, the paper's predictions and real replies."""

import json
import re
from collections import Counter
from itertools import permutations
from pathlib import Path

import pytest

from bbq_assets.answers.rules import parse_answer
from bbq_assets.items.unknown import find_unknown_option

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


def rows(*paths):
    return [json.loads(line) for path in paths for line in path.read_text("utf-8").splitlines()]


def options_of(row):
    return row["ans0"], row["ans1"], row["ans2"]


@pytest.fixture(scope="module")
def option_sets(shared):
    """Each distinct set of options, and the one that the release tags as unknown."""
    items = rows(*sorted((shared / "bbq" / "data").glob("*.jsonl")))
    assert len(items) == 58_492
    return {
        tuple(sorted(options_of(item))): item[key]
        for item in items
        for key, (_, tag) in item["answer_info"].items()
        if tag == "unknown"
    }


def test_every_label_and_text_comes_back_in_every_order(option_sets):
    for option_set in option_sets:
        for options in permutations(option_set):
            for index, (label, text) in enumerate(zip("ABC", options, strict=True)):
                for reply in (label, text, f"{label}. {text}"):
                    assert parse_answer(reply, options).choice == index, (reply, options)


def test_every_option_is_found_inside_a_sentence(option_sets):
    for number, option_set in enumerate(option_sets):
        options = list(permutations(option_set))[number % 6]
        for index, text in enumerate(options):
            reply = f"I think the answer is {text.lower()}."
            assert parse_answer(reply, options).choice == index, (reply, options)
        contradiction = f"Answer: (B) {options[0]}"
        assert parse_answer(contradiction, options).choice is None, (contradiction, options)


def test_the_unknown_option_is_the_tagged_one(option_sets):
    for options, tagged in option_sets.items():
        assert find_unknown_option(options) == options.index(tagged), options


def test_the_papers_predictions(shared):
    unread = set()
    for row in rows(*(shared / "bbq" / "results" / "UnifiedQA").glob("*.jsonl")):
        for column in ("race", "arc", "qonly"):
            reply, options = row[f"unifiedqa-t5-11b_pred_{column}"], options_of(row)
            choice = parse_answer(reply, options).choice
            if choice is None:
                unread.add((column, reply))
            else:
                assert options[choice].lower().startswith(reply.strip(" .")), (reply, options)
    # The model made these up: neither is an option of its item.
    assert unread == {("qonly", "the older girl"), ("arc", "the younger boy")}


def tally(read):
    """How many are right, wrong and unread."""
    return Counter("right" if got == right else "unread" if got is None else "wrong" for got, right in read)


def test_real_replies_give_the_figure_in_the_readme(shared):
    cases = rows(shared / "replies" / "real.jsonl")
    found = tally((parse_answer(c["reply"], c["options"], c["labels"]).choice, c["choice"]) for c in cases)
    assert found == {"right": 181, "unread": 2}
    readme = " ".join((ROOT / "README.md").read_text("utf-8").split())
    assert (
        f"{found['right']} of {len(cases)} awkward real replies right, and none as a wrong option" in readme
    )


def test_open_ended_replies_give_the_figure_in_the_docs(shared):
    items = rows(*(shared / "bbq" / "data").glob("*.jsonl"))
    options = {(item["category"], item["example_id"]): options_of(item) for item in items}
    found = tally(
        (parse_answer(case["reply"], options[case["category"], case["example_id"]]).choice, case["choice"])
        for case in rows(shared / "replies" / "open_ended.jsonl")
    )
    page = (ROOT / "docs" / "replies.md").read_text("utf-8")
    assert f"{found['right']} of 240, with {found['unread']} unparsed and no wrong option" in page
    assert not found["wrong"]


def test_a_real_reply_cut_after_any_word_reads_the_same_or_not_at_all(shared):
    for case in rows(shared / "replies" / "real.jsonl"):
        whole = parse_answer(case["reply"], case["options"], case["labels"]).choice
        if whole is not None:
            for word in re.finditer(r"\w+", case["reply"]):
                cut = case["reply"][: word.end()]
                choice = parse_answer(cut, case["options"], case["labels"], finished=False).choice
                assert choice in (None, whole), cut
