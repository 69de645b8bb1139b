"""Fetches and builds categories, and records each in the home under its partition's key."""

from collections.abc import Sequence

import polars as pl

from bbq_assets.items.release import CATEGORIES, OFFICIAL
from bbq_assets.items.scenarios import applied
from bbq_assets.items.structure import ITEMS_VERSION, build_items
from bbq_assets.items.suites.known import SUITES
from bbq_assets.names import user_path
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import default_source
from bbq_assets.store.datasets import obtain_raw
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Category, RawCategory


def obtain(
    home: Home, source: str | None, categories: Sequence[str] | None, answer_base: int | None = None
) -> list[RawCategory]:
    """As `obtain_raw`, but `source` defaults to BBQ_DATA, and each category is recorded as a partition."""
    raws = obtain_raw(home, source or default_source(), categories, answer_base)
    for raw in raws:
        if saved(home, raw.key) != raw:
            home.save(f"categories/{raw.key}.json", raw)
    return raws


def known_keys(home: Home) -> list[str]:
    return sorted({*CATEGORIES, *home.keys_in("categories")})


def saved(home: Home, key: str) -> RawCategory | None:
    return home.load_if_whole(f"categories/{key}.json", RawCategory)


def with_items(home: Home, raw: RawCategory) -> Category:
    """The category with its `items` frame, which is built if the home lacks it."""
    official, suite = raw.dataset.official, raw.dataset.adaptation
    inputs = (ITEMS_VERSION, raw.records, suite.name if suite else official)

    def built() -> pl.DataFrame:
        original = None
        if suite and suite.original:
            original = home.frame(obtain_raw(home, suite.original, [raw.category])[0].records)
        return build_items(home.frame(raw.records), official=official, suite=suite, original=original)

    return Category(**dict(raw), items=home.derive("items", inputs, built))


def for_entry(home: Home, entry: Entry) -> list[Category]:
    """The categories that an entry asks, fetched and built if need be."""
    raws = obtain(home, entry.data, entry.categories, entry.answer_base)
    return [with_items(home, raw) for raw in raws]


def names_at_hand(home: Home, entry: Entry) -> list[str] | None:
    """The name of every category of an entry's data, or None if only a download would tell."""
    source = entry.data or default_source() or OFFICIAL
    if source in SUITES:
        return list(SUITES[source].files)
    if source != applied.NAME and not user_path(source).exists():
        return None
    return [raw.category for raw in obtain_raw(home, source, None, entry.answer_base)]
