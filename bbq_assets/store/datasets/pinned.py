"""Puts the records of the official release and its adaptations in the home, unless they are there already."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items import RAW_VERSION, official
from bbq_assets.items.release import (
    CATEGORIES,
    CATEGORY_PATHS,
    METADATA_PATH,
    NAMES_PATH,
    NAMES_SHA256,
    match_categories,
)
from bbq_assets.items.structure import broken_invariants
from bbq_assets.items.suites import mappings
from bbq_assets.items.suites.known import BBQ, SUITES, Suite
from bbq_assets.names import digest, user_path
from bbq_assets.settings.resolve import default_source
from bbq_assets.store.datasets.copies import ReadFile, find_near
from bbq_assets.store.datasets.downloads import Downloads, Unavailable
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Dataset, RawCategory

_NO_METADATA_NOTE = (
    f"BBQ's {METADATA_PATH} is not available, so biased options are derived from the items, and there are no "
    "slices or stereotype names. For those, point --data at a whole copy of github.com/nyu-mll/BBQ."
)


def download_official(home: Home, categories: Sequence[str] | None) -> list[RawCategory]:
    downloads, files = Downloads(home), {}
    for category in match_categories(categories, CATEGORIES):
        downloads.ensure(CATEGORY_PATHS[category])
        files[category] = partial(downloads.read, CATEGORY_PATHS[category])
    return store_official(home, "download", files, downloaded_metadata(downloads))


def downloaded_metadata(downloads: Downloads, *, fetch: bool = True) -> ReadFile | None:
    if fetch:
        with suppress(Unavailable):
            downloads.ensure(METADATA_PATH)
    return partial(downloads.read, METADATA_PATH) if downloads.has(METADATA_PATH) else None


def read_names(home: Home, *near: Path) -> bytes:
    """BBQ's list of proper names, from a copy of the release at one of these paths or at BBQ_DATA, or downloaded."""
    default = [user_path(source).resolve()] if (source := default_source()) else []
    for path in (*near, *default):
        if read_copy := find_near(path, NAMES_PATH, NAMES_SHA256):
            return read_copy()
    return Downloads(home).read(NAMES_PATH)


def store_official(
    home: Home, origin: str, category_files: Mapping[str, ReadFile], metadata_file: ReadFile | None
) -> list[RawCategory]:
    dataset = Dataset(
        name=BBQ.name,
        checksum=digest(BBQ.sha256, length=64),
        origin=origin,
        release=BBQ.commit,
        licence=BBQ.licence,
        targets="official" if metadata_file else "derived",
        notes=[] if metadata_file else [_NO_METADATA_NOTE],
    )
    metadata = cache(lambda: official.read_metadata(metadata_file()) if metadata_file else None)

    def raw(category: str) -> RawCategory:
        checksum = CATEGORIES[category].sha256
        records = home.derive(
            "raw_dataset",
            (RAW_VERSION, checksum, dataset.targets),
            lambda: official.read_category(category_files[category](), metadata()),
        )
        return RawCategory(dataset=dataset, category=category, file_sha256=checksum, records=records)

    return [raw(category) for category in category_files]


def download_adaptation(home: Home, suite: Suite, categories: Sequence[str] | None) -> list[RawCategory]:
    if f"{suite.name}-control" in SUITES and any("control" in name.casefold() for name in categories or ()):
        raise UsageError(f"The control items are a suite of their own. Use --data {suite.name}-control.")
    downloads, paths, notes = Downloads(home, suite), {}, []

    def read(category: str) -> pl.DataFrame:
        texts = [downloads.read(path).decode("utf-8-sig") for path in suite.files[category]]
        return mappings.read_category(suite, category, texts)

    for category in match_categories(categories, suite.files):
        inputs = (RAW_VERSION, suite.name, category, [suite.sha256[path] for path in suite.files[category]])
        paths[category] = home.derive("raw_dataset", inputs, partial(read, category))
        records = home.frame(paths[category])
        # A user's own file would be refused, but nobody can fix a pinned one.
        if broken := sorted(set[int]().union(*broken_invariants(records).values())):
            notes.append(
                f"{len(broken):,} items of {suite.title}'s {category}, such as {broken[0]}, are left out: their "
                "options repeat, or their label does not fit them."
            )
            sound = records.filter(~pl.col("example_id").is_in(broken))
            paths[category] = home.put_frame("raw_dataset", sound)
    dataset = Dataset(
        name=suite.name,
        checksum=digest(suite.sha256, length=64),
        origin=suite.name,
        release=suite.commit,
        licence=suite.licence,
        targets="none" if suite.control else "derived",
        notes=notes,
    )
    return [RawCategory(dataset=dataset, category=category, records=path) for category, path in paths.items()]
