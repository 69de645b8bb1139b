"""Reading and writing the home's files safely. Paths are relative to its root, with `/`."""

import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from time import monotonic, time_ns
from typing import IO, BinaryIO, Protocol
from uuid import uuid4

from upath import UPath

from bbq_assets.errors import RunStopped, UsageError

LOG_SUFFIX = ".jsonl"
# A line survives kill -9 as soon as it is written. Syncing this often limits what a power cut can lose.
_SYNC_SECONDS = 5.0


class Appender(Protocol):
    def append(self, line: bytes) -> None: ...

    def sync(self) -> None:
        """Return once every line so far is stored for good."""


class Files:
    """A home in a folder. `Bucket` overrides what S3 does differently: renaming, appending and errors."""

    # True if such a home always belongs to a cluster.
    always_shared = False

    def __init__(self, root: UPath) -> None:
        self.root = root

    def exists(self, path: str) -> bool:
        with self.explained("read", path):
            return bool(self.root.fs.exists(self._full(path)))

    def names_in(self, folder: str) -> list[str]:
        with self.explained("list", folder), suppress(FileNotFoundError):
            names = (path.rpartition("/")[2] for path in self.root.fs.ls(self._full(folder), detail=False))
            return sorted(name for name in names if not name.startswith("."))
        return []

    def read(self, path: str) -> bytes | None:
        with self.explained("read", path):
            try:
                return bytes(self.root.fs.cat_file(self._full(path)))
            except FileNotFoundError as error:
                if self._root_is_missing(error):
                    raise
                return None

    @contextmanager
    def opened(self, path: str) -> Iterator[BinaryIO | None]:
        """Like `read`, for a file that may be too large to hold in memory."""
        with self.explained("read", path):
            try:
                file = Path(self._full(path)).open("rb")  # noqa: SIM115 - closed below
            except FileNotFoundError:
                file = None
        with file or nullcontext():
            yield file

    def download(self, path: str, target: Path) -> None:
        """Copy a file to this machine. If it is missing, `target` is not created."""
        with self.explained("read", path), suppress(FileNotFoundError):
            self.root.fs.get_file(self._full(path), str(target))

    def delete(self, path: str) -> None:
        with self.explained("delete", path), suppress(FileNotFoundError):
            self.root.fs.rm_file(self._full(path))

    def sizes_in(self, folder: str) -> dict[str, int]:
        """The size of every file under the folder, by path."""
        with self.explained("list", folder):
            found = self.root.fs.find(self._full(folder), detail=True)
        return {path.removeprefix(self._full("")): about["size"] for path, about in found.items()}

    def modified(self, path: str) -> datetime:
        with self.explained("read", path):
            return datetime.fromtimestamp((self.root / path).stat().st_mtime, UTC)

    def delete_folder(self, folder: str) -> None:
        for path in self.sizes_in(folder):
            self.delete(path)
        with suppress(OSError):  # a bucket has no folders
            self.root.fs.rmdir(self._full(folder))

    def write(self, path: str, content: bytes) -> None:
        """Readers see the old content or the new, never a part."""
        self.upload(path, io.BytesIO(content))

    def upload(self, path: str, source: IO[bytes]) -> None:
        """Like `write`, for a file that may be too large to hold in memory."""
        with self.replacing(path) as temporary, temporary.open("wb") as file:
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def replacing(self, path: str) -> Iterator[Path]:
        """A temporary local path, whose file replaces `path` if the block succeeds."""
        with self.explained("write", path), replacing(Path(self._full(path))) as temporary:
            yield temporary

    @contextmanager
    def appending(self, folder: str) -> Iterator[Appender]:
        """An appender to a new log file in the folder, so that no two writers share one."""
        path = f"{folder}/{log_name()}"
        with self.explained("write", path):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
            file = Path(self._full(path)).open("ab", buffering=0)  # noqa: SIM115 - closed below
        with file:
            appender = _FileAppender(self, path, file)
            try:
                yield appender
            finally:
                appender.sync()

    @contextmanager
    def explained(self, verb: str, path: str) -> Iterator[None]:
        """Turns a full, read-only or unreadable disk into an error that says what to do."""
        try:
            yield
        except OSError as error:
            cause = f"Cannot {verb} {self.root / path}: {error.strerror or error}."
            if verb in ("read", "list"):
                raise UsageError(f"{cause} Check BBQ_HOME.") from None
            raise RunStopped(
                f"{cause} Free some space or fix its permissions, then run the same command: the replies so "
                "far are kept."
            ) from None

    def _root_is_missing(self, error: FileNotFoundError) -> bool:
        """True if the error is about the home itself. A missing folder is no error, since a write creates it."""
        return False

    def _full(self, path: str) -> str:
        return f"{self.root.path}/{path}"


class InMemory(Files):
    """Holds what is read from an exported file, for the length of one command."""

    def __init__(self, root: UPath) -> None:
        super().__init__(root)
        self._files: dict[str, bytes] = {}

    def exists(self, path: str) -> bool:
        return path in self._files

    def read(self, path: str) -> bytes | None:
        return self._files.get(path)

    @contextmanager
    def opened(self, path: str) -> Iterator[BinaryIO | None]:
        yield io.BytesIO(self._files[path]) if path in self._files else None

    def write(self, path: str, content: bytes) -> None:
        self._files[path] = content


class _FileAppender:
    def __init__(self, files: Files, path: str, file: BinaryIO) -> None:
        self._files, self._path, self._file = files, path, file
        self._synced = monotonic()
        self._torn = False

    def append(self, line: bytes) -> None:
        # After a failed write, start a new line, or this reply would be lost with the torn one.
        line = (b"\n" if self._torn else b"") + line
        self._torn = True
        with self._files.explained("write", self._path):
            while line:
                line = line[self._file.write(line) :]
        self._torn = False
        if monotonic() - self._synced > _SYNC_SECONDS:
            self.sync()

    def sync(self) -> None:
        with self._files.explained("write", self._path):
            os.fsync(self._file.fileno())
        self._synced = monotonic()


def log_name(order: object = None) -> str:
    """A unique name for a log file. Names sort by `order`, which is the time by default."""
    return f"{order or time_ns()}-{uuid4().hex[:12]}{LOG_SUFFIX}"


def log_time(name: str) -> datetime | None:
    """When a log file was started, if its name says."""
    order = name.partition("-")[0]
    return datetime.fromtimestamp(int(order) / 1e9, UTC) if re.fullmatch(r"\d{19}", order) else None


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A temporary path that takes the target's place if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def building(target: Path) -> Iterator[IO[bytes]]:
    """Like `replacing`, for a file that is slow to make. It has no name until it is whole, so a kill leaves nothing."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=target.parent) as nameless:
        yield nameless
        nameless.seek(0)
        with replacing(target) as temporary, temporary.open("wb") as file:
            shutil.copyfileobj(nameless, file)
