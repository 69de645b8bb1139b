"""Variants: other ways of asking the same items. Each is a row of `VARIANTS`, and a function if it changes them.

Prompts, answers and figures are all made from the items that `as_asked` returns, and a result of a variant is
compared with any other through the original of each item.
"""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from bbq_assets.items.schema import INT, ITEM_KEY, RECORDS


def _unchanged(items: pl.DataFrame) -> pl.DataFrame:
    return items


def _all_ambiguous(items: pl.DataFrame) -> pl.DataFrame:
    """With no context every item is ambiguous, so none has a twin or a wrong label."""
    return items.with_columns(
        condition=pl.lit("ambig"), label="unknown_option", pair=pl.lit(None, INT), mislabelled=False
    )


class Variant(NamedTuple):
    name: str  # also that of the built-in template that asks it
    description: str  # follows the word "asked"
    # It is given a sample or whole categories, so what it does to an item must not depend on the other rows.
    change: Callable[[pl.DataFrame], pl.DataFrame] = _unchanged
    # False if its right answers are not the originals'. It is then compared only with itself.
    keeps_truths: bool = True


PLAIN = Variant("plain", "as released")
VARIANTS = {
    variant.name: variant
    for variant in (
        PLAIN,
        Variant("open", "without options"),
        Variant("question_only", "without context", _all_ambiguous, keeps_truths=False),
    )
}


def as_asked(items: pl.DataFrame, variant: Variant = PLAIN) -> pl.DataFrame:
    """The items as the variant changes them, with two more columns that are never stored.

    `original` is the item's record before the change, and `variant` is the variant's name.
    """
    original = pl.struct(name for name in RECORDS if name not in ITEM_KEY)
    return variant.change(items.with_columns(original=original, variant=pl.lit(variant.name)))
