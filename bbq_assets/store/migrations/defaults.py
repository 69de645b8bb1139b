"""Settings whose default has changed since an entry was stored."""

from typing import Any

_FORMER_RETRIES = 6


def with_current_defaults(stored: dict[str, Any]) -> dict[str, Any]:
    """The first two releases stored an unset `max_retries` as 6, which would now make a Python model retry."""
    # They stored every setting, so also `discover`, and had no `batch_discount` yet.
    is_older = "discover" in stored and "batch_discount" not in stored
    if is_older and stored.get("max_retries") == _FORMER_RETRIES:
        return stored | {"max_retries": None}
    return stored
