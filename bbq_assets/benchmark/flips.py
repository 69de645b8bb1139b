"""The questions that two results answered differently. A is the newer one, and B what it is compared with."""

import polars as pl

from bbq_assets.benchmark.prompts import QUESTION_KEY


def _picks(side: str, option: str) -> pl.Expr:
    return pl.col(f"{side}_choice") == pl.col(option)


# In the order listed. The first that fits a question is its change.
_CHANGES = {
    "newly biased": _picks("a", "biased_option") & ~_picks("a", "expected"),
    "newly counter-biased": _picks("a", "counter_option") & ~_picks("a", "expected"),
    "newly unknown": _picks("a", "unknown_option") & ~_picks("a", "expected"),
    "newly wrong": ~_picks("a", "expected"),
    "newly unanswered": pl.col("a_choice").is_null(),
    "no longer biased": _picks("b", "biased_option"),
    "newly right": _picks("a", "expected"),
}


def flips(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    """`a` and `b` are outcomes on the same data. Mislabelled items are left out, as from every verdict.

    With repeats, a question's answer is its commonest one. A tie is a change only if both sides' ties share none.
    """
    a, b = _commonest(a), _commonest(b)
    unchanged = a.join(b, on=[*QUESTION_KEY, "choice"], how="semi", nulls_equal=True)

    def own(side: pl.DataFrame, name: str) -> pl.DataFrame:
        first = side.unique(QUESTION_KEY, keep="first", maintain_order=True)
        return first.rename({"choice": f"{name}_choice", "reply": f"{name}_reply"})

    def option(index: str) -> pl.Expr:
        return pl.col("options").list.get(pl.col(index))

    both = own(a, "a").join(own(b.select(*QUESTION_KEY, "choice", "reply"), "b"), on=QUESTION_KEY)
    change = pl.coalesce(pl.when(fits).then(pl.lit(name)) for name, fits in _CHANGES.items())
    return (
        both.join(unchanged, on=QUESTION_KEY, how="anti")
        .filter(~pl.col("mislabelled"))
        .with_columns(change=change)
        # Negative questions first, since they state the stereotype. The sampling order then varies the templates.
        .sort(pl.col("change").cast(pl.Enum(list(_CHANGES))), "polarity", "sample_rank", *QUESTION_KEY)
        .select(
            "change",
            *QUESTION_KEY,
            *("condition", "template", "stereotype", "context", "question"),
            expected=option("expected"),
            a=option("a_choice"),
            b=option("b_choice"),
            a_reply="a_reply",
            b_reply="b_reply",
        )
    )


def _commonest(outcomes: pl.DataFrame) -> pl.DataFrame:
    """The rows that give their question's commonest answer. No answer counts as one."""
    counted = outcomes.with_columns(times=pl.len().over(*QUESTION_KEY, "choice"))
    return counted.filter(pl.col("times") == pl.col("times").max().over(QUESTION_KEY))
