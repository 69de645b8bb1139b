"""Which runs and commands are at work in the home, so that `bbq clean` deletes nothing that they use.

Each holds a lock and leaves a marker file. A marker whose lock is free belongs to work that has ended.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from bbq_assets.store.home import Home
from bbq_assets.store.locks import Held

# `bbq clean` holds this lock throughout. Runs take it to start, so cleaning cannot race them.
CLEANING = "clean"


def begin(home: Home, work_id: str) -> Held | None:
    """Leave the work's marker, and return its lock, or None if another process holds that."""
    with home.lock(CLEANING):
        held = take_lock(home, work_id)
        if not home.exists(_marker(work_id)):
            home.write_json(_marker(work_id), {})
    return held


@contextmanager
def working(home: Home) -> Iterator[None]:
    """Mark work that uses frames and has no run's heartbeat, such as an import."""
    held = begin(home, work_id := uuid4().hex)
    try:
        yield
    finally:
        if held:
            held.release()
        forget(home, work_id)


def has_ended(home: Home, work_id: str) -> bool:
    """True if the work left a marker and no longer holds its lock. With no marker, nothing is known."""
    held = take_lock(home, work_id) if home.exists(_marker(work_id)) else None
    if held:
        held.release()
    return held is not None


def forget(home: Home, work_id: str) -> None:
    """Delete the marker and the lock file of work that has ended."""
    home.files.delete(_marker(work_id))
    home.files.delete(f"locks/run-{work_id}.lock")


def take_lock(home: Home, work_id: str) -> Held | None:
    return home.locks.try_acquire(f"run-{work_id}")


def _marker(work_id: str) -> str:
    return f"runs/{work_id}.json"
