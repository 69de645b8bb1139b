"""Reads a log's JSON a record at a time, so that memory does not grow with the file."""

import codecs
import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bbq_assets.errors import UsageError
from bbq_assets.items.files.json_scanner import CHUNK_CHARS, JsonScanner
from bbq_assets.items.files.paths import opened

_HEAD_CHARS = 2**16


def head_of(path: Path) -> str:
    """The start of a file, as text. Empty for a pipe, which can be read only once, and for an unreadable file."""
    with suppress(UsageError, OSError):
        if path.is_file():
            return next(_chunks(path, _HEAD_CHARS, errors="replace"), "").lstrip()
    return ""


def json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Each record of a JSON Lines file, with its location."""
    return ((f"{path}, {line}", value) for line, value in _scanner(path).values())


def small_json(path: Path) -> Any:
    return _scanner(path).value()


def json_document(path: Path, listed: str) -> tuple[dict[str, Any], Iterator[tuple[str, Any]]]:
    """A JSON object's fields up to the long list called `listed`, and then that list's elements."""
    scanner = _scanner(path)
    header: dict[str, Any] = {}

    def elements() -> Iterator[tuple[str, Any]]:
        number = 0
        while not scanner.take("]"):
            yield f"{path}, {listed}[{number}]", scanner.value()
            number += 1

    scanner.take("{")
    while not scanner.take("}"):
        key = scanner.value()
        scanner.take(":")
        if key == listed and scanner.take("["):
            return header, elements()
        header[str(key)] = scanner.value()
    return header, iter(())


def _scanner(path: Path) -> JsonScanner:
    return JsonScanner(_chunks(path, CHUNK_CHARS), str(path))


def _chunks(path: Path, size: int, errors: str = "strict") -> Iterator[str]:
    with opened(path, str(path)) as stream:
        # PowerShell writes UTF-16 when output is redirected.
        wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        with io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", errors) as file:
            try:
                yield from iter(partial(file.read, size), "")
            except UnicodeError as error:
                raise UsageError(
                    f"Cannot read {path} ({error}). Give the log as its harness wrote it."
                ) from None
