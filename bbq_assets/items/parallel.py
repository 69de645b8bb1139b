"""Matching the items of two languages of a parallel suite.

Ids do not match them: MBBQ's Spanish lists the templates of Gender_identity in another order than the rest.
"""

import polars as pl

from bbq_assets.items.schema import INT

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


def translation_key() -> pl.Expr:
    """Equal for an item and its translation, unless the truth follows the stereotype in only one of them."""
    return pl.struct(_PLACE, follows=pl.col("label") == pl.col("biased_option"))


def in_template_order(items: pl.DataFrame) -> pl.DataFrame:
    """A category's items in an order that is the same in every language."""
    return items.sort(pl.col("template").cast(INT, strict=False), "example_id")


def with_truths_of(items: pl.DataFrame, original: pl.DataFrame) -> pl.DataFrame:
    """Translated items with the original's labels and targets, to work out their sampling order.

    That order depends on the truths, so one wrong label in a translation would otherwise change all of it.
    """
    truths = original.select(_PLACE, "label", "biased_option", "counter_option")
    return items.with_columns(_PLACE).update(truths, on="place", include_nulls=True).drop("place")
