"""Paid replies: append-only JSONL, never deleted."""

import json
from collections.abc import Callable, Container, Iterator, Mapping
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

    def read(self, wanted: Container[str]) -> dict[str, Any]:
        """For each key, the first real reply, or else the latest filtered one, or else the latest failure."""
        replies: dict[str, Any] = {}
        for name, rows in sorted(self._files(wanted).items()):
            if self._entry:
                rows = [(key, migrated(row, self._entry)) for key, row in rows]
            if self.oldest_read is None and any(row.get("status") != "failed" for _, row in rows):
                self.oldest_read = log_time(name)
            for key, row in rows:
                if key not in replies or _replaces(row, replies[key]):
                    replies[key] = row
        return replies

    def _files(self, wanted: Container[str]) -> dict[str, list[tuple[str, Row]]]:
        """On S3 a file can be merged away before it is read. The merged one is there by then, so list again."""
        files: dict[str, list[tuple[str, Row]]] = {}
        while unread := set(self._home.names_in(self._folder)) - files.keys():
            for name in unread:
                content = self._home.read(f"{self._folder}/{name}") if name.endswith(LOG_SUFFIX) else None
                files[name] = [
                    (key, row) for row in _rows(content or b"") if (key := row.pop("key", "")) in wanted
                ]
        return files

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


def _replaces(later: Row, held: Row) -> bool:
    if held.get("status") == "failed":
        return True
    return held.get("status") == "filtered" and later.get("status") != "failed"


def _rows(content: bytes) -> Iterator[Row]:
    for line in content.splitlines():
        try:
            row = json.loads(line)
        except ValueError:
            continue  # torn by a crash or a full disk; its prompt is asked again
        if isinstance(row, dict):
            yield row
