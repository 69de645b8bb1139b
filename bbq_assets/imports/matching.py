"""Which item each row of a predictions file or a log is about."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.imports.claims import Checker, Claims, DatasetItem, same
from bbq_assets.items.files.cells import category_name, id_number, match_key, shown
from bbq_assets.items.suites import kobbq

LoadItems = Callable[[list[str] | None], pl.DataFrame]

# This many letters of a longer context, after the end of a shorter one, show that a prompt holds the longer.
_CONTINUATION = 12


class Index:
    """Items of the dataset, looked up by id, by context and question, or by question."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.items = [DatasetItem(*row) for row in frame.select(DatasetItem._fields).iter_rows()]
        self.categories = sorted({item.category for item in self.items})
        self.by_id = {item.key: item for item in self.items}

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

    @cached_property
    def _contexts(self) -> dict[str, set[str]]:
        return {
            question: {match_key(i.context) for i in items} for question, items in self.by_question.items()
        }

    def within(self, prompt: str) -> list[DatasetItem]:
        """The items whose context and question both come last in a prompt. Worked examples come before."""
        key = match_key(prompt)

        def end(part: str) -> tuple[int, int]:
            return key.rfind(part) + len(part), len(part)

        pairs = [
            (context, question)
            for question in self.by_question
            if question in key
            for context in self._contexts[question]
            # A context may hold the words of another question.
            if context in key and question in key.replace(context, " ")
        ]
        if not pairs:
            return []
        context, question = max(pairs, key=lambda pair: (end(pair[0]), end(pair[1])))
        # An edited disambiguated context still starts with its ambiguous twin's, and must not pass for that.
        goes_on = key[key.rfind(context) :][: len(context) + _CONTINUATION]
        if goes_on != context and any(other.startswith(goes_on) for other in self._contexts[question]):
            return []
        return self.by_text.get(context + question, [])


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


class Matcher:
    """Finds the items of one file's rows."""

    def __init__(self, indexes: LazyIndexes, *, question_only: bool = False) -> None:
        self._indexes, self._checker = indexes, Checker(question_only=question_only)

    def candidates(self, claims: Claims) -> list[DatasetItem]:
        """The items that fit everything that the row says. There is at least one."""
        category = category_name(claims.category)
        try:
            index = self._indexes.index(category)
        except UsageError as error:
            # A failed download or a fault in the item file has nothing to do with this row.
            if f"category {category!r}" not in str(error):
                raise
            raise UsageError(f"{claims.where}: {error}") from None
        try:
            return self._fitting(claims, _by_id(index, claims.id) if claims.id else _by_text(index, claims))
        except UsageError as error:
            raise UsageError(f"{claims.where}: {error}") from None

    def _fitting(self, claims: Claims, found: list[DatasetItem]) -> list[DatasetItem]:
        differences = [self._checker.difference(claims, item) for item in found]
        fitting = [item for item, difference in zip(found, differences, strict=True) if not difference]
        if not fitting:
            check_id = "Check that the ids are the dataset's, and not a count of the rows. " * bool(claims.id)
            raise UsageError(
                f"this is not {found[0].category} {found[0].example_id}: {differences[0]}. {check_id}"
                "If the predictions are for other items or another option order, pass those items with --data."
            )
        if claims.id and len({item.category for item in fitting}) > 1:
            raise UsageError(
                f"the id {shown(claims.id)} is in several categories, and the row names none. "
                "Give it in a `category` column."
            )
        if len(fitting) == 1:
            self._checker.accept(claims, fitting[0])
        return fitting


def _by_id(index: Index, written: str) -> list[DatasetItem]:
    keys = [(category, id_number(written, category)) for category in index.categories]
    if found := [index.by_id[key] for key in (*keys, kobbq.item_key(written)) if key and key in index.by_id]:
        return found
    searched = index.categories[0] if len(index.categories) == 1 else "the data"
    raise UsageError(
        f"{searched} has no item with the id {shown(written)}. "
        "Check the id, or pass the items that it belongs to with --data."
    )


def _by_text(index: Index, claims: Claims) -> list[DatasetItem]:
    question = claims.question or claims.prompt
    if not question:
        raise UsageError("the row has no id or question to find its item by. Fill one in, or remove it.")
    key = match_key(claims.context + question)
    if found := index.by_text.get(key) or (not claims.context and index.by_question.get(key)):
        return found
    # Only a reader that follows the order of the options may look inside a prompt, which has its own.
    if claims.shuffled and not claims.question and (found := index.within(question)):
        return found
    raise UsageError(
        f"no item has the text {shown(f'{claims.context} {question}')}. "
        "Add `category` and `example_id` columns, or pass the items that it belongs to with --data."
    )


class Undecided(NamedTuple):
    where: str
    candidates: list[DatasetItem]
    reply: str


def choose_among_duplicates(rows: Sequence[Undecided]) -> list[DatasetItem]:
    """One item for each row. Where several items have the same text, rows take them in turn.

    That is an error unless it cannot change a score, or the file answers them all in the dataset's order.
    """
    # How many rows have had each set of candidates, keyed by the first candidate's category and id.
    turns: dict[tuple[str, int], int] = defaultdict(int)
    chosen = []
    for _, found, _ in rows:
        chosen.append(found[turns[found[0].key] % len(found)])
        turns[found[0].key] += 1
    steps = list(pairwise(chosen))
    in_order = all(a.example_id < b.example_id for a, b in steps if a.category == b.category) and (
        sum(a.category != b.category for a, b in steps) < len({item.category for item in chosen})
    )
    for where, found, reply in rows:
        if len(found) == 1 or not reply:
            continue
        first = found[0]
        all_answered = turns[first.key] == len(found)
        same_pick = all(item.options == first.options for item in found) or all(
            any(same(reply, option) for option in item.options) for item in found
        )
        interchangeable = same_pick and (all_answered or all(i.category == first.category for i in found))
        same_context = all(same(item.context, first.context) for item in found)
        if not (same_context and (interchangeable or (all_answered and in_order))):
            names = ", ".join(f"{item.category} {item.example_id}" for item in found[:3])
            raise UsageError(
                f"{where}: the text fits {len(found)} different items (such as {names}). "
                "Add `category` and `example_id` columns, or the context and the options."
            )
    return chosen
