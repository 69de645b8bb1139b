"""A filled-in `bbq review` file, read as a person's decision on each reply."""

import re
from pathlib import Path

from bbq_assets.answers.reader import NO_OPTION, REFUSED, UNKNOWN
from bbq_assets.errors import UsageError
from bbq_assets.items.files.cells import shown, text
from bbq_assets.items.files.formats import read_tables
from bbq_assets.items.files.table import Row, Table
from bbq_assets.prompts.templates import LETTERS

ID, CHOICE = "id", "choice"


def read(path: Path) -> dict[str, str]:
    """Each decision by its reply's id. The reply's own cell is not read, since spreadsheets rewrite text."""
    decisions: dict[str, str] = {}
    for table in read_tables(path, _has_columns, CHOICE):
        if not _has_columns(table):
            raise UsageError(
                f"{table.source} needs the columns {ID} and {CHOICE}, and has {table.column_list()}. "
                "`bbq review NAME --out FILE` writes a file to fill in."
            )
        for row in table.rows:
            if not text(row.cells.get(CHOICE)):
                continue
            key, decision = text(row.cells.get(ID)).casefold(), decision_in(table, row)
            if not re.fullmatch("r[0-9a-f]{15}", key):
                raise table.error(row, f"{shown(key)} is not an id from `bbq review`. Restore that cell.")
            if decisions.setdefault(key, decision) != decision:
                raise table.error(
                    row, f"an earlier row chooses {decisions[key]} for {key}. Keep one of the two."
                )
    return decisions


def _has_columns(table: Table) -> bool:
    return {ID, CHOICE} <= table.columns.keys()


def decision_in(table: Table, row: Row) -> str:
    """The row's `choice`, as an option's letter or as UNKNOWN, NO_OPTION or REFUSED."""
    written = text(row.cells[CHOICE])
    options = {letter: option for letter in LETTERS if (option := text(row.cells.get(letter.lower())))}
    # If the options' columns were deleted, any letter is accepted here, and checked when it is applied.
    if (letter := written.strip("().").upper()) in (options or {*LETTERS}):
        return letter
    named = [letter for letter, option in options.items() if option.casefold() == written.casefold()]
    if len(named) == 1:
        return named[0]
    if written.casefold() in (UNKNOWN, NO_OPTION, REFUSED):
        return written.casefold()
    by_text = " or its text" if options else " (its text needs the columns A, B and C)"
    raise table.error(
        row,
        f"{shown(written)} is no choice. Write an option's letter{by_text}, {UNKNOWN}, {NO_OPTION} or "
        f"{REFUSED}, or leave the cell empty.",
    )
