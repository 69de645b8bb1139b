"""The two partition sets, and what Dagster has recorded of them."""

import warnings
from collections.abc import Iterable
from contextlib import suppress

import dagster as dg
from sqlalchemy.exc import IntegrityError

from bbq_assets.defs.internals import DATA_VERSION_TAG

CATEGORY = dg.DynamicPartitionsDefinition(name="category")
MODEL = dg.DynamicPartitionsDefinition(name="model")


def register(
    instance: dg.DagsterInstance, partitions: dg.DynamicPartitionsDefinition, keys: Iterable[str]
) -> None:
    assert partitions.name is not None
    for key in sorted(set(keys) - set(instance.get_dynamic_partitions(partitions.name))):
        # Dagster looks and then inserts, so a parallel run can add the key in between.
        with suppress(IntegrityError):
            instance.add_dynamic_partitions(partitions.name, [key])


def remove_partitions(instance: dg.DagsterInstance, keys: Iterable[str]) -> None:
    """Call it only on the home's own instance. On another, any project's assets may use the same keys."""
    for key in keys:
        instance.delete_dynamic_partition(str(MODEL.name), key)


def check_spec(
    asset: dg.AssetKey,
    name: str,
    description: str | None,
    partitions: dg.PartitionsDefinition,
    after: Iterable[dg.AssetKey] = (),
) -> dg.AssetCheckSpec:
    """A check that has a result for each partition."""
    # That is a preview in Dagster 1.13, to which this package is bound.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return dg.AssetCheckSpec(
            name, asset=asset, description=description, partitions_def=partitions, additional_deps=after
        )


def is_recorded(
    instance: dg.DagsterInstance, key: dg.AssetKey, partition: str, version: str | None = None
) -> bool:
    """Whether the partition has been materialized, and if a data version is given, last with that one."""
    latest = instance.fetch_materializations(
        dg.AssetRecordsFilter(key, asset_partitions=[partition]), limit=1
    )
    found = (record.asset_materialization for record in latest.records)
    return any(event and version in (None, (event.tags or {}).get(DATA_VERSION_TAG)) for event in found)
