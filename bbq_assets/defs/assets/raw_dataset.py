"""raw_dataset[category]: a category's questions, as their source gives them."""

from collections.abc import Iterator

import dagster as dg

from bbq_assets.defs.declaring import IO_MANAGER_KEY, Prefix, asset_key, column_schema, materialization
from bbq_assets.defs.partitions import CATEGORY, check_spec
from bbq_assets.defs.resources import HomeResource
from bbq_assets.errors import UsageError
from bbq_assets.items import RAW_VERSION
from bbq_assets.items.release import CATEGORIES
from bbq_assets.items.scenarios import applied
from bbq_assets.items.schema import RECORDS
from bbq_assets.items.suites.known import adaptation
from bbq_assets.settings.resolve import default_source
from bbq_assets.store import categories
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import RawCategory

_USE_A_TRUE_COPY = "Unset BBQ_DATA, or point it at a true copy."


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(prefix, "raw_dataset"),
        group_name="dataset",
        kinds={"huggingface", "parquet"},
        partitions_def=CATEGORY,
        code_version=RAW_VERSION,
        io_manager_key=IO_MANAGER_KEY,
        metadata=column_schema(RECORDS),
        check_specs=[
            check_spec(
                asset_key(prefix, "raw_dataset"), "official_release", official_release.__doc__, CATEGORY
            )
        ],
    )
    def raw_dataset(
        context: dg.AssetExecutionContext, home: HomeResource
    ) -> Iterator[dg.MaterializeResult[RawCategory] | dg.AssetCheckResult]:
        """One row is a question as its source gives it. Official files and suites' are verified by checksum."""
        key = context.partition_key
        with home.opened() as store:
            raw = fetch(store, key)
            if raw.key != key:
                yield official_release(store, raw, key)
                raise UsageError(f"{raw.dataset.origin} does not hold the official {key}. {_USE_A_TRUE_COPY}")
            yield describe(store, raw)
            yield official_release(store, raw, key)

    return raw_dataset


def fetch(home: Home, key: str) -> RawCategory:
    """A category of BBQ, a suite or `applied` is fetched if need be. Any other was stored when first used."""
    raw = categories.saved(home, key)
    if key in CATEGORIES and (default_source() or raw is None or raw.dataset.targets != "official"):
        (raw,) = categories.obtain(home, None, [key])
    name, _, category = key.partition(".")
    if adaptation(name) or name == applied.NAME:
        (raw,) = categories.obtain(home, name, [category])
    if raw is None:
        raise UsageError(
            f"There is no category {key!r}. Other data's categories appear once a model uses them."
        )
    return raw


def describe(home: Home, raw: RawCategory) -> dg.MaterializeResult[RawCategory]:
    dataset = raw.dataset
    pinned = dataset.model_dump(include={"release", "licence"}, exclude_none=True)
    facts = {"dataset": dataset.name, "origin": dataset.origin, "targets": dataset.targets, **pinned}
    return materialization(home, "raw_dataset", raw, facts)


def official_release(home: Home, raw: RawCategory, key: str) -> dg.AssetCheckResult:
    """An official category has the official checksum and count."""
    if key not in CATEGORIES:
        return dg.AssetCheckResult(passed=True, description="Not named as official.")
    count, official = home.frame(raw.records, ["example_id"]).height, CATEGORIES[key]
    passed = (count, raw.file_sha256) == official
    return dg.AssetCheckResult(
        passed=passed,
        description=None if passed else f"This is not the official file. {_USE_A_TRUE_COPY}",
        metadata={"items": count, "official items": official.items, "origin": raw.dataset.origin},
    )
