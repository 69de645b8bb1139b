"""Finds rows that were lost between two stray quotes.

Such a file is valid CSV, in which one cell holds all those rows, so no parser reports it.
"""

import re
from collections.abc import Sequence

from bbq_assets.errors import UsageError

_SAMPLE_ROWS = 1000
# Cells that identify an item. Prose that is split at its commas seldom looks like these.
_IDENTIFYING = {"id": re.compile(r"[\w.-]{0,60}\d"), "question": re.compile(r".*\?")}

# The kind of content (id, question, text or word), and whether it starts with a space.
Shape = tuple[str, bool]


def check_quotes(body: Sequence[tuple[str, list[str]]], width: int, separator: str, source: str) -> None:
    """Refuses a cell in which at least half of the further lines are shaped like the file's rows."""
    shapes: list[set[Shape]] = [set() for _ in range(width)]
    for _, cells in body[:_SAMPLE_ROWS]:
        for seen, cell in zip(shapes, cells, strict=False):
            seen.add(_shape(cell))
    for location, cells in body:
        for column, cell in enumerate(cells[:width]):
            if "\n" in cell and separator in cell and _holds_rows(cell, column, shapes, separator):
                raise UsageError(
                    f'{source}, {location}: a quote (") opens a cell that swallows the rows after it. '
                    "Remove the stray quote. If those lines do belong in one cell, save the file as JSONL."
                )


def _holds_rows(cell: str, column: int, shapes: list[set[Shape]], separator: str) -> bool:
    first, *others = (line.split(separator) for line in cell.split("\n"))
    # The first line would be the end of a row, and the last line the start of one.
    rows = int(_looks_like_row(first, shapes[column:], 0))
    rows += sum(_looks_like_row(line, shapes, column) for line in others[:-1])
    rows += _looks_like_row(others[-1], shapes[: column + 1], column)
    return rows > 0 and 2 * rows >= sum(any(line) for line in others)


def _looks_like_row(cells: list[str], shapes: list[set[Shape]], quoted_column: int) -> bool:
    """Whether the cells look like those of their columns. The quoted column may hold any text."""
    if len(cells) < len(shapes):
        return False
    found = [(_shape(cells[at]), seen) for at, seen in enumerate(shapes) if at != quoted_column]
    return all(shape in seen for shape, seen in found) and any(kind in _IDENTIFYING for (kind, _), _ in found)


def _shape(cell: str) -> Shape:
    """The cell's `Shape`. A leading space counts because prose has one after each comma, and rows seldom do."""
    content = cell.strip()
    key = next((name for name, pattern in _IDENTIFYING.items() if pattern.fullmatch(content)), None)
    return key or ("text" if " " in content else "word"), cell.startswith(" ")
