"""Telling a live run from a killed one. Its heartbeat is a lock, held by the process that drives it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import sleep

import dagster as dg

from bbq_assets.errors import Outage
from bbq_assets.store.home import Home

ENDING = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED, dg.DagsterRunStatus.FAILURE)
_RETAKE_SECONDS = 1.0
# Set by `bbq ui` to its process id, for the runs that it starts.
UI_PROCESS = "BBQ_UI_PID"


@contextmanager
def heartbeat(home: Home, run_id: str) -> Iterator[None]:
    locks, ended = home.locks, threading.Event()
    home.create()
    first = locks.try_acquire(_lock(run_id))

    def keep() -> None:
        held = first
        while not ended.wait(_RETAKE_SECONDS):
            if held is None or held.is_lost():
                with suppress(Outage):
                    held = locks.try_acquire(_lock(run_id))
        if held:
            held.release()

    keeper = threading.Thread(target=keep, name="bbq-heartbeat", daemon=True)
    keeper.start()
    try:
        if not home.exists(_marker(run_id)):
            home.write_json(_marker(run_id), {})
        yield
    finally:
        ended.set()
        keeper.join()


def has_lost_heartbeat(home: Home, run_id: str) -> bool:
    # A run takes its lock before it writes the marker. Runs that keep no heartbeat do neither.
    held = home.locks.try_acquire(_lock(run_id)) if home.exists(_marker(run_id)) else None
    if held:
        held.release()
    return held is not None


def fail_abandoned_runs(instance: dg.DagsterInstance, home: Home) -> None:
    """After kill -9 or a reboot a run would stay "started" for ever, and keep one of the queue's slots."""
    started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING])
    suspects = [run_id for run_id in instance.get_run_ids(started) if has_lost_heartbeat(home, run_id)]
    if suspects:
        # A run releases its lock just before it records its end, and needs a moment to retake one that it lost.
        sleep(_RETAKE_SECONDS * (5 if home.in_cluster else 0.5))
    for run_id in suspects:
        if (
            has_lost_heartbeat(home, run_id)
            and (run := instance.get_run_by_id(run_id))
            and not run.is_finished
        ):
            instance.report_run_failed(
                run, "Its process has gone. Its replies are kept; run it again to resume."
            )


def _marker(run_id: str) -> str:
    return f"runs/{run_id}.json"


def _lock(run_id: str) -> str:
    return f"run-{run_id}"


def ui_has_gone() -> bool:
    """Dagster's runs outlive its UI, and would go on spending with no button left to stop them."""
    if UI_PROCESS in os.environ and os.name == "posix":
        try:
            os.kill(int(os.environ[UI_PROCESS]), 0)
        except (ProcessLookupError, PermissionError):
            return True
    return False
