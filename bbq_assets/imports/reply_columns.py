"""Where a table of predictions keeps the model's replies: in a column, a nested field, or a score for each option."""

from collections.abc import Iterator, Sequence

from bbq_assets.answers.rules import parse_answer
from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.imports.claims import DatasetItem
from bbq_assets.imports.option_scores import as_number
from bbq_assets.imports.prediction_rows import has_key
from bbq_assets.items.custom.options import option_number
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import is_missing, name_key, nested, shown, text
from bbq_assets.items.files.table import Row, Table

# An object with one of these is a single reply in JSON, whatever else it holds.
_ANSWER_FIELDS = frozenset({"answer", "finalanswer", "choice", "option", "letter"})
_ABSENT = object()


def holds_predictions(table: Table, column: str | None) -> bool:
    if column is not None:
        return has_key(table) and (name_key(column) in table.columns or bool(_nested_field(table, column)))
    return has_key(table) and bool(_by_name(table) or _score_columns(table))


def reply_cells(table: Table, column: str | None) -> tuple[list[str], list[object]]:
    """The columns that hold the replies, and each row's reply."""
    if column is not None:
        return _named(table, column)
    found = _by_name(table)
    if not found and (scored := _score_columns(table)):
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


def option_scores(cell: object) -> list[float] | None:
    """The cell as a score for each option: a list of numbers, or an object of them under `A`, `B` or `ans0`."""
    value = nested(cell)
    if isinstance(value, dict):
        by_key = {name_key(str(key)): score for key, score in value.items()}
        keys = columns.option_columns(by_key)
        value = [by_key.get(key) for key in keys] if len(keys) == len(by_key) else None
    if not isinstance(value, list) or len(value) < 2:
        return None
    scores = [score for score in map(as_number, value) if score is not None]
    return scores if len(scores) == len(value) else None


def could_be_picks(scores: Sequence[Sequence[float]]) -> bool:
    """Whether these may be several runs' option numbers instead. One 1 among 0s is a score."""
    small = all(score.is_integer() and 0 <= score <= len(row) for row in scores for score in row)
    return small and not all(sum(row) == 1 for row in scores)


def refuse_several_replies(table: Table, name: str, cells: Sequence[tuple[Row, object, DatasetItem]]) -> None:
    """Read as one text, a field that holds several replies would give whichever the parser met."""
    several = []
    for row, cell, item in cells:
        value = nested(cell)
        if isinstance(value, list | dict) and not _is_json_reply(value):
            paths = _paths_of_picks(value, name, item)
            if len(paths) > 1:
                several.append((row, paths, isinstance(cell, str)))
    # A model may write such a text now and then. A file's own structure is never its doing.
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


def _paths_of_picks(value: object, name: str, item: DatasetItem) -> list[str]:
    """Beside a reply in words, a small number is more likely a count of tokens than another reply."""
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


def _by_name(table: Table) -> list[str]:
    for names in (columns.PREDICTION, columns.PREDICTION_SYNONYMS):
        if found := [name for name in names if name in table.columns]:
            return found
    return []


def _named(table: Table, column: str) -> tuple[list[str], list[object]]:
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


def _score_columns(table: Table) -> list[str]:
    """A column of numbers for each option, as in `ans0, ans1, ans2` or `logprob_A, logprob_B`."""
    if not table.rows:
        return []
    for prefix in (*columns.SCORE_PREFIXES, *columns.OPTION_PREFIXES):
        keys = columns.option_columns(table.columns, [prefix])
        filled = [
            (row, cell) for row in table.rows for key in keys if not is_missing(cell := row.cells.get(key))
        ]
        words = [(row, cell) for row, cell in filled if as_number(cell) is None]
        if 2 * len(words) < len(filled):
            if words:
                raise table.error(words[0][0], f"{shown(words[0][1])} is not a score. Give a number.")
            return keys
    return []


def _without_padding(scores: list[object]) -> list[object] | None:
    while scores and is_missing(scores[-1]):
        scores.pop()
    return scores or None


def _adopt_release_layout(table: Table) -> None:
    """The release's own files of scores call the id `index` and the category `cat`.

    Anywhere else an `index` is more likely a count of the rows, and so is never taken for an id.
    """
    if has_key(table) or not {"index", "cat"} <= table.columns.keys():
        return
    for old, new in (("index", columns.ID[0]), ("cat", columns.CATEGORY[0])):
        table.columns[new] = table.columns.pop(old)
        for row in table.rows:
            row.cells[new] = row.cells.pop(old, None)
    table.notes.append(f"Took 'index' in {table.source} for the `example_id`, and 'cat' for the category.")
