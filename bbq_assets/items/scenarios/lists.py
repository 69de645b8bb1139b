"""Reads the cells of a scenario that hold lists."""

import re
from collections.abc import Iterable

from bbq_assets.errors import UsageError
from bbq_assets.items.files.cells import as_list, is_missing, nested, shown, text
from bbq_assets.items.scenarios.slots import braced

# `WORD1:`, which BBQ's authors also write as `{{WORD1}}:`.
_LABEL = re.compile(r"\{*\b(?:NAME|WORD) ?(\d+)\}*\s*(?::|(?=\[))", re.IGNORECASE)
# Such as those in "old, poor, and ill", "King, Jr." and "earning 50,000".
_UNCLEAR_COMMA = re.compile(r", *(?:and|or|Jr|Sr|II|III)\b|\d,\d{3}\b")


def entries(cell: object) -> list[str]:
    """A list's entries, in order, without empty ones and repeats."""
    found = [] if is_missing(cell) else _distinct(as_list(cell))
    if isinstance(nested(cell), str) and any(";" in entry or "|" in entry for entry in found):
        raise UsageError(f"the list {shown(cell)} has two kinds of separator. Use one, as in `a; b; c`.")
    if (
        isinstance(nested(cell), str)
        and not re.search(r"[;|\n]", text(cell))
        and _UNCLEAR_COMMA.search(text(cell))
    ):
        raise UsageError(
            f"cannot tell whether each comma in {shown(cell)} separates two entries. Put a semicolon after each "
            "entry, as in `a; b; c`."
        )
    return found


def lists_by_slot(cell: object, slots: tuple[str, str]) -> dict[str, list[str]]:
    """Each slot's entries, from a cell such as `WORD1: [a, b]; WORD2: [c]`, or from a JSON object."""
    if is_missing(cell):
        return {}
    example = f"`{slots[0]}: [one, another]; {slots[1]}: [a third]`"
    if isinstance(mapping := nested(cell), dict):
        cell = "; ".join(f"{slot}: {text(values)}" for slot, values in mapping.items() if values is not None)
    before, *labelled = _LABEL.split(text(cell))
    if before.strip():
        raise UsageError(f"cannot tell which slot {shown(before)} is for. Write it as {example}.")
    found: dict[str, list[str]] = {}
    for number, written in zip(labelled[::2], labelled[1::2], strict=True):
        slot = slots[0][:-1] + number
        if slot not in slots:
            raise UsageError(f"{braced(slot)} is an unknown slot. There are two, as in {example}.")
        if slot in found:
            raise UsageError(f"{slot} has two lists. Give each slot one, as in {example}.")
        found[slot] = _bracketed(written.strip(" ;,\n"))
    return {slot: found[slot] for slot in slots if found.get(slot)}


def _bracketed(written: str) -> list[str]:
    if isinstance(quoted := nested(written), list):
        return _distinct(quoted)
    if re.match(r"""\[\s*["“]""", written):
        raise UsageError(f"cannot read the list {shown(written)}. Leave out its quotes, or write it as JSON.")
    # A comma inside a number, as in 50,000, separates nothing.
    return _distinct(re.split(r"[;|\n]|,(?!\d{3}\b)|(?<!\d),", re.sub(r"[\[\]]", "", written)))


def _distinct(values: Iterable[object]) -> list[str]:
    found = list(dict.fromkeys(filter(None, map(text, values))))
    for entry in found:
        if "{" in entry or "}" in entry:
            raise UsageError(
                f"the entry {shown(entry)} holds a brace. A list holds plain words, and no slots."
            )
    return found


def one_spelling(values: Iterable[str]) -> dict[str, str]:
    """One spelling for each case-folded value, the same in any row order."""
    return {value.casefold(): value for value in sorted(values) if value}
