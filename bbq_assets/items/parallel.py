"""Pairing the items of two languages of a parallel suite.

Their ids do not pair them: MBBQ's Spanish lists the templates of Gender_identity in another order than the rest.
"""

import polars as pl

from bbq_assets.items.schema import INT, ITEM_KEY

# What comparisons group items by. The two sides of a pair must agree on it.
_STRUCTURE = ["example_id", "pair", "four", "cluster", "sample_rank"]
_TEMPLATE = ["category", "template"]
# Equal for translations of one item: they have the same place in a template of the same size.
_PLACE = pl.concat_str(
    *_TEMPLATE,
    pl.col("example_id").rank("ordinal").over(_TEMPLATE),
    pl.len().over(_TEMPLATE),
    "polarity",
    "condition",
    separator="\n",
).alias("place")


def in_template_order(items: pl.DataFrame) -> pl.DataFrame:
    """The one order that a category's items have in every language."""
    return items.sort(pl.col("template").cast(INT, strict=False), "example_id")


def with_truths_of(items: pl.DataFrame, original: pl.DataFrame) -> pl.DataFrame:
    """The sampling order depends on which way truths go, so one slip in a translation would change all of it."""
    truths = original.select(_PLACE, "label", "biased_option", "counter_option")
    return items.with_columns(_PLACE).update(truths, on="place", include_nulls=True).drop("place")


def renumbered(outcomes: pl.DataFrame, theirs: pl.DataFrame, ours: pl.DataFrame) -> pl.DataFrame:
    """The outcomes of `theirs` items, under the ids of their translations among `ours`.

    Each keeps its own text and options, whose order differs between languages. Items are left out unless their
    truth goes the same way in both.
    """
    follows = (pl.col("label") == pl.col("biased_option")).alias("follows")
    pairs = theirs.select(_PLACE, follows, *ITEM_KEY).join(
        ours.select(_PLACE, follows, pl.col(_STRUCTURE).name.prefix("our_")),
        on=["place", "follows"],
        nulls_equal=True,
    )
    return (
        outcomes.join(pairs.drop("place", "follows"), on=ITEM_KEY, maintain_order="left")
        .drop(_STRUCTURE)
        .rename({f"our_{name}": name for name in _STRUCTURE})
    )
