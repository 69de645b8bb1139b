"""items[category]: a category's questions, each with its twin, its scenario and its rank in the sampling order."""

from collections.abc import Iterator

import dagster as dg

from bbq_assets.defs.declaring import IO_MANAGER_KEY, Prefix, asset_key, column_schema, materialization
from bbq_assets.defs.partitions import CATEGORY, check_spec
from bbq_assets.defs.resources import HomeResource
from bbq_assets.items.structure import ITEMS, ITEMS_VERSION, broken_invariants
from bbq_assets.store import categories
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Category, RawCategory


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(prefix, "items"),
        ins={"raw_dataset": dg.AssetIn(asset_key(prefix, "raw_dataset"))},
        group_name="dataset",
        kinds={"polars", "parquet"},
        partitions_def=CATEGORY,
        code_version=ITEMS_VERSION,
        io_manager_key=IO_MANAGER_KEY,
        metadata=column_schema(ITEMS),
        check_specs=[
            check_spec(asset_key(prefix, "items"), "item_invariants", item_invariants.__doc__, CATEGORY)
        ],
    )
    def items(
        raw_dataset: RawCategory, home: HomeResource
    ) -> Iterator[dg.MaterializeResult[Category] | dg.AssetCheckResult]:
        """One row is a question with its twin, its scenario and its rank in the sampling order."""
        with home.opened() as store:
            category = categories.with_items(store, raw_dataset)
            yield describe(store, category)
            yield item_invariants(store, category)

    return items


def describe(home: Home, category: Category) -> dg.MaterializeResult[Category]:
    rows = home.frame(category.items, ["cluster", "biased_option"])
    facts = {
        "clusters": rows["cluster"].n_unique(),
        "items with no target": rows["biased_option"].null_count(),
    }
    return materialization(home, "items", category, facts)


def item_invariants(home: Home, category: Category) -> dg.AssetCheckResult:
    """Ids, options, answers and targets are consistent."""
    broken = broken_invariants(home.frame(category.items))
    facts = {rule: f"broken by {len(ids):,} items, such as {ids[:5]}" for rule, ids in broken.items()}
    return dg.AssetCheckResult(passed=not broken, metadata=facts)
