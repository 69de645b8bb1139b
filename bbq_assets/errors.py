"""Errors that a user can cause. Each message names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class BBQError(Exception):
    """Shown as a message, never as a traceback."""

    exit_code = 1


class UsageError(BBQError, ValueError):
    """Bad usage or bad input."""

    exit_code = 2


class RunStopped(BBQError):
    """The run cannot go on. Replies so far are kept, and the same command resumes."""


class BudgetReached(RunStopped):
    """`max_requests` or `max_cost` stopped the run."""


class Outage(RunStopped):
    """A service is out of reach, or a lock was lost with its connection. Trying again may work."""


class HomeWarning(UserWarning):
    """Something in the home is damaged, and the work goes on without it."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error: the nearest known word, or else the choices."""
    by_folded = {name.casefold(): name for name in known}
    # The start of a name is a better guess than a similar spelling: Gender for Gender_identity.
    begun = [name for name in by_folded if len(word) > 2 and name.startswith(word.casefold())]
    if close := begun[:1] if len(begun) == 1 else get_close_matches(word.casefold(), by_folded, n=1):
        return f" Did you mean {by_folded[close[0]]!r}?"
    return f" Choose from: {', '.join(list(by_folded.values())[:40])}." if by_folded else ""


def require_extra(extra: str, wanted_by: str, *modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise UsageError(
            f"{wanted_by} needs the `{extra}` extra (missing: {', '.join(missing)}). "
            f"In a clone of bbq-assets, run: pip install '.[{extra}]'"
        )
