"""What every command does first: read .env, and show the home's warnings as messages."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bbq_assets.errors import HomeWarning, UsageError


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
    with warnings.catch_warnings(action="always", category=HomeWarning):
        usual = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *where: object) -> None:
            if category is not HomeWarning:
                usual(message, category, *where)  # type: ignore[arg-type]
            elif str(message) not in said:
                said.add(str(message))
                _say(f"Warning: {message}")

        warnings.showwarning = show  # type: ignore[assignment]
        yield


def _say(message: str) -> None:
    from bbq_assets.api.console import say

    say(message, "yellow")
