"""scores[model] > metric_tables > report

Their upstreams are dependencies and not arguments. Each reads the whole catalog under a lock, since results
that were loaded before it had the lock could overwrite those of a run that finished meanwhile.
"""

import dagster as dg

from bbq_assets.defs import ui_process
from bbq_assets.defs.resources import HomeResource
from bbq_assets.defs.wiring import Prefix, declared, key_of, materialized
from bbq_assets.pipeline import metric_tables as tables_stage
from bbq_assets.pipeline import report as report_stage
from bbq_assets.pipeline import scores as scores_stage
from bbq_assets.pipeline.stage import Link
from bbq_assets.store.manifests import Published


def published_assets(prefix: Prefix) -> list[dg.AssetsDefinition]:
    @dg.asset(
        **declared(prefix, tables_stage.STAGE, "published", None),
        deps=[key_of(prefix, scores_stage.STAGE)],
        kinds={"duckdb"},
    )
    def metric_tables(home: HomeResource) -> dg.MaterializeResult[Published]:
        with home.opened() as store:
            return materialized(store, tables_stage.STAGE, tables_stage.run(store))

    link = {"Open the report": Link(url)} if (url := ui_process.report_url()) else {}
    options = declared(prefix, report_stage.STAGE, "published", None)
    if url:
        # Here too, since a run from the CLI has no link to give.
        options["description"] = f"[Open the report]({url}). {options['description']}"

    @dg.asset(**options, deps=[metric_tables], kinds={"html"})
    def report(home: HomeResource) -> dg.MaterializeResult[Published]:
        with home.opened() as store:
            return materialized(store, report_stage.STAGE, report_stage.run(store), more=link)

    return [metric_tables, report]
