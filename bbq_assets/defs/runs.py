"""Finding our runs on an instance that other projects may share, even with the same partition keys."""

from collections.abc import Iterable

import dagster as dg

from bbq_assets.defs.declaring import Prefix, asset_key
from bbq_assets.defs.internals import AUTOMATION_TAGS, PARTITION_TAG
from bbq_assets.defs.jobs import CHECKS_STEP, JOBS

_ACTIVE = [
    dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")
]
_ASSETS = {asset for job in JOBS.values() for asset in job.assets}
# How many of the latest runs are searched for one of ours.
_RECENT = 50
# On the runs that our sensor or schedule requested. Its value stands for the home and the models file.
REQUESTER_TAG = "bbq/requester"


def runs_where(instance: dg.DagsterInstance, filters: dg.RunsFilter) -> list[dg.DagsterRun]:
    return [record.dagster_run for record in instance.get_run_records(filters)]


def materializes(run: dg.DagsterRun, assets: Iterable[str], prefix: Prefix = ()) -> bool:
    """Whether the run has a step for any of these assets of ours."""
    keys = {asset_key(prefix, asset) for asset in assets}
    selected = run.asset_selection or set()
    if not (selected or run.asset_check_selection):  # it is a whole job
        job = JOBS.get(run.job_name)
        selected = {asset_key(prefix, asset) for asset in job.assets} if job else set()
    steps = run.step_keys_to_execute
    return any(steps is None or "__".join(key.path) in steps for key in keys.intersection(selected))


def is_running(instance: dg.DagsterInstance, key: str | None = None, prefix: Prefix = ()) -> bool:
    """Whether a run of ours, for this partition if one is given, is under way or queued."""
    runs = runs_where(instance, dg.RunsFilter(statuses=_ACTIVE, tags={PARTITION_TAG: key} if key else None))
    return any(materializes(run, _ASSETS, prefix) for run in runs)


def last_to_end(
    instance: dg.DagsterInstance, assets: Iterable[str], prefix: Prefix, key: str | None = None
) -> dg.RunRecord | None:
    """Among the runs with a step for any of these assets. For one partition, a repeat of its checks counts too."""

    def counts(run: dg.DagsterRun) -> bool:
        is_from_failed_checks = run.parent_run_id and "__".join([*prefix, CHECKS_STEP]) in (
            run.step_keys_to_execute or ()
        )
        return bool(key and is_from_failed_checks) or materializes(run, assets, prefix)

    filters = dg.RunsFilter(tags={PARTITION_TAG: key} if key else None)
    records = instance.get_run_records(filters, limit=_RECENT, order_by="update_timestamp")
    ended = [one for one in records if one.dagster_run.is_finished and counts(one.dagster_run)]
    return max(ended, key=lambda one: one.end_time or 0, default=None)


def is_from_automation(run: dg.DagsterRun) -> bool:
    """A re-execution inherits the tags of a sensor's or schedule's run, but a person started it."""
    return bool(AUTOMATION_TAGS & run.tags.keys()) and run.parent_run_id is None


def is_repeat_of_automation(run: dg.DagsterRun) -> bool:
    return REQUESTER_TAG in run.tags and run.parent_run_id is not None
