"""On a Celery worker: when a step is handed back to be run again, and when it fails for good."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import dagster as dg

from bbq_assets.defs.internals import starts_and_retries
from bbq_assets.defs.liveness import ENDING
from bbq_assets.errors import Outage

# `completions` has a queue of its own, so that no short step waits behind one that lasts hours.
ASKING_QUEUE = "completions"
ON_ASKING_QUEUE = {"dagster-celery/queue": ASKING_QUEUE}

_MOST_INTERRUPTIONS = 5
_LOCK_WAIT_SECONDS = 2.0
_LONGEST_DELAY_SECONDS = 60


@dataclass
class Worker:
    """Has a name only in the processes of `bbq worker`, each of which runs one step at a time."""

    name: str | None = None
    is_stopping: Callable[[], bool] = lambda: False
    step_key: str = ""


WORKER = Worker()


class Postponed(dg.RetryRequested):
    """A retry that is no fault of the step, and so can happen any number of times."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(max_retries=sys.maxsize, seconds_to_wait=seconds)
        self.args = (reason,)


class Attempt:
    """One try at the worker's step, made before the step starts.

    Dagster's retry count includes postponements and misses killed workers, so this counts from the run's log.
    """

    def __init__(self, instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
        starts, retry_errors = starts_and_retries(instance, run.run_id, WORKER.step_key)
        self._postponements = retry_errors.count(Postponed.__name__)
        self._interruptions = starts - self._postponements
        self._run_has_ended = run.status in ENDING

    def fail_if_futile(self) -> None:
        if self._run_has_ended:
            raise dg.Failure("The run ended before a worker had finished this step.", allow_retries=False)
        if self._interruptions > _MOST_INTERRUPTIONS:
            raise dg.Failure(
                f"This step was cut short {self._interruptions} times. If its workers died, they may lack "
                "memory. Its replies are kept; run it again to resume.",
                allow_retries=False,
            )

    def postpone_if_kept_waiting(self, seconds: float) -> None:
        if seconds > _LOCK_WAIT_SECONDS:
            raise Postponed(
                "Another run holds a lock that this step needs. Meanwhile its worker is free for other work.",
                min(_LONGEST_DELAY_SECONDS, 3 * (1 + self._postponements)),
            )

    def retry_if_temporary(self, error: Exception) -> None:
        """Raises a request for a retry, if the cause is a stopping worker or an outage."""
        if WORKER.is_stopping():
            raise Postponed(f"Worker {WORKER.name} is stopping, so another goes on from here.", 0) from None
        if isinstance(error, Outage) and self._interruptions < _MOST_INTERRUPTIONS:
            raise dg.RetryRequested(sys.maxsize, seconds_to_wait=3 ** (1 + self._interruptions)) from error
