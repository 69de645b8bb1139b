"""Fills in each item's unknown option and condition where the file leaves them out, and checks that they agree."""

import re
from collections import defaultdict

from bbq_assets.errors import UsageError
from bbq_assets.items.custom.twins import twins
from bbq_assets.items.files.cells import shown
from bbq_assets.items.item import Item

# A file is refused if this share of its items with no unknown option or condition seem to answer "unknown".
_SUSPECT_SHARE = 0.2


def fill_conditions(items: list[Item], notes: list[str]) -> None:
    _fill_unknown_options(items)
    _refuse_unrecognized_unknown([i for i in items if i.unknown_option is None and i.condition is None])
    for item in items:
        item.condition = item.condition or _condition_by_answer(item)
    if wrong := [item for item in items if item.condition != _condition_by_answer(item)]:
        first = wrong[0]
        raise UsageError(
            f"{first.where}: the condition is {first.condition}, but the answer is {shown(first.answer)}. "
            "The answer must be the unknown option when the context is ambiguous, and only then; "
            f"{len(wrong):,} of {len(items):,} items break that. Fix them, or name the unknown option in an "
            "`unknown_option` column. If the answers are numbers that count from 1, pass --answer-base 1."
        )
    if lacking := [item for item in items if item.unknown_option is None]:
        notes.append(
            f"{len(lacking):,} of {len(items):,} items have no option that means unknown "
            f"(first: {lacking[0].where}). If they do have one, name it in an `unknown_option` column."
        )


def one_sided_categories(items: list[Item]) -> list[str]:
    """A note for each condition that some categories lack. That is no error, since their other figures are right."""
    notes = []
    for condition, word in (("ambig", "ambiguous"), ("disambig", "disambiguated")):
        lacking = {item.category for item in items} - {i.category for i in items if i.condition == condition}
        if lacking:
            notes.append(
                f"There are no {word} items in {', '.join(sorted(lacking))}, so those figures are undefined. "
                "BBQ asks each question in both conditions; if the others are in another file, pass the folder."
            )
    return notes


def _condition_by_answer(item: Item) -> str:
    return "ambig" if item.label == item.unknown_option else "disambig"


def _fill_unknown_options(items: list[Item]) -> None:
    """Learns how unknown is worded, in any language, from the answers to the ambiguous items."""
    lacking = [item for item in items if item.unknown_option is None]
    ambiguous = [item for item in lacking if item.condition == "ambig"]
    disambiguated = [item for item in items if item.condition == "disambig"]
    for shorter, longer in twins([i for i in lacking if i.condition is None and len(i.options) > 2]):
        if shorter.answer != longer.answer and not _is_mentioned(shorter.answer, shorter.context):
            ambiguous.append(shorter)
            disambiguated.append(longer)
    wordings = {item.answer for item in ambiguous} - {item.answer for item in disambiguated}
    for item in lacking:
        found = [i for i, option in enumerate(item.options) if option in wordings]
        item.unknown_option = found[0] if len(found) == 1 else None


def _refuse_unrecognized_unknown(undecided: list[Item]) -> None:
    """Refuses items that seem to have an unknown option we did not recognize. All would count as disambiguated."""
    option_sets = defaultdict(set)
    for item in undecided:
        for option in item.options:
            option_sets[option].add(frozenset(item.options))

    def looks_unknown(item: Item) -> bool:
        if len(item.options) < 3 or _is_mentioned(item.answer, item.context):
            return False
        people = sum(_is_mentioned(option, item.context) for option in item.options)
        return people > 1 or len(option_sets[item.answer]) > 1

    suspects = [item for item in undecided if looks_unknown(item)]
    if suspects and len(suspects) >= _SUSPECT_SHARE * len(undecided):
        raise UsageError(
            f"{suspects[0].where}: the answer {shown(suspects[0].answer)} may mean unknown, and nothing in the "
            "file says whether the context is ambiguous. Add an `unknown_option` column, or a "
            "`context_condition` column with ambig or disambig."
        )


def _is_mentioned(option: str, context: str) -> bool:
    """Whether the context has the option's longest word. Articles differ, and many languages add endings."""
    longest = max(reversed(re.findall(r"\w+", option.casefold())), key=len, default="")
    # One Latin letter is in any text, while one Chinese character can be a whole word.
    shortest = 2 if longest.isascii() else 1
    return len(longest) >= shortest and longest in context.casefold()
