"""Resolves a `--data` value to a dataset, and puts its categories' records in the home."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.items.custom import folder_files, read_items
from bbq_assets.items.files.paths import checksum
from bbq_assets.items.release import CATEGORIES, METADATA_PATH, METADATA_SHA256
from bbq_assets.items.scenarios import applied
from bbq_assets.items.suites.known import BBQ, SUITES
from bbq_assets.names import user_path
from bbq_assets.store.datasets import copies, imported, own, pinned
from bbq_assets.store.datasets.downloads import Downloads
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Dataset, RawCategory

_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+(@[\w./-]+)?")


def obtain_raw(
    home: Home, source: str | None, categories: Sequence[str] | None, answer_base: int | None = None
) -> list[RawCategory]:
    """The categories asked for, or else all. `source` is a suite, a path, a Hub id, or None for official BBQ."""
    if source is None or source == BBQ.name:
        return pinned.download_official(home, categories)
    if source in SUITES:
        return pinned.download_adaptation(home, SUITES[source], categories)
    if source == applied.NAME:
        return _applied(home, categories)
    if source.startswith(imported.PREFIX):
        return imported.store(home, source, categories)
    if os.path.exists(path := user_path(source)):  # noqa: PTH110 - never raises
        return _from_path(home, path.resolve(), categories, answer_base)
    if _HUB_ID.fullmatch(source):
        return _from_hub(home, source, categories, answer_base)
    if languages := [name for name in SUITES if name.startswith(f"{source.lower()}-")]:
        raise UsageError(f"{source} needs its language. Choose from: {', '.join(languages)}.")
    raise UsageError(
        f"There is no file or folder {source!r}. --data and BBQ_DATA take a path, a Hub id such as owner/name, "
        f"a suite or `applied`.{did_you_mean(source, [*SUITES, applied.NAME])}"
    )


def has_changed(home: Home, dataset: Dataset, answer_base: int | None) -> bool:
    """Whether a user's own file or folder now holds other items. A Hub id is not fetched to find out."""
    if dataset.official or not Path(dataset.origin).is_absolute():
        return False
    if not os.path.exists(dataset.origin):  # noqa: PTH110 - never raises
        raise UsageError(f"There is no file or folder {dataset.origin!r}.")
    with home.writing_if_possible():
        first, *_ = _from_path(home, Path(dataset.origin), None, answer_base)
    return first.dataset.checksum != dataset.checksum


def _from_path(
    home: Home, path: Path, categories: Sequence[str] | None, answer_base: int | None
) -> list[RawCategory]:
    checksums = {file: checksum(file) for file in (folder_files(path) if path.is_dir() else [path])}
    if found := copies.official_files(checksums, categories):
        downloads = Downloads(home)
        # A local copy is for working offline, so only the user's own mirror is asked for the metadata.
        metadata = copies.find_near(path, METADATA_PATH, METADATA_SHA256) or pinned.downloaded_metadata(
            downloads, fetch=downloads.mirror is not None
        )
        return pinned.store_official(home, str(path), found, metadata)
    read = partial(read_items, path, read_names=partial(pinned.read_names, home, path))
    source = own.Source(str(path), path.name.partition(".")[0], checksums, read)
    return own.store(home, source, categories, answer_base)


def _from_hub(
    home: Home, hub_id: str, categories: Sequence[str] | None, answer_base: int | None
) -> list[RawCategory]:
    from bbq_assets.items.custom import hub_datasets  # Here, because the Hub client is slow to import.

    downloaded = hub_datasets.download_hub_files(hub_id)
    checksums = {file: checksum(file) for file in downloaded.values()}
    if found := copies.official_files(checksums, categories):
        return pinned.store_official(home, hub_id, found, pinned.downloaded_metadata(Downloads(home)))
    read = partial(
        hub_datasets.read_hub_items, hub_id, downloaded, read_names=partial(pinned.read_names, home)
    )
    return own.store(home, own.Source(hub_id, hub_id, checksums, read), categories, answer_base)


def _applied(home: Home, categories: Sequence[str] | None) -> list[RawCategory]:
    """The scenario file that this package ships. It is read as a user's would be, and has a name of its own."""
    # A copy of the release that this home has read may hold the names, which spares a download.
    read_before = (home.load_if_whole(f"categories/{category}.json", RawCategory) for category in CATEGORIES)
    copies_read = {Path(raw.dataset.origin) for raw in read_before if raw}
    near = sorted(filter(Path.is_absolute, copies_read))
    read = partial(read_items, applied.PATH, read_names=partial(pinned.read_names, home, *near))
    source = own.Source(applied.NAME, applied.NAME, {applied.PATH: checksum(applied.PATH)}, read)
    raws = own.store(home, source, categories, None)
    if raws[0].dataset.checksum != applied.CHECKSUM:
        raise UsageError(
            f"{applied.PATH} does not give the items of version {applied.VERSION}. Install bbq-assets again. To "
            "use an edited copy, pass its path to --data."
        )
    facts = {"name": applied.NAME, "release": applied.VERSION, "licence": applied.LICENCE}
    dataset = raws[0].dataset.model_copy(update={**facts, "notes": []})
    return [raw.model_copy(update={"dataset": dataset}) for raw in raws]
