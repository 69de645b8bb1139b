"""Excel workbooks (xlsx)."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable

from bbq_assets.errors import UsageError
from bbq_assets.sources.formulas import check_formulas, with_unsaved_formulas_marked
from bbq_assets.sources.limits import MAX_SHEET_CELLS, check_size, check_value
from bbq_assets.sources.table import Table, from_grid

# The column letters and row number of a cell that has content, as in `<c r="B7">` but not `<c r="B7"/>`.
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>]*+(?<!/)>')


def read_workbook(
    data: bytes, source: str, usable: Callable[[Table], bool], named_column: str | None
) -> list[Table]:
    """A table for each visible sheet."""
    import fastexcel

    try:
        _check_unpacked_size(data, source)
        if marked := with_unsaved_formulas_marked(data):
            for table in filter(usable, _visible_sheets(marked, source, named_column)):
                check_formulas(table, named_column)
        return _visible_sheets(data, source, named_column) or [Table(source)]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise UsageError(
            f"{source} is not a readable xlsx workbook. Save it again; if it is a zip archive, unpack it."
        ) from None


def _visible_sheets(data: bytes, source: str, named_column: str | None) -> list[Table]:
    import fastexcel

    tables = []
    book = fastexcel.read_excel(data)
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible != "visible":
            continue
        sheet_source = source if len(book.sheet_names) == 1 else f"{source}, sheet {name!r}"
        grid = [(f"row {n}", cells) for n, cells in enumerate(sheet.to_polars().iter_rows(), 1)]
        for location, cells in grid:
            check_value(cells, f"{sheet_source}, {location}")
        table = from_grid(sheet_source, grid, named_column)
        table.name = name
        tables.append(table)
    return tables


def _check_unpacked_size(data: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), source)
        for name in archive.namelist():
            if "worksheets/" not in name:
                continue
            # A sheet is loaded as a full rectangle, so one value in a far corner would take gigabytes.
            filled = _FILLED_CELL.findall(archive.read(name))
            height = max((int(row) for _, row in filled), default=0)
            letters = max({column for column, _ in filled}, key=lambda c: (len(c), c), default=b"")
            width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
            if height * width > MAX_SHEET_CELLS:
                raise UsageError(
                    f"{source}: a sheet reaches to cell {letters.decode()}{height}, past the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete what lies outside the table."
                )
