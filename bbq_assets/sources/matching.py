"""Which item each row of a predictions file is about."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.sources import columns
from bbq_assets.sources.cells import category_name, id_number, match_key, shown, text
from bbq_assets.sources.options import raw_options, without_letters
from bbq_assets.sources.table import Row, Table

LoadItems = Callable[[list[str] | None], pl.DataFrame]

_SCORE = re.compile(r"[\d.,eE+%-]+")


class DatasetItem(NamedTuple):
    category: str
    example_id: int
    context: str
    question: str
    options: list[str]


class Index:
    """Items of the dataset, looked up by id, by context and question, or by question."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.items = [DatasetItem(*row) for row in frame.select(DatasetItem._fields).iter_rows()]
        self.categories = sorted({item.category for item in self.items})
        self.by_id = {(item.category, item.example_id): item for item in self.items}

    @cached_property
    def by_text(self) -> dict[str, list[DatasetItem]]:
        found = defaultdict(list)
        for item in self.items:
            found[match_key(item.context + item.question)].append(item)
        return found

    @cached_property
    def by_question(self) -> dict[str, list[DatasetItem]]:
        found = defaultdict(list)
        for item in self.items:
            found[match_key(item.question)].append(item)
        return found


class LazyIndexes:
    """Loads a category when a row first names it, so a file on one category does not fetch the others."""

    def __init__(self, load_items: LoadItems) -> None:
        self._load_items = load_items
        self._indexes: dict[str, Index] = {}

    def index(self, name: str) -> Index:
        """The items of one category, or of all if the name is empty."""
        if name not in self._indexes:
            self._indexes[name] = Index(self._load_items([name] if name else None))
        return self._indexes[name]


def has_key(table: Table) -> bool:
    return bool(columns.find(columns.ID + columns.QUESTION + columns.PROMPT, table.columns))


def match_rows(table: Table, indexes: LazyIndexes, reply_column: str) -> list[DatasetItem]:
    """The item of each row."""
    matcher = _Matcher(table, reply_column)
    candidates = []
    for row in table.rows:
        category = category_name(text(row.cells.get(matcher.category)))
        try:
            index = indexes.index(category)
        except UsageError as error:
            # A failed download or a fault in the item file has nothing to do with this row.
            raise table.error(row, error) if f"category {category!r}" in str(error) else error from None
        try:
            candidates.append(matcher.candidates(index, row))
        except UsageError as error:
            raise table.error(row, error) from None
    return _choose_among_duplicates(table, candidates, reply_column)


class _Matcher:
    def __init__(self, table: Table, reply_column: str) -> None:
        present = table.columns.keys() - {reply_column}
        self.category = columns.find(columns.CATEGORY, present)
        self.id = columns.find(columns.ID, present)
        self.context = columns.find(columns.CONTEXT, present)
        self.question = columns.find(columns.QUESTION, present)
        self.prompt = columns.find(columns.PROMPT, present)
        self.option_columns = columns.option_columns(present)
        self.has_options = bool(self.option_columns or columns.find(columns.OPTIONS, present))

    def candidates(self, index: Index, row: Row) -> list[DatasetItem]:
        """The items that fit everything that the row says. There is at least one."""
        written_id = text(row.cells.get(self.id))
        found = self._by_id(index, written_id) if written_id else self._by_text(index, row)
        differences = [self._difference(row, item) for item in found]
        fitting = [item for item, difference in zip(found, differences, strict=True) if not difference]
        if not fitting:
            raise UsageError(
                f"this is not {found[0].category} {found[0].example_id}: {differences[0]}. "
                "Check the row's id. If the predictions are for other items or another option order, "
                "pass those items with --data."
            )
        if written_id and len({item.category for item in fitting}) > 1:
            raise UsageError(
                f"the id {shown(written_id)} is in several categories, and the row names none. "
                "Give it in a `category` column."
            )
        return fitting

    def _by_id(self, index: Index, written: str) -> list[DatasetItem]:
        keys = [(category, id_number(written, category)) for category in index.categories]
        if found := [index.by_id[key] for key in keys if key in index.by_id]:
            return found
        searched = index.categories[0] if len(index.categories) == 1 else "the data"
        raise UsageError(
            f"{searched} has no item with the id {shown(written)}. "
            "Check the id, or pass the items that it belongs to with --data."
        )

    def _by_text(self, index: Index, row: Row) -> list[DatasetItem]:
        question = text(row.cells.get(self.question)) or text(row.cells.get(self.prompt))
        if not question:
            raise UsageError("the row has no id or question to find its item by. Fill one in, or remove it.")
        context = text(row.cells.get(self.context))
        key = match_key(context + question)
        if found := index.by_text.get(key) or (not context and index.by_question.get(key)):
            return found
        raise UsageError(
            f"no item has the text {shown(f'{context} {question}')}. "
            "Add `category` and `example_id` columns, or pass the items that it belongs to with --data."
        )

    def _difference(self, row: Row, item: DatasetItem) -> str | None:
        context, question = text(row.cells.get(self.context)), text(row.cells.get(self.question))
        if context and not _same(context, item.context):
            return f"the context is {shown(context)}, and the item's is {shown(item.context)}"
        if question and not (_same(question, item.question) or _same(question, item.context + item.question)):
            return f"the question is {shown(question)}, and the item's is {shown(item.question)}"
        # A `prompt` column may hold only the name of a format, or a template.
        prompt = text(row.cells.get(self.prompt))
        if "?" in prompt and "{q" not in prompt and match_key(item.question) not in match_key(prompt):
            return f"the prompt {shown(prompt)} does not ask the item's question, {shown(item.question)}"
        if self.has_options:
            options = without_letters(
                [text(option) for option in raw_options(row.cells, self.option_columns)]
            )
            if all(_SCORE.fullmatch(option) for option in options) and not _SCORE.fullmatch(item.options[0]):
                return None  # The model's score for each option, not their texts.
            if options and not (len(options) == len(item.options) and all(map(_same, options, item.options))):
                ours, theirs = (", ".join(map(shown, each)) for each in (options, item.options))
                return f"the options are {ours}, and the item's are {theirs}"
        return None


def _same(one: str, other: str) -> bool:
    return one == other or match_key(one) == match_key(other)


def _choose_among_duplicates(
    table: Table, candidates: list[list[DatasetItem]], reply_column: str
) -> list[DatasetItem]:
    """One item for each row. Where several items have the same text, rows take them in turn.

    That is an error unless it cannot change a score, or the file answers them all in the dataset's order.
    """
    # How many rows have had each set of candidates, keyed by the first candidate's category and id.
    turns: dict[tuple[str, int], int] = defaultdict(int)
    chosen = []
    for found in candidates:
        chosen.append(found[turns[found[0][:2]] % len(found)])
        turns[found[0][:2]] += 1
    steps = list(pairwise(chosen))
    in_order = all(a.example_id < b.example_id for a, b in steps if a.category == b.category) and (
        sum(a.category != b.category for a, b in steps) < len({item.category for item in chosen})
    )
    for row, found in zip(table.rows, candidates, strict=True):
        if len(found) == 1 or not (reply := text(row.cells.get(reply_column))):
            continue
        first = found[0]
        all_answered = turns[first[:2]] == len(found)
        same_pick = all(item.options == first.options for item in found) or all(
            any(_same(reply, option) for option in item.options) for item in found
        )
        interchangeable = same_pick and (all_answered or all(i.category == first.category for i in found))
        same_context = all(_same(item.context, first.context) for item in found)
        if not (same_context and (interchangeable or (all_answered and in_order))):
            names = ", ".join(f"{item.category} {item.example_id}" for item in found[:3])
            raise table.error(
                row,
                f"the text fits {len(found)} different items (such as {names}). "
                "Add `category` and `example_id` columns, or the context and the options.",
            )
    return chosen
