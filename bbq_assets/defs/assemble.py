"""Putting assets, checks, jobs, resources and automation together."""

import dagster as dg

from bbq_assets.defs import checks
from bbq_assets.defs.assets import (
    answers,
    completions,
    items,
    metric_tables,
    model_settings,
    prompts,
    raw_dataset,
    readings,
    report,
    scores,
)
from bbq_assets.defs.automation import Automation
from bbq_assets.defs.declaring import IO_MANAGER_KEY, Prefix
from bbq_assets.defs.io_manager import home_io_manager
from bbq_assets.defs.jobs import jobs
from bbq_assets.defs.resources import Caller, HomeResource
from bbq_assets.defs.upkeep import upkeep_sensor

_STAGES = (
    *(raw_dataset, items),
    *(model_settings, prompts, completions, readings, answers, scores),
    *(metric_tables, report),
)


def assemble(
    home: HomeResource,
    *,
    prefix: Prefix = (),
    automation: bool = False,
    caller: Caller | None = None,
    executor: dg.ExecutorDefinition | None = None,
) -> dg.Definitions:
    automated, by_name = Automation(home, prefix), jobs(prefix)
    of_the_file = [] if caller else [model_settings.models_file_check(prefix)]
    return dg.Definitions(
        assets=[stage.definition(prefix) for stage in _STAGES],
        asset_checks=[checks.definition(prefix), *of_the_file],
        jobs=list(by_name.values()),
        sensors=[*automated.sensors(), upkeep_sensor(home, prefix, by_name)] if automation else [],
        schedules=automated.schedules() if automation else [],
        resources={
            "home": home,
            IO_MANAGER_KEY: home_io_manager,
            "bbq_caller": caller or Caller(is_blank=True),
        },
        executor=executor,
    )
