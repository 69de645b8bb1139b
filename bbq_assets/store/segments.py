"""A log on object storage, which cannot append: a series of immutable objects, called segments."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic, sleep

from bbq_assets.errors import BBQError, Outage
from bbq_assets.store.files import LOG_SUFFIX, Files, log_name

FLUSH_SECONDS = 2.0
# While the store is down: how long lines are still accepted, and how long the last flush is retried.
ACCEPT_SECONDS = 10.0
RETRY_SECONDS = 600.0
# A run of many hours would otherwise leave the next run thousands of objects to fetch.
MERGE_EVERY = 200
# A merge holds its segments in memory, so it closes the merged one once that is this large.
MERGED_BYTES = 16 * 2**20


def merge(bucket: Files, folder: str, names: list[str]) -> None:
    """Replace segments with fewer and larger ones, which keep their lines in order."""
    if len(names) < 2:
        return
    found: dict[str, bytes] = {}
    for name in sorted(names):
        if content := bucket.read(f"{folder}/{name}"):
            found[name] = content
        if sum(map(len, found.values())) >= MERGED_BYTES:
            _replace(bucket, folder, found)
            found = {}
    _replace(bucket, folder, found)


def _replace(bucket: Files, folder: str, found: dict[str, bytes]) -> None:
    """Replace segments with one that sorts where the oldest did.

    It is written before any is deleted, and only what was read into it is deleted. So at every moment each
    line is in some segment, whoever else merges or writes, and wherever this is killed.
    """
    if len(found) < 2:
        return
    # A merge that was killed left lines in two places.
    lines = dict.fromkeys(line for content in found.values() for line in content.splitlines())
    bucket.write(f"{folder}/{log_name(min(found).partition('-')[0])}", b"\n".join([*lines, b""]))
    for name in found:
        bucket.delete(f"{folder}/{name}")


@contextmanager
def appending(bucket: Files, folder: str) -> Iterator["Buffer"]:
    """Lines are flushed from a thread, so a slow store and a slow model do not delay each other."""
    buffer, closing = Buffer(bucket, folder), threading.Event()

    def flush_until_closed() -> None:
        while not closing.wait(FLUSH_SECONDS):
            with suppress(BBQError):
                buffer.flush()
                if len(buffer.written) >= MERGE_EVERY:
                    written, buffer.written = buffer.written, []
                    merge(bucket, folder, written)

    thread = threading.Thread(target=flush_until_closed, name="bbq-segments", daemon=True)
    thread.start()
    try:
        yield buffer
    finally:
        closing.set()
        thread.join()
        buffer.sync()
    # Not after an error or Ctrl-C, which should not wait for it. The next writer merges whatever is left.
    with suppress(BBQError):
        merge(bucket, folder, [name for name in bucket.names_in(folder) if name.endswith(LOG_SUFFIX)])


class Buffer:
    """Lines that wait for the next flush, which writes them as one segment."""

    def __init__(self, bucket: Files, folder: str) -> None:
        self._bucket, self._folder = bucket, folder
        self._lines: deque[bytes] = deque()
        self._trying_since: float | None = None  # until a write succeeds
        self._error: BBQError | None = None
        self._flushing = threading.Lock()
        self.written: list[str] = []

    def append(self, line: bytes) -> None:
        self._lines.append(line)
        if (since := self._trying_since) and monotonic() - since > ACCEPT_SECONDS:
            # A store that hangs has raised nothing yet.
            raise self._error or Outage(
                f"{self._bucket.root} is not taking writes. When it is, running this again resumes."
            )

    def flush(self) -> None:
        with self._flushing:
            if lines := self._lines.copy():
                name = log_name()
                self._trying_since = self._trying_since or monotonic()
                try:
                    self._bucket.write(f"{self._folder}/{name}", b"".join(lines))
                except BBQError as error:
                    self._error = error
                    raise
                self.written.append(name)
                for _ in lines:
                    self._lines.popleft()
            self._trying_since = self._error = None

    def sync(self) -> None:
        deadline = monotonic() + RETRY_SECONDS
        while True:
            try:
                return self.flush()
            except BBQError:
                if monotonic() > deadline:
                    raise
            sleep(FLUSH_SECONDS)
