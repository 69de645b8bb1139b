"""Rows as CSV and values as JSON, for other programs to read."""

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, TextIO

from bbq_assets.report.plain_text import visible

# How a cell starts that a spreadsheet would run as a formula.
_FORMULA = re.compile(r"\t|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def write_csv(header: Sequence[str], rows: Iterable[Sequence[Any]], out: TextIO) -> None:
    # Quoting all text keeps it whole in a spreadsheet that also splits on semicolons or tabs.
    plain = csv.writer(out, lineterminator="\n")
    quoted = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)

    def cell(value: Any) -> Any:
        if isinstance(value, list | dict):
            value = to_json(value, indent=None)
        if not isinstance(value, str):
            return value
        value = visible(value)  # a file or a pipe may end up on a terminal too
        return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value

    def write(row: Sequence[Any]) -> None:
        cells = [cell(value) for value in row]
        splits = any(isinstance(value, str) and re.search(r"[;\t]", value) for value in cells)
        (quoted if splits else plain).writerow(cells)

    write(header)
    for row in rows:
        write(row)


def to_json(value: Any, indent: int | None = 2) -> str:
    return json.dumps(_plain(value), indent=indent)


def _plain(value: Any) -> Any:
    """The value in JSON's own types. NaN and infinity become null."""
    match value:
        case dict():
            return {str(key): _plain(inner) for key, inner in value.items()}
        case list() | tuple():
            return [_plain(inner) for inner in value]
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case date():
            return value.isoformat()
        case None | int() | str():
            return value
        case _:
            return str(value)
