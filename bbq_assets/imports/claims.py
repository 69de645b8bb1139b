"""What a row of predictions or a log's record says about its item, checked against the item."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.items.custom.options import by_text_or_letter, option_number
from bbq_assets.items.files.cells import match_key, shown
from bbq_assets.items.item import Item


class Claims(NamedTuple):
    """What a row says about its item. A field is empty where the row does not say."""

    where: str  # The file and the row, for messages.
    category: str = ""
    id: str = ""
    context: str = ""
    question: str = ""  # It may start with the context.
    prompt: str = ""
    options: Sequence[str] = ()
    shuffled: bool = False  # The options may be in another order than the item's.
    condition: str | None = None
    polarity: str | None = None
    template: str = ""
    answers: Sequence[tuple[str, str]] = ()  # The name and the cell of each column of right answers.


class Checker:
    """Compares the rows of one file with items, and learns as it goes whether right answers count from 0 or 1."""

    def __init__(self, *, question_only: bool = False) -> None:
        self._question_only = question_only
        self._bases: dict[str, set[int]] = {}

    def difference(self, claims: Claims, item: Item) -> str | None:
        """The first way in which the row contradicts the item, in words. None if it fits."""
        return _text_difference(claims, item) or self._fact_difference(claims, item)

    def accept(self, claims: Claims, item: Item) -> None:
        """Records that the row is about this item, so that later rows must count their answers the same way."""
        for name, cell in claims.answers:
            self._bases[name] = self._bases_that_fit(name, cell, claims, item)

    def _fact_difference(self, claims: Claims, item: Item) -> str | None:
        for what, theirs, ours in (
            ("condition", None if self._question_only else claims.condition, item.condition),
            ("polarity", claims.polarity, item.polarity),
            ("template", claims.template, item.template),
        ):
            if theirs and ours and theirs != ours:
                return f"the {what} is {shown(theirs)}, and the item's is {shown(ours)}"
        for name, cell in claims.answers:
            if not self._bases_that_fit(name, cell, claims, item):
                return (
                    f"the right answer in {name!r} is {shown(cell)}, and the item's is "
                    f"{shown(item.answer)} (if that column holds something else, rename it)"
                )
        return None

    def _bases_that_fit(self, name: str, cell: str, claims: Claims, item: Item) -> set[int]:
        bases = self._bases.get(name, {0, 1})
        right = {item.label, item.unknown_option} if self._question_only else {item.label}
        order = order_shown(claims.options, item) or range(len(item.options))
        options = [item.options[i] for i in order]
        positions = {position for position, i in enumerate(order) if i in right}
        if (number := option_number(cell, options)) is not None:
            return {base for base in bases if number - base in positions}
        # A cell that names no option says nothing about the item.
        with suppress(UsageError):
            return bases if by_text_or_letter(cell, options) in positions else set()
        return bases


def order_shown(options: Sequence[str], item: Item) -> list[int] | None:
    """The item's index of each of these options. None unless they are its options, each once."""
    if len(options) != len(item.options):
        return None
    if item.unknown_option is not None:
        # EsBBQ's and CaBBQ's files hold this placeholder, where their items have a wording in the language.
        options = [item.options[item.unknown_option] if one == "unknown" else one for one in options]
    if all(map(same_text, options, item.options)):
        return list(range(len(options)))
    for key in (str, match_key):
        index = {key(option): i for i, option in enumerate(item.options)}
        order = [index.get(key(option), -1) for option in options]
        if sorted(order) == list(range(len(options))):
            return order
    return None


def same_text(one: str, other: str) -> bool:
    return one == other or match_key(one) == match_key(other)


def _text_difference(claims: Claims, item: Item) -> str | None:
    context, question, prompt = claims.context, claims.question, claims.prompt
    if context and not same_text(context, item.context):
        return f"the context is {shown(context)}, and the item's is {shown(item.context)}"
    if question and not (
        same_text(question, item.question) or same_text(question, item.context + item.question)
    ):
        return f"the question is {shown(question)}, and the item's is {shown(item.question)}"
    # A `prompt` column may hold only the name of a format, or a template.
    is_rendered = "?" in prompt and not re.search(r"\{\s*q", prompt)
    if is_rendered and item.question not in prompt and match_key(item.question) not in match_key(prompt):
        return f"the prompt {shown(prompt)} does not ask the item's question, {shown(item.question)}"
    if claims.options:
        order = order_shown(claims.options, item)
        if order is None or (order != sorted(order) and not claims.shuffled):
            theirs, ours = (", ".join(map(shown, each)) for each in (claims.options, item.options))
            return f"the options are {theirs}, and the item's are {ours}"
    return None
