"""Recognizes, by checksum, a user's local copies of the official release and of the suites."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

from bbq_assets.items.release import CATEGORIES, METADATA_PATH, category_key, match_categories
from bbq_assets.items.suites.known import SUITES, adaptation
from bbq_assets.store.datasets.downloads import LARGEST_FILE_BYTES, with_lf_line_ends

# Returns a verified file's content. It is called only if the home lacks the file's records.
ReadFile = Callable[[], bytes]

_CATEGORY_BY_SHA256 = {file.sha256: category for category, file in CATEGORIES.items()}


def official_files(
    checksums: Mapping[Path, str | None], categories: Sequence[str] | None
) -> dict[str, ReadFile]:
    """The file of each category asked for, whatever its name. Empty unless all of them are official."""
    category_of = {
        path: _CATEGORY_BY_SHA256.get(checksum or "") or _CATEGORY_BY_SHA256.get(_checksum(path))
        for path, checksum in checksums.items()
        if path.name != Path(METADATA_PATH).name
    }
    official = {category: path for path, category in category_of.items() if category}
    has_other_files = None in category_of.values()
    asks_only_official = categories is not None and (
        {*map(category_key, categories)} <= {*map(category_key, official)}
    )
    if not official or (has_other_files and not asks_only_official):
        return {}
    return {
        category: partial(_read, official[category]) for category in match_categories(categories, official)
    }


def find_near(path: Path, path_in_release: str, checksum: str) -> ReadFile | None:
    """A file of the release, if `path` is a copy of the repository or lies in one."""
    for folder in (path, *path.parents[:2]):
        for candidate in (folder / path_in_release, folder / Path(path_in_release).name):
            if _checksum(candidate) == checksum:
                return partial(_read, candidate)
    return None


def advice_on_suite_files(checksums: Iterable[str | None]) -> list[str]:
    """A note if a suite's files were given as a path, since they are then read without its field mapping."""
    given = set(checksums)
    for name, suite in SUITES.items():
        if adaptation(name) and given & set(suite.sha256.values()):
            return [
                "These are a suite's files, whose layout may be misread when they are given as a path. "
                f"Use --data {name}, from a folder with nothing of that name in it."
            ]
    return []


def _read(path: Path) -> bytes:
    return with_lf_line_ends(path.read_bytes())


def _checksum(path: Path) -> str:
    """Empty for what cannot be an official file, such as a pipe, which can be read only once."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= LARGEST_FILE_BYTES:
            return sha256(_read(path)).hexdigest()
    return ""
