"""Finds formulas with no saved value, as scripts write them. They would otherwise read as empty cells."""

import io
import re
import zipfile

from bbq_assets.errors import UsageError
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import text
from bbq_assets.items.files.table import Table, is_total

_MARK = "unsaved formula in "
# A cell with a formula (`<f>`) and an absent or empty value (`<v>`). In a cell of type "str" an empty value
# does count as saved: the formula gave "".
_UNSAVED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^<>]* t="str"[^<>]*><f[^<]*+(?:</f>)?<v)[^<>]*+>'
    rb"<f\b[^<]*+(?:</f>)?(?:<v ?/>|<v></v>)?</c>"
)


def with_unsaved_formulas_marked(data: bytes) -> bytes | None:
    """A copy of the workbook in which each such cell holds a marker and its address. None if there are none."""
    marked = rb'<c r="\1" t="inlineStr"><is><t>' + _MARK.encode() + rb"\1</t></is></c>"
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheets = [name for name in archive.namelist() if "worksheets/" in name]
        if not any(b"</f>" in xml and _UNSAVED.search(xml) for xml in map(archive.read, sheets)):
            return None
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as out:
            for name in archive.namelist():
                part = archive.read(name)
                out.writestr(name, _UNSAVED.sub(marked, part) if name in sheets else part)
    return copy.getvalue()


def check_formulas(marked: Table, named_column: str | None) -> None:
    """Refuses a marked cell in a column that we read. Those in other columns or in totals do no harm."""
    read = [key for key in marked.columns if columns.is_known(key) or key == named_column]
    for row in marked.rows:
        unsaved = [cell for key in read if (cell := text(row.cells.get(key))).startswith(_MARK)]
        if unsaved and not is_total([cell for cell in row.cells.values() if _MARK not in text(cell)]):
            raise UsageError(
                f"{marked.source}, cell {unsaved[0].removeprefix(_MARK)}: the formula has no saved value. "
                "Open the workbook in Excel or LibreOffice and save it, or write values in place of formulas."
            )
