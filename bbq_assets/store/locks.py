"""Named locks that die with their holder, so that kill -9 leaves nothing to clean up."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from filelock import FileLock, Timeout


class Held(NamedTuple):
    release: Callable[[], None]
    # A lock on a server is silently lost if its connection drops. This checks whether that has happened.
    is_lost: Callable[[], bool] = lambda: False


class Locks(Protocol):
    def try_acquire(self, name: str) -> Held | None:
        """Take the lock, or return None if another has it."""


class FileLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def try_acquire(self, name: str) -> Held | None:
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._folder / f"{name}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        return Held(lock.release)
