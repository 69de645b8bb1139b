"""Finds data files, and reads their bytes."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import file_digest
from io import BufferedReader
from pathlib import Path, PurePath
from typing import TypeVar

from bbq_assets.errors import UsageError
from bbq_assets.items.files import limits

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".xlsx")
_GZIP_MAGIC = b"\x1f\x8b"

AnyPath = TypeVar("AnyPath", bound=PurePath)


def suffix(path: PurePath) -> str:
    """`.csv` for `a.csv` and for `a.CSV.gz`."""
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def data_files(paths: Iterable[AnyPath], also: tuple[str, ...] = ()) -> list[AnyPath]:
    """The relative paths that are in a format we read, without hidden files and Excel's lock files."""
    return sorted(
        path
        for path in paths
        if suffix(path) in SUFFIXES + also
        and not any(part.startswith((".", "~$", "__")) for part in path.parts)
    )


def no_data_files(source: str) -> UsageError:
    return UsageError(f"{source} holds no data files ({', '.join(SUFFIXES)}, or those with .gz).")


def read_bytes(path: Path, source: str) -> bytes:
    """The whole of a file that is within the size limit, decompressed."""
    with opened(path, source) as stream:
        limits.check_size(path.stat().st_size, source)
        data = stream.read(limits.MAX_BYTES + 1)
    limits.check_size(len(data), source)
    return data


@contextmanager
def opened(path: Path, source: str) -> Iterator[BufferedReader | gzip.GzipFile]:
    """The file as a stream of bytes, decompressed if it is gzip. Messages call the file `source`."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
    except FileNotFoundError:
        raise UsageError(f"There is no file {source}. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{source} is a damaged gzip file ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {source}: {error.strerror}.") from None


def checksum(path: Path) -> str | None:
    """The file's SHA-256. None for a pipe, which can be read only once, and for a file that cannot be read."""
    try:
        if not path.is_file() or path.stat().st_size > limits.MAX_BYTES:
            return None
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError:
        return None  # `read_bytes` will say what is wrong with it.
