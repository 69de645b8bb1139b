"""Why a run could not log its result. The step notes it in the home, for whoever started the run to report."""

import warnings

from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Stored


def note_logging(home: Home, result: Result, problem: str) -> None:
    """An empty `problem` says that it has been logged."""
    home.remember(f"mlflow-{result.key}", result.run_id, problem)


def logging_problem(home: Home, result: Result) -> str | None:
    return home.recall(f"mlflow-{result.key}", result.run_id) if result.entry.mlflow else None


def warn_if_not_logged(stored: Stored) -> None:
    """For the Python API, where a tracker that is down must not end a training loop."""
    if problem := logging_problem(stored.home, stored.result):
        warnings.warn(problem, stacklevel=3)
