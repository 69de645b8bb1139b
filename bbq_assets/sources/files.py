"""A file's bytes, and the limits on what a file may hold."""

import gzip
import zlib
from pathlib import Path

from bbq_assets.errors import UsageError

# The whole official release is 51 MB and 58,492 rows, three levels deep, with fields under 1,000 characters.
MAX_BYTES = 512 * 2**20
MAX_ROWS = 2_000_000
MAX_FIELD_CHARS = 2_000_000
MAX_NESTING = 32


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzip."""
    try:
        check_size(path.stat().st_size, path)
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            data = stream.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise UsageError(f"There is no file {path}. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path} is a damaged gzip file ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    check_size(len(data), path)
    return data


def check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise UsageError(f"{path} holds more than the limit of {MAX_BYTES >> 20} MB. Split it into several.")


def check_rows(count: int, source: object) -> None:
    if count > MAX_ROWS:
        raise UsageError(f"{source} has more than the limit of {MAX_ROWS:,} rows. Split it into several.")


def too_long(where: object) -> UsageError:
    return UsageError(f"{where}: a field is longer than the limit of {MAX_FIELD_CHARS:,} characters.")


def too_deep(where: object) -> UsageError:
    return UsageError(f"{where}: values are nested deeper than the limit of {MAX_NESTING} levels.")


def check_value(value: object, where: object, depth: int = 0) -> None:
    """Refuses a value that is past the limit on field length or nesting."""
    if isinstance(value, str):
        if len(value) > MAX_FIELD_CHARS:
            raise too_long(where)
    elif isinstance(value, dict | list | tuple):
        if depth >= MAX_NESTING:
            raise too_deep(where)
        for inner in value.values() if isinstance(value, dict) else value:
            check_value(inner, where, depth + 1)
