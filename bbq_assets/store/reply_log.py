"""Paid replies: append-only JSONL, never deleted."""

import json
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from bbq_assets.settings.entry import Entry
from bbq_assets.store.files import LOG_SUFFIX, Appender, log_time
from bbq_assets.store.home import Home
from bbq_assets.store.migrations.replies import Row, exempted, migrated

Append = Callable[[str, Mapping[str, Any]], None]


def has_replies(home: Home, model_id: str) -> bool:
    return bool(home.names_in(f"replies/{model_id}"))


class ReplyLog:
    """One generation of one model's replies. Writers hold `lock_name`, so no prompt is paid for twice.

    Given the model's `entry`, it migrates what an earlier version stored as it reads.
    """

    def __init__(self, home: Home, model_id: str, generation: str, entry: Entry | None = None) -> None:
        self._home, self._entry = home, entry
        self._folder = f"replies/{model_id}/{generation}"
        self._appender: Appender | None = None
        # The start of the earliest run whose replies `read` has returned.
        self.oldest_read: datetime | None = None
        self.lock_name = f"replies-{model_id}-{generation}"

    def read(self, wanted: Container[str]) -> Iterator[tuple[str, Any]]:
        """Keys and their rows. A key's last is its first real reply, or else its latest filtered or failed one."""
        statuses: dict[str, str | None] = {}
        for name, row in self._every_row():
            if (key := row.pop("key", "")) not in wanted:
                continue
            if self._entry:
                row = migrated(row, self._entry)
            status = row.get("status")
            if self.oldest_read is None and status != "failed":
                self.oldest_read = log_time(name)
            held = statuses.get(key, "failed")
            if held == "failed" or (held == "filtered" and status != "failed"):
                statuses[key] = status
                yield key, row

    def _every_row(self) -> Iterator[tuple[str, Row]]:
        """Every row with its file's name, oldest first."""
        tried: set[str] = set()
        while unread := sorted(set(self._home.names_in(self._folder)) - tried):
            for name in unread:
                tried.add(name)
                if not name.endswith(LOG_SUFFIX):
                    continue
                path = f"{self._folder}/{name}"
                with self._home.files.opened(path) as file, self._home.files.explained("read", path):
                    # On S3 a file can be merged away before it is read. The merged one is there by then.
                    if file is None:
                        break
                    yield from ((name, row) for row in _rows(file))

    @contextmanager
    def writer(self) -> Iterator[Append]:
        with self._home.files.appending(self._folder) as appender:

            def append(key: str, reply: Mapping[str, Any]) -> None:
                row = {"key": key, **reply}
                if self._entry:
                    row = exempted(row, self._entry)
                appender.append(json.dumps(row).encode() + b"\n")

            self._appender = appender
            try:
                yield append
            finally:
                self._appender = None

    def load(self, name: str) -> Any:
        return self._home.read_json(f"{self._folder}/{name}.state")

    def save(self, name: str, value: Any) -> None:
        if self._appender:
            # State may say that a batch was collected, which must not be stored before its replies are.
            self._appender.sync()
        self._home.write_json(f"{self._folder}/{name}.state", value)


def _rows(lines: Iterable[bytes]) -> Iterator[Row]:
    for line in lines:
        try:
            row = json.loads(line)
        except ValueError:
            continue  # torn by a crash or a full disk; its prompt is asked again
        if isinstance(row, dict):
            yield row
