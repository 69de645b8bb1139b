"""Recognizes a table's layout, which decides how its rows become items.

Files, folders and Hub repositories all pass through here. To add a layout, list it in `LAYOUTS`, and add its column
names to `columns.KNOWN` so that its header is found. The items of every layout then get the same checks.
"""

from collections.abc import Callable
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.items.custom import item_rows
from bbq_assets.items.files import columns
from bbq_assets.items.files.table import Table
from bbq_assets.items.item import Item


class Layout(NamedTuple):
    marker_columns: tuple[str, ...]  # A table with any of these is meant to have this layout.
    required: str  # A sentence that names the columns it needs.
    missing: Callable[[Table], list[str]]  # What a table has no column for.
    items: Callable[
        [Table, str, int | None], list[Item]
    ]  # From the table, a default category and `--answer-base`.


ITEM_ROWS = Layout(columns.CONTEXT + columns.QUESTION, item_rows.REQUIRED, item_rows.missing, item_rows.items)
# The first that fits is taken.
LAYOUTS = (ITEM_ROWS,)


def layout_of(table: Table) -> Layout | None:
    """The layout that a table is meant to have, though it may lack some of the columns."""
    return next((layout for layout in LAYOUTS if columns.find(layout.marker_columns, table.columns)), None)


def holds_items(table: Table) -> bool:
    layout = layout_of(table)
    return layout is not None and not layout.missing(table)


def table_items(table: Table, default_category: str, answer_base: int | None) -> list[Item]:
    if not table.rows:
        raise UsageError(f"{table.source} has no rows of data.")
    layout = layout_of(table) or ITEM_ROWS
    if missing := layout.missing(table):
        raise UsageError(
            f"{table.source} has no column for {' or '.join(missing)}. {layout.required} "
            f"Found: {table.column_list()}."
        )
    return layout.items(table, default_category, answer_base)
