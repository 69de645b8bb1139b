"""One copy of each value that many rows repeat. In files like BBQ's, that is most of them."""

from typing import Any, TypeVar

Value = TypeVar("Value")


class Copies:
    """The values that it returns are shared, so they must not be changed in place."""

    def __init__(self) -> None:
        self._first: dict[object, Any] = {}

    def shared(self, value: Value) -> Value:
        """The first text, list or dictionary that was given with just this content."""
        if isinstance(value, str | list | dict):
            # Lists and dictionaries cannot be keys, and as equals they would take 1 for 1.0 or True.
            value = self._first.setdefault(value if isinstance(value, str) else (repr(value),), value)
        return value
