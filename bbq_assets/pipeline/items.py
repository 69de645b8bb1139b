"""items[category]: a category's questions, each with its twin, its scenario and its rank in the sampling order."""

import polars as pl

from bbq_assets.benchmark.items import ITEMS, ITEMS_VERSION, broken_invariants, build_items
from bbq_assets.pipeline import raw_dataset
from bbq_assets.pipeline.stage import Check, Facts, Stage, Verdict
from bbq_assets.settings.entry import Entry
from bbq_assets.sources.dataset import obtain_raw
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Category, RawCategory


def run(home: Home, raw: RawCategory) -> Category:
    official, suite = raw.dataset.official, raw.dataset.adaptation
    inputs = (ITEMS_VERSION, raw.records, suite.name if suite else official)

    def built() -> pl.DataFrame:
        original = None
        if suite and suite.original:
            original = home.frame(obtain_raw(home, suite.original, [raw.category])[0].records)
        return build_items(home.frame(raw.records), official=official, suite=suite, original=original)

    return Category(**dict(raw), items=home.derive("items", inputs, built))


def _latest(home: Home, key: str) -> Category | None:
    return run(home, raw) if (raw := raw_dataset.saved(home, key)) else None


def for_entry(home: Home, entry: Entry) -> list[Category]:
    """The categories that an entry asks, fetched and built if need be."""
    raws = raw_dataset.obtain(home, entry.data, entry.categories, entry.answer_base)
    return [run(home, raw) for raw in raws]


def _invariants(home: Home, category: Category) -> Verdict:
    broken = broken_invariants(home.frame(category.items))
    return Verdict(
        not broken,
        facts={rule: f"broken by {len(ids):,} items, such as {ids[:5]}" for rule, ids in broken.items()},
    )


def _facts(home: Home, category: Category) -> Facts:
    items = home.frame(category.items, ["cluster", "biased_option"])
    return {
        "clusters": items["cluster"].n_unique(),
        "items with no target": items["biased_option"].null_count(),
    }


STAGE = Stage(
    name="items",
    description="One row is a question with its twin, its scenario and its rank in the sampling order.",
    version=ITEMS_VERSION,
    value=Category,
    columns=ITEMS,
    latest=_latest,
    facts=_facts,
    checks=[Check("item_invariants", "Ids, options, answers and targets are consistent.", _invariants)],
)
