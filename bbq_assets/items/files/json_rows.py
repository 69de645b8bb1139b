"""Reads JSON and JSON Lines into tables, in the shapes that scripts and pandas write."""

from itertools import chain, islice
from typing import Any

from bbq_assets.errors import UsageError
from bbq_assets.items.files.json_scanner import JsonScanner
from bbq_assets.items.files.limits import MAX_ROWS, check_rows
from bbq_assets.items.files.table import Table, from_grid, from_objects, header_score


def read_json(content: str, source: str, named_column: str | None) -> list[Table]:
    scanned = JsonScanner([content], source, checked=True).values()
    values = list(islice(scanned, 2))
    if len(values) == 1:
        return _document(values[0][1], source, named_column)
    if values and isinstance(values[0][1], list):
        values += islice(scanned, MAX_ROWS)
        check_rows(len(values), source)
        if all(isinstance(value, list) for _, value in values):
            return _document([row for _, rows in values for row in rows], source, named_column)
    # Each line becomes a row as it is scanned, so that the file is not held twice over.
    return [from_objects(source, chain(values, scanned))]


def _document(value: Any, source: str, named_column: str | None) -> list[Table]:
    """The tables of a file that is one JSON value."""
    if isinstance(value, list):
        numbered = [(f"row {number}", row) for number, row in enumerate(value, 1)]
        if value and all(isinstance(row, list) for row in value):
            return [from_grid(source, numbered, named_column)]
        return [from_objects(source, numbered)]
    if not isinstance(value, dict) or not value:
        return [from_objects(source, [("line 1", value)])]
    # pandas' `split` orient.
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return _document([value["columns"], *value["data"]], source, named_column)

    inner = list(value.values())
    keys_are_columns = header_score(list(value), named_column) > 1
    # Lists of rows under keys, as in {"data": [...]}.
    lists = {name: rows for name, rows in value.items() if _holds_rows(rows, named_column)}
    if lists and not (keys_are_columns and all(isinstance(column, list) for column in inner)):
        tables = []
        for name, rows in lists.items():
            (table,) = _document(
                rows, source if len(lists) == 1 else f"{source}, list {name!r}", named_column
            )
            table.name = name if len(lists) > 1 else None
            tables.append(table)
        return tables
    # pandas' `index` orient: {id: row}.
    if not keys_are_columns and all(isinstance(row, dict) for row in inner):
        if len(inner) == 1 and any(_holds_rows(rows, named_column) for rows in inner[0].values()):
            return _document(inner[0], source, named_column)
        # `uid` is the last choice among id columns, so an id in the row itself wins.
        return [from_objects(source, ((f"key {key!r}", {"uid": key, **row}) for key, row in value.items()))]
    # pandas' `columns` orient: {column: {id: cell}}.
    if all(isinstance(column, dict) for column in inner):
        keys = dict.fromkeys(key for column in inner for key in column)
        return _document(
            [{name: value[name].get(key) for name in value} for key in keys], source, named_column
        )
    # A list for each column.
    if all(isinstance(column, list) for column in inner):
        if len({len(column) for column in inner}) > 1:
            raise UsageError(f"{source}: its lists differ in length, so they do not line up as rows.")
        by_row = zip(*inner, strict=True)
        return _document([dict(zip(value, row, strict=True)) for row in by_row], source, named_column)
    return [from_objects(source, [("line 1", value)])]


def _holds_rows(value: object, named_column: str | None) -> bool:
    return isinstance(value, list) and any(
        isinstance(row, dict) and header_score(list(row), named_column) > 1 for row in value[:10]
    )
