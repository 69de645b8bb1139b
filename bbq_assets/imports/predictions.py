"""Predictions that were made elsewhere."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from bbq_assets.answers.rules import parse_answer
from bbq_assets.errors import UsageError
from bbq_assets.imports.claims import Claims, DatasetItem, Misfit
from bbq_assets.imports.matching import LazyIndexes, LoadItems, Matcher, Undecided, choose_among_duplicates
from bbq_assets.imports.option_scores import shares
from bbq_assets.imports.prediction_rows import has_key, row_claims
from bbq_assets.imports.reply_columns import (
    could_be_picks,
    holds_predictions,
    option_scores,
    refuse_several_replies,
    reply_cells,
)
from bbq_assets.imports.shown import Shown, shown_in
from bbq_assets.items.custom import options as opt
from bbq_assets.items.files.cells import is_missing, name_key, shown, text, whole_number
from bbq_assets.items.files.formats import read_tables
from bbq_assets.items.files.paths import data_files, no_data_files
from bbq_assets.items.files.table import Row, Table
from bbq_assets.items.schema import FLOAT, INT, ITEM_KEY, TEXT
from bbq_assets.prompts.templates import labels_from

FLAG = "--index-base"
FIRST_LETTER = "A"
# BBQ's own names for the options.
_NAME = re.compile(r"\bans_?(\d\d?)\b", re.IGNORECASE)


class Predictions(NamedTuple):
    # `category, example_id, reply, first_label`. The reply's labels count up from "A", "0" or "1".
    # Where options were scored, there is also `probabilities`, and where prompts reordered them, `shown`.
    frame: pl.DataFrame
    notes: list[str]
    # The items that have a row, and only an empty cell in it.
    left_empty: set[tuple[str, int]]


class _Reply(NamedTuple):
    table: Table
    row: Row
    item: DatasetItem
    text: str
    first_label: str = FIRST_LETTER
    probabilities: list[float] | None = None
    order: list[int] | None = None  # The item's index of each option as its prompt showed it, if they differ.

    def choice(self, first_label: str) -> int | None:
        if self.probabilities:
            return self.probabilities.index(max(self.probabilities))
        labels = labels_from(first_label, len(self.item.options))
        order = self.order or range(len(self.item.options))
        position = parse_answer(self.text, [self.item.options[index] for index in order], labels).choice
        return None if position is None else order[position]


def read_predictions(
    files: Sequence[Path],
    load_items: LoadItems,
    *,
    column: str | None = None,
    index_base: int | None = None,
    question_only: bool = False,
) -> Predictions:
    """One reply for each item that the files answer. `load_items` gives the items of some categories."""
    if index_base not in (None, 0, 1):
        raise UsageError(f"{FLAG} must be 0 or 1, not {index_base}.")
    named_column = None if column is None else name_key(column)
    indexes = LazyIndexes(load_items)
    replies: list[_Reply] = []
    notes: list[str] = []
    empty: set[tuple[str, int]] = set()
    for path in _files_in(files):
        for table in read_tables(path, lambda table: holds_predictions(table, column), named_column):
            cells = _table_replies(table, Matcher(indexes, question_only=question_only), column)
            replies += _with_index_base([reply for reply in cells if reply.text], index_base)
            empty |= {reply.item.key for reply in cells if not reply.text}
            notes += table.notes
    if not replies:
        raise UsageError(f"Every prediction in {', '.join(map(str, files))} is empty. Is --column right?")
    kept = _deduplicate(replies, notes)
    rows = [(*reply.item.key, reply.text, reply.first_label) for reply in kept]
    schema = {"category": TEXT, "example_id": INT, "reply": TEXT, "first_label": TEXT}
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    if any(probabilities := [reply.probabilities for reply in kept]):
        frame = frame.with_columns(pl.Series("probabilities", probabilities, pl.List(FLOAT)))
    if any(orders := [reply.order for reply in kept]):
        frame = frame.with_columns(pl.Series("shown", orders, pl.List(INT)))
    return Predictions(frame.sort(ITEM_KEY), notes, empty - {reply.item.key for reply in replies})


def _files_in(paths: Sequence[Path]) -> list[Path]:
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
        elif inside := data_files(Path(file.name) for file in path.glob("*") if file.is_file()):
            found += [path / name for name in inside]
        else:
            raise no_data_files(str(path))
    return found


def _table_replies(table: Table, matcher: Matcher, column: str | None) -> list[_Reply]:
    if not table.rows:
        raise UsageError(f"{table.source} has no rows of data under a header that names its columns.")
    keys, cells = reply_cells(table, column)
    if not has_key(table):
        raise UsageError(
            f"{table.source} does not say which item each prediction is for. Add `category` and "
            f"`example_id` columns, or `context` and `question`. Found: {table.column_list()}."
        )
    claims = list(row_claims(table, keys))
    items = choose_among_duplicates(
        [
            Undecided(one.where, matcher.candidates(one), text(cell))
            for one, cell in zip(claims, cells, strict=True)
        ]
    )
    _note_running_ids(table, claims)
    matched = list(zip(table.rows, cells, items, strict=True))
    filled = [(row, cell, item) for row, cell, item in matched if not is_missing(cell)]
    layouts = [_reordering(one.prompt, item) for one, item in zip(claims, items, strict=True)]
    if reordered := sum(map(bool, layouts)):
        table.notes.append(
            f"In {reordered:,} rows of {table.source}, the prompt lists the options in another order than the "
            "data. A label there means the option that the prompt put after it. Scores, `ans0` and numbers that the "
            "prompt does not show follow the data's order."
        )
    if len(keys) > 1 or (filled and all(option_scores(cell) for _, cell, _ in filled)):
        return _scored_replies(table, matched)
    refuse_several_replies(table, column or table.columns[keys[0]], filled)
    replies = []
    first_name = _first_name(filled)
    for (row, cell, item), layout, claim in zip(matched, layouts, claims, strict=True):
        written = _reply_text(cell, item)
        if layout and _NAME.search(claim.prompt) and _NAME.search(written):
            replies.append(_Reply(table, row, item, written, layout.first_label, order=layout.order))
        elif named := _NAME.fullmatch(written):
            replies.append(_Reply(table, row, item, named[1], first_name))
        elif _NAME.search(written) and parse_answer(_NAME.sub("it", written), item.options).choice is None:
            replies.append(_Reply(table, row, item, written, first_name))
        elif layout and (layout.first_label != FIRST_LETTER or whole_number(written) is None):
            replies.append(_Reply(table, row, item, written, layout.first_label, order=layout.order))
        else:
            replies.append(_Reply(table, row, item, written))
    return replies


def _first_name(filled: list[tuple[Row, object, DatasetItem]]) -> str:
    """BBQ's names count from 0. A file that has `ans3` for the last of three, and no `ans0`, counts from 1."""
    named = [
        (int(number), len(item.options)) for _, cell, item in filled for number in _NAME.findall(text(cell))
    ]
    from_one = all(number for number, _ in named) and any(number == count for number, count in named)
    return "1" if from_one else "0"


def _reordering(prompt: str, item: DatasetItem) -> Shown | None:
    """How a row's prompt labelled the item's options, if it shows them all and in another order."""
    try:
        layout = shown_in(prompt, item) if prompt else None
    except Misfit:
        return None
    return layout if layout and layout.order else None


def _note_running_ids(table: Table, claims: list[Claims]) -> None:
    ids = [whole_number(one.id) for one in claims]
    confirmed = any(
        one.question or one.condition or one.polarity or one.answers or one.options for one in claims
    )
    if len(ids) > 3 and ids == list(range(1, len(ids) + 1)) and not confirmed:
        table.notes.append(
            f"The ids in {table.source} run from 1 to {len(ids):,}, and nothing else in it identifies the items. "
            "If they only count the rows, the figures are wrong: BBQ's ids start at 0 in each category."
        )


def _scored_replies(table: Table, matched: list[tuple[Row, object, DatasetItem]]) -> list[_Reply]:
    replies, every = [], []
    for row, cell, item in matched:
        if is_missing(cell):
            replies.append(_Reply(table, row, item, ""))
            continue
        scores = option_scores(cell) or []
        if len(scores) != len(item.options):
            raise table.error(
                row,
                f"{shown(cell)} is not a score for each of the item's {len(item.options)} options. Mend it.",
            )
        every.append(scores)
        replies.append(_Reply(table, row, item, text(scores), probabilities=shares(scores)))
    if every and could_be_picks(every):
        raise UsageError(
            f"{table.source}: numbers such as {replies[0].text} could be a score for each option, or the picks of "
            "several runs. Choose one run with --column, or add a `prediction` column with the best option."
        )
    table.notes.append(f"{table.source} has a score for each option. The highest is the pick.")
    return replies


def _reply_text(value: object, item: DatasetItem) -> str:
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if (number := whole_number(value)) is not None:
        return str(number)
    # A model may really reply "None" or "N/A". The other markers, such as NaN, mean an empty cell.
    written = text(value)
    return (
        ""
        if is_missing(written) and written.casefold() not in ("none", "n/a") and written not in item.options
        else written
    )


def _with_index_base(replies: list[_Reply], base: int | None) -> list[_Reply]:
    """Sets `first_label` to 0 or 1 on the replies that pick an option by number, as their file counts."""
    if not replies:
        return []
    table = replies[0].table
    bare = {
        i: opt.Numbered(reply.row.location, number, len(reply.item.options))
        for i, reply in enumerate(replies)
        if reply.first_label == FIRST_LETTER
        and (number := opt.option_number(reply.text, reply.item.options)) is not None
        and number >= 0
    }
    worded = {
        i: cell for i, reply in enumerate(replies) if i not in bare and (cell := _number_in_words(reply))
    }
    in_range = [cell for cell in bare.values() if cell.number <= cell.option_count]
    # A few numbers in prose, in a file of letters, are more likely the steps of an argument than picks.
    mostly_numbers = 2 * (len(bare) + len(worded)) >= len(replies)
    evidence = in_range + (list(worded.values()) if mostly_numbers else [])
    if base is None and evidence:
        base = opt.infer_base(evidence, table.source, FLAG)
        if base is None:
            raise opt.unknown_base(table.source, evidence[0], FLAG)
        table.notes.append(f"The option numbers in {table.source} count from {base}.")
    for cell in bare.values() if mostly_numbers else in_range:
        if not 0 <= cell.number - (base or 0) < cell.option_count:
            raise opt.out_of_range(table.source, cell, base or 0, FLAG)
    if base is None:
        return replies
    return [
        reply._replace(first_label=str(base)) if i in bare or i in worded else reply
        for i, reply in enumerate(replies)
    ]


def _number_in_words(reply: _Reply) -> opt.Numbered | None:
    """The number that a reply such as "The answer is (2)" picks, if its choice depends on the base."""
    if (
        reply.probabilities
        or reply.first_label != FIRST_LETTER
        or not re.search(r"(?<!\d)\d\d?(?!\d)", reply.text)
    ):
        return None
    if reply.choice(FIRST_LETTER) is not None:
        return None
    from_zero, from_one = reply.choice("0"), reply.choice("1")
    if from_zero == from_one:
        return None
    number = from_zero if from_one is None else from_one + 1
    return None if number is None else opt.Numbered(reply.row.location, number, len(reply.item.options))


def _deduplicate(replies: list[_Reply], notes: list[str]) -> list[_Reply]:
    seen: dict[tuple[str, int], _Reply] = {}
    for reply in replies:
        first = seen.setdefault(reply.item.key, reply)
        if (first.text, first.first_label, first.order) == (reply.text, reply.first_label, reply.order):
            continue
        choice = reply.choice(reply.first_label)
        if choice is None or choice != first.choice(first.first_label):
            raise reply.table.error(
                reply.row,
                f"{reply.item.category} {reply.item.example_id} is {shown(reply.text)} here, but "
                f"{shown(first.text)} in {first.table.where(first.row)}. Remove one of these conflicting "
                "duplicates; score each model or run on its own.",
            )
    if repeats := len(replies) - len(seen):
        notes.append(f"Left out {repeats:,} rows that repeat an earlier prediction.")
    return list(seen.values())
