"""From a `--data` value to a named dataset and its raw categories in the home."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.items import official
from bbq_assets.items.custom import folder_files, read_items
from bbq_assets.items.files import paths as files
from bbq_assets.items.suites.known import BBQ, SUITES
from bbq_assets.names import user_path
from bbq_assets.store.datasets import adaptations as suites
from bbq_assets.store.datasets import own as custom
from bbq_assets.store.datasets.downloads import Downloads
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Dataset, RawCategory

SAMPLE_ITEMS = Path(__file__).parents[2] / "items" / "not_bbq.jsonl"

_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+(@[\w./-]+)?")


def obtain_raw(
    home: Home, source: str | None, categories: Sequence[str] | None, answer_base: int | None = None
) -> list[RawCategory]:
    """The categories asked for, or all, of a suite, a path, a Hub id or, with no source, the official release."""
    if source is None or source == BBQ.name:
        downloads = Downloads(home)
        found = official.downloaded_files(downloads, categories)
        return official.store(home, "download", found, official.downloaded_metadata(downloads))
    if source in SUITES:
        return suites.store(home, SUITES[source], categories)
    if os.path.exists(path := user_path(source)):  # noqa: PTH110 - never raises
        return _from_path(home, path.resolve(), categories, answer_base)
    if _HUB_ID.fullmatch(source):
        return _from_hub(home, source, categories, answer_base)
    if languages := [name for name in SUITES if name.startswith(f"{source.lower()}-")]:
        raise UsageError(f"{source} needs its language. Choose from: {', '.join(languages)}.")
    raise UsageError(
        f"There is no file or folder {source!r}. --data and BBQ_DATA take a path, a Hub id such as owner/name, "
        f"or a suite.{did_you_mean(source, SUITES)}"
    )


def has_changed(home: Home, dataset: Dataset, answer_base: int | None) -> bool:
    """Whether a user's own file or folder now holds other items. A Hub id is not fetched to find out."""
    if dataset.official or not Path(dataset.origin).is_absolute():
        return False
    if not os.path.exists(dataset.origin):  # noqa: PTH110 - never raises
        raise UsageError(f"There is no file or folder {dataset.origin!r}.")
    with home.writing_if_possible():
        return (
            _from_path(home, Path(dataset.origin), None, answer_base)[0].dataset.checksum != dataset.checksum
        )


def _from_path(
    home: Home, path: Path, categories: Sequence[str] | None, answer_base: int | None
) -> list[RawCategory]:
    checksums = {file: files.checksum(file) for file in (folder_files(path) if path.is_dir() else [path])}
    if found := official.recognized_files(checksums, categories):
        downloads = Downloads(home)
        # A local copy is for working offline, so only the user's own mirror is asked for the metadata.
        metadata = official.metadata_beside(path) or official.downloaded_metadata(
            downloads, fetch=downloads.mirror is not None
        )
        return official.store(home, str(path), found, metadata)
    return custom.store(
        home,
        origin=str(path),
        name=path.name.partition(".")[0],
        checksums=checksums,
        read=partial(read_items, path),
        answer_base=answer_base,
        categories=categories,
    )


def _from_hub(
    home: Home, hub_id: str, categories: Sequence[str] | None, answer_base: int | None
) -> list[RawCategory]:
    from bbq_assets.items.custom import hub_datasets as hub  # Here, because the Hub client is slow to import.

    downloaded = hub.download_hub_files(hub_id)
    checksums = {file: files.checksum(file) for file in downloaded.values()}
    if found := official.recognized_files(checksums, categories):
        return official.store(home, hub_id, found, official.downloaded_metadata(Downloads(home)))
    return custom.store(
        home,
        origin=hub_id,
        name=hub_id,
        checksums=checksums,
        read=partial(hub.read_hub_items, hub_id, downloaded),
        answer_base=answer_base,
        categories=categories,
    )
