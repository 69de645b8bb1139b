"""From what a stage declares to what Dagster is told: an asset's options, and its materializations."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypedDict

import dagster as dg
from upath import UPath

from bbq_assets.defs.internals import DATA_VERSION_TAG, data_version_tags
from bbq_assets.defs.io_manager import IO_MANAGER_KEY
from bbq_assets.pipeline.stage import Check, Facts, Link, Markdown, Rows, Stage, Value, Verdict
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Manifest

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
    metadata: dict[str, Any] | None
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
            dg.AssetCheckSpec(
                check.name,
                asset=key,
                description=check.description,
                partitions_def=partitions if check.by_partition else None,
            )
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


def with_optional_checks(options: AssetOptions, kinds: set[str]) -> Callable[..., dg.AssetsDefinition]:
    """`@dg.asset`, for a stage that may skip a check. Dagster allows that only where it may select among them."""
    described: dict[str, Any] = {
        name: value for name, value in options.items() if name not in ("ins", "check_specs", "partitions_def")
    }
    return dg.multi_asset(
        name=options["key"].to_python_identifier(),
        outs={"result": dg.AssetOut(**described, kinds=kinds, is_required=False)},
        ins=options["ins"],
        check_specs=options["check_specs"],
        partitions_def=options["partitions_def"],
        can_subset=True,
    )


def selected_of(
    context: dg.AssetExecutionContext, result: dg.MaterializeResult[Value]
) -> Iterator[dg.MaterializeResult[Value] | dg.AssetCheckResult]:
    wanted = {key.name for key in context.selected_asset_check_keys}
    if context.selected_asset_keys:
        yield result._replace(check_results=[])
    yield from (check for check in result.check_results if check.check_name in wanted)


def materialized(
    home: Home,
    stage: Stage[Value],
    value: Value,
    *,
    shown: Value | None = None,
    checks: Sequence[Check[Value]] | None = None,
    more: Facts | None = None,
) -> dg.MaterializeResult[Value]:
    """`value` goes downstream. Dagster's records describe `shown`, which is the same unless it is given."""
    shown = shown or value
    verdicts = ((check, check.judge(home, shown)) for check in checks or stage.checks)
    return dg.MaterializeResult(
        value=value,
        data_version=dg.DataVersion(shown.data_version),
        metadata=_rendered(more or {}) | _metadata(home, stage, shown),
        check_results=[check_result(check, verdict) for check, verdict in verdicts if verdict],
    )


def check_result(check: Check[Any], verdict: Verdict) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check.name,
        passed=verdict.passed,
        description=verdict.remark,
        metadata=_rendered(verdict.facts),
        severity=_severity(check.only_warns),
    )


def evaluation(
    asset: dg.AssetKey, check: str, verdict: Verdict, partition: str | None = None, only_warns: bool = False
) -> dg.AssetCheckEvaluation:
    """A check that another step or a sensor reports on the asset's behalf."""
    return dg.AssetCheckEvaluation(
        asset,
        check,
        verdict.passed,
        _rendered(verdict.facts),
        severity=_severity(only_warns),
        description=verdict.remark,
        partition=partition,
    )


def _severity(only_warns: bool) -> dg.AssetCheckSeverity:
    return dg.AssetCheckSeverity.WARN if only_warns else dg.AssetCheckSeverity.ERROR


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
    home: Home, asset: dg.AssetKey, checks: Sequence[Check[Any]], value: Manifest
) -> Iterator[dg.AssetCheckEvaluation]:
    for check in checks:
        if verdict := check.judge(home, value):
            yield evaluation(asset, check.name, verdict, value.key, check.only_warns)


def is_recorded(
    instance: dg.DagsterInstance, key: dg.AssetKey, partition: str, version: str | None = None
) -> bool:
    """Whether the partition has been materialized, and if a data version is given, last with that one."""
    latest = instance.fetch_materializations(
        dg.AssetRecordsFilter(key, asset_partitions=[partition]), limit=1
    )
    found = (record.asset_materialization for record in latest.records)
    return any(event and version in (None, (event.tags or {}).get(DATA_VERSION_TAG)) for event in found)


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
        if isinstance(fact, Link):
            return dg.MetadataValue.url(str(fact))
        if isinstance(fact, Rows):
            return (
                dg.MetadataValue.table([dg.TableRecord(row) for row in fact]) if fact else "No results yet."
            )
        return dg.MetadataValue.path(str(fact)) if isinstance(fact, UPath) else fact

    return {name: rendered(fact) for name, fact in facts.items()}
