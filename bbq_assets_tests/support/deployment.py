"""A Dagster deployment without its daemon."""

import json
import os
from pathlib import Path

import dagster as dg
from dagster._core.remote_origin import InProcessCodeLocationOrigin, RemoteRepositoryOrigin
from dagster._core.test_utils import create_run_for_test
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

    def launch(self, tick):
        """Run what a tick asks for, but the report, and return the partitions."""
        for request in tick.run_requests:
            assert self.run(request.partition_key, run_config=request.run_config).success
        return [request.partition_key for request in tick.run_requests]

    def queue(self, request):
        location = InProcessCodeLocationOrigin(LoadableTargetOrigin(module_name="bbq_assets.definitions"))
        origin = RemoteRepositoryOrigin(location, "__repository__").get_job_origin("evaluate_model")
        create_run_for_test(
            self.instance,
            "evaluate_model",
            run_config=request.run_config,
            tags={**request.tags, "dagster/sensor_name": "models_file_sensor"},
            status=dg.DagsterRunStatus.QUEUED,
            remote_job_origin=origin,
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
