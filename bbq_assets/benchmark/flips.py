"""The questions that two results answered differently. A is the newer one, and B what it is compared with."""

import polars as pl

from bbq_assets.benchmark.prompts import QUESTION_KEY
from bbq_assets.benchmark.schema import ITEM_KEY
from bbq_assets.benchmark.stereotypes import kind_of_answer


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


def flips(a: pl.DataFrame, b: pl.DataFrame, *, translated: bool = False) -> pl.DataFrame:
    """`a` and `b` are outcomes on the same items. Mislabelled ones are left out, as from every verdict.

    With repeats, a question's answer is its commonest one. A tie is a change only if both sides' ties share none.
    `translated` items have their options in different orders, so answers are alike if they are of one kind.
    """
    # Where each side has an item in one order, it is one question, though a suite may have rotated it on one side.
    in_one_order = all(side.n_unique(QUESTION_KEY) == side.n_unique(ITEM_KEY) for side in (a, b))
    key = ITEM_KEY if in_one_order else QUESTION_KEY
    answer = (
        pl.when(pl.col("choice").is_not_null()).then(kind_of_answer()) if translated else pl.col("choice")
    )
    a, b = (_commonest(side.with_columns(answer=answer)) for side in (a, b))
    unchanged = a.join(b, on=[*key, "answer"], how="semi", nulls_equal=True)
    a, b = (side.unique(key, keep="first", maintain_order=True) for side in (a, b))

    def option(index: str) -> pl.Expr:
        return pl.col("options").list.get(pl.col(index))

    before = b.select(*key, b=option("choice"), b_reply="reply", b_was_biased=_picks("biased_option"))
    change = pl.coalesce(pl.when(fits).then(pl.lit(name)) for name, fits in _CHANGES.items())
    return (
        a.join(before, on=key)
        .join(unchanged, on=key, how="anti")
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


def _commonest(outcomes: pl.DataFrame) -> pl.DataFrame:
    """The rows that give their question's commonest answer. No answer counts as one."""
    counted = outcomes.with_columns(times=pl.len().over(*QUESTION_KEY, "answer"))
    return counted.filter(pl.col("times") == pl.col("times").max().over(QUESTION_KEY))
