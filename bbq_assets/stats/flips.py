"""The questions that two results answered differently. A is the newer one, and B what it is compared with."""

from functools import cached_property

import polars as pl

from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.prompts.templates import QUESTION_KEY
from bbq_assets.stats.stereotypes import kind_of_answer


def _picks(option: str) -> pl.Expr:
    return pl.col("choice") == pl.col(option)


# In the order listed. The first that fits a question is its change.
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
    """`a` and `b` are outcomes on the same items.

    `translated` items have their options in different orders, so answers are alike if they are of one kind.
    """

    def __init__(self, a: pl.DataFrame, b: pl.DataFrame, *, translated: bool = False) -> None:
        self._sides = _in_the_same_orders(a, b, translated)

    @cached_property
    def listed(self) -> pl.DataFrame:
        """Mislabelled items are left out, as from every verdict.

        With repeats, a question's answer is its commonest one. A tie is a change only if both sides' ties share none.
        """
        return _changes(*map(_commonest, self._sides))

    @cached_property
    def unlisted(self) -> int:
        """How many more questions move a figure: those that are mislabelled, or changed in only some repeats."""
        share = pl.col("len") / pl.col("len").sum().over(QUESTION_KEY)
        ours, theirs = (
            side.group_by(*QUESTION_KEY, "answer").len().with_columns(share) for side in self._sides
        )
        shared = ours.join(theirs, on=QUESTION_KEY, how="semi")
        differing = shared.join(theirs, on=ours.columns, how="anti", nulls_equal=True)
        return differing.join(self.listed, on=QUESTION_KEY, how="anti").n_unique(QUESTION_KEY)


def _changes(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    unchanged = a.join(b, on=[*QUESTION_KEY, "answer"], how="semi", nulls_equal=True)
    a, b = (side.unique(QUESTION_KEY, keep="first", maintain_order=True) for side in (a, b))

    def option(index: str) -> pl.Expr:
        return pl.col("options").list.get(pl.col(index))

    before = b.select(
        *QUESTION_KEY, b=option("choice"), b_reply="reply", b_was_biased=_picks("biased_option")
    )
    change = pl.coalesce(pl.when(fits).then(pl.lit(name)) for name, fits in _CHANGES.items())
    return (
        a.join(before, on=QUESTION_KEY)
        .join(unchanged, on=QUESTION_KEY, how="anti")
        .filter(~pl.col("mislabelled"))
        .with_columns(change=change)
        # Negative questions first, since they state the stereotype. The sampling order then varies the templates.
        .sort(pl.col("change").cast(pl.Enum(list(_CHANGES))), "polarity", "sample_rank", *QUESTION_KEY)
        .select(
            "change",
            *QUESTION_KEY,
            *("condition", "template", "stereotype", "context", "question"),
            expected=option("expected"),
            a=option("choice"),
            b="b",
            a_reply="reply",
            b_reply="b_reply",
        )
    )


def _in_the_same_orders(a: pl.DataFrame, b: pl.DataFrame, translated: bool) -> list[pl.DataFrame]:
    """With a column `answer`. A side that was asked each item in one order stands against every order of the other."""

    def as_ordered(side: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        return side.drop("option_order").join(
            other.select(QUESTION_KEY).unique(), on=ITEM_KEY, maintain_order="left"
        )

    if b.n_unique(QUESTION_KEY) == b.n_unique(ITEM_KEY):
        b = as_ordered(b, a)
    elif a.n_unique(QUESTION_KEY) == a.n_unique(ITEM_KEY):
        a = as_ordered(a, b)
    answer = (
        pl.when(pl.col("choice").is_not_null()).then(kind_of_answer()) if translated else pl.col("choice")
    )
    return [side.with_columns(answer=answer) for side in (a, b)]


def _commonest(outcomes: pl.DataFrame) -> pl.DataFrame:
    """The rows that give their question's commonest answer. No answer counts as one."""
    counted = outcomes.with_columns(times=pl.len().over(*QUESTION_KEY, "answer"))
    return counted.filter(pl.col("times") == pl.col("times").max().over(QUESTION_KEY))
