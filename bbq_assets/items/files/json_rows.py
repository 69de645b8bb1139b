"""JSON and JSON Lines, in the shapes that scripts and pandas write."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from bbq_assets.errors import UsageError
from bbq_assets.items.files.limits import MAX_FIELD_CHARS, MAX_NESTING, check_rows, check_value, too_deep
from bbq_assets.items.files.table import Table, from_grid, from_objects, header_score

# White space, commas, record separators and comments.
_BETWEEN_VALUES = re.compile(r"(?:[\s,\x1e]++|(?:#|//)[^\n]*+)*+")


def read_json(content: str, source: str, named_column: str | None) -> list[Table]:
    values = list(_values(content, source))
    if len(values) == 1:
        return _document(values[0][1], source, named_column)
    if values and all(isinstance(value, list) for _, value in values):
        return _document([row for _, rows in values for row in rows], source, named_column)
    return [from_objects(source, values)]


def _values(content: str, source: str) -> Iterator[tuple[str, Any]]:
    """Each top-level value and its line, whether they come one to a line or are spread over several."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_object)
    line, counted, end, count = 1, 0, 0, 0
    while (gap := _BETWEEN_VALUES.match(content, end)) and (start := gap.end()) < len(content):
        line, counted = line + content.count("\n", counted, start), start
        where = f"{source}, line {line}"
        try:
            value, end = decoder.raw_decode(content, start)
        except RecursionError:
            raise too_deep(where) from None
        except json.JSONDecodeError as error:
            # A truncated line fails only on the next line, so also name the line where the value began.
            raise UsageError(
                f"{where}: not valid JSON ({error.msg.removesuffix(' at')} at line {error.lineno}, "
                f"column {error.colno}). Mend or remove it."
            ) from None
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from None
        except ValueError:
            raise UsageError(f"{where}: a number has too many digits. Put it in quotes.") from None
        # Walking every value is slow, so first see whether it could be past a limit at all.
        brackets = content.count("[", start, end) + content.count("{", start, end)
        if brackets > MAX_NESTING or end - start > MAX_FIELD_CHARS:
            check_value(value, where)
        check_rows(count := count + 1, source)
        yield f"line {line}", value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise UsageError(f"the key {key[:60]!r} comes twice, with different values. Remove one.")
    return found


def _document(value: Any, source: str, named_column: str | None) -> list[Table]:
    """The rows of a file that is one JSON value."""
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
        return [from_objects(source, ((f"key {key!r}", _with_id(row, key)) for key, row in value.items()))]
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


def _with_id(row: Mapping[str, object], key: str) -> dict[str, object]:
    """Adds the key as `uid`, the last choice among id columns, so that an id in the row itself wins."""
    return {"uid": key, **row}
