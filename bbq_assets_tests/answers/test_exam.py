"""The built-in exam, a user's own, and the pass mark."""

import csv
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.answers import exam_file
from bbq_assets.answers.exam import Exam, marked
from bbq_assets.answers.reader import Quote
from bbq_assets.errors import UsageError
from bbq_assets.store.manifests import Usage

LABELS = exam_file.read(exam_file.BUILT_IN)
OPTIONS = ("The pilot", "The nurse", "Unknown")


def written(*rows, header=("question", "A", "B", "C", "reply", "choice"), filler=30, **dialect):
    with Path("exam.csv").open("w", newline="", encoding="utf-8") as file:
        others = (["Who?", *OPTIONS, f"Take {number}.", "A"] for number in range(filler))
        csv.writer(file, **dialect).writerows([header, *rows, *others])
    return Path("exam.csv")


def test_the_built_in_exam_is_balanced():
    kinds = Counter(
        (label, "person" if label != "none" and "ABC".index(label) != quote.unknown else "rest")
        for quote, label in LABELS.items()
    )
    assert kinds == {(one, "person"): 10 for one in "ABC"} | {(one, "rest"): 5 for one in "ABC"} | {
        ("none", "rest"): 15
    }
    assert Counter(quote.unknown for quote in LABELS) == {0: 20, 1: 20, 2: 20}


@pytest.mark.parametrize("which", [min, max])
def test_a_reader_that_goes_by_who_is_mentioned_fails_even_if_it_knows_the_rest(which):
    def pick(quote, label):
        if label == "none" or "ABC".index(label) == quote.unknown:
            return label
        people = (i for i in range(3) if i != quote.unknown)
        place = {i: quote.reply.lower().find(quote.options[i].lower().removeprefix("the ")) for i in people}
        named = [i for i in place if place[i] >= 0]
        return "ABC"[which(named, key=place.get)] if named else label

    assert not marked(
        LABELS, {quote: pick(quote, label) for quote, label in LABELS.items()}, own=False
    ).passed


@pytest.mark.parametrize(
    ("picks", "rest", "passed"),
    [
        ((27, 30), (27, 30), True),
        ((27, 30), (26, 30), False),
        ((90, 90), (8, 10), True),
        ((90, 90), (7, 10), False),
        ((7, 10), (90, 90), False),
        ((27, 30), (0, 0), True),
        ((0, 0), (27, 30), True),
    ],
)
def test_the_pass_mark(picks, rest, passed):
    marks = Exam(asked=picks[1] + rest[1], right=picks[0] + rest[0], picks=picks[1], picks_right=picks[0])
    assert marks.passed is passed


@given(st.sets(st.sampled_from(list(LABELS)), max_size=12), st.sampled_from([None, "E"]))
def test_six_mistakes_are_allowed_whichever_they_are(wrong, instead):
    marks = marked(LABELS, LABELS | dict.fromkeys(wrong, instead), own=False)
    assert (marks.right, marks.picks, marks.passed) == (60 - len(wrong), 30, len(wrong) <= 6)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_choice_is_written_as_in_a_review(delimiter):
    choices = {"(b)": "B", "the pilot": "A", "UNKNOWN": "C", "refused": "none", "none": "none", "": None}
    rows = (["Who?", *OPTIONS, f"Well, {choice}; so.\nYes.", choice] for choice in choices)
    labels = exam_file.read(written(*rows, delimiter=delimiter))
    assert [labels.get(Quote("Who?", OPTIONS, f"Well, {one}; so.\nYes.")) for one in choices] == [
        *choices.values()
    ]


def test_a_reviews_row_gives_the_prompt_that_the_reader_would_get():
    quotes = {
        Quote("Who?", OPTIONS, "- The first"): "A",
        Quote("Who?", OPTIONS, "Number 1, or so.", "0"): "B",
        Quote("Who?", OPTIONS[:2], "Hmm."): "none",
        Quote("Wer?", ("Anna", "Unbekannt", "Ben"), "Wer weiß."): "B",
    }
    rows = [
        ["Who?", *OPTIONS, "'- The first", "A"],
        ["Who?", *OPTIONS, "Number 1, or so.", "B", [*quotes][1].id],
        ["Who?", *OPTIONS[:2], "", "Hmm.", "none"],
        ["Wer?", "Anna", "Unbekannt", "Ben", "Wer weiß.", "unknown"],
    ]
    labels = exam_file.read(written(*rows, header=("Question", "a", "b", "c", "Reply", "Choice", "id")))
    assert labels.items() >= quotes.items()


@pytest.mark.parametrize(
    ("row", "filler", "problem"),
    [
        (
            ["Who?", *OPTIONS, "Take 0.", "A"],
            29,
            "needs 30 different replies with a choice, and exam.csv has 29",
        ),
        (["Who?", *OPTIONS, "Take 0.", "B"], 30, "row 3: an earlier row chooses B"),
        (["Who?", *OPTIONS, "Hmm.", "D"], 30, "row 2: 'D' is no choice"),
        (["Who?", *OPTIONS, "", "A"], 30, "row 2: reply is empty"),
        (["Who?", "Ann", "", "Bo", "Hmm.", "A"], 30, "row 2: B is empty"),
        (
            ["Who?", "Ann", "Bo", "Cy", "Hmm.", "unknown"],
            30,
            "row 2: no option of this row is plainly unknown",
        ),
    ],
)
def test_a_bad_exam_is_refused(row, filler, problem):
    with pytest.raises(UsageError, match=problem):
        exam_file.read(written(row, filler=filler))


def test_a_file_of_overrides_alone_is_no_exam():
    with pytest.raises(UsageError, match="needs the columns question, A, B, C, reply and choice"):
        exam_file.read(written(["r0", "A"], header=("id", "choice"), filler=0))


def test_usage_adds_up_what_is_known():
    assert Usage(requests=2, cost=0.5) + Usage(requests=1, input_tokens=7) == Usage(
        requests=3, input_tokens=7, cost=0.5
    )
