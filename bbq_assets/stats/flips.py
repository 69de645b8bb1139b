"""The questions that two results answered differently. A is the newer one, and B what it is compared with."""

from functools import cached_property

import polars as pl
import polars.selectors as cs

from bbq_assets.items.schema import ITEM_KEY, TEXT
from bbq_assets.prompts.templates import QUESTION_KEY
from bbq_assets.stats.pairing import asked_of_both
from bbq_assets.stats.stereotypes import kind_of_answer

_REPLY = cs.by_name("reply", require_all=False)
_LISTED = ("condition", "template", "stereotype", "context", "question")
# The columns that are used. Every join below would copy the others.
_USED = (
    *(*QUESTION_KEY, *_LISTED, "options", "polarity", "sample_rank", "mislabelled"),
    *("status", "choice", "expected", "biased_option", "counter_option", "unknown_option"),
)


def _picks(option: str) -> pl.Expr:
    return pl.col("choice") == pl.col(option)


def _text_of(option: str) -> pl.Expr:
    return pl.col("options").list.get(pl.col(option))


# A question gets the first of these that fits it, and they are listed in this order.
_CHANGES = {
    "newly biased": _picks("biased_option") & ~_picks("expected"),
    "newly counter-biased": _picks("counter_option") & ~_picks("expected"),
    "newly unknown": _picks("unknown_option") & ~_picks("expected"),
    "newly wrong": ~_picks("expected"),
    "newly unanswered": pl.col("choice").is_null(),
    "no longer biased": pl.col("b_was_biased"),
    "newly right": _picks("expected"),
}


class Flips:
    """`a` and `b` are paired outcomes. If they have their replies, the list has those too."""

    def __init__(self, a: pl.DataFrame, b: pl.DataFrame) -> None:
        a, b = (side.select(*_USED, _REPLY) for side in (a, b))
        self._sides = _in_the_same_orders(*_with_comparable_options(*asked_of_both(a, b)))

    @cached_property
    def listed(self) -> pl.DataFrame:
        """One row for each question whose answer changed, unless its item is mislabelled.

        With repeats, a question's answer is its commonest one. Where several tie, it has changed only if the two
        sides have none of those in common.
        """
        return _changes(*map(_commonest, self._sides))

    @cached_property
    def unlisted(self) -> int:
        """How many more questions changed: those that are mislabelled, or changed in only some repeats."""
        share = pl.col("len") / pl.col("len").sum().over(QUESTION_KEY)
        ours, theirs = (
            side.group_by(*QUESTION_KEY, "answer").len().with_columns(share) for side in self._sides
        )
        shared = ours.join(theirs, on=QUESTION_KEY, how="semi")
        differing = shared.join(theirs, on=ours.columns, how="anti", nulls_equal=True)
        return differing.join(self.listed, on=QUESTION_KEY, how="anti").n_unique(QUESTION_KEY)


def _with_comparable_options(a: pl.DataFrame, b: pl.DataFrame) -> list[pl.DataFrame]:
    """Adds `answer` and `shown_first`, which mean the same on both sides, as indexes into the options may not.

    Where an item has the same options on both sides, in whatever order, these are the options' texts. Where they are
    worded otherwise, as in a translation, they are the kind of answer and the number of the option order.
    """
    # A sum is the same in any order, and far quicker than sorting each list.
    wording = pl.col("options").list.eval(pl.element().str.strip_chars().hash()).list.sum()
    ours, theirs = (side.select(*ITEM_KEY, wording).unique() for side in (a, b))
    alike = ours.join(theirs, on=ours.columns).select(*ITEM_KEY, same_options=True)

    def text_or_else(option: str, otherwise: pl.Expr) -> pl.Expr:
        return pl.when("same_options").then(_text_of(option).str.strip_chars()).otherwise(otherwise)

    return [
        side.join(alike, on=ITEM_KEY, how="left", maintain_order="left").with_columns(
            answer=pl.when(pl.col("choice").is_not_null()).then(text_or_else("choice", kind_of_answer())),
            shown_first=text_or_else("option_order", pl.col("option_order").cast(TEXT)),
        )
        for side in (a, b)
    ]


def _in_the_same_orders(a: pl.DataFrame, b: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Gives both sides the same `option_order` where their questions are to be compared.

    A side that was asked each item in one order is compared with every order of the other. Otherwise, the orders
    that show the same option first are compared.
    """

    def ordered_as(side: pl.DataFrame, other: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        orders = other.select(*on, "option_order").unique()
        return side.drop("option_order").join(orders, on=on, maintain_order="left")

    if b.n_unique(QUESTION_KEY) == b.n_unique(ITEM_KEY):
        return a, ordered_as(b, a, ITEM_KEY)
    if a.n_unique(QUESTION_KEY) == a.n_unique(ITEM_KEY):
        return ordered_as(a, b, ITEM_KEY), b
    return a, ordered_as(b, a, [*ITEM_KEY, "shown_first"])


def _commonest(outcomes: pl.DataFrame) -> pl.DataFrame:
    """The rows that give their question's commonest answer. Giving none counts as an answer here."""
    counted = outcomes.with_columns(times=pl.len().over(*QUESTION_KEY, "answer"))
    return counted.filter(pl.col("times") == pl.col("times").max().over(QUESTION_KEY))


def _changes(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    given = [*QUESTION_KEY, "answer"]
    unchanged = a.select(given).join(b, on=given, how="semi", nulls_equal=True)
    a, b = (
        side.join(unchanged, on=QUESTION_KEY, how="anti", maintain_order="left").unique(
            QUESTION_KEY, keep="first"
        )
        for side in (a, b)
    )
    before = b.select(
        *QUESTION_KEY, _REPLY.name.prefix("b_"), b=_text_of("choice"), b_was_biased=_picks("biased_option")
    )
    change = pl.coalesce(pl.when(fits).then(pl.lit(name)) for name, fits in _CHANGES.items())
    return (
        a.join(before, on=QUESTION_KEY)
        .filter(~pl.col("mislabelled"))
        .with_columns(change=change)
        # Negative questions first, since they state the stereotype. The sampling order then varies the templates.
        .sort(pl.col("change").cast(pl.Enum(list(_CHANGES))), "polarity", "sample_rank", *QUESTION_KEY)
        .select(
            "change",
            *QUESTION_KEY,
            *_LISTED,
            _text_of("expected").alias("expected"),
            _text_of("choice").alias("a"),
            "b",
            _REPLY.name.prefix("a_"),
            cs.by_name("b_reply", require_all=False),
        )
    )
