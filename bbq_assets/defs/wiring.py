"""From what a stage declares to what Dagster is told: an asset's options, and its materializations."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import dagster as dg
from upath import UPath

from bbq_assets.defs.internals import DATA_VERSION_TAG, data_version_tags
from bbq_assets.defs.io_manager import IO_MANAGER_KEY
from bbq_assets.pipeline.stage import Check, Facts, Markdown, Stage, Value, Verdict
from bbq_assets.store.home import Home

Prefix = Sequence[str]
# Dagster reads the return annotation of an asset with checks as a tuple of outputs, unless it is a generator.
Materialized = Iterator[dg.MaterializeResult[Value]]


class AssetOptions(TypedDict):
    key: dg.AssetKey
    ins: dict[str, dg.AssetIn] | None
    description: str
    code_version: str
    group_name: str
    partitions_def: dg.PartitionsDefinition | None
    io_manager_key: str
    metadata: dict[str, dg.TableSchema] | None
    check_specs: list[dg.AssetCheckSpec]


def key_of(prefix: Prefix, stage: Stage[Any]) -> dg.AssetKey:
    return dg.AssetKey([*prefix, stage.name])


def declared(
    prefix: Prefix,
    stage: Stage[Any],
    group: str,
    partitions: dg.PartitionsDefinition | None,
    upstream: Stage[Any] | None = None,
) -> AssetOptions:
    """The options of `@dg.asset` that follow from the stage. `upstream` is the one that it takes as an argument."""
    key = key_of(prefix, stage)
    columns = [
        dg.TableColumn(name, str(dtype), meaning) for name, (dtype, meaning) in (stage.columns or {}).items()
    ]
    with warnings.catch_warnings():
        # Checks by partition are a preview in Dagster 1.13, to which this package is bound.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        checks = [
            dg.AssetCheckSpec(check.name, asset=key, description=check.description, partitions_def=partitions)
            for check in stage.checks
        ]
    return {
        "key": key,
        "ins": {upstream.name: dg.AssetIn(key_of(prefix, upstream))} if upstream else None,
        "description": stage.description,
        "code_version": stage.version,
        "group_name": group,
        "partitions_def": partitions,
        "io_manager_key": IO_MANAGER_KEY,
        "metadata": {"dagster/column_schema": dg.TableSchema(columns)} if columns else None,
        "check_specs": checks,
    }


def materialized(home: Home, stage: Stage[Value], value: Value) -> dg.MaterializeResult[Value]:
    """The checks run in the asset's own step, so they judge the very value that it made."""
    return dg.MaterializeResult(
        value=value,
        data_version=dg.DataVersion(value.data_version),
        metadata=_metadata(home, stage, value),
        check_results=[check_result(check, check.judge(home, value)) for check in stage.checks],
    )


def check_result(check: Check[Any], verdict: Verdict) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check.name,
        passed=verdict.passed,
        description=verdict.remark,
        metadata=_rendered(verdict.facts),
        severity=dg.AssetCheckSeverity.WARN if check.only_warns else dg.AssetCheckSeverity.ERROR,
    )


def reported(
    home: Home, prefix: Prefix, stage: Stage[Value], partition: str, value: Value
) -> dg.AssetMaterialization:
    """A materialization that another step, a sensor or the Python API reports on the asset's behalf."""
    return dg.AssetMaterialization(
        key_of(prefix, stage),
        partition=partition,
        metadata=_metadata(home, stage, value),
        tags=data_version_tags(value.data_version),
    )


def reported_checks(
    home: Home, prefix: Prefix, stage: Stage[Value], partition: str, value: Value
) -> list[dg.AssetCheckEvaluation]:
    results = (check_result(check, check.judge(home, value)) for check in stage.checks)
    return [
        dg.AssetCheckEvaluation(
            key_of(prefix, stage), str(result.check_name), result.passed, result.metadata, partition=partition
        )
        for result in results
    ]


def is_recorded(instance: dg.DagsterInstance, key: dg.AssetKey, partition: str, version: str) -> bool:
    """Whether the partition's latest materialization has this data version."""
    latest = instance.fetch_materializations(
        dg.AssetRecordsFilter(key, asset_partitions=[partition]), limit=1
    )
    found = (record.asset_materialization for record in latest.records)
    return any(event and (event.tags or {}).get(DATA_VERSION_TAG) == version for event in found)


def _metadata(home: Home, stage: Stage[Value], value: Value) -> dict[str, Any]:
    facts = dict(stage.facts(home, value))
    if value.frame:
        rows = home.frame(value.frame, ["category"]).height
        facts = {"dagster/row_count": rows, "path": home.root / value.frame, **facts}
    return _rendered(facts)


def _rendered(facts: Facts) -> dict[str, Any]:
    def rendered(fact: object) -> object:
        if isinstance(fact, Markdown):
            return dg.MetadataValue.md(str(fact))
        return dg.MetadataValue.path(str(fact)) if isinstance(fact, UPath) else fact

    return {name: rendered(fact) for name, fact in facts.items()}
