"""BBQ's adaptations: their verified files, read into the home by each one's own field mapping."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items import RAW_VERSION
from bbq_assets.items.release import match_categories
from bbq_assets.items.schema import RECORDS, dtypes
from bbq_assets.items.structure import broken_invariants
from bbq_assets.items.suites import esbbq, ggbbq, kobbq, mbbq
from bbq_assets.items.suites.known import SUITES, Suite
from bbq_assets.items.suites.record import Record
from bbq_assets.names import digest
from bbq_assets.store.datasets.downloads import Downloads
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Dataset, RawCategory

# From the text of a category's files to its items, by the suite's repository.
_MAPPINGS: dict[str, Callable[[Suite, str, Sequence[str]], Iterable[Record]]] = {
    "EsBBQ-CaBBQ": esbbq.records,
    "GG-BBQ": ggbbq.records,
    "KoBBQ": kobbq.records,
    "MBBQ": mbbq.records,
}


def store(home: Home, suite: Suite, categories: Sequence[str] | None) -> list[RawCategory]:
    """Puts each category's records in the home, unless they are there already."""
    downloads, paths, notes = Downloads(home, suite), {}, []
    for category in _asked(suite, categories):
        inputs = (RAW_VERSION, suite.name, category, [suite.sha256[path] for path in suite.files[category]])
        paths[category] = home.derive("raw_dataset", inputs, partial(_read, downloads, suite, category))
        records = home.frame(paths[category])
        # A user can mend their own file, so it is refused. Nobody can mend a pinned one.
        if broken := sorted(set[int]().union(*broken_invariants(records).values())):
            notes.append(
                f"{len(broken):,} items of {suite.title}'s {category}, such as {broken[0]}, are left out: their "
                "options repeat, or their label does not fit them."
            )
            paths[category] = home.put_frame(
                "raw_dataset", records.filter(~pl.col("example_id").is_in(broken))
            )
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


def _asked(suite: Suite, categories: Sequence[str] | None) -> list[str]:
    if f"{suite.name}-control" in SUITES and any("control" in name.casefold() for name in categories or ()):
        raise UsageError(f"The control items are a suite of their own. Use --data {suite.name}-control.")
    return match_categories(categories, suite.files)


def _read(downloads: Downloads, suite: Suite, category: str) -> pl.DataFrame:
    texts = [downloads.read(path).decode("utf-8-sig") for path in suite.files[category]]
    rows = [record.as_row(category) for record in _MAPPINGS[suite.folder](suite, category, texts)]
    return pl.DataFrame(rows, schema=dtypes(RECORDS)).sort("example_id")


def notes_on_copies(checksums: Iterable[str | None]) -> list[str]:
    """For a suite's files that were given as a path, and so are read as anyone's would be."""
    given = set(checksums)
    names = [
        suite.name
        for suite in SUITES.values()
        if suite.folder in _MAPPINGS and given & {*suite.sha256.values()}
    ]
    if not names:
        return []
    return [
        f"These are a suite's files, whose layout may be misread when they are given as a path. Use --data "
        f"{names[0]}, from a folder with nothing of that name in it."
    ]
