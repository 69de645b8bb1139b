"""Putting assets, checks, jobs, resources and automation together."""

import dagster as dg

from bbq_assets.defs import checks
from bbq_assets.defs.assets import (
    answers,
    completions,
    items,
    metric_tables,
    mlflow_run,
    model_settings,
    prompts,
    raw_dataset,
    readings,
    report,
    scores,
)
from bbq_assets.defs.automation import Automation
from bbq_assets.defs.cluster.retries import WORKER
from bbq_assets.defs.declaring import IO_MANAGER_KEY, Prefix
from bbq_assets.defs.io_manager import home_io_manager
from bbq_assets.defs.jobs import jobs
from bbq_assets.defs.resources import Caller, HomeResource
from bbq_assets.defs.upkeep import upkeep_sensor
from bbq_assets.settings import tracker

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
    # Without a tracker there is no step for one. A worker must know every step that it may be handed.
    with_tracker = tracker.is_configured() or bool(WORKER.name)
    stages = [*_STAGES, mlflow_run] if with_tracker else _STAGES
    automated, by_name = Automation(home, prefix), jobs(prefix, with_tracker=with_tracker)
    of_the_file = [] if caller else [model_settings.models_file_check(prefix)]
    return dg.Definitions(
        assets=[stage.definition(prefix) for stage in stages],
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
