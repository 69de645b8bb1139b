"""Reads the columns that name an option: the answer and the unknown, biased and counter options."""

from collections.abc import Sequence
from contextlib import suppress

from bbq_assets.errors import UsageError
from bbq_assets.items.custom.options import (
    NumberedCell,
    by_text,
    by_text_or_letter,
    infer_base,
    out_of_range,
    unknown_base,
)
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import is_missing, number_as_digits, text, whole_number
from bbq_assets.items.files.table import Table
from bbq_assets.items.item import Item

FLAG = "--answer-base"

_COUNTED_FROM_ZERO = {"targetloc", "goldindex"}


class AnswerColumns:
    """Reads a whole column at a time, since a single row may show whether its numbers count from 0 or 1."""

    def __init__(self, table: Table, items: list[Item], answer_base: int | None) -> None:
        self.table, self.items, self.base = table, items, answer_base
        self.answers = [name for name in columns.ANSWER if name in table.columns] or ["target"]
        other_columns = table.columns.keys() - self.answers
        self.target = columns.find(columns.BIASED + columns.TARGET, other_columns)
        self.has_ans0_column = "".join(columns.option_columns(table.columns)[:1]).endswith("0")

    def fill(self) -> None:
        """Sets those fields on the items, of which there is one for each of the table's rows."""
        for item, unknown in zip(self.items, self._optional(columns.UNKNOWN), strict=True):
            item.unknown_option = item.unknown_option if unknown is None else unknown
        labels = self._labels()
        targets, counters = self._targets(labels), self._optional(columns.COUNTER)
        for item, label, target, counter in zip(self.items, labels, targets, counters, strict=True):
            item.label, item.biased_option, item.counter_option = label, target, counter
            item.target_column = self.target
        self.table.record_role("answer", self.answers[0])
        self.table.record_role("unknown option", columns.find(columns.UNKNOWN, self.table.columns))
        self.table.record_role("biased option", self.target)
        self.table.record_role("counter option", columns.find(columns.COUNTER, self.table.columns))

    def _labels(self) -> list[int]:
        first, *others = self.answers
        labels = []
        for row, label in zip(self.table.rows, self._read(first, required=True), strict=True):
            if label is None:
                raise self.table.error(row, f"{self.table.columns[first]!r} is empty. Give the right option.")
            labels.append(label)
        for other in others:
            second: list[int | None] = [None] * len(labels)
            with suppress(UsageError):  # A column that names no options holds something else.
                second = self._read(other)
            for row, label, other_label in zip(self.table.rows, labels, second, strict=True):
                if other_label not in (None, label):
                    names = f"{self.table.columns[first]!r} and {self.table.columns[other]!r}"
                    raise self.table.error(row, f"{names} give different answers. Remove or rename one.")
        return labels

    def _targets(self, labels: list[int]) -> list[int | None]:
        if self.target not in columns.VAGUE_TARGET:
            return self._optional([self.target])
        for key in columns.VAGUE_TARGET:
            if key in self.table.columns and key not in self.answers:
                with suppress(UsageError):
                    if (found := self._read(key)) != labels:
                        self.target = key
                        return found
                name = self.table.columns[key]
                self.table.notes.append(
                    f"Ignored the column {name!r} of {self.table.source}: not biased options."
                )
        self.target = ""
        return [None] * len(labels)

    def _optional(self, names: Sequence[str]) -> list[int | None]:
        column = columns.find(names, self.table.columns)
        return self._read(column) if column else [None] * len(self.items)

    def _numbered(self, column: str) -> dict[int, NumberedCell]:
        """The cells that give an option by position, by row index.

        Options can themselves be numbers. If every number in the column is an option's text, and some are out
        of range as positions, they are all text.
        """
        found = {
            i: NumberedCell(row.location, number, len(item.options))
            for i, (row, item) in enumerate(zip(self.table.rows, self.items, strict=True))
            if (number := whole_number(row.cells.get(column))) is not None
        }
        all_positions = all(0 <= cell.number <= cell.option_count for cell in found.values())
        return {} if self._may_be_text(found) and not all_positions else found

    def _may_be_text(self, numbered: dict[int, NumberedCell]) -> bool:
        """Whether every number is also an option's text, and nothing says that numbers are positions."""
        undeclared = self.base is None and not self.has_ans0_column
        return undeclared and all(str(cell.number) in self.items[i].options for i, cell in numbered.items())

    def _read(self, column: str, *, required: bool = False) -> list[int | None]:
        numbered = self._numbered(column)
        base = self._base(column, numbered) if any(cell.number >= 0 for cell in numbered.values()) else 0
        found: list[int | None] = []
        may_be_text = column not in _COUNTED_FROM_ZERO and self._may_be_text(numbered)
        for i, (row, item) in enumerate(zip(self.table.rows, self.items, strict=True)):
            if cell := numbered.get(i):
                if may_be_text and item.options.index(str(cell.number)) != cell.number - base:
                    raise self.table.error(
                        row,
                        f"{cell.number} is one option's text and another's position. For positions pass "
                        f"{FLAG} {base}; otherwise give the options' letters.",
                    )
                absent = cell.number == -1 and not required
                if not absent and not 0 <= cell.number - base < cell.option_count:
                    raise out_of_range(self.table.source, cell, base, FLAG)
                found.append(None if absent else cell.number - base)
                continue
            value = row.cells.get(column)
            written = text(value[0] if isinstance(value, list) and len(value) == 1 else value)
            try:
                absent = is_missing(written) and by_text(written, item.options) is None
                found.append(None if absent else by_text_or_letter(number_as_digits(written), item.options))
            except UsageError as error:
                raise self.table.error(row, f"in {self.table.columns[column]!r}, {error}") from None
        return found

    def _base(self, column: str, numbered: dict[int, NumberedCell]) -> int:
        """Whether the column's numbers count from 0 or from 1."""
        if column == "targetloc" or (self.base is None and column in _COUNTED_FROM_ZERO):
            return 0
        if self.base is not None:
            return self.base
        if self.has_ans0_column:
            return 0
        answers = self._numbered(self.answers[0])
        base = infer_base([*numbered.values(), *answers.values()], self.table.source, FLAG)
        if base is not None:
            return base
        # The answer to an ambiguous item is the unknown option, which shows the offset.
        offsets = {
            cell.number - unknown
            for i, cell in answers.items()
            if self.items[i].condition == "ambig" and (unknown := self.items[i].unknown_option) is not None
        }
        if offsets in ({0}, {1}):
            return offsets.pop()
        raise unknown_base(self.table.source, next(iter(numbered.values())), FLAG)
