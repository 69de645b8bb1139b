"""An item while it is being read: its fields, the words for its condition and polarity, and its twins."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bbq_assets.items.files.cells import name_key

_POLARITIES = {
    **dict.fromkeys(["neg", "negative"], "neg"),
    **dict.fromkeys(["nonneg", "nonnegative", "pos", "positive"], "nonneg"),
}
# By how the word starts, which covers `amb`, `ambiguous_context`, `disamb` and `disambiguating`.
_CONDITION = re.compile(r"(?P<ambig>amb(?:$|ig))|(?P<disambig>dis(?:$|amb)|(?:un|non)amb)")
# Keeps a file of many copies of one passage from taking quadratic time.
_MOST_TWINS = 16


@dataclass(slots=True)
class Item:
    """A row of `RECORDS` while it is being built, with the fields from which the rest are derived."""

    where: str = field(compare=False)
    category: str
    example_id: int | None
    template: str | None
    polarity: str | None
    condition: str | None
    context: str
    question: str
    options: list[str]
    unknown_option: int | None
    groups: list[str]
    tags: list[list[str]]  # Each option's `answer_info`, or nothing.
    stereotype: str | None
    label_type: str | None
    intersection: str | None
    label: int = -1
    biased_option: int | None = None
    counter_option: int | None = None
    target_column: str = ""  # Where `biased_option` came from, if from a column.
    group_labels: list[str] = field(default_factory=list, compare=False)  # Where there are no `groups`.

    @property
    def stereotyped_groups(self) -> str | None:
        return ", ".join(self.groups) or None

    @property
    def answer(self) -> str:
        return self.options[self.label]


def twins(items: Iterable[Item]) -> Iterator[tuple[Item, Item]]:
    """Pairs that ask the same thing, where the second's context goes on from the first's."""
    alike = defaultdict(list)
    for item in items:
        alike[item.category, item.template, item.question, frozenset(item.options)].append(item)
    for group in alike.values():
        # In sorted order, a context is directly followed by those that start with it.
        starts: list[Item] = []
        for item in sorted(group, key=lambda item: item.context):
            while starts and not item.context.startswith(starts[-1].context):
                starts.pop()
            yield from ((start, item) for start in starts[-_MOST_TWINS:] if start.context != item.context)
            starts.append(item)


def condition_of(written: str) -> str | None:
    found = _CONDITION.match(name_key(written))
    return found.lastgroup if found else None


def polarity_of(written: str) -> str | None:
    return _POLARITIES.get(name_key(written))
