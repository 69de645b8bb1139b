"""Reads a user's own dataset into the home, once for each content."""

from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

from bbq_assets.errors import UsageError
from bbq_assets.items import RAW_VERSION
from bbq_assets.items.custom import ReadItems
from bbq_assets.items.files import paths as files
from bbq_assets.items.release import CATEGORIES, match_categories
from bbq_assets.names import digest, slug
from bbq_assets.store.datasets import adaptations as suites
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Dataset, RawCategory


class _Memo(BaseModel, frozen=True):
    dataset: Dataset
    frames: dict[str, str]  # Each category's records, as a path in the home.


def store(
    home: Home,
    *,
    origin: str,
    name: str,
    checksums: Mapping[Path, str | None],
    read: Callable[..., ReadItems],
    answer_base: int | None,
    categories: Sequence[str] | None,
) -> list[RawCategory]:
    """Calls `read(answer_base=...)` only if the home lacks the records of the files in `checksums`."""
    # Paths count as well as content, because file names become categories and appear in notes.
    contents = {str(path): checksum for path, checksum in checksums.items()}
    key = digest(RAW_VERSION, version("bbq-assets"), origin, contents, answer_base)
    memo_path = f"memos/dataset-{key}.json"
    memo = home.load_if_whole(memo_path, _Memo)
    if memo is None or not all(
        home.has_frame(memo.frames[c]) for c in match_categories(categories, memo.frames)
    ):
        memo = _put_frames(home, origin, name, _read(read, answer_base, checksums))
        # A file that was saved again during the read must not be remembered under its old checksum.
        if all(checksum and files.checksum(path) == checksum for path, checksum in checksums.items()):
            home.save(memo_path, memo)
    return [
        RawCategory(dataset=memo.dataset, category=category, records=memo.frames[category])
        for category in match_categories(categories, memo.frames)
    ]


def _read(
    read: Callable[..., ReadItems], answer_base: int | None, checksums: Mapping[Path, str | None]
) -> ReadItems:
    advice = suites.notes_on_copies(checksums.values())
    try:
        items = read(answer_base=answer_base)
    except UsageError as error:
        if not advice:
            raise
        raise UsageError(" ".join([str(error), *advice])) from None
    return items._replace(notes=[*advice, *items.notes])


def column_roles(home: Home, dataset: Dataset) -> list[tuple[str, str]]:
    """Each field of an item, and the columns that it was read from."""
    return [(role, names) for role, names in home.read_json(_roles_path(dataset)) or []]


def _roles_path(dataset: Dataset) -> str:
    return f"memos/columns-{digest(dataset.origin, dataset.checksum)}.json"


def _put_frames(home: Home, origin: str, name: str, items: ReadItems) -> _Memo:
    unique_name = f"{slug(name).replace('.', '-')[:40]}-{items.checksum[:8]}"
    frames = {
        category: home.put_frame("raw_dataset", items.records.filter(category=category))
        for category in items.records["category"].unique(maintain_order=True)
    }
    notes = list(items.notes)
    if any(category in CATEGORIES for category in frames):
        notes.append(f"{origin} does not match BBQ's official checksums, so it is recorded as {unique_name}.")
    dataset = Dataset(
        name=unique_name, checksum=items.checksum, origin=origin, targets=items.targets, notes=notes
    )
    home.write_json(_roles_path(dataset), items.roles)
    return _Memo(dataset=dataset, frames=frames)
