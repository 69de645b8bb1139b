"""The cache folder on this machine, outside any home. It can be deleted whenever nothing is running."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bbq_assets.errors import RunStopped
from bbq_assets.names import digest
from bbq_assets.store.files import replacing


def linked_from_cache(folder: Path) -> Path:
    """A symbolic link to the folder, made in the cache."""
    with writing(link := cache_folder() / "links" / digest(str(folder))) as temporary:
        temporary.symlink_to(folder, target_is_directory=True)
    return link


@contextmanager
def writing(copy: Path) -> Iterator[Path]:
    """A temporary path whose file replaces `copy`, in the cache, if the block succeeds."""
    try:
        with replacing(copy) as temporary:
            yield temporary
    except OSError as error:
        raise RunStopped(
            f"Cannot write {copy}: {error.strerror}. Free some space, or point XDG_CACHE_HOME elsewhere."
        ) from None


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "bbq-assets"
