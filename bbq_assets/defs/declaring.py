"""What every asset's declaration and materialization has in common."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import dagster as dg

from bbq_assets.defs.internals import data_version_tags, reread_upstream_versions
from bbq_assets.items.schema import Columns
from bbq_assets.names import digest
from bbq_assets.store import stages
from bbq_assets.store.home import Home, frame_version
from bbq_assets.store.manifests import Plan
from bbq_assets.store.stages import Manifest

Prefix = Sequence[str]
Value = TypeVar("Value", bound=Manifest)
Planned = TypeVar("Planned", bound=Plan)

# Not `io_manager`, which is the default of any project that these assets are merged into.
IO_MANAGER_KEY = "bbq_io_manager"
COLUMN_SCHEMA = "dagster/column_schema"


def asset_key(prefix: Prefix, name: str) -> dg.AssetKey:
    return dg.AssetKey([*prefix, name])


def column_schema(columns: Columns) -> dict[str, Any]:
    described = [dg.TableColumn(name, str(dtype), meaning) for name, (dtype, meaning) in columns.items()]
    return {COLUMN_SCHEMA: dg.TableSchema(described)}


def materialization(
    home: Home, stage: str, value: Value, facts: dict[str, Any]
) -> dg.MaterializeResult[Value]:
    frame = stages.frame_of(stage, value)
    if frame:
        path = dg.MetadataValue.path(str(home.root / frame))
        facts = {"dagster/row_count": home.frame(frame, ["category"]).height, "path": path, **facts}
    # Settings count too: another model id leaves the prompts alike, yet all that follows is stale.
    versions = [frame and frame_version(frame), value.settings_version if isinstance(value, Plan) else None]
    version = dg.DataVersion("-".join(filter(None, versions)))
    return dg.MaterializeResult(value=value, data_version=version, metadata=facts)


def concluded(
    context: dg.AssetExecutionContext,
    home: Home,
    own: Planned,
    describe: Callable[[Home, Planned], dg.MaterializeResult[Planned]],
) -> dg.MaterializeResult[Planned]:
    """Passes the run's own value on, and records the value that the asset holds, which may be a later run's."""
    held = stages.latest(home, context.asset_key.path[-1], own.key)
    if not isinstance(held, type(own)) or held.requested <= own.requested:
        return describe(home, own)
    context.log.warning("A run with newer settings got here first, so the asset keeps that run's value.")
    reread_upstream_versions(context)
    return describe(home, held)._replace(value=own)


def reported(key: dg.AssetKey, made: dg.MaterializeResult[Value]) -> dg.AssetMaterialization:
    """The same materialization, for another step, a sensor or the Python API to report."""
    assert made.data_version
    tags = data_version_tags(made.data_version.value)
    return dg.AssetMaterialization(key, partition=made.value.key, metadata=made.metadata, tags=tags)


def reported_check(
    asset: dg.AssetKey, name: str, result: dg.AssetCheckResult, partition: str | None = None
) -> dg.AssetCheckEvaluation:
    """The same result, for another step or a sensor to report."""
    return dg.AssetCheckEvaluation(
        asset, name, result.passed, result.metadata, description=result.description, partition=partition
    )


@cache
def scoring_code_hash() -> str:
    """Among a memo's inputs, it keeps old answers and figures from outliving a fix to the code."""
    package = Path(__file__).parents[1]
    folders = (package / name for name in ("items", "prompts", "answers", "stats"))
    return digest([file.read_text(encoding="utf-8") for one in folders for file in sorted(one.rglob("*.py"))])
