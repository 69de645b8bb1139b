"""What every command does first: read .env, show the home's warnings as messages, and quieten libraries."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bbq_assets.errors import HomeWarning, UsageError
from bbq_assets.variables import default_variables

# The libraries read these when they are imported. One that the user has set is left as it is.
_QUIET = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "DATASETS_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
    "TORCH_CPP_LOG_LEVEL": "ERROR",
}
# A library's warning can be put down to its caller, so the modules that call them are here too.
_NOISY_MODULES = (
    r"(huggingface_hub|datasets|transformers|accelerate|torch|bbq_assets\.models\.in_process)(\.|$)"
)


def load_env_file() -> None:
    """The current folder's .env gives the variables that are not set already."""
    if not Path(".env").is_file():
        return
    from dotenv import load_dotenv

    try:
        load_dotenv(".env", encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{Path('.env').absolute()} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {Path('.env').absolute()}: {error.strerror}.") from None


@contextmanager
def warnings_as_messages() -> Iterator[None]:
    said: set[str] = set()
    with warnings.catch_warnings(action="always", category=HomeWarning), _quiet_libraries():
        usual = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *where: object) -> None:
            if category is not HomeWarning:
                usual(message, category, *where)  # type: ignore[arg-type]
            elif str(message) not in said:
                said.add(str(message))
                _say(f"Warning: {message}")

        warnings.showwarning = show  # type: ignore[assignment]
        yield


@contextmanager
def _quiet_libraries() -> Iterator[None]:
    if not sys.warnoptions:  # PYTHONWARNINGS brings them back
        warnings.filterwarnings("ignore", module=_NOISY_MODULES)
    with default_variables(_QUIET):
        yield


def _say(message: str) -> None:
    from bbq_assets.api.console import say

    say(message, "yellow")
