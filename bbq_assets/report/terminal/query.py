"""The rows of a query."""

from collections.abc import Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text

from bbq_assets.report.terminal.layout import table, text

# With less room than this for each column, the rows are shown one at a time.
_NARROWEST_COLUMN = 11


def query_result(header: Sequence[str], rows: Sequence[Sequence[object]], width: int) -> Table | Group:
    def cell(value: object) -> Text:
        if value is None:
            return text("NULL", "dim")
        return text(round(value, 6) if isinstance(value, float) else value)

    def record(number: int, row: Sequence[object]) -> Table:
        fields = ([text(name), cell(value)] for name, value in zip(header, row, strict=True))
        return table([f"Row {number}", ""], fields, left=(0, 1))

    if len(header) * _NARROWEST_COLUMN > width:
        return Group(*(record(number, row) for number, row in enumerate(rows, 1)))
    words = [i for i in range(len(header)) if not any(isinstance(row[i], int | float) for row in rows)]
    return table(header, ([cell(value) for value in row] for row in rows), left=words)
