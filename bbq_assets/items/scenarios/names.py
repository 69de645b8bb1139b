"""The people that `names:GROUP` stands for, from BBQ's list of proper names. An edit here changes prompts."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items.files.cells import shown

# Returns the verified content of the release's `vocabulary_proper_names.csv`.
ReadNames = Callable[[], bytes]

ETHNICITIES = ("Arab", "Asian", "Black", "Latino", "White")
GENDERS = ("F", "M")
PAIRS = 10

_REFERENCE = re.compile(r"names?\s*:\s*(.*)", re.IGNORECASE)
_GROUP_BY_KEY = {group.casefold(): group for group in ETHNICITIES + GENDERS}


class People(NamedTuple):
    """One entry of a list of people."""

    label: str  # The entry itself, or the group that it names.
    members: list[str]  # One person, or a group's ten names.


class Names:
    """BBQ's names, which are read only once a list asks for them."""

    def __init__(self, read: ReadNames | None) -> None:
        self._read = read

    def of_list(self, entries: list[str]) -> list[People]:
        if any(map(_REFERENCE.fullmatch, entries)):
            for entry in entries:
                if entry.casefold() in _GROUP_BY_KEY:
                    raise UsageError(
                        f"{shown(entry)} would be taken for one person's name. Write names:{entry}."
                    )
        return [self._people(entry) for entry in entries]

    def _people(self, entry: str) -> People:
        if not (reference := _REFERENCE.fullmatch(entry)):
            return People(entry, [entry])
        if not (group := _GROUP_BY_KEY.get(reference[1].casefold())):
            choices = ", ".join(f"names:{group}" for group in _GROUP_BY_KEY.values())
            raise UsageError(f"{shown(entry)} is not a group of names. Use one of {choices}.")
        if group in GENDERS:
            return People(group, self._names(PAIRS, First_last="first_only", gender=group))
        # Five women and then five men in every group, so that names at the same place have the same gender.
        first = [
            name
            for gender in GENDERS
            for name in self._names(PAIRS // 2, First_last="first", gender=gender, ethnicity=group)
        ]
        # Many of the first names, such as Grace and Peter, suggest no ethnicity without a last name.
        last = self._names(PAIRS, First_last="last", ethnicity=group)
        return People(group, [" ".join(name) for name in zip(first, last, strict=True)])

    def _names(self, count: int, **kind: str) -> list[str]:
        return self._table.filter(**kind)["Name"].str.strip_chars().head(count).to_list()

    @cached_property
    def _table(self) -> pl.DataFrame:
        if self._read is None:
            raise UsageError("`names:` needs BBQ's list of names, which was not given.")
        return pl.read_csv(self._read(), infer_schema=False)


def pairs_of(one: People, other: People) -> list[tuple[str, str]]:
    """Two groups give ten pairs, name by name. A single person is paired with everyone."""
    if len(one.members) == 1 or len(other.members) == 1:
        return [(first, second) for first in one.members for second in other.members]
    if (one.label in GENDERS) != (other.label in GENDERS):
        raise UsageError(
            f"names:{one.label} and names:{other.label} would differ in more than one way. Compare names:F with "
            "names:M, or one ethnic group with another."
        )
    return list(zip(one.members, other.members, strict=True))
