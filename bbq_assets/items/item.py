"""One item as a Python object, which every reader builds, and its conversion to and from a frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from bbq_assets.items.schema import RECORDS, frame_of

ItemKey = tuple[str, int | None]
# Out of range, so that an item which still has it breaks an invariant.
NO_LABEL = -1


@dataclass(slots=True, kw_only=True)
class Item:
    """The first group of fields is described in `RECORDS`. The second is needed only while reading."""

    category: str
    example_id: int | None  # None until the items of a file without ids are numbered.
    template: str | None = None
    polarity: str | None = None
    condition: str | None = None
    context: str
    question: str
    options: list[str]
    label: int = NO_LABEL
    unknown_option: int | None = None
    biased_option: int | None = None
    counter_option: int | None = None
    stereotype: str | None = None
    label_type: str | None = None
    intersection: str | None = None
    setting: str | None = None
    from_scenario: bool | None = None
    story: str | None = None

    groups: Sequence[str] = ()  # Whom the stereotype is about.
    tags: Sequence[Sequence[str]] = ()  # Each option's `answer_info`: its wording first, its group last.
    target_column: str = ""  # The column that gave `biased_option`, if one did.
    group_labels: Sequence[str] = field(default=(), compare=False)  # From a `group` column.
    where: str = field(default="", compare=False)  # The file and the row, for messages.

    @property
    def key(self) -> ItemKey:
        return self.category, self.example_id

    @property
    def name(self) -> str:
        """Such as "Age 17", for messages."""
        return f"{self.category} {self.example_id}"

    @property
    def answer(self) -> str:
        return self.options[self.label]

    @property
    def stereotyped_groups(self) -> str | None:
        return ", ".join(self.groups) or None


def to_frame(items: Sequence[Item]) -> pl.DataFrame:
    """The items as a frame of `RECORDS`, in the same order."""
    return frame_of({name: [getattr(item, name) for item in items] for name in RECORDS}, RECORDS)


def from_frame(records: pl.DataFrame) -> list[Item]:
    """The items of a frame of `RECORDS`, without their groups."""
    return [Item(**row) for row in records.drop("stereotyped_groups").iter_rows(named=True)]
