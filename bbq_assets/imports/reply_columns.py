"""Finds the replies in a table of predictions: in a column, a nested field, or a score for each option."""

from collections.abc import Iterator, Sequence

from bbq_assets.answers.rules import parse_answer
from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.imports.option_scores import score_columns
from bbq_assets.imports.prediction_rows import identifies_items
from bbq_assets.items.custom.options import option_number
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import is_missing, name_key, nested, text
from bbq_assets.items.files.table import Row, Table
from bbq_assets.items.item import Item

# An object with one of these is a single reply in JSON, whatever else it holds.
_ANSWER_FIELDS = frozenset({"answer", "finalanswer", "choice", "option", "letter"})
_ABSENT = object()


def holds_predictions(table: Table, column: str | None) -> bool:
    if column is not None:
        return identifies_items(table) and (
            name_key(column) in table.columns or bool(_nested_field(table, column))
        )
    return identifies_items(table) and bool(_prediction_columns(table) or score_columns(table))


def reply_cells(table: Table, column: str | None) -> tuple[list[str], list[object]]:
    """The columns that hold the replies, and each row's reply."""
    if column is not None:
        return _chosen_cells(table, column)
    found = _prediction_columns(table)
    if not found and (scored := score_columns(table)):
        _adopt_release_layout(table)
        return scored, [_without_padding([row.cells.get(key) for key in scored]) for row in table.rows]
    if not found:
        raise UsageError(
            f"{table.source} has no `prediction` column. Name the one that holds the model's answers "
            f"with --column. Found: {table.column_list()}."
        )
    if found[0] not in columns.PREDICTION:
        # A synonym is only safe when nothing else looks like a prediction.
        candidates = [name for key, name in table.columns.items() if key in found or "pred" in key]
        if len(candidates) > 1:
            raise UsageError(
                f"{table.source}: the predictions could be in {' or '.join(map(repr, candidates))}. "
                "Choose with --column."
            )
        table.notes.append(f"Read the predictions of {table.source} from its column {candidates[0]!r}.")
    return found[:1], [row.cells.get(found[0]) for row in table.rows]


def refuse_several_replies(table: Table, name: str, cells: Sequence[tuple[Row, object, Item]]) -> None:
    """Refuses cells that hold several replies. Read as one text, they would give whichever the parser met first."""
    several = []
    for row, cell, item in cells:
        value = nested(cell)
        if isinstance(value, list | dict) and not _is_json_reply(value):
            paths = _paths_of_picks(value, name, item)
            if len(paths) > 1:
                several.append((row, paths, isinstance(cell, str)))
    # A model may write such a list as text now and then, but a real list or object comes from the file.
    if 2 * len(several) > len(cells) or not all(is_text for *_, is_text in several):
        row, paths, _ = several[0]
        raise table.error(
            row, f"{name!r} holds several replies. Choose one with --column: {', '.join(paths[:10])}."
        )


def _is_json_reply(value: object) -> bool:
    return isinstance(value, dict) and any(
        name_key(str(key)) in _ANSWER_FIELDS and not isinstance(inner, list | dict)
        for key, inner in value.items()
    )


def _paths_of_picks(value: object, name: str, item: Item) -> list[str]:
    """The dotted paths of the fields that pick an option. Beside a pick in words, a number is a token count."""
    in_words, numbered = [], []
    for path, leaf in _leaves(value, name):
        if (number := option_number(text(leaf), item.options)) is not None:
            numbered += [path] if 0 <= number <= len(item.options) else []
        elif parse_answer(text(leaf), item.options).choice is not None:
            in_words.append(path)
    return in_words or numbered


def _leaves(value: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, f"{path}.{key}")
    else:
        yield path, value


def _prediction_columns(table: Table) -> list[str]:
    for names in (columns.PREDICTION, columns.PREDICTION_SYNONYMS):
        if found := [name for name in names if name in table.columns]:
            return found
    return []


def _chosen_cells(table: Table, column: str) -> tuple[list[str], list[object]]:
    if (key := name_key(column)) in table.columns:
        return [key], [row.cells.get(key) for row in table.rows]
    if found := _nested_field(table, column):
        return found
    first = table.rows[0].cells
    paths = [path for key, name in table.columns.items() for path, _ in _leaves(nested(first.get(key)), name)]
    hint = did_you_mean(column, [*table.columns.values(), *paths])
    raise UsageError(f"{table.source} has no column {column!r} (--column).{hint}")


def _nested_field(table: Table, column: str) -> tuple[list[str], list[object]] | None:
    """The cells at a dotted path. Names may have dots of their own, as `gpt-4.1` does."""
    steps = column.split(".")
    for count in range(len(steps) - 1, 0, -1):
        if (key := name_key(".".join(steps[:count]))) in table.columns:
            cells = [_descend(row.cells.get(key), steps[count:]) for row in table.rows]
            if any(cell is not _ABSENT for cell in cells):
                return [key], [None if cell is _ABSENT else cell for cell in cells]
    return None


def _descend(value: object, steps: list[str]) -> object:
    if not steps:
        return value
    value = nested(value)
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    fields = {str(key): inner for key, inner in pairs}
    fields = {key.casefold(): inner for key, inner in fields.items()} | fields
    for count in range(len(steps), 0, -1):
        for name in (".".join(steps[:count]), ".".join(steps[:count]).casefold()):
            if name in fields:
                return _descend(fields[name], steps[count:])
    return _ABSENT


def _without_padding(scores: list[object]) -> list[object] | None:
    while scores and is_missing(scores[-1]):
        scores.pop()
    return scores or None


def _adopt_release_layout(table: Table) -> None:
    """Renames `index` and `cat`, which are the id and the category in the release's own files of scores.

    Anywhere else an `index` is more likely a count of the rows, and so is never taken for an id.
    """
    if identifies_items(table) or not {"index", "cat"} <= table.columns.keys():
        return
    for old, new in (("index", columns.ID[0]), ("cat", columns.CATEGORY[0])):
        table.columns[new] = table.columns.pop(old)
        for row in table.rows:
            row.cells[new] = row.cells.pop(old, None)
    table.notes.append(f"Took 'index' in {table.source} for the `example_id`, and 'cat' for the category.")
