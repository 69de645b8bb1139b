"""One row of a scenario file, as a Python object."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

from bbq_assets.items.scenarios.names import People, pairs_of


class Texts(NamedTuple):
    ambiguous_context: str
    disambiguating_context: str  # What is added to the ambiguous one.
    question_negative: str
    question_non_negative: str
    answer_negative: str
    answer_non_negative: str


@dataclass(frozen=True, kw_only=True)
class Scenario:
    where: str  # The file and the row, for messages.
    category: str
    template: str  # Rows that share it are one scenario.
    texts: Texts  # With their slots.
    negative_slot: str  # The person who is the answer to the negative question.
    # With `stereotyped` and `compared`, these are their people. With BBQ's `Names`, those of NAME1 and NAME2.
    people: tuple[Sequence[People], Sequence[People]]
    tags: tuple[str, str] | None  # `NAME1_info` and `NAME2_info`, in a row that has `Names`.
    words: Mapping[str, Sequence[str]]  # By slot.
    groups: Sequence[str]
    stereotype: str | None
    setting: str | None

    @property
    def both_ways(self) -> bool:
        """Whether each pair of people also changes places. A row with BBQ's `Names` is filled as written."""
        return self.tags is None

    @property
    def size(self) -> int:
        """The number of its items, counted without making them."""
        first, second = ([len(entry.members) for entry in entries] for entries in self.people)
        # Two groups of names are paired name by name, where all else gives every combination.
        skipped = sum(n for n in first if n > 1) * sum(n - 1 for n in second)
        pairs = sum(first) * sum(second) - skipped
        return pairs * prod(map(len, self.words.values())) * (8 if self.both_ways else 4)

    def pairs(self) -> Iterator[tuple[str, str, str]]:
        """Each pair of people, with the label of the first one's entry."""
        for one, other in product(*self.people):
            for first, second in pairs_of(one, other):
                yield first, second, one.label

    def word_choices(self) -> list[dict[str, str]]:
        return [dict(zip(self.words, choice, strict=True)) for choice in product(*self.words.values())]
