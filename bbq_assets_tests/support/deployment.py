"""A Dagster deployment without its daemon."""

import asyncio
import json
import os
from pathlib import Path

import dagster as dg
from dagster._core.loader import LoadingContextForTest
from dagster._core.remote_origin import InProcessCodeLocationOrigin, RemoteRepositoryOrigin
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin

from bbq_assets.definitions import defs


class Deployment:
    """The home's instance, with ticks and runs driven by the test in place of the daemon."""

    def __init__(self, instance):
        self.instance = instance
        self._cursors = {}

    def write(self, **models):
        Path("models.yaml").write_text(json.dumps({"models": models}))
        os.utime("models.yaml", (0, 0))

    def sense(self, name="models_file_sensor"):
        context = dg.build_sensor_context(
            instance_ref=self.instance.get_ref(), cursor=self._cursors.get(name), definitions=defs
        )
        tick = defs.resolve_sensor_def(name).evaluate_tick(context)
        self._cursors[name] = tick.cursor
        return tick

    def schedule(self, moment):
        context = dg.build_schedule_context(self.instance, moment, repository_def=defs.get_repository_def())
        return defs.resolve_schedule_def("refresh_schedule").evaluate_tick(context)

    def launch(self, tick, *, succeeds=True):
        """Run what a tick asks for, but the report, and return the partitions."""
        for request in tick.run_requests:
            assert self.run(request.partition_key, run_config=request.run_config).success is succeeds
        return [request.partition_key for request in tick.run_requests]

    def upkeep(self):
        """Run what `upkeep_sensor` asks for, and return those runs by job."""
        requests = self.sense("upkeep_sensor").run_requests
        return {one.job_name: self.run(None, job=one.job_name, tags=one.tags) for one in requests}

    def check_status(self, asset, check, partition):
        """As the graph shows it for one model."""
        key = dg.AssetCheckKey(dg.AssetKey(asset), check)
        executions = self.instance.event_log_storage.get_asset_check_execution_history(key, limit=50)
        latest = next(one for one in executions if one.partition == partition)
        return asyncio.run(latest.resolve_status(LoadingContextForTest(self.instance))).value

    def queue(self, request, **fields):
        """As the daemon would, with the events that announce each check."""
        job = defs.resolve_job_def("evaluate_model")
        location = InProcessCodeLocationOrigin(LoadableTargetOrigin(module_name="bbq_assets.definitions"))
        return self.instance.create_run_for_job(
            job,
            run_config=request.run_config,
            tags={**request.tags, "dagster/sensor_name": "models_file_sensor"},
            status=dg.DagsterRunStatus.QUEUED,
            remote_job_origin=RemoteRepositoryOrigin(location, "__repository__").get_job_origin(job.name),
            **fields,
        )

    def run(self, key, *assets, job="evaluate_model", whole=False, **options):
        if not assets and not whole and job == "evaluate_model":
            assets = ("model_settings", "prompts", "completions", "answers", "scores", "metric_tables")
        return defs.resolve_job_def(job).execute_in_process(
            instance=self.instance,
            partition_key=key,
            asset_selection=[dg.AssetKey(asset) for asset in assets] or None,
            raise_on_error=False,
            **options,
        )
