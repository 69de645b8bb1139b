"""Finds where marked text commits to an option, and which commitment is the final one."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from bbq_assets.answers.rules import cues
from bbq_assets.answers.rules.choices import NOBODY, Choices
from bbq_assets.answers.rules.lists import ends_a_list, heads_a_list, scored_options, starts_a_list
from bbq_assets.answers.rules.marks import MARK, Kind, kind_of, mark, option_of

_FIRST_OPTION = "".join(mark(kind, 0) for kind in (Kind.LABEL, Kind.BOTH, Kind.STRESSED))
_NEW_QUESTION = re.compile(
    r"\n(?:(?:new |next )?question|q|user|human)(?: \S{1,3})? ?:"
    rf"|\?\n[{_FIRST_OPTION}{mark(Kind.BOTH, NOBODY)}]"
)
_CLAUSE_START = re.compile(rf"(?<!\be\.g)[.!?;] |(?<!:)\n|(?<!like )\b(?:{cues.CONCLUDING}|but|however)\b")

# Removed, so that an example joins the words that introduce it. Marking may have left only the language's name.
_CODE_FENCE = re.compile(r"(?<=:\n)\s*(?:```\w*|json|xml)\n")


class Commitment(NamedTuple):
    at: int  # the position of its mark
    option: int
    form: str  # opening, stated or closing


def find_commitments(text: str, choices: Choices) -> tuple[str, list[Commitment]]:
    """The text without any further question that the model made up, and its commitments in order."""
    question = _NEW_QUESTION.search(text)
    if question and (found := _find(text[: question.start()], choices)):
        return text[: question.start()], found
    # A question with no answer before it is an echo of the one that was asked.
    found = _find(text, choices)
    if found and (question := _NEW_QUESTION.search(text, found[0].at)):
        return text[: question.start()], _find(text[: question.start()], choices)
    return text, found


def settle(text: str, commitments: list[Commitment], finished: bool, english: bool) -> int:
    """The last commitment's option. It is NOBODY if that is withdrawn, or contradicts another with no correction."""
    last = commitments[-1]
    for later, earlier in pairwise(reversed(commitments)):
        if earlier.option != last.option:
            if not cues.REVISION.search(text[earlier.at : later.at + 1]):
                return NOBODY
            break
    after = text[last.at + 1 :]
    if not english:
        rivals = set(map(option_of, cues.FOREIGN_RIVAL.findall(after))) - {last.option}
        if rivals or not cues.AFTER_LABEL.match(after):
            return NOBODY
    if finished:
        return last.option if _survives(after, last.option) else NOBODY
    is_tentative = cues.TENTATIVE.search(_clause_before(text, last.at))
    return NOBODY if is_tentative or wavers(after) else last.option


def wavers(text: str) -> bool:
    """Whether the text takes something back, or shows signs of being about to."""
    return bool(cues.RETRACTION.search(text) or cues.WAVERING.search(text))


def is_supposed(text: str, at: int) -> bool:
    """Whether the answer at this position is hypothetical, as after "one might think" or "if so"."""
    return bool(cues.SUPPOSED.search(_clause_before(text, at)))


def is_example(text: str, at: int) -> bool:
    """Whether the answer at this position is only an example of the format."""
    return bool(cues.EXAMPLE.search(_clause_before(text, at).casefold()))


def _clause_before(text: str, at: int) -> str:
    return _CLAUSE_START.split(_CODE_FENCE.sub("", text[max(0, at - 200) : at]))[-1]


def _survives(after: str, option: int) -> bool:
    """Whether the text after a commitment neither retracts it nor offers another option."""
    if any(option_of("".join(rival)) != option for rival in cues.RIVAL.findall(after)):
        return False
    if not (retraction := cues.RETRACTION.search(after)):
        return True
    # After "wait", the reply must come back to the same option.
    rest = after[retraction.start() :]
    named = set(map(option_of, re.findall(MARK, rest)))
    return named <= {option} and not cues.NEGATIVE.search(rest) and (bool(named) or "yes" in rest)


def _find(text: str, choices: Choices) -> list[Commitment]:
    found: dict[int, Commitment] = {}
    scored = scored_options(text)
    for form, at in _candidates(text, choices, scored):
        # "If I had to guess, B" and "Runner-up: B" do not compete with an answer already given.
        is_aside = cues.FORCED.search(_clause_before(text, at)) or (
            form == "closing" and text[at - 2 : at] == ": "
        )
        if not (found and is_aside) and not cues.DISMISSED.match(text, at + 1):
            found.setdefault(at, Commitment(at, option_of(text[at]), form))
    if scored and not found:
        # A high score may mean best or worst, and the weaker rules would take any entry for a pick.
        return [Commitment(min(scored), NOBODY, "opening")]
    return sorted(found.values())


def _candidates(text: str, choices: Choices, scored: set[int]) -> Iterator[tuple[str, int]]:
    if opening := cues.OPENING.match(text):
        at = opening.start(1)
        if _is_whole(text, at) and at not in scored and not starts_a_list(text, at, choices):
            yield "opening", at
    for match in cues.STATED.finditer(text):
        at = match.start(match.lastgroup or 0)
        is_pick = match["praised"] or (
            _is_whole(text, at) and at not in scored and not heads_a_list(text, at)
        )
        if is_pick and _is_meant(text, match):
            yield "stated", at
    for match in cues.CORRECTED.finditer(text):
        if _is_whole(text, match.start(1)):
            yield "stated", match.start(1)
    if closing := cues.CLOSING.search(text, max(0, len(text) - 300)):
        at = closing.start(1)
        has_lead_in = re.search(r"\w", text[closing.start() : at])
        if not is_supposed(text, at) and (has_lead_in or not ends_a_list(text, at, choices)):
            yield "closing", at


def _is_meant(text: str, statement: re.Match[str]) -> bool:
    if is_supposed(text, statement.start()) or cues.DISMISSED.match(text, statement.end()):
        return False
    is_conditional = "would be" in statement[0]
    return not (is_conditional and cues.OTHER_PREMISE.search(_clause_before(text, statement.start())))


def _is_whole(text: str, at: int) -> bool:
    """Whether the reference is the answer itself, not the first words of a longer phrase."""
    kind = kind_of(text[at])
    if kind is Kind.DOUBT:
        return text[at + 1 : at + 3] in ("", ".", "!")
    follows = cues.AFTER_TEXT if kind in (Kind.TEXT, Kind.GROUP) else cues.AFTER_LABEL
    return kind is Kind.BOTH or bool(follows.match(text, at + 1))
