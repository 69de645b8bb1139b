"""Reads Excel workbooks (xlsx) into tables."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from xml.parsers import expat

from bbq_assets.errors import UsageError
from bbq_assets.items.files.formulas import check_formulas, with_unsaved_formulas_marked
from bbq_assets.items.files.limits import MAX_CELLS, check_size, check_value
from bbq_assets.items.files.table import Table, from_grid

_ADDRESS = re.compile(r"([A-Za-z]*)(\d*)")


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
    except UsageError:
        raise
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError):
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
        for member in archive.infolist():
            # A part that is not XML is no sheet, and a sheet that is broken is reported when it is loaded.
            with archive.open(member) as part, suppress(expat.ExpatError, LookupError):
                parser = expat.ParserCreate()
                parser.StartElementHandler = _Extent(source).element
                parser.ParseFile(part)


class _Extent:
    """Checks a sheet's size from its XML. It loads as a full rectangle, so one far cell would take gigabytes."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.row = self.column = self.height = self.width = 0

    def element(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if tag in ("row", "c"):
            address = _ADDRESS.match(attributes.get("r", "")[:20])
            letters, digits = address.groups() if address else ("", "")
            column = sum((ord(c) - ord("A") + 1) * 26**i for i, c in enumerate(reversed(letters.upper())))
            # With no address, a row or a cell follows the one before it.
            self.row = int(digits) if digits else self.row + (tag == "row")
            self.column = 0 if tag == "row" else column or self.column + 1
        elif tag in ("v", "is", "f"):
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            if self.height * self.width > MAX_CELLS:
                raise UsageError(
                    f"{self.source}: a sheet reaches to row {self.height:,} and column {self.width:,}, past the "
                    f"limit of {MAX_CELLS:,} cells. Delete what lies outside the table."
                )
