"""A dictionary on disk, for values that together may not fit in memory."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterator, Mapping
from typing import TypeVar

from bbq_assets.errors import RunStopped

Value = TypeVar("Value")


class Spool(Mapping[str, Value]):
    """Keys stay in the order in which they were first set. Use it from one thread at a time."""

    def __init__(self) -> None:
        # With no name, SQLite makes a private file once its cache is full, and not even a kill leaves that behind.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._failure: Exception | None = None
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE spool (key TEXT PRIMARY KEY, value BLOB)"
        )

    def __setitem__(self, key: str, value: Value) -> None:
        upsert = "INSERT INTO spool VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        self._execute(upsert, key, pickle.dumps(value))

    def __getitem__(self, key: str) -> Value:
        if (row := self._execute("SELECT value FROM spool WHERE key = ?", key).fetchone()) is None:
            raise KeyError(key)
        value: Value = pickle.loads(row[0])
        return value

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self.scan())

    def __len__(self) -> int:
        return int(self._execute("SELECT count(*) FROM spool").fetchone()[0])

    def scan(self) -> Iterator[tuple[str, Value]]:
        """Like `items`, without a look-up for each key."""
        rows = self._execute("SELECT key, value FROM spool ORDER BY rowid")
        return ((key, pickle.loads(value)) for key, value in rows)

    def _execute(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        if self._failure is None:
            try:
                return self._database.execute(statement, parameters)
            except sqlite3.OperationalError as error:
                # With no journal, a write that fails may damage the others, so nothing is read after it.
                self._failure = error
        raise no_scratch_space(self._failure)


def no_scratch_space(error: Exception) -> RunStopped:
    return RunStopped(
        f"Cannot write a temporary file: {error}. Free some space, or point TMPDIR at a folder that has more, "
        "then run the same command: the replies so far are kept."
    )
