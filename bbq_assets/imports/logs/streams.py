"""Reads a log a record at a time, so that memory does not grow with the file."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from bbq_assets.errors import UsageError
from bbq_assets.items.files.limits import MAX_RECORD_CHARS, too_deep
from bbq_assets.items.files.paths import GZIP_MAGIC

_HEAD_CHARS = 2**16
_CHUNK_CHARS = 2**20
_SEPARATORS = re.compile(r"[\s,:]*")


def head_of(path: Path) -> str:
    """How a file starts. Empty for a pipe, which can be read only once, and for what cannot be read."""
    with suppress(UsageError, OSError):
        if path.is_file():
            with _opened(path, errors="replace") as file:
                return file.read(_HEAD_CHARS).lstrip()
    return ""


def json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    with _opened(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_CHARS + 1), ""), 1):
            if line.strip():
                where = f"{path}, line {number}"
                # Concatenated files have a byte-order mark at each join.
                yield where, parsed(line.lstrip("\ufeff"), where)


def parsed(content: str | bytes, where: str) -> Any:
    if len(content) > MAX_RECORD_CHARS:
        raise _too_long(where)
    try:
        return json.loads(content)
    except RecursionError:
        raise too_deep(where) from None
    except ValueError as error:
        raise UsageError(
            f"{where}: not valid JSON ({error}). If the log was cut short, remove that line."
        ) from None


def small_json(path: Path) -> Any:
    with _opened(path) as file:
        return parsed(file.read(MAX_RECORD_CHARS + 1), str(path))


def json_document(path: Path, listed: str) -> tuple[dict[str, Any], Iterator[tuple[str, Any]]]:
    """A JSON object's fields up to the long list called `listed`, and then that list's elements.

    Streaming parsers refuse NaN, which these logs hold, so `json` itself decodes one element at a time.
    """
    header: dict[str, Any] = {}

    def elements() -> Iterator[tuple[str, Any]]:
        with _opened(path) as file:
            values = _Values(file, path)
            values.take("{")
            while not values.take("}"):
                if (key := values.next()) != listed or not values.take("["):
                    header[str(key)] = values.next()
                    continue
                yield "", None
                number = 0
                while not values.take("]"):
                    yield f"{path}, {listed}[{number}]", values.next()
                    number += 1
                return

    rest = elements()
    next(rest, None)  # It pauses where the list starts.
    return header, rest


class _Values:
    def __init__(self, file: IO[str], path: Path) -> None:
        self._file, self._path, self._text, self._at = file, path, "", 0
        self._decode = json.JSONDecoder().raw_decode

    def take(self, bracket: str) -> bool:
        self._skip()
        self._at += (found := self._text.startswith(bracket, self._at))
        return found

    def next(self) -> Any:
        self._skip()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except RecursionError:
                raise too_deep(str(self._path)) from None
            except ValueError:
                if not self._read_more():
                    raise UsageError(
                        f"{self._path} is not valid JSON, or was cut short. Copy it again."
                    ) from None
            else:
                # A number near the end of what has been read may go on, as "1." and "1e-" do.
                if end + 2 < len(self._text) or not self._read_more():
                    self._at = end
                    return value

    def _skip(self) -> None:
        while (gap := _SEPARATORS.match(self._text, self._at)) is not None:
            self._at = gap.end()
            if self._at < len(self._text) or not self._read_more():
                return

    def _read_more(self) -> bool:
        pending = len(self._text) - self._at
        if pending > MAX_RECORD_CHARS:
            raise _too_long(str(self._path))
        if more := self._file.read(max(_CHUNK_CHARS, pending)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


@contextmanager
def _opened(path: Path, errors: str = "strict") -> Iterator[IO[str]]:
    try:
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP_MAGIC) else raw
            # PowerShell writes UTF-16 when output is redirected.
            wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            yield io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", errors)
    except FileNotFoundError:
        raise UsageError(f"There is no file {path}. Check the path.") from None
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise UsageError(f"Cannot read {path} ({error}). Give the log as its harness wrote it.") from None


def _too_long(where: str) -> UsageError:
    return UsageError(
        f"{where}: a record is damaged, or longer than the limit of {MAX_RECORD_CHARS:,} characters."
    )
