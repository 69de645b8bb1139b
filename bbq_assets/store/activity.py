"""Who is working in the home. Each holds a lock, and leaves a marker that says to look for that lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from bbq_assets.store.home import Home
from bbq_assets.store.locks import Held

# `bbq clean` holds it throughout, and work begins only under it. So none begins that a clean has not seen.
CLEANING = "clean"


def begin(home: Home, work_id: str) -> Held | None:
    with home.lock(CLEANING):
        held = take_lock(home, work_id)
        if not home.exists(marker(work_id)):
            home.write_json(marker(work_id), {})
    return held


@contextmanager
def working(home: Home) -> Iterator[None]:
    """For work on frames outside a run that has a heartbeat."""
    held = begin(home, work_id := uuid4().hex)
    try:
        yield
    finally:
        home.files.delete(marker(work_id))
        if held:
            held.release()
        home.files.delete(f"locks/{lock_name(work_id)}.lock")


def has_ended(home: Home, work_id: str) -> bool:
    """False also for a run that keeps no heartbeat, and so has no marker."""
    held = take_lock(home, work_id) if home.exists(marker(work_id)) else None
    if held:
        held.release()
    return held is not None


def take_lock(home: Home, work_id: str) -> Held | None:
    return home.locks.try_acquire(lock_name(work_id))


def marker(work_id: str) -> str:
    return f"runs/{work_id}.json"


def lock_name(work_id: str) -> str:
    return f"run-{work_id}"
