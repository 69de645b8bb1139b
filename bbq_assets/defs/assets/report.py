"""report: the HTML report that the home keeps of its whole leaderboard."""

from hashlib import sha256
from importlib.metadata import version
from typing import Any

import dagster as dg

from bbq_assets.defs import ui_process
from bbq_assets.defs.declaring import IO_MANAGER_KEY, Prefix, asset_key
from bbq_assets.defs.leaderboard import ranked, ranking_table
from bbq_assets.defs.resources import HomeResource
from bbq_assets.names import digest
from bbq_assets.report.remembered import code_hash
from bbq_assets.store import catalog
from bbq_assets.store.home import REPORT, Home
from bbq_assets.store.stored import Stored


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    url = ui_process.report_url()

    @dg.asset(
        key=asset_key(prefix, "report"),
        deps=[asset_key(prefix, "metric_tables")],
        # The link is here too, since a run from the CLI has none to give.
        description=(f"[Open the report]({url}). " if url else "")
        + "One HTML file that opens offline. One row of its leaderboard is a current, named result.",
        group_name="published",
        kinds={"html"},
        code_version="1",
        io_manager_key=IO_MANAGER_KEY,
    )
    def report(home: HomeResource) -> dg.MaterializeResult[Any]:
        with home.opened() as store:
            content = write_report(store)
            facts: dict[str, Any] = {
                **({"Open the report": dg.MetadataValue.url(url)} if url else {}),
                "Ranking": ranking_table(store, ranked(store)),
                "path": str(
                    store.root / REPORT
                ),  # as text, since Dagster shows a path as a link that opens nothing
                "bytes": len(store.read(REPORT) or b""),
            }
        return dg.MaterializeResult(data_version=dg.DataVersion(content), metadata=facts)

    return report


def write_report(home: Home) -> str:
    """Returns the version of its content. Runs of a backfill that finish together share one rendering."""
    with home.lock("report"):
        results = catalog.whole(home, catalog.by_name(catalog.histories(home)))
        content = digest(
            version("bbq-assets"), code_hash(), [one.model_dump_json() for one in results.values()]
        )
        if home.recall(REPORT, content) != sha256(home.read(REPORT) or b"").hexdigest():
            from bbq_assets.report.html import render_report

            page = render_report([stored.shareable() for stored in Stored.leaderboard(home)]).encode()
            home.write(REPORT, page)
            home.remember(REPORT, content, sha256(page).hexdigest())
    return content
