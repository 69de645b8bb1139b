"""Putting assets, jobs, resources and automation together."""

import dagster as dg

from bbq_assets.defs.automation import Automation
from bbq_assets.defs.dataset_assets import dataset_assets
from bbq_assets.defs.graph_checks import models_file_check
from bbq_assets.defs.io_manager import IO_MANAGER_KEY, home_io_manager
from bbq_assets.defs.jobs import jobs
from bbq_assets.defs.model_assets import model_assets
from bbq_assets.defs.published_assets import published_assets
from bbq_assets.defs.resources import Caller, HomeResource
from bbq_assets.defs.wiring import Prefix


def assemble(
    home: HomeResource,
    *,
    prefix: Prefix = (),
    automation: bool = False,
    caller: Caller | None = None,
    executor: dg.ExecutorDefinition | None = None,
) -> dg.Definitions:
    automated = Automation(home, prefix)
    return dg.Definitions(
        assets=[*dataset_assets(prefix), *model_assets(prefix), *published_assets(prefix)],
        asset_checks=[] if caller else [models_file_check(prefix)],
        jobs=jobs(prefix),
        sensors=automated.sensors() if automation else [],
        schedules=automated.schedules() if automation else [],
        resources={
            "home": home,
            IO_MANAGER_KEY: home_io_manager,
            "bbq_caller": caller or Caller(is_blank=True),
        },
        executor=executor,
    )
