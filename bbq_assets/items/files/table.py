"""Rows of named cells: what every file format is read into."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import name_key, shown, text
from bbq_assets.items.files.copies import Copies
from bbq_assets.items.files.limits import check_rows, check_value

HEADER_WITHIN_ROWS = 100


class Row(NamedTuple):
    location: str  # Such as "row 7", counted as the user's editor counts.
    cells: dict[str, object]  # Keyed by the column's `name_key`.


@dataclass
class Table:
    source: str  # The file, and the sheet if that matters, for messages.
    columns: dict[str, str] = field(default_factory=dict)  # From `name_key` to the name as written.
    rows: list[Row] = field(default_factory=list)
    name: str | None = None  # The sheet's or the list's name, if the file has several.
    notes: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)  # For each field, the columns that it was read from.

    def record_role(self, role: str, *keys: str) -> None:
        if names := [self.columns[key] for key in keys if key in self.columns]:
            self.roles[role] = ", ".join(names)

    def first_filled(self, keys: Iterable[str]) -> str:
        """The first of these columns that the table has. One that is empty throughout counts as absent."""
        present = (key for key in keys if key in self.columns)
        return next((key for key in present if any(text(row.cells.get(key)) for row in self.rows)), "")

    def where(self, row: Row) -> str:
        return f"{self.source}, {row.location}"

    def error(self, row: Row, problem: object) -> UsageError:
        return UsageError(f"{self.where(row)}: {problem}")

    def column_list(self) -> str:
        return ", ".join(shown(name) for name in list(self.columns.values())[:30]) or "none"


@contextmanager
def located(where: str) -> Iterator[None]:
    """Puts a file and a row in front of any `UsageError` that the block raises."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None


def from_objects(source: str, objects: Iterable[tuple[str, object]]) -> Table:
    """A table from JSON objects or the like, each with its location in the file."""
    table, copies = Table(source), Copies()
    keys_of: dict[tuple[object, ...], list[str]] = {}
    for location, found in objects:
        if found is None:
            continue
        if not isinstance(found, Mapping):
            raise UsageError(
                f"{source}, {location}: expected an object with named fields, not {shown(found)}."
            )
        if (names := tuple(found)) not in keys_of:
            keys_of[names] = _add_columns(table, [text(name) for name in names], location)
        _add_row(table, location, keys_of[names], list(map(copies.shared, found.values())))
    return table


def from_dicts(source: str, rows: list[dict[str, object]]) -> Table:
    """A table from the rows that a library read."""
    for number, row in enumerate(rows, 1):
        check_value(row, f"{source}, row {number}")
    return from_objects(source, ((f"row {number}", row) for number, row in enumerate(rows, 1)))


def header_score(cells: Sequence[object], named_column: str | None) -> int:
    """How many cells of a row are names of columns that we look for."""
    keys = {name_key(text(cell)[:100]) for cell in cells}
    return sum(columns.is_known(key) or key == named_column for key in keys)


def header_index(rows: Sequence[Sequence[object]], named_column: str | None) -> int:
    """The index of the header: the row with the most known column names. Rows above it are a title.

    A single known word, such as "target", may well be data, so then the first row of full width is taken.
    """
    top = rows[:HEADER_WITHIN_ROWS]
    scores = [header_score(cells, named_column) for cells in top]
    if max(scores) > 1:
        return scores.index(max(scores))
    widths = [sum(bool(text(cell)) for cell in cells) for cells in top]
    # pandas leaves the header of its index empty.
    return next(i for i, width in enumerate(widths) if width >= min(max(widths), max(2, max(widths) - 1)))


def from_grid(source: str, grid: Sequence[tuple[str, Sequence[object]]], named_column: str | None) -> Table:
    """A table from a sheet's rows, without the title above its header."""
    table = Table(source)
    filled = [(location, cells) for location, cells in grid if any(map(text, cells))]
    if not filled:
        return table
    start = header_index([cells for _, cells in filled[:HEADER_WITHIN_ROWS]], named_column)
    header = [text(cell) for cell in filled[start][1]]
    keys = _add_columns(table, header, filled[start][0], named_column)
    first = next(i for i, name in enumerate(header) if name)
    body = filled[start + 1 :]
    if body and is_total(body[-1][1]):
        table.notes.append(f"Skipped the totals in {source}, {body.pop()[0]}.")
    for location, cells in body:
        first_cell = text(cells[first]) if first < len(cells) else ""
        repeats_header = (
            first_cell.casefold() == header[first].casefold() and header_score(cells, named_column) > 1
        )
        is_comment = first_cell.startswith("#") and not any(map(text, cells[first + 1 :]))
        if not repeats_header and not is_comment:
            _add_row(table, location, keys, cells)
    return table


def is_total(cells: Sequence[object]) -> bool:
    """Whether a row holds only the word "Total", or the like, and numbers."""
    words = [written.casefold() for cell in cells if (written := text(cell)).strip("0123456789.,% ")]
    return len(words) == 1 and words[0].rstrip(":") in ("total", "totals", "grand total", "sum")


def _add_columns(table: Table, names: list[str], location: str, named_column: str | None = None) -> list[str]:
    keys = [name_key(name) for name in names]
    seen = set()
    for key, name in zip(keys, names, strict=True):
        if key in seen and (columns.is_known(key) or key == named_column):
            raise UsageError(f"{table.source}, {location}: two columns are called {name!r}. Rename one.")
        seen.add(key)
        if key:
            table.columns.setdefault(key, name)
    return keys


def _add_row(table: Table, location: str, keys: list[str], values: Sequence[object]) -> None:
    cells = dict(zip(keys, values, strict=False))
    cells.pop("", None)
    if any(map(text, cells.values())):
        table.rows.append(Row(location, cells))
        check_rows(len(table.rows), table.source)
