"""The home, `BBQ_HOME`: the folder or bucket that holds all state. docs/architecture.md lists its files.

A record is a JSON file. A frame is a Parquet file that is named by the hash of its content, and so never changes.
A memo notes the output that some inputs gave, so that the work is not done twice.
"""

import io
import json
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import file_digest
from pathlib import Path
from time import monotonic, sleep
from typing import Any, BinaryIO, TypeVar

import polars as pl
from pydantic import BaseModel, ValidationError
from upath import UPath

from bbq_assets.errors import BBQError, HomeWarning, Outage, RunStopped, UsageError
from bbq_assets.names import digest, user_path
from bbq_assets.settings.services import POSTGRES
from bbq_assets.store import batches
from bbq_assets.store.bucket import Bucket
from bbq_assets.store.files import Files
from bbq_assets.store.locks import FileLocks, Held, Locks
from bbq_assets.store.migrations.frames import read_batches, read_frame, read_items

DEFAULT_HOME = ".bbq"
FORMAT_VERSION = 1
_FORMAT_FILE = "format.json"
CLUSTER_FILE = "cluster.json"
REPORT = "report.html"
FRAME_PATH = re.compile(r"frames/\w+/[0-9a-f]{24}\.parquet")

Rows = pl.DataFrame | Iterable[pl.DataFrame]  # a frame, whole or in batches
Record = TypeVar("Record", bound=BaseModel)


class LostFrame(RunStopped):
    """A frame is missing, or its content no longer matches its hash."""


class Damaged(UsageError):
    """A record that cannot be read."""


def warn(message: str) -> None:
    warnings.warn(message, HomeWarning, stacklevel=2)


class _Format(BaseModel):
    version: int


class Home:
    """Paths are relative to the root, with `/`. Opening a home that does not exist creates nothing."""

    def __init__(self, location: str | Files | None = None) -> None:
        location = location or os.environ.get("BBQ_HOME") or DEFAULT_HOME
        self.files = location if isinstance(location, Files) else files_at(location)
        self.root = self.files.root
        # Called with the seconds spent waiting for a lock. It may raise to give up.
        self.on_wait: Callable[[float], None] = lambda _: None
        self._held: list[Held] = []
        self._unwritten: dict[str, bytes] = {}
        self._may_fail_to_write = False
        stored = self.load(_FORMAT_FILE, _Format)
        self._exists = stored is not None
        if stored and stored.version > FORMAT_VERSION:
            raise UsageError(
                f"{self.root} is in format {stored.version}, from a newer bbq-assets; this one reads "
                f"format {FORMAT_VERSION}. Upgrade bbq-assets, or point BBQ_HOME elsewhere."
            )

    def create(self) -> None:
        if not self._exists:
            self.files.write(_FORMAT_FILE, json.dumps({"version": FORMAT_VERSION}).encode())
            self._exists = True

    @cached_property
    def locks(self) -> Locks:
        if POSTGRES.configured:
            POSTGRES.url()  # explains a bad URL or a missing extra before the import can fail
            from bbq_assets.store.postgres import PostgresLocks, claim

            claim(self)
            return PostgresLocks()
        if self.in_cluster:
            raise UsageError(
                f"{self.root} is a cluster's home, so writing to it needs the locks in its PostgreSQL. "
                f"Set {POSTGRES.variable} to {POSTGRES.example}."
            )
        return FileLocks(Path(self.root.path, "locks"))

    @property
    def in_cluster(self) -> bool:
        return self.files.always_shared or self.exists(CLUSTER_FILE)

    @contextmanager
    def lock(
        self, name: str, while_waiting: Callable[[], None] = lambda: None, *, holders: int = 1
    ) -> Iterator[None]:
        """Wait for a named lock, which up to `holders` may hold at once. `while_waiting` may raise to give up."""
        locks, started = self.locks, monotonic()
        self.create()
        names = [name, *(f"{name}-{slot}" for slot in range(1, holders))]

        def attempt() -> Held | None:
            with self.files.explained("write", "locks"):
                return next(filter(None, map(locks.try_acquire, names)), None)

        while (held := attempt()) is None:
            while_waiting()
            self.on_wait(monotonic() - started)
            sleep(0.1)
        self._held.append(held)
        try:
            yield
            self.check_locks()
        finally:
            self._held.remove(held)
            held.release()

    def check_locks(self) -> None:
        if any(held.is_lost() for held in self._held):
            raise Outage(
                "A lock was lost with its connection to PostgreSQL. The replies so far are kept, and running "
                "it again resumes."
            )

    def exists(self, path: str) -> bool:
        return self.files.exists(path)

    def names_in(self, folder: str) -> list[str]:
        return self.files.names_in(folder)

    def keys_in(self, folder: str) -> list[str]:
        """The KEY of each KEY.json in the folder. Backups such as m.json.bak or "m copy.json" are skipped."""
        stems = (name.removesuffix(".json") for name in self.names_in(folder) if name.endswith(".json"))
        return [stem for stem in stems if re.fullmatch(r"[\w.-]+", stem, re.ASCII)]

    def read(self, path: str) -> bytes | None:
        return self._unwritten.get(path) or self.files.read(path)

    def write(self, path: str, content: bytes) -> None:
        try:
            self.create()
            self.files.write(path, content)
        except BBQError:
            if not self._may_fail_to_write:
                raise
            self._unwritten[path] = content

    @contextmanager
    def writing_if_possible(self) -> Iterator[None]:
        """Within this block a write that fails is kept in memory, so that a read-only home can be read."""
        self._may_fail_to_write = True
        try:
            yield
        finally:
            self._may_fail_to_write = False

    def read_json(self, path: str) -> Any:
        content = self.read(path)
        try:
            return None if content is None else json.loads(content)
        except ValueError:
            raise self._damaged(path) from None

    def write_json(self, path: str, value: Any) -> None:
        self.write(path, json.dumps(value).encode())

    def load(self, path: str, kind: type[Record]) -> Record | None:
        content = self.read(path)
        try:
            return None if content is None else kind.model_validate_json(content)
        except ValidationError:
            raise self._damaged(path) from None

    def load_if_whole(self, path: str, kind: type[Record]) -> Record | None:
        """Like `load`, but a damaged record counts as missing. For records that can be made again."""
        with suppress(Damaged):
            return self.load(path, kind)
        return None

    def save(self, path: str, value: BaseModel) -> None:
        self.write(path, value.model_dump_json().encode())

    def put_frame(self, stage: str, rows: Rows) -> str:
        """Store a frame, and return its path. The hash in that path is also its data version."""
        if isinstance(rows, pl.DataFrame):
            rows.rechunk().write_parquet(buffer := io.BytesIO(), statistics=False)
            if not self.has_frame(path := _frame_path(stage, buffer)):
                self.write(path, buffer.getvalue())
            return path
        with batches.written(rows) as file:
            if not self.has_frame(path := _frame_path(stage, file)):
                self.create()
                self.files.upload(path, file)
        return path

    def frame(self, path: str, columns: list[str] | None = None) -> pl.DataFrame:
        """A stored frame with today's columns, whichever release wrote it. For a result's items, use `items`."""
        with self._parquet(path) as file:
            return read_frame(Path(path).parent.name, file, columns)

    def batches(self, path: str, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        """The same frame a few rows at a time, which is how to go through replies, since they can be long."""
        with self._parquet(path) as file:
            yield from read_batches(Path(path).parent.name, file, columns)

    def items(self, path: str, *, official: bool, columns: list[str] | None = None) -> pl.DataFrame:
        """One category's items with today's columns. `official` says whether BBQ's errata apply to them."""
        with self._parquet(path) as file:
            return read_items(file, columns, official=official)

    def has_frame(self, path: str) -> bool:
        if FRAME_PATH.fullmatch(path) is None:
            return False
        with self._intact(path) as file:
            return file is not None

    def schema(self, path: str) -> dict[str, pl.DataType]:
        """A frame's columns as they are stored."""
        with self._parquet(path) as file:
            return dict(pl.read_parquet_schema(file))

    def derive(self, stage: str, inputs: object, compute: Callable[[], Rows]) -> str:
        """The path of the frame that `compute` makes. It is not called if these inputs have a memo already."""
        memo = f"{stage}-{digest(inputs)}"
        path = self.recall(memo, inputs)
        if path is None or not self.has_frame(path):
            path = self.put_frame(stage, compute())
            self.remember(memo, inputs, path)
        return path

    def recall(self, memo: str, inputs: object) -> str | None:
        """The memo's output, or None if there is none or it was made from other inputs."""
        # Compared as text, so that a damaged memo only costs doing the work again.
        made_from, _, output = (self.read(f"memos/{memo}.txt") or b"").partition(b" ")
        return output.decode(errors="replace") if made_from == digest(inputs).encode() else None

    def remember(self, memo: str, inputs: object, output: str) -> None:
        self.write(f"memos/{memo}.txt", f"{digest(inputs)} {output}".encode())

    @contextmanager
    def _parquet(self, frame: str) -> Iterator[BinaryIO]:
        with self._intact(frame) as file:
            if file is None:
                raise LostFrame(
                    f"{self.root / frame} is missing or damaged. Restore it, or delete it and run the model "
                    "again: its replies are in the reply log, so that costs no request."
                )
            yield file

    @contextmanager
    def _intact(self, frame: str) -> Iterator[BinaryIO | None]:
        unwritten = self._unwritten.get(frame)
        with io.BytesIO(unwritten) if unwritten else self.files.opened(frame) as file:
            with self.files.explained("read", frame):
                is_intact = file is not None and frame_version(frame) == _content_hash(file)
            yield file if is_intact else None

    def _damaged(self, path: str) -> Damaged:
        return Damaged(f"{self.root / path} is damaged. Restore it from a backup, or move it aside.")


def frame_version(path: str) -> str:
    return Path(path).stem


def _frame_path(stage: str, file: Any) -> str:
    return f"frames/{stage}/{_content_hash(file)}.parquet"


def _content_hash(file: Any) -> str:
    """Leaves the file at its start."""
    file.seek(0)
    content_hash = file_digest(file, "sha256").hexdigest()[:24]
    file.seek(0)
    return content_hash


def files_at(location: str) -> Files:
    if "://" in location:
        return Bucket(location)
    folder = user_path(location).absolute()
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"BBQ_HOME is {folder}, which is a file. Point it at a folder.")
    return Files(UPath(folder))
