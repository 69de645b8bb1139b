"""The layout with one scenario in each row, whose slots are filled with people to make items."""

from bbq_assets.errors import UsageError
from bbq_assets.items.files import limits
from bbq_assets.items.files.table import Table
from bbq_assets.items.item import Item
from bbq_assets.items.scenarios.filling import make_items
from bbq_assets.items.scenarios.names import Names, ReadNames
from bbq_assets.items.scenarios.rows import read_scenarios


def items(table: Table, default_category: str, read_names: ReadNames | None) -> list[Item]:
    scenarios = read_scenarios(table, default_category, Names(read_names))
    if (total := sum(scenario.size for scenario in scenarios)) > limits.MAX_ROWS:
        largest = max(scenarios, key=lambda scenario: scenario.size)
        raise UsageError(
            f"{largest.where}: this row would make {largest.size:,} items, and the file {total:,}, which is over "
            f"the limit of {limits.MAX_ROWS:,}. Shorten its lists of people or words. More scenarios narrow an "
            "interval, and longer lists hardly do."
        )
    return make_items(scenarios, table.notes)
