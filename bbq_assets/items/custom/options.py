"""A row's options, and the ways in which a cell names one of them: by text, letter or number."""

import re
from collections.abc import Iterable, Mapping, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import as_list, match_key, name_key, nested, shown, text, whole_number
from bbq_assets.items.unknown import find_unknown_option

MAX_OPTIONS = len(ascii_uppercase)

_EMPTY_CELL = frozenset({"", "NA", "#N/A", "NaN", "nan", "<NA>", "NULL", "\\N"})
_LETTER = re.compile(r"(?:(?:option|answer|choice)[\s_:]*)?[(\[]?([a-z])[)\].:]?", re.IGNORECASE)
_LETTER_AND_TEXT = re.compile(r"\(?([A-Za-z])[).:]\s+(.+)", re.DOTALL)


def raw_options(cells: Mapping[str, object], option_columns: Sequence[str]) -> list[object]:
    """The options as written, from one column each or else from a single column."""
    if option_columns:
        found = [cells.get(key) for key in option_columns]
        while found and (not text(found[-1]) or _is_padding(found)):
            found.pop()
        return found
    found = _listed(nested(cells.get(columns.find(columns.OPTIONS, cells))))
    # A separator at the end leaves an empty piece. In third place, that is more likely a lost option.
    while len(found) > 3 and not text(found[-1]):
        found.pop()
    return found


def _is_padding(cells: Sequence[object]) -> bool:
    """Whether the last cell is R's or SQL's word for empty, and not an unknown option that is worded so."""
    written = [text(cell) for cell in cells]
    others = [option for option in written if option not in _EMPTY_CELL]
    return written[-1] in _EMPTY_CELL and (len(others) > 2 or find_unknown_option(others) is not None)


def _listed(value: object) -> list[object]:
    if isinstance(value, dict):
        by_key = {name_key(str(key)): option for key, option in value.items()}
        if "text" in by_key:
            return as_list(by_key["text"])
        order = columns.option_columns(by_key) or sorted(by_key, key=lambda key: (len(key), key))
        return [by_key.get(key) for key in order]
    options = [each.get("text", each) if isinstance(each, dict) else each for each in as_list(value)]
    if any(isinstance(option, dict | list) for option in options):
        raise UsageError(f"the options {shown(value)} are not plain texts. Write them as a list of texts.")
    return options


def without_letters(options: list[str]) -> list[str]:
    """`A. x, B. y` becomes `x, y`: the prompt adds its own letters, in its own order."""
    matches = [_LETTER_AND_TEXT.fullmatch(option) for option in options]
    if "".join(match[1].upper() for match in matches if match) == ascii_uppercase[: len(options)]:
        return [match[2] for match in matches if match]
    return options


def by_text(written: str, options: Sequence[str]) -> int | None:
    """The option with this text. An exact match comes before one that ignores case or punctuation."""
    for key in (str.strip, str.casefold, match_key):
        found = [i for i, option in enumerate(options) if key(option) == key(written)]
        if len(found) > 1:
            raise UsageError(f"{shown(written)} fits several options. Give the option's letter.")
        if found:
            return found[0]
    return None


def by_text_or_letter(written: str, options: Sequence[str]) -> int:
    """The option that a cell names by its text, its letter, both, or a column name such as `ans1`."""
    if (found := by_text(written, options)) is not None:
        return found
    if match := _LETTER.fullmatch(written):
        found = ascii_uppercase.find(match[1].upper())
    elif match := re.fullmatch(r"ans_?(\d{1,2})", written, re.IGNORECASE):
        found = int(match[1])
    elif (match := _LETTER_AND_TEXT.fullmatch(written)) and (
        by_text(match[2], options) == ascii_uppercase.index(match[1].upper())
    ):
        found = by_text(match[2], options)
    if found is None or not 0 <= found < len(options):
        raise UsageError(
            f"{shown(written)} is none of the options ({', '.join(map(shown, options))}). "
            "Give an option's text, letter or number."
        )
    return found


def option_number(written: str, options: Sequence[str]) -> int | None:
    """The cell as an option's position. None if it is not a number, or is itself an option's text."""
    number = whole_number(written)
    return None if number is None or str(number) in options else number


class NumberedCell(NamedTuple):
    """A cell that gives an option by position."""

    location: str
    number: int
    option_count: int


def infer_base(cells: Iterable[NumberedCell], source: str, flag: str) -> int | None:
    """0 if some cell is 0, 1 if some cell equals its number of options, None if all fit both ways."""
    evidence: dict[int, NumberedCell] = {}
    for cell in cells:
        if cell.number in (0, cell.option_count):
            evidence.setdefault(min(cell.number, 1), cell)
    if len(evidence) > 1:
        raise UsageError(
            f"{source}: {evidence[0].location} has 0, but {evidence[1].location} has {evidence[1].number} for "
            f"{evidence[1].option_count} options, so the numbers count from neither 0 nor 1 throughout. "
            f"Fix one of them; {flag} 0 or {flag} 1 finds the rows that do not fit."
        )
    return next(iter(evidence), None)


def unknown_base(source: str, cell: NumberedCell, flag: str) -> UsageError:
    return UsageError(
        f"{source}, {cell.location}: {cell.number} could count from 0 or from 1, and no row settles it. "
        f"Pass {flag} 0 if the first option is 0, or {flag} 1 if it is 1."
    )


def out_of_range(source: str, cell: NumberedCell, base: int, flag: str) -> UsageError:
    return UsageError(
        f"{source}, {cell.location}: {cell.number} is not an option; counted from {base}, they are {base} to "
        f"{cell.option_count - 1 + base}. Fix the cell, or set where the count starts with {flag} 0|1."
    )
