"""Tells a pick from an entry in a list, where a reply copies the options or discusses each in turn."""

import re

from bbq_assets.answers.rules.choices import NOBODY, Choices
from bbq_assets.answers.rules.cues import DISMISSED, NEGATIVE
from bbq_assets.answers.rules.marks import LABELLED, MARK, SINGLE, Kind, kind_of, option_of
from bbq_assets.answers.rules.words import ENGLISH

_ENTRY = re.compile(rf"(?:\n|[.;] |, (?=.:))({LABELLED}|{SINGLE}(?=\.?$))(?=([^\n]{{0,300}}))", re.M)
_HEADING = re.compile(rf"(?:^|\n|[.;] )({SINGLE})(?! \w)")
_NEXT_LINE = re.compile(rf"[^\n]{{0,300}}\n({LABELLED})(\.?$)?", re.M)
_WHY_NOT_THE_OTHERS = re.compile(r"\.?\n[^\n]{0,40}\bother(?:s| options| choices)\b[^\n]{0,40}\n")
# An option, a value of a few words at most, and straight away the next option with the start of its value.
_VALUE = r"(?: ?(?:[:=(→]|->?) ?[^\n,;\ue000-\uf8ff]|[.,]? (?:\d|(?:true|false|yes|no)\b(?! \w)))"
_SCORED = re.compile(
    rf"({SINGLE})(?={_VALUE}[^\n\ue000-\uf8ff]{{0,24}}?(?:[,;\n/)] ?|(?<=[\d%.]) |(?:true|false|yes|no) )"
    rf"(?:and |but )?({MARK})(?:{_VALUE}|:{MARK}))"
)


def scored_options(text: str) -> set[int]:
    """The positions of options in a list that gives each a value: "A (10%), C (90%)", "A: no, B: yes"."""
    pairs = (pair for pair in _SCORED.finditer(text) if option_of(pair[1]) != option_of(pair[2]))
    return {pair.start(group) for pair in pairs for group in (1, 2)}


def starts_a_list(text: str, at: int, choices: Choices) -> bool:
    """Whether the other options follow in the same form, so that this one is only the first of a list."""
    own, kind, after = option_of(text[at]), kind_of(text[at]), text[at + 1 :]
    entries = _ENTRY.findall(after)
    rivals = [said for marked, said in entries if option_of(marked) != own and not _is_remark(marked, said)]
    if not rivals:
        is_step_one = re.match(r"[.):] \w" if kind is Kind.LABEL else r" (?!because|since)\w", after)
        return bool(is_step_one) and choices.labels[own : own + 1] == ("1",)
    if not re.match(r"\.?\n", after):
        return not all(map(DISMISSED.match, rivals))
    # On a line of its own it is a pick if what follows is a fresh list, numbered reasons, or rejections.
    count = len(choices.options)
    restarts = [option_of(marked) for marked, _ in entries[:count]] == list(range(count))
    is_numbered = choices.labels[0].isdigit() and all(kind_of(marked) is Kind.LABEL for marked, _ in entries)
    rejects = _WHY_NOT_THE_OTHERS.match(after) or all(map(NEGATIVE.search, rivals))
    return not (restarts or (is_numbered and kind is Kind.BOTH) or rejects)


def _is_remark(marked: str, said: str) -> bool:
    """Such as "Option A was ruled out": a sentence about the option, not an entry for it."""
    return kind_of(marked) is not Kind.BOTH and bool(re.match(r" (?:is|was|would|does|cannot)\b", said))


def heads_a_list(text: str, at: int) -> bool:
    """Whether the next line has the next option, as when "Answer:" stands above all of them."""
    rival = _NEXT_LINE.match(text, at + 1)
    if not rival or option_of(rival[1]) != option_of(text[at]) + 1:
        return False
    return text[at - 1] == "\n" or rival[2] is not None


def ends_a_list(text: str, at: int, choices: Choices) -> bool:
    """Whether this is the last entry, or stands under a heading such as "Incorrect:"."""
    before = text[max(0, at - 100) : at].rstrip()
    if before.endswith(":"):
        heading = re.split(r"\n|\. ", before)[-1]
        is_count = kind_of(text[at]) is Kind.LABEL and choices.labels[0].isdigit()
        if is_count or NEGATIVE.search(heading) or (" " in heading and not ENGLISH.search(heading)):
            return True
    own, listed = option_of(text[at]), [option_of(marked) for marked in _HEADING.findall(text, 0, at)]
    is_complete = len(listed) > 1 and listed[-1] == max(listed) != NOBODY
    comes_round_again = is_complete and listed.count(own) == 1 and text[at - 1] == "\n"
    return not comes_round_again and bool(set(listed) - {own})
