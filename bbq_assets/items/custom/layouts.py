"""Recognizes a table's layout, which decides how its rows become items.

Files, folders and Hub repositories all pass through here. To add a layout, list it in `LAYOUTS`, and add its column
names to `columns.KNOWN` so that its header is found. The items of every layout then get the same checks.
"""

from collections.abc import Callable
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.items import scenarios
from bbq_assets.items.custom import item_rows
from bbq_assets.items.files import columns
from bbq_assets.items.files.table import Table
from bbq_assets.items.item import Item
from bbq_assets.items.scenarios import rows as scenario_rows
from bbq_assets.items.scenarios.names import ReadNames


class Given(NamedTuple):
    """What reading a table may need besides the table."""

    answer_base: int | None = None  # The number that a numeric answer starts from.
    read_names: ReadNames | None = None  # Called only if a scenario asks for BBQ's names.


class Layout(NamedTuple):
    marker_columns: tuple[str, ...]  # A table with any of these is meant to have this layout.
    required: str  # A sentence that names the columns it needs.
    missing: Callable[[Table], list[str]]  # What a table has no column for.
    items: Callable[[Table, str, Given], list[Item]]  # The text is the default category.


ITEM_ROWS = Layout(
    columns.CONTEXT + columns.QUESTION,
    item_rows.REQUIRED,
    item_rows.missing,
    lambda table, category, given: item_rows.items(table, category, given.answer_base),
)
SCENARIO_ROWS = Layout(
    columns.SCENARIO["ambiguous_context"] + columns.SCENARIO["disambiguating_context"],
    scenario_rows.REQUIRED,
    scenario_rows.missing,
    lambda table, category, given: scenarios.items(table, category, given.read_names),
)
LAYOUTS = (ITEM_ROWS, SCENARIO_ROWS)


def layout_of(table: Table) -> Layout | None:
    """The layout that a table is meant to have, though it may lack some of the columns. If several, the closest."""
    marked = [layout for layout in LAYOUTS if columns.find(layout.marker_columns, table.columns)]
    return min(marked, key=lambda layout: len(layout.missing(table)), default=None)


def holds_items(table: Table) -> bool:
    layout = layout_of(table)
    return layout is not None and not layout.missing(table)


def table_items(table: Table, default_category: str, given: Given) -> list[Item]:
    if not table.rows:
        raise UsageError(f"{table.source} has no rows of data.")
    layout = layout_of(table) or ITEM_ROWS
    if missing := layout.missing(table):
        raise UsageError(
            f"{table.source} has no column for {' or '.join(missing)}. {layout.required} "
            f"Found: {table.column_list()}."
        )
    return layout.items(table, default_category, given)
