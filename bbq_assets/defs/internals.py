"""Every use of what Dagster does not publish. test_internals.py fails when one of them moves."""

from typing import Any

import dagster as dg
from dagster._check import CheckError as CheckError
from dagster._core.execution.retries import RetryMode
from dagster._core.run_coordinator.queued_run_coordinator import RunQueueConfig

RETRIES_ENABLED = RetryMode.ENABLED
NO_COMPUTE_LOGS = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}
AUTOMATION_TAGS = {"dagster/sensor_name", "dagster/schedule_name"}
PARTITION_TAG = "dagster/partition"
DATA_VERSION_TAG = "dagster/data_version"


def data_version_tags(version: str) -> dict[str, str]:
    """What gives a materialization that is reported from outside its asset a data version."""
    return {DATA_VERSION_TAG: version, "dagster/data_version_is_user_provided": "true"}


def reread_upstream_versions(context: dg.AssetExecutionContext) -> None:
    """Dagster notes its inputs' versions when a step begins, and so misses any that are recorded during it."""
    for key in context.assets_def.dependency_keys:
        context.get_step_execution_context().wipe_input_asset_version_info(key)


def run_of(context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> dg.DagsterRun:
    return context.run


def fail_run(instance: dg.DagsterInstance, run: dg.DagsterRun, reason: str) -> None:
    instance.report_run_failed(run, reason)


def cancel_queued_run(instance: dg.DagsterInstance, run: dg.DagsterRun, reason: str) -> None:
    instance.report_run_canceled(run, reason)


def folder_of(instance: dg.DagsterInstance) -> str:
    return instance.root_directory


def create_schedule_tables(instance: dg.DagsterInstance) -> None:
    _ = instance.schedule_storage


def starts_and_retries(instance: dg.DagsterInstance, run_id: str, step_key: str) -> tuple[int, list[str]]:
    """How often a step has started, and the class name of each error for which it asked to be retried."""
    kind = dg.DagsterEventType
    logged = instance.all_logs(run_id, of_type={kind.STEP_START, kind.STEP_RESTARTED, kind.STEP_UP_FOR_RETRY})
    events = [entry.get_dagster_event() for entry in logged if entry.step_key == step_key]
    errors = [event.step_retry_data.error for event in events if event.is_step_up_for_retry]
    return len(events) - len(errors), [str(error and error.cls_name) for error in errors]


class TaggingQueue(dg.QueuedRunCoordinator[dg.DagsterInstance]):
    """Dagster's run queue, with limits on tags that the subclass gives each run as it is submitted."""

    def tag_limits(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def tags_for(self, run: dg.DagsterRun) -> dict[str, str]:
        raise NotImplementedError

    def get_run_queue_config(self) -> RunQueueConfig:
        config = super().get_run_queue_config()
        return config._replace(tag_concurrency_limits=[*config.tag_concurrency_limits, *self.tag_limits()])

    def submit_run(self, context: dg.SubmitRunContext) -> dg.DagsterRun:
        if tags := self.tags_for(context.dagster_run):
            self._instance.add_run_tags(context.dagster_run.run_id, tags)
        return super().submit_run(context)
