"""raw_dataset[category] > items[category]"""

from collections.abc import Iterator

import dagster as dg

from bbq_assets.defs.partitions import CATEGORY, register
from bbq_assets.defs.resources import HomeResource
from bbq_assets.defs.wiring import (
    Materialized,
    Prefix,
    check_result,
    declared,
    is_recorded,
    key_of,
    materialized,
    reported,
    reported_checks,
)
from bbq_assets.pipeline import items as items_stage
from bbq_assets.pipeline import raw_dataset as raw_stage
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Category, RawCategory


def dataset_assets(prefix: Prefix) -> list[dg.AssetsDefinition]:
    @dg.asset(**declared(prefix, raw_stage.STAGE, "dataset", CATEGORY), kinds={"huggingface", "parquet"})
    def raw_dataset(
        context: dg.AssetExecutionContext, home: HomeResource
    ) -> Iterator[dg.MaterializeResult[RawCategory] | dg.AssetCheckResult]:
        with home.opened() as store:
            try:
                raw = raw_stage.run(store, context.partition_key)
            except raw_stage.NotOfficial as error:
                yield check_result(raw_stage.OFFICIAL_RELEASE, error.verdict)
                raise
            yield materialized(store, raw_stage.STAGE, raw)

    @dg.asset(
        **declared(prefix, items_stage.STAGE, "dataset", CATEGORY, raw_stage.STAGE),
        kinds={"polars", "parquet"},
    )
    def items(raw_dataset: RawCategory, home: HomeResource) -> Materialized[Category]:
        with home.opened() as store:
            yield materialized(store, items_stage.STAGE, items_stage.run(store, raw_dataset))

    return [raw_dataset, items]


def report_categories(
    instance: dg.DagsterInstance, home: Home, prefix: Prefix, categories: list[Category]
) -> Iterator[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
    """One job cannot span both partition sets, so a model's run reports the data that it had to obtain."""
    register(instance, CATEGORY, (category.key for category in categories))
    for category in categories:
        if not is_recorded(instance, key_of(prefix, items_stage.STAGE), category.key, category.data_version):
            raw = RawCategory(**dict(category))
            yield reported(home, prefix, raw_stage.STAGE, raw.key, raw)
            yield reported(home, prefix, items_stage.STAGE, category.key, category)
            yield from reported_checks(home, key_of(prefix, raw_stage.STAGE), raw_stage.STAGE.checks, raw)
            yield from reported_checks(
                home, key_of(prefix, items_stage.STAGE), items_stage.STAGE.checks, category
            )
