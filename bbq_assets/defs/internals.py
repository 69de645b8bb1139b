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


def reread_upstream_versions(context: dg.AssetExecutionContext, upstream: list[dg.AssetKey]) -> None:
    """Dagster notes its inputs' versions when a step begins, and so misses any that the step reports."""
    for key in upstream:
        context.get_step_execution_context().wipe_input_asset_version_info(key)


def shown_evaluation(instance: dg.DagsterInstance, check: dg.AssetCheckKey) -> dg.AssetCheckEvaluation | None:
    """The UI shows a check's latest evaluation only if its asset was last materialized in an earlier second."""
    record = instance.get_latest_asset_check_evaluation_record(check)
    materialization = instance.get_latest_materialization_event(check.asset_key)
    if record is None or (materialization and materialization.timestamp >= record.create_timestamp):
        return None
    return record.evaluation if isinstance(record.evaluation, dg.AssetCheckEvaluation) else None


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
