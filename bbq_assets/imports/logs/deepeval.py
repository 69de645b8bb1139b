"""deepeval's `benchmark.predictions`, saved as any kind of table."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bbq_assets.errors import UsageError
from bbq_assets.imports.claims import Claims
from bbq_assets.imports.logs.log_format import Grade, Log, LogFormat, LoggedReply
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import text
from bbq_assets.items.files.formats import read_tables
from bbq_assets.items.files.table import Table
from bbq_assets.stats.reconcile import DEEPEVAL

_COLUMNS = {"task", "input", "prediction", "expectedoutput"}


def _fits(table: Table) -> bool:
    """Whether this is deepeval's table, which has lettered options and no ids. `uid` is only pandas' index."""
    has_columns = table.columns.keys() >= _COLUMNS and not columns.find(columns.ID[:-1], table.columns)
    return has_columns and any("\nA. " in text(row.cells.get("input")) for row in table.rows[:1])


def _recognizes(path: Path, head: str) -> bool:
    if head.startswith(("PK", "PAR1")) or "task" in head[:2000].casefold():
        with suppress(UsageError):  # The reader of plain files will say what is wrong with it.
            return any(map(_fits, read_tables(path, _fits)))
    return False


def _open(path: Path, _: Sequence[Path]) -> Log:
    tables = read_tables(path, _fits)
    return Log(((table.where(row), row.cells) for table in tables for row in table.rows), _read)


def _read(where: str, cells: Any) -> Iterator[LoggedReply]:
    prompt, reply, expected = (text(cells.get(key)) for key in ("input", "prediction", "expectedoutput"))
    claims = Claims(where=where, category=text(cells.get("task")), prompt=prompt)
    yield LoggedReply(claims, prompt, reply, expected=expected, grade=Grade(reply == expected))


FORMAT = LogFormat(DEEPEVAL, _recognizes, _open)
