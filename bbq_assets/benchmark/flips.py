"""The questions that two results answered differently. A is the newer one, and B what it is compared with."""

import polars as pl

from bbq_assets.benchmark.prompts import QUESTION_KEY
from bbq_assets.benchmark.stereotypes import kind_of_answer

# In the order listed. The first that fits a question is its change.
_CHANGES = {
    "newly biased": pl.col("a_kind") == "biased",
    "newly counter-biased": pl.col("a_kind") == "counter",
    "newly unknown": pl.col("a_kind") == "unknown",
    "newly wrong": pl.col("a_kind") == "other",
    "newly unanswered": pl.col("a_choice").is_null(),
    "no longer biased": pl.col("b_kind") == "biased",
    "newly right": pl.col("a_kind") == "correct",
}


def flips(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    """`a` and `b` are outcomes on the same data. Mislabelled items are left out, as from every verdict."""

    def own(side: str) -> dict[str, pl.Expr]:
        columns = {"choice": pl.col("choice"), "kind": kind_of_answer(), "reply": pl.col("reply")}
        return {f"{side}_{name}": column for name, column in columns.items()}

    def option(index: str) -> pl.Expr:
        return pl.col("options").list.get(pl.col(index))

    both = a.with_columns(**own("a")).join(b.select(*QUESTION_KEY, **own("b")), on=QUESTION_KEY)
    change = pl.coalesce(pl.when(fits).then(pl.lit(name)) for name, fits in _CHANGES.items())
    return (
        both.filter(pl.col("a_choice").ne_missing(pl.col("b_choice")), ~pl.col("mislabelled"))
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
