"""Where MLflow is. Its address can hold a password, so it stays in the environment."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from bbq_assets.errors import UsageError, require_extra

VARIABLE = "MLFLOW_TRACKING_URI"


def experiment_name(name: str | None) -> str | None:
    if name and not (name.isprintable() and name == name.strip()):
        raise ValueError("must be visible characters, with no space at either end")
    return name or None


def is_configured() -> bool:
    return bool(os.environ.get(VARIABLE, "").strip())


def tracking_uri() -> str:
    """Raises if it is unset or malformed, or if the `mlflow` extra is missing.

    With no address, or a host with no scheme, MLflow itself would quietly write to the current folder.
    """
    require_extra("mlflow", "The setting mlflow", "mlflow")
    uri = os.environ.get(VARIABLE, "").strip()
    if not uri:
        raise UsageError(
            f"The setting mlflow needs {VARIABLE}, which is not set. Set it to your tracker's address, such as "
            "http://localhost:5000, or run without the tracker with --mlflow ''."
        )
    if not _is_well_formed(uri):
        raise UsageError(
            f"{VARIABLE} must be a URL such as http://localhost:5000, with any punctuation in a password "
            "percent-encoded."
        )
    return uri


def _is_well_formed(uri: str) -> bool:
    if uri == "databricks" or uri.startswith("file:") or Path(uri).is_absolute():
        return True
    try:
        parts = urlsplit(uri)
        # An unescaped / or # in a password ends the host early, and the rest would show in errors.
        stray = "@" in parts.path + parts.query + parts.fragment
        lacks_host = parts.scheme.startswith("http") and not parts.hostname
        return bool(re.match(r"[\w+-]+://", uri)) and parts.port != 0 and not (stray or lacks_host)
    except ValueError:
        return False
