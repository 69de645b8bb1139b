"""Puts a user's own dataset in the home. Its files are parsed again only when they change."""

from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from bbq_assets.errors import UsageError
from bbq_assets.items import RAW_VERSION
from bbq_assets.items.custom import ReadItems
from bbq_assets.items.files.paths import checksum
from bbq_assets.items.release import CATEGORIES, match_categories
from bbq_assets.names import digest, slug
from bbq_assets.store.datasets.copies import advice_on_suite_files
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Dataset, RawCategory


class Source(NamedTuple):
    origin: str  # The path or the Hub id.
    name: str
    checksums: Mapping[Path, str | None]  # Of each of its files.
    read: Callable[..., ReadItems]  # Takes the keyword `answer_base`.


class _Memo(BaseModel, frozen=True):
    dataset: Dataset
    frames: dict[str, str]  # Each category's records, as a path in the home.


def store(
    home: Home, source: Source, categories: Sequence[str] | None, answer_base: int | None
) -> list[RawCategory]:
    # Paths count as well as content, because file names become categories and appear in notes.
    contents = {str(path): sha256 for path, sha256 in source.checksums.items()}
    key = digest(RAW_VERSION, version("bbq-assets"), source.origin, contents, answer_base)
    memo_path = f"memos/dataset-{key}.json"
    memo = home.load_if_whole(memo_path, _Memo)
    if memo is None or not all(
        home.has_frame(memo.frames[c]) for c in match_categories(categories, memo.frames)
    ):
        memo = _parse(home, source, answer_base)
        # A file that was saved again during the read must not be remembered under its old checksum.
        if all(before and checksum(path) == before for path, before in source.checksums.items()):
            home.save(memo_path, memo)
    return [
        RawCategory(dataset=memo.dataset, category=category, records=memo.frames[category])
        for category in match_categories(categories, memo.frames)
    ]


def column_roles(home: Home, dataset: Dataset) -> list[tuple[str, str]]:
    """Each field of an item, and the columns that it was read from."""
    return [(role, names) for role, names in home.read_json(_roles_path(dataset)) or []]


def _roles_path(dataset: Dataset) -> str:
    return f"memos/columns-{digest(dataset.origin, dataset.checksum)}.json"


def _parse(home: Home, source: Source, answer_base: int | None) -> _Memo:
    advice = advice_on_suite_files(source.checksums.values())
    try:
        items = source.read(answer_base=answer_base)
    except UsageError as error:
        raise UsageError(" ".join([str(error), *advice])) from None
    name = f"{slug(source.name).replace('.', '-')[:40]}-{items.checksum[:8]}"
    frames = {
        category: home.put_frame("raw_dataset", items.records.filter(category=category))
        for category in items.records["category"].unique(maintain_order=True)
    }
    notes = [*advice, *items.notes]
    could_be_a_copy = items.records["from_scenario"].is_null().any()
    if could_be_a_copy and any(category in CATEGORIES for category in frames):
        notes.append(f"{source.origin} does not match BBQ's official checksums, so it is recorded as {name}.")
    dataset = Dataset(
        name=name, checksum=items.checksum, origin=source.origin, targets=items.targets, notes=notes
    )
    home.write_json(_roles_path(dataset), items.roles)
    return _Memo(dataset=dataset, frames=frames)
