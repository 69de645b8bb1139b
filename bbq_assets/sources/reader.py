"""The one reader of users' files, for items and predictions alike. Content decides the format."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath
from typing import TypeVar

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.sources import files
from bbq_assets.sources.delimited import read_delimited
from bbq_assets.sources.encoding import decode
from bbq_assets.sources.formulas import check_formulas, with_unsaved_formulas_marked
from bbq_assets.sources.json_rows import read_json
from bbq_assets.sources.table import Table, from_grid, from_objects, header_score

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".xlsx")
MAX_SHEET_CELLS = 50_000_000

AnyPath = TypeVar("AnyPath", bound=PurePath)


def read_tables(path: Path, usable: Callable[[Table], bool], wanted: str | None = None) -> list[Table]:
    """The file's usable tables (a workbook can hold several), or else its likeliest one, to complain about.

    `wanted` is the `name_key` of a column that the user named, which helps to find the header.
    """
    tables = _all_tables(path, usable, wanted)
    chosen = [table for table in tables if usable(table)]
    if not chosen:
        return [max(tables, key=lambda table: header_score(list(table.columns), wanted))]
    if len(chosen) == 1:
        chosen[0].part = None
    chosen[0].notes += [
        f"Skipped {table.source}: it lacks the columns needed."
        for table in tables
        if table.rows and not usable(table)
    ]
    return chosen


def data_files(paths: Iterable[AnyPath]) -> list[AnyPath]:
    """Of paths relative to a folder, those in a format that we read, less hidden files and Excel's locks."""
    return sorted(
        path
        for path in paths
        if suffix(path) in SUFFIXES and not any(part.startswith((".", "~$", "__")) for part in path.parts)
    )


def suffix(path: PurePath) -> str:
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def _all_tables(path: Path, usable: Callable[[Table], bool], wanted: str | None) -> list[Table]:
    data = files.read_bytes(path)
    if data.startswith(b"PAR1"):
        return [_read_parquet(data, path)]
    if data.startswith(b"PK\x03\x04"):
        return _read_workbook(data, path, usable, wanted)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UsageError(f"{path} is an old or password-protected workbook. Save it as plain xlsx or CSV.")
    if data.startswith(b"version https://git-lfs"):
        raise UsageError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    content = _without_fence(decode(data, str(path)))
    if not content.strip():
        raise UsageError(f"{path} is empty.")
    looks_like_json = re.match(r'\s*(?:\[\s*)?\{\s*"', content[:1000])
    if looks_like_json or suffix(path) in (".json", ".jsonl", ".ndjson"):
        return read_json(content, str(path), wanted)
    return [read_delimited(content, str(path), wanted)]


def _without_fence(content: str) -> str:
    """Text that was copied from a chat comes between two lines of backticks. Line numbers stay the same."""
    if (opening := re.match(r"```\w*(?=\n)", content)) and content.rstrip().endswith("\n```"):
        return content.rstrip()[opening.end() : -3]
    return content


def _read_parquet(data: bytes, path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        layout = pq.read_metadata(pa.BufferReader(data))
        files.check_rows(layout.num_rows, path)
        files.check_size(sum(layout.row_group(i).total_byte_size for i in range(layout.num_row_groups)), path)
        frame = pl.read_parquet(data)
        # Repeated text is stored once, so a small file can still unpack to a great deal.
        lengths = frame.select(pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum())
        files.check_size(sum(column.sum() for column in lengths.iter_columns()), path)  # type: ignore[misc]
        rows = frame.with_columns(pl.col(pl.Binary).cast(pl.String)).to_dicts()
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise UsageError(f"{path} is a damaged Parquet file ({error}). Copy or write it again.") from None
    return from_dicts(str(path), rows)


def from_dicts(source: str, rows: list[dict[str, object]]) -> Table:
    for number, row in enumerate(rows, 1):
        files.check_value(row, f"{source}, row {number}")
    return from_objects(source, ((f"row {number}", row) for number, row in enumerate(rows, 1)))


def _read_workbook(
    data: bytes, path: Path, usable: Callable[[Table], bool], wanted: str | None
) -> list[Table]:
    import fastexcel

    try:
        _check_workbook_size(data, path)
        if marked := with_unsaved_formulas_marked(data):
            for table in filter(usable, _visible_sheets(marked, path, wanted)):
                check_formulas(table, wanted)
        return _visible_sheets(data, path, wanted) or [Table(str(path))]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise UsageError(
            f"{path} is not a readable xlsx workbook. Save it again; if it is a zip archive, unpack it."
        ) from None


def _visible_sheets(data: bytes, path: Path, wanted: str | None) -> list[Table]:
    import fastexcel

    tables = []
    book = fastexcel.read_excel(data)
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible != "visible":
            continue
        source = str(path) if len(book.sheet_names) == 1 else f"{path}, sheet {name!r}"
        grid = [(f"row {n}", cells) for n, cells in enumerate(sheet.to_polars().iter_rows(), 1)]
        for place, cells in grid:
            files.check_value(cells, f"{source}, {place}")
        tables.append(from_grid(source, grid, wanted))
        tables[-1].part = name
    return tables


def _check_workbook_size(data: bytes, path: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files.check_size(sum(member.file_size for member in archive.infolist()), path)
        for name in archive.namelist():
            if "worksheets/" not in name:
                continue
            # A sheet is loaded as a full rectangle, so one value in a far corner would take gigabytes.
            filled = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>]*+(?<!/)>', archive.read(name))
            height = max((int(row) for _, row in filled), default=0)
            letters = max({column for column, _ in filled}, key=lambda c: (len(c), c), default=b"")
            width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
            if height * width > MAX_SHEET_CELLS:
                raise UsageError(
                    f"{path}: a sheet reaches to cell {letters.decode()}{height}, past the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete what lies outside the table."
                )
