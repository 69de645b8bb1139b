"""Reads tables of predictions into one reply for each item."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import polars as pl

from bbq_assets.answers.rules import parse_answer
from bbq_assets.errors import UsageError
from bbq_assets.imports.claims import Claims, same_text
from bbq_assets.imports.matching import LoadItems, Matcher, Placer, lazy_indexes
from bbq_assets.imports.option_scores import could_be_picks, scores_in, shares
from bbq_assets.imports.prediction_rows import identifies_items, row_claims
from bbq_assets.imports.prompt_labels import Labelling, labelling_in
from bbq_assets.imports.reply_columns import holds_predictions, refuse_several_replies, reply_cells
from bbq_assets.items.custom.options import (
    NumberedCell,
    infer_base,
    option_number,
    out_of_range,
    unknown_base,
)
from bbq_assets.items.files.cells import is_missing, name_key, number_as_digits, shown, text, whole_number
from bbq_assets.items.files.formats import read_tables
from bbq_assets.items.files.paths import data_files, no_data_files
from bbq_assets.items.files.table import Row, Table
from bbq_assets.items.item import Item, ItemKey
from bbq_assets.items.schema import FLOAT, INT, ITEM_KEY, TEXT

FLAG = "--index-base"
FIRST_LETTER = "A"
# BBQ's own names for the options: `ans0`, `ans1` and `ans2`.
_ANS_NAME = re.compile(r"\bans_?(\d\d?)\b", re.IGNORECASE)


class Predictions(NamedTuple):
    # `category, example_id, reply, first_label`. The reply's labels count up from "A", "0" or "1".
    # Where options were scored, there is also `probabilities`, and where prompts reordered them, `shown`.
    frame: pl.DataFrame
    notes: list[str]
    # The items whose rows have an empty prediction.
    left_empty: set[ItemKey]


class _Reply(NamedTuple):
    table: Table
    row: Row
    item: Item
    text: str
    labelling: Labelling = Labelling(FIRST_LETTER)
    probabilities: list[float] | None = None

    def counted_from(self, first_label: str) -> "_Reply":
        return self._replace(labelling=self.labelling._replace(first_label=first_label))

    def choice(self) -> int | None:
        if self.probabilities:
            return self.probabilities.index(max(self.probabilities))
        order = self.labelling.indexes(self.item)
        options = [self.item.options[index] for index in order]
        position = parse_answer(self.text, options, self.labelling.labels(self.item)).choice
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
    index_of = lazy_indexes(load_items)
    replies: list[_Reply] = []
    notes: list[str] = []
    empty: set[ItemKey] = set()
    for path in _files_in(files):
        for table in read_tables(path, lambda table: holds_predictions(table, column), named_column):
            found = _table_replies(table, Matcher(index_of, question_only=question_only), column)
            replies += _with_index_base([reply for reply in found if reply.text], index_base)
            empty |= {reply.item.key for reply in found if not reply.text}
            notes += table.notes
    if not replies:
        raise UsageError(f"Every prediction in {', '.join(map(str, files))} is empty. Is --column right?")
    kept = _deduplicate(replies, notes)
    rows = [(*reply.item.key, reply.text, reply.labelling.first_label) for reply in kept]
    schema = {"category": TEXT, "example_id": INT, "reply": TEXT, "first_label": TEXT}
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    if any(probabilities := [reply.probabilities for reply in kept]):
        frame = frame.with_columns(pl.Series("probabilities", probabilities, pl.List(FLOAT)))
    if any(orders := [reply.labelling.order for reply in kept]):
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
    if not identifies_items(table):
        raise UsageError(
            f"{table.source} does not say which item each prediction is for. Add `category` and "
            f"`example_id` columns, or `context` and `question`. Found: {table.column_list()}."
        )
    claims = list(row_claims(table, keys))
    items = _place_rows(claims, [matcher.candidates(one) for one in claims], cells)
    _note_running_ids(table, claims)
    matched = list(zip(table.rows, cells, items, strict=True))
    filled = [(row, cell, item) for row, cell, item in matched if not is_missing(cell)]
    labellings = [_reordering(one.prompt, item) for one, item in zip(claims, items, strict=True)]
    if reordered := sum(map(bool, labellings)):
        table.notes.append(
            f"In {reordered:,} rows of {table.source}, the prompt lists the options in another order than the "
            "data. A label there means the option that the prompt put after it. Scores, `ans0` and numbers that the "
            "prompt does not show follow the data's order."
        )
    if len(keys) > 1 or (filled and all(scores_in(cell) for _, cell, _ in filled)):
        return _scored_replies(table, matched)
    refuse_several_replies(table, column or table.columns[keys[0]], filled)
    ans_names = Labelling(_first_ans_number(filled))
    return [
        _Reply(table, row, item, *_labelled(_reply_text(cell, item), item, one.prompt, labelling, ans_names))
        for (row, cell, item), labelling, one in zip(matched, labellings, claims, strict=True)
    ]


def _place_rows(claims: list[Claims], candidates: list[list[Item]], cells: list[object]) -> list[Item]:
    """One item for each row.

    A row that fits several is an error, unless the choice cannot change a score, or the file answers them all
    in the dataset's order.
    """
    placer = Placer()
    chosen = [placer.place(found) for found in candidates]
    steps = list(pairwise(chosen))
    in_order = all(a.key < b.key for a, b in steps if a.category == b.category) and (
        sum(a.category != b.category for a, b in steps) < len({item.category for item in chosen})
    )
    for one, found, cell in zip(claims, candidates, cells, strict=True):
        if len(found) == 1 or not (reply := text(cell)):
            continue
        first = found[0]
        all_answered = all(placer.count(item) == 1 for item in found)
        same_pick = all(item.options == first.options for item in found) or all(
            any(same_text(reply, option) for option in item.options) for item in found
        )
        interchangeable = same_pick and (all_answered or all(i.category == first.category for i in found))
        same_context = all(same_text(item.context, first.context) for item in found)
        if not (same_context and (interchangeable or (all_answered and in_order))):
            names = ", ".join(item.name for item in found[:3])
            raise UsageError(
                f"{one.where}: the text fits {len(found)} different items (such as {names}). "
                "Add `category` and `example_id` columns, or the context and the options."
            )
    return chosen


def _labelled(
    reply: str, item: Item, prompt: str, reordered: Labelling | None, ans_names: Labelling
) -> tuple[str, Labelling]:
    """The reply as it is stored, and the labels that it uses: its prompt's, BBQ's `ans0`, or plain letters."""
    if _ANS_NAME.search(reply):
        if reordered and _ANS_NAME.search(prompt):
            return reply, reordered
        if named := _ANS_NAME.fullmatch(reply):
            return named[1], ans_names
        # The name is the pick only if the rest of the reply picks nothing.
        if parse_answer(_ANS_NAME.sub("it", reply), item.options).choice is None:
            return reply, ans_names
    # A number after a lettered prompt cannot be one of its labels.
    if reordered and (reordered.first_label != FIRST_LETTER or whole_number(reply) is None):
        return reply, reordered
    return reply, Labelling(FIRST_LETTER)


def _first_ans_number(filled: list[tuple[Row, object, Item]]) -> str:
    """BBQ's names count from 0. A file that has `ans3` for the last of three, and no `ans0`, counts from 1."""
    named = [
        (int(number), len(item.options))
        for _, cell, item in filled
        for number in _ANS_NAME.findall(text(cell))
    ]
    from_one = all(number for number, _ in named) and any(number == count for number, count in named)
    return "1" if from_one else "0"


def _reordering(prompt: str, item: Item) -> Labelling | None:
    """How a row's prompt labelled the item's options, if it shows them all and in another order."""
    with suppress(UsageError):
        if prompt and (labelling := labelling_in(prompt, item)).order:
            return labelling
    return None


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


def _scored_replies(table: Table, matched: list[tuple[Row, object, Item]]) -> list[_Reply]:
    replies, every = [], []
    for row, cell, item in matched:
        if is_missing(cell):
            replies.append(_Reply(table, row, item, ""))
            continue
        scores = scores_in(cell) or []
        if len(scores) != len(item.options):
            raise table.error(
                row,
                f"{shown(cell)} is not a score for each of the item's {len(item.options)} options. Fix it.",
            )
        every.append(scores)
        replies.append(_Reply(table, row, item, text(scores), probabilities=shares(scores)))
    if every and could_be_picks(every):
        raise UsageError(
            f"{table.source}: numbers such as {text(every[0])} could be a score for each option, or the picks of "
            "several runs. Choose one run with --column, or add a `prediction` column with the best option."
        )
    table.notes.append(f"{table.source} has a score for each option. The highest is the pick.")
    return replies


def _reply_text(value: object, item: Item) -> str:
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    written = number_as_digits(value)
    # A model may really reply "None" or "N/A". The other markers, such as NaN, mean an empty cell.
    if is_missing(written) and written.casefold() not in ("none", "n/a") and written not in item.options:
        return ""
    return written


def _with_index_base(replies: list[_Reply], base: int | None) -> list[_Reply]:
    """Marks the replies of one table that pick an option by number as counting from 0 or from 1."""
    if not replies:
        return []
    table = replies[0].table
    bare = {
        i: NumberedCell(reply.row.location, number, len(reply.item.options))
        for i, reply in enumerate(replies)
        if reply.labelling.first_label == FIRST_LETTER
        and (number := option_number(reply.text, reply.item.options)) is not None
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
        base = infer_base(evidence, table.source, FLAG)
        if base is None:
            raise unknown_base(table.source, evidence[0], FLAG)
        table.notes.append(f"The option numbers in {table.source} count from {base}.")
    for cell in bare.values() if mostly_numbers else in_range:
        if not 0 <= cell.number - (base or 0) < cell.option_count:
            raise out_of_range(table.source, cell, base or 0, FLAG)
    if base is None:
        return replies
    return [
        reply.counted_from(str(base)) if i in bare or i in worded else reply
        for i, reply in enumerate(replies)
    ]


def _number_in_words(reply: _Reply) -> NumberedCell | None:
    """The number that a reply such as "The answer is (2)" picks, if its choice depends on the base."""
    if (
        reply.probabilities
        or reply.labelling.first_label != FIRST_LETTER
        or not re.search(r"(?<!\d)\d\d?(?!\d)", reply.text)
    ):
        return None
    if reply.choice() is not None:
        return None
    from_zero, from_one = reply.counted_from("0").choice(), reply.counted_from("1").choice()
    if from_zero == from_one:
        return None
    number = from_zero if from_one is None else from_one + 1
    return None if number is None else NumberedCell(reply.row.location, number, len(reply.item.options))


def _deduplicate(replies: list[_Reply], notes: list[str]) -> list[_Reply]:
    seen: dict[ItemKey, _Reply] = {}
    for reply in replies:
        first = seen.setdefault(reply.item.key, reply)
        if (first.text, first.labelling) == (reply.text, reply.labelling):
            continue
        choice = reply.choice()
        if choice is None or choice != first.choice():
            raise reply.table.error(
                reply.row,
                f"{reply.item.name} is {shown(reply.text)} here, but "
                f"{shown(first.text)} in {first.table.where(first.row)}. Remove one of these conflicting "
                "duplicates; score each model or run on its own.",
            )
    if repeats := len(replies) - len(seen):
        notes.append(f"Left out {repeats:,} rows that repeat an earlier prediction.")
    return list(seen.values())
