"""Telling a live run from a killed one. Its heartbeat is a lock, held by the process that drives it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import sleep

import dagster as dg

from bbq_assets.defs.internals import fail_run
from bbq_assets.defs.runs import runs_where
from bbq_assets.errors import Outage
from bbq_assets.store import activity
from bbq_assets.store.home import Home

ENDING = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED, dg.DagsterRunStatus.FAILURE)
_RETAKE_SECONDS = 1.0


@contextmanager
def heartbeat(home: Home, run_id: str) -> Iterator[None]:
    """Holds the run's lock, and takes it again whenever its connection drops."""
    first, ended = activity.begin(home, run_id), threading.Event()

    def keep() -> None:
        held = first
        while not ended.wait(_RETAKE_SECONDS):
            if held is None or held.is_lost():
                with suppress(Outage):
                    held = activity.take_lock(home, run_id)
        if held:
            held.release()

    keeper = threading.Thread(target=keep, name="bbq-heartbeat", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        ended.set()
        keeper.join()


def fail_abandoned_runs(instance: dg.DagsterInstance, home: Home) -> None:
    """Marks as failed each run whose process has gone, as after kill -9 or a reboot.

    It would stay "started" for ever, and keep one of the queue's slots. Only a run that has kept a heartbeat
    in this home is looked at, so another project's runs are left alone.
    """
    started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING])
    suspects = [run.run_id for run in runs_where(instance, started) if activity.has_ended(home, run.run_id)]
    if suspects:
        # A run releases its lock just before it records its end, and needs a moment to retake one that it lost.
        sleep(_RETAKE_SECONDS * (5 if home.in_cluster else 0.5))
    for run_id in suspects:
        if (
            activity.has_ended(home, run_id)
            and (run := instance.get_run_by_id(run_id))
            and not run.is_finished
        ):
            fail_run(instance, run, "Its process has gone. Its replies are kept; run it again to resume.")
