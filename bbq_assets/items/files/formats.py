"""Reads a user's file into tables, for items and predictions alike. The content decides the format."""

import re
from collections.abc import Callable
from pathlib import Path

from bbq_assets.errors import UsageError
from bbq_assets.items.files import paths
from bbq_assets.items.files.delimited import read_delimited
from bbq_assets.items.files.encoding import decode
from bbq_assets.items.files.json_rows import read_json
from bbq_assets.items.files.parquet import read_parquet
from bbq_assets.items.files.table import Table, header_score
from bbq_assets.items.files.workbook import read_workbook

_PARQUET_MAGIC = b"PAR1"
_ZIP_MAGIC = b"PK\x03\x04"
_OLD_OFFICE_MAGIC = b"\xd0\xcf\x11\xe0"


def read_tables(
    path: Path, usable: Callable[[Table], bool], named_column: str | None = None, *, source: str | None = None
) -> list[Table]:
    """The file's usable tables; a workbook or a JSON file can hold several.

    If none is usable, this gives the closest one, so that the caller can say what it lacks.
    `named_column` is the `name_key` of a column that the user named, which helps to find the header.
    Messages call the file `source`, which is by default its path.
    """
    tables = _all_tables(path, source or str(path), usable, named_column)
    chosen = [table for table in tables if usable(table)]
    if not chosen:
        return [max(tables, key=lambda table: header_score(list(table.columns), named_column))]
    if len(chosen) == 1:
        chosen[0].name = None
    chosen[0].notes += [
        f"Skipped {table.source}: it lacks the columns needed."
        for table in tables
        if table.rows and not usable(table)
    ]
    return chosen


def _all_tables(
    path: Path, source: str, usable: Callable[[Table], bool], named_column: str | None
) -> list[Table]:
    data = paths.read_bytes(path, source)
    if data.startswith(_PARQUET_MAGIC):
        return [read_parquet(data, source)]
    if data.startswith(_ZIP_MAGIC):
        return read_workbook(data, source, usable, named_column)
    if data.startswith(_OLD_OFFICE_MAGIC):
        raise UsageError(f"{source} is an old or password-protected workbook. Save it as plain xlsx or CSV.")
    if data.startswith(b"version https://git-lfs"):
        raise UsageError(f"{source} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    content = _without_code_fence(decode(data, source))
    if not content.strip():
        raise UsageError(f"{source} is empty.")
    looks_like_json = re.match(r'\s*(?:\[\s*)?\{\s*"', content[:1000])
    if looks_like_json or paths.suffix(path) in (".json", ".jsonl", ".ndjson"):
        return read_json(content, source, named_column)
    return [read_delimited(content, source, named_column)]


def _without_code_fence(content: str) -> str:
    """Removes the lines of backticks around text that was copied from a chat. Line numbers stay the same."""
    if (opening := re.match(r"```\w*(?=\n)", content)) and content.rstrip().endswith("\n```"):
        return content.rstrip()[opening.end() : -3]
    return content
