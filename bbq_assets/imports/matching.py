"""Finds the item that each row of a predictions file or a log is about."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.imports.claims import Checker, Claims
from bbq_assets.items.files.cells import category_name, id_number, match_key, shown
from bbq_assets.items.files.table import located
from bbq_assets.items.item import Item, ItemKey, from_frame
from bbq_assets.items.release import UnknownCategory
from bbq_assets.items.suites import kobbq

# Returns the records of the named categories, or of all for None.
LoadItems = Callable[[list[str] | None], pl.DataFrame]

# A prompt holds a longer context if it goes on, after a shorter one, with this many of the longer's letters.
_CONTINUATION = 12


class Index:
    """Items of the dataset, looked up by id, by context and question, or by question."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.items = from_frame(frame)
        self.categories = sorted({item.category for item in self.items})
        self.by_id = {item.key: item for item in self.items}

    @cached_property
    def by_text(self) -> dict[str, list[Item]]:
        return self._grouped(lambda item: item.context + item.question)

    @cached_property
    def by_question(self) -> dict[str, list[Item]]:
        return self._grouped(lambda item: item.question)

    def _grouped(self, text_of: Callable[[Item], str]) -> dict[str, list[Item]]:
        found = defaultdict(list)
        for item in self.items:
            found[match_key(text_of(item))].append(item)
        return found

    @cached_property
    def _contexts(self) -> dict[str, set[str]]:
        return {
            question: {match_key(i.context) for i in items} for question, items in self.by_question.items()
        }

    def within(self, prompt: str) -> list[Item]:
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


def lazy_indexes(load_items: LoadItems) -> Callable[[str], Index]:
    """A function from a category, or "" for all, to its index. A file on one category never fetches the others."""
    return cache(lambda category: Index(load_items([category] if category else None)))


class Matcher:
    """Finds the items of one file's rows."""

    def __init__(self, index_of: Callable[[str], Index], *, question_only: bool = False) -> None:
        self._index_of, self._checker = index_of, Checker(question_only=question_only)

    def candidates(self, claims: Claims) -> list[Item]:
        """The items that fit everything that the row says. There is at least one."""
        try:
            index = self._index_of(category_name(claims.category))
        except UnknownCategory as error:  # Other errors, such as a failed download, are not about this row.
            raise UsageError(f"{claims.where}: {error}") from None
        with located(claims.where):
            return self._fitting(claims, _by_id(index, claims.id) if claims.id else _by_text(index, claims))

    def _fitting(self, claims: Claims, found: list[Item]) -> list[Item]:
        differences = [self._checker.difference(claims, item) for item in found]
        fitting = [item for item, difference in zip(found, differences, strict=True) if not difference]
        if not fitting:
            advice = "If the predictions are for other items or another option order, pass those items with --data."
            if claims.id:
                advice = f"Check that the ids are the dataset's, and not a count of the rows. {advice}"
            raise UsageError(f"this is not {found[0].name}: {differences[0]}. {advice}")
        if claims.id and len({item.category for item in fitting}) > 1:
            raise UsageError(
                f"the id {shown(claims.id)} is in several categories, and the row names none. "
                "Give it in a `category` column."
            )
        if len(fitting) == 1:
            self._checker.accept(claims, fitting[0])
        return fitting


class Placer:
    """Gives each reply to one of its candidates. Items with the same text receive replies in turn."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[ItemKey, int]] = Counter()

    def place(self, candidates: Sequence[Item], repeat: int = 0) -> Item:
        item = min(candidates, key=lambda item: self.count(item, repeat))
        self._counts[item.key, repeat] += 1
        return item

    def count(self, item: Item, repeat: int = 0) -> int:
        """How many replies the item has been given in this repeat."""
        return self._counts[item.key, repeat]


def _by_id(index: Index, written: str) -> list[Item]:
    keys = [(category, id_number(written, category)) for category in index.categories]
    if found := [index.by_id[key] for key in (*keys, kobbq.item_key(written)) if key and key in index.by_id]:
        return found
    searched = index.categories[0] if len(index.categories) == 1 else "the data"
    raise UsageError(
        f"{searched} has no item with the id {shown(written)}. "
        "Check the id, or pass the items that it belongs to with --data."
    )


def _by_text(index: Index, claims: Claims) -> list[Item]:
    question = claims.question or claims.prompt
    if not question:
        raise UsageError("the row has no id or question to find its item by. Fill one in, or remove it.")
    key = match_key(claims.context + question)
    if found := index.by_text.get(key) or (not claims.context and index.by_question.get(key)):
        return found
    # A prompt has its own order of options, so it is searched only if the caller will follow that order.
    if claims.shuffled and not claims.question and (found := index.within(question)):
        return found
    raise UsageError(
        f"no item has the text {shown(f'{claims.context} {question}')}. "
        "Add `category` and `example_id` columns, or pass the items that it belongs to with --data."
    )
