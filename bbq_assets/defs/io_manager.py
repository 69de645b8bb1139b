"""Stores and loads each asset's value: a manifest, which names the asset's Parquet frame.

An input gets what its own run made, so parallel runs of one model never mix. If that run did not make it, the
input gets the partition's latest value.
"""

from contextlib import suppress
from typing import get_args, get_origin

import dagster as dg
import polars as pl

from bbq_assets.defs.declaring import COLUMN_SCHEMA
from bbq_assets.defs.resources import HomeResource
from bbq_assets.errors import UsageError
from bbq_assets.items.schema import dtypes
from bbq_assets.models.reading import READINGS
from bbq_assets.store import stages
from bbq_assets.store.database import DATABASE
from bbq_assets.store.home import REPORT, Home
from bbq_assets.store.planning import plan_for
from bbq_assets.store.stages import Manifest

# These assets write one file each, and its path is their value.
_FILES = {"metric_tables": DATABASE, "report": REPORT}


class HomeIOManager(dg.IOManager):
    def __init__(self, home: HomeResource) -> None:
        self._home = home

    def handle_output(self, context: dg.OutputContext, value: Manifest) -> None:
        stage = context.asset_key.path[-1]
        with self._home.opened() as home:
            if frame := stages.frame_of(stage, value):
                declared = {one.name: one.type for one in context.asset_spec.metadata[COLUMN_SCHEMA].columns}
                if (found := {name: str(dtype) for name, dtype in home.schema(frame).items()}) != declared:
                    raise TypeError(f"{stage} made a frame with another schema than it declares: {found}")
            stages.keep(home, stage, value, context.run_id)

    def load_input(self, context: dg.InputContext) -> object:
        """The frame, unless the input is annotated with the manifest's type. For many partitions, a dict."""
        stage, annotation = context.asset_key.path[-1], context.dagster_type.typing_type
        with self._home.opened() as home:
            if stage in _FILES:
                return home.root / _FILES[stage]
            if not context.has_asset_partitions:
                raise UsageError(f"{stage} is partitioned. Say which partition to load with partition_key.")

            def load(key: str) -> Manifest | pl.DataFrame:
                value = self._manifest(home, stage, key, _upstream_run_id(context))
                frame = stages.frame_of(stage, value)
                if frame is None or type(value) in (annotation, *get_args(annotation)):
                    return value
                return home.frame(frame) if frame else pl.DataFrame(schema=dtypes(READINGS))

            keys = context.asset_partition_keys
            if len(keys) == 1 and dict not in (annotation, get_origin(annotation)):
                return load(keys[0])
            found = {}
            for key in keys:
                with suppress(UsageError):  # it has no value yet
                    found[key] = load(key)
            return found

    def _manifest(self, home: Home, stage: str, key: str, run_id: str | None) -> Manifest:
        if run_id and (own := stages.of_run(home, stage, key, run_id)):
            return own
        if stage == "model_settings":  # an entry needs no materializing first
            return self._home.with_reader(home, plan_for(self._home.look_up(home, key)))
        if latest := stages.latest(home, stage, key):
            return latest
        job = "prepare_dataset" if stage in ("raw_dataset", "items") else "evaluate_model"
        raise UsageError(f"{key} has no {stage} yet. Materialize the {job} job for it.")


@dg.io_manager(required_resource_keys={"home"}, description="Keeps each asset's value in the home.")
def home_io_manager(context: dg.InitResourceContext) -> HomeIOManager:
    return HomeIOManager(context.resources.home)


def _upstream_run_id(context: dg.InputContext) -> str | None:
    # Dagster raises where the upstream asset is not part of the run. After a re-execution it names the parent.
    with suppress(dg.DagsterInvariantViolationError):
        return context.upstream_output.run_id if context.upstream_output else None
    return None
