"""A dictionary on disk, for values that together may not fit in memory."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from bbq_assets.errors import RunStopped

Value = TypeVar("Value")


class Spool(Mapping[str, Value]):
    """Keys stay in the order in which they were first set. Use it from one thread at a time."""

    def __init__(self) -> None:
        # With no name, SQLite makes a private file once its cache is full, and not even a kill leaves that behind.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE spool (key TEXT PRIMARY KEY, value BLOB)"
        )

    def __setitem__(self, key: str, value: Value) -> None:
        upsert = "INSERT INTO spool VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        self._row(upsert, key, pickle.dumps(value))

    def __getitem__(self, key: str) -> Value:
        if (row := self._row("SELECT value FROM spool WHERE key = ?", key)) is None:
            raise KeyError(key)
        value: Value = pickle.loads(row[0])
        return value

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self.scan())

    def __len__(self) -> int:
        return int(self._row("SELECT count(*) FROM spool")[0])

    def scan(self) -> Iterator[tuple[str, Value]]:
        """Like `items`, without a look-up for each key."""
        try:
            for key, value in self._database.execute("SELECT key, value FROM spool ORDER BY rowid"):
                yield key, pickle.loads(value)
        except sqlite3.OperationalError as error:
            raise no_scratch_space(error) from None

    def _row(self, statement: str, *parameters: object) -> Any:
        try:
            return self._database.execute(statement, parameters).fetchone()
        except sqlite3.OperationalError as error:
            raise no_scratch_space(error) from None


def no_scratch_space(error: Exception) -> RunStopped:
    return RunStopped(
        f"Cannot write a temporary file: {error}. Free some space, or point TMPDIR at a folder that has more, "
        "then run the same command: the replies so far are kept."
    )
