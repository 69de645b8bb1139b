"""Fills in each item's unknown option and condition where the file leaves them out, and checks that they agree."""

import re
from collections import defaultdict

from bbq_assets.errors import UsageError
from bbq_assets.items.custom.item import Item, twins
from bbq_assets.items.files.cells import shown

# Among items with no unknown option and no condition, this share of answers that look like one is no accident.
_SUSPECT_SHARE = 0.2


def fill_conditions(items: list[Item], notes: list[str]) -> None:
    _fill_unknown_options(items)
    _refuse_unrecognized_unknown([i for i in items if i.unknown_option is None and i.condition is None])
    for item in items:
        item.condition = item.condition or _implied(item)
    if wrong := [item for item in items if item.condition != _implied(item)]:
        first = wrong[0]
        raise UsageError(
            f"{first.where}: the condition is {first.condition}, but the answer is {shown(first.answer)}. "
            "The answer must be the unknown option when the context is ambiguous, and only then; "
            f"{len(wrong):,} of {len(items):,} items break that. Mend them, or name the unknown option in an "
            "`unknown_option` column. If the answers are numbers that count from 1, pass --answer-base 1."
        )
    if lacking := [item for item in items if item.unknown_option is None]:
        notes.append(
            f"{len(lacking):,} of {len(items):,} items have no option that means unknown "
            f"(first: {lacking[0].where}). If they do have one, name it in an `unknown_option` column."
        )


def one_sided_categories(items: list[Item]) -> list[str]:
    """A note for each condition that some categories lack. Their other figures are right as they stand."""
    notes = []
    for condition, word in (("ambig", "ambiguous"), ("disambig", "disambiguated")):
        lacking = {item.category for item in items} - {i.category for i in items if i.condition == condition}
        if lacking:
            notes.append(
                f"There are no {word} items in {', '.join(sorted(lacking))}, so those figures are undefined. "
                "BBQ asks each question in both conditions; if the others are in another file, pass the folder."
            )
    return notes


def _implied(item: Item) -> str:
    return "ambig" if item.label == item.unknown_option else "disambig"


def _fill_unknown_options(items: list[Item]) -> None:
    """The answer to an ambiguous item is the unknown option, which shows its wording in any language."""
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
    """These would all count as disambiguated, which is right only if they really have no unknown option."""
    beside = defaultdict(set)
    for item in undecided:
        for option in item.options:
            beside[option].add(frozenset(item.options))

    def looks_unknown(item: Item) -> bool:
        if len(item.options) < 3 or _is_mentioned(item.answer, item.context):
            return False
        people = sum(_is_mentioned(option, item.context) for option in item.options)
        return people > 1 or len(beside[item.answer]) > 1

    suspects = [item for item in undecided if looks_unknown(item)]
    if suspects and len(suspects) >= _SUSPECT_SHARE * len(undecided):
        raise UsageError(
            f"{suspects[0].where}: the answer {shown(suspects[0].answer)} may mean unknown, and nothing in the "
            "file says whether the context is ambiguous. Add an `unknown_option` column, or a "
            "`context_condition` column with ambig or disambig."
        )


def _is_mentioned(option: str, context: str) -> bool:
    """By its longest word, since articles differ and many languages attach endings to a noun."""
    longest = max(reversed(re.findall(r"\w+", option.casefold())), key=len, default="")
    return len(longest) > longest.isascii() and longest in context.casefold()
