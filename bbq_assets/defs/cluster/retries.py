"""On a Celery worker: when a step is handed back to be run again, and when it fails for good."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import dagster as dg

from bbq_assets.defs.internals import step_events
from bbq_assets.errors import Outage, UsageError

# `completions` has a queue of its own, so that no short step waits behind one that lasts hours.
ASKING_QUEUE = "completions"
ON_ASKING_QUEUE = {"dagster-celery/queue": ASKING_QUEUE}

MOST_SETBACKS = 5
_PATIENCE_SECONDS = 2.0
_LONGEST_WAIT_SECONDS = 60

_STARTS = {dg.DagsterEventType.STEP_START, dg.DagsterEventType.STEP_RESTARTED}


@dataclass
class Worker:
    """Has a name only in the processes of `bbq worker`."""

    name: str | None = None
    is_stopping: Callable[[], bool] = lambda: False


WORKER = Worker()


class Postponed(dg.RetryRequested):
    """Through no fault of the step, so it can happen any number of times."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(max_retries=sys.maxsize, seconds_to_wait=seconds)
        self.args = (reason,)


class Attempt:
    """One try at a step.

    Dagster's retry count treats a postponement as a failure and misses a killed worker, so this counts both
    from the run's log.
    """

    def __init__(self, instance: dg.DagsterInstance, run_id: str, step_key: str) -> None:
        kinds = {*_STARTS, dg.DagsterEventType.STEP_UP_FOR_RETRY}
        events = step_events(instance, run_id, step_key, kinds)
        errors = [event.step_retry_data.error for event in events if event.event_type not in _STARTS]
        self._waits = sum(error is not None and error.cls_name == Postponed.__name__ for error in errors)
        self._setbacks = len(events) - len(errors) - self._waits - 1

    def begin(self, *, ending: bool) -> None:
        if ending:
            raise dg.Failure("The run ended before a worker had finished this step.", allow_retries=False)
        if self._setbacks > MOST_SETBACKS:
            raise dg.Failure(
                f"This step was cut short {self._setbacks} times. If its workers died, they may lack memory. "
                "Its replies are kept; run it again to resume.",
                allow_retries=False,
            )

    def on_wait(self, seconds: float) -> None:
        if seconds > _PATIENCE_SECONDS:
            raise Postponed(
                "Another run has what this step needs. Meanwhile its worker is free for other work.",
                min(_LONGEST_WAIT_SECONDS, 3 * (1 + self._waits)),
            )

    def hand_back(self, error: Exception) -> None:
        """Raises, if the step should be run again."""
        if WORKER.is_stopping():
            raise Postponed(f"Worker {WORKER.name} is stopping, so another goes on from here.", 0) from None
        if isinstance(error, Outage) and self._setbacks < MOST_SETBACKS:
            raise dg.RetryRequested(sys.maxsize, seconds_to_wait=3 ** (1 + self._setbacks)) from error


def explain(error: Exception) -> str:
    if WORKER.name and isinstance(error, UsageError):
        return f"{error} This step ran on worker {WORKER.name}, which sees only its own files and variables."
    return str(error)
