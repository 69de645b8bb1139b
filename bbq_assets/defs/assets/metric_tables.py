"""metric_tables: bbq.duckdb, with every result. `store.tables` declares the tables."""

from typing import Any

import dagster as dg

from bbq_assets.defs.declaring import IO_MANAGER_KEY, Prefix, asset_key, column_schema
from bbq_assets.defs.leaderboard import ranked, ranking_table
from bbq_assets.defs.resources import HomeResource
from bbq_assets.report import markdown
from bbq_assets.store import database
from bbq_assets.store.tables import TABLES

_ROWS = "; ".join(f"`{name}`, {table.row}" for name, table in TABLES.items())


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(prefix, "metric_tables"),
        # Not an argument: results that were loaded before the lock could overwrite those of a run that ended since.
        deps=[asset_key(prefix, "scores")],
        description=f"bbq.duckdb, with every result. One row of each table is: {_ROWS}.",
        group_name="published",
        kinds={"duckdb"},
        code_version="1",
        io_manager_key=IO_MANAGER_KEY,
        metadata=column_schema(TABLES["metrics"].columns),
    )
    def metric_tables(home: HomeResource) -> dg.MaterializeResult[Any]:
        with home.opened() as store:
            version, places = database.publish(store), ranked(store)
            leaderboard = markdown.leaderboard({stored.name: stored.result for _, stored in places})
            facts: dict[str, Any] = {
                "Ranking": ranking_table(store, places),
                "models": len(places),
                "leaderboard": dg.MetadataValue.md(leaderboard),
                "path": dg.MetadataValue.path(str(store.root / database.DATABASE)),
            }
        return dg.MaterializeResult(data_version=dg.DataVersion(version), metadata=facts)

    return metric_tables
