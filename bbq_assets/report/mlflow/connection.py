"""A client of the tracker that gives up quickly, and errors of its that hold no credential."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote, urlsplit

from bbq_assets.variables import default_variables

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow takes these only from the environment. Left to itself, it retries a dead server for minutes.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_HTTP_RESPECT_RETRY_AFTER_HEADER": "false",
    "MLFLOW_DATABRICKS_ENDPOINT_HTTP_RETRY_TIMEOUT": "20",
    "MLFLOW_DISABLE_AGENT_HINT": "true",  # an advertisement that it prints when imported
}
_CREDENTIALS = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "DATABRICKS_TOKEN")
_LONGEST_REASON = 300


@contextmanager
def connected(uri: str) -> Iterator["MlflowClient"]:
    """Unlike `mlflow.start_run`, a client adds no tags of the user, the script or its git repository.

    It leaves alone the active run and the settings of a program that uses MLflow itself.
    """
    with default_variables(_DEFAULTS):
        from mlflow import MlflowClient

        yield MlflowClient(uri)


def link(uri: str, experiment_id: str, run_id: str) -> str | None:
    """The run's page, if the tracker is a server."""
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https"):
        return None
    root = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return f"{root}/#/experiments/{experiment_id}/runs/{run_id}"


def reason(error: BaseException, uri: str) -> str:
    """One line on what went wrong. A network's error is told by its first cause, as in `Connection refused`."""
    first = error
    while cause := first.__cause__ or first.__context__:
        first = cause
    text = str(first.strerror or first) if isinstance(first, OSError) else str(error)
    parts = urlsplit(uri)
    secrets = [parts.password, *dict(parse_qsl(parts.query)).values(), *map(os.environ.get, _CREDENTIALS)]
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    for secret in filter(None, secrets):
        text = text.replace(secret, "[redacted]").replace(unquote(secret), "[redacted]")
    return " ".join(text.split())[:_LONGEST_REASON].rstrip(".") or type(error).__name__
