"""Reads CSV and TSV into a table."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice

from bbq_assets.errors import UsageError
from bbq_assets.items.files.limits import MAX_FIELD_CHARS, check_rows, too_long
from bbq_assets.items.files.stray_quotes import check_quotes
from bbq_assets.items.files.table import HEADER_WITHIN_ROWS, Table, from_grid, header_index, header_score

Grid = list[tuple[str, list[str]]]


def read_delimited(content: str, source: str, named_column: str | None) -> Table:
    limit = csv.field_size_limit(MAX_FIELD_CHARS)
    try:
        # Take the separator that yields the most known column names. Counting characters, as `csv.Sniffer`
        # does, is misled by the commas in prose.
        separator = max(",;\t|", key=lambda mark: _best_header_score(content[:200_000], mark, named_column))
        grid = _split(content, separator, source)
    finally:
        csv.field_size_limit(limit)
    _check_rows_line_up(grid, separator, source, named_column)
    return from_grid(source, grid, named_column)


def _best_header_score(head: str, separator: str, named_column: str | None) -> tuple[int, int]:
    best = (0, 0)
    with suppress(csv.Error):
        for cells in islice(csv.reader(io.StringIO(head), delimiter=separator), HEADER_WITHIN_ROWS):
            best = max(best, (header_score(cells, named_column), len(cells)))
    return best


def _split(content: str, separator: str, source: str) -> Grid:
    content = _without_spaces_around_quotes(content, separator)
    # Strict, because a lenient reader lets one stray quote swallow the rows after it.
    reader = csv.reader(io.StringIO(content), delimiter=separator, strict=True)
    grid: Grid = []
    number, line = 1, 1
    try:
        for cells in reader:
            if cells:
                grid.append((_location(number, line), cells))
                check_rows(len(grid), source)
            number, line = number + 1, reader.line_num + 1
    except csv.Error as error:
        where = f"{source}, {_location(number, line)}"
        if "field limit" in str(error):
            raise too_long(where) from None
        if separator == "\t" and (plain := _unquoted_tsv(content)):
            return plain
        raise UsageError(
            f'{where}: a quote (") is not closed, or text follows it. '
            'Put the whole cell in quotes, and double the quotes inside it ("").'
        ) from None
    return grid


def _without_spaces_around_quotes(content: str, separator: str) -> str:
    """Turns `"a" , "b"`, which people type and the strict reader would refuse, into `"a","b"`."""
    if ' "' not in content and '" ' not in content:
        return content
    in_cell = f"[^{re.escape(separator)}\\n]"
    quoted = '"(?:[^"]++|"")*+"'
    return re.sub(f"(?<!{in_cell}) *+({quoted}) *+(?!{in_cell})", r"\1", content)


def _unquoted_tsv(content: str) -> Grid | None:
    """TSV as scripts write it, with no quoting. None if rows differ in width, as when a cell holds a tab."""
    grid = [(f"row {n}", line.split("\t")) for n, line in enumerate(content.split("\n"), 1) if line]
    fits = all(len(cell) <= MAX_FIELD_CHARS for _, cells in grid for cell in cells)
    return grid if fits and len({len(cells) for _, cells in grid}) == 1 else None


def _location(number: int, line: int) -> str:
    return f"row {number}" if number == line else f"row {number} (line {line})"


def _check_rows_line_up(grid: Grid, separator: str, source: str, named_column: str | None) -> None:
    top = [cells for _, cells in grid[:HEADER_WITHIN_ROWS]]
    if not top or not header_score(top[start := header_index(top, named_column)], named_column):
        return
    width = max(i for i, name in enumerate(grid[start][1]) if name.strip()) + 1
    check_quotes(grid[start + 1 :], width, separator, source)
    # A cell past the last column means that a separator in some text has shifted the row.
    for location, cells in grid[start + 1 :]:
        if any(map(str.strip, cells[width:])) and not cells[0].startswith("#"):
            raise UsageError(
                f"{source}, {location}: there are more cells than the header's {width} columns. "
                f"Put quotes around text that holds {separator!r}, or name the extra column."
            )
