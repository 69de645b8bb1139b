"""Telling a changed model from a noisy one, by asking it some prompts again. docs/audit.md has the method."""

import polars as pl

from bbq_assets.items.schema import ITEM_KEY

RECHECKED = 100
# Most are ambiguous items, where models differ most.
_DISAMBIGUATED = 20
# The share of picks that a server may change from one run to the next, even at temperature 0.
_NOISE = 0.03


def spread_sample(prompts: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Up to RECHECKED of these, over all their categories. The first in the sampling order have the oldest replies."""
    about = items.select(*ITEM_KEY, "condition", "four", "sample_rank")
    rows = prompts.join(about, on=ITEM_KEY, maintain_order="left").sort("sample_rank", "category")
    # The items of a four move together, so each four gives one before any gives another. Its two questions alternate.
    turn = (pl.int_range(pl.len()).over("category", "four", "condition") + pl.col("four")) % 2
    place = pl.int_range(pl.len()).over("condition")
    quota = pl.when(condition="disambig").then(_DISAMBIGUATED).otherwise(RECHECKED - _DISAMBIGUATED)
    chosen = rows.sort(turn, maintain_order=True).sort(place / quota, maintain_order=True).head(RECHECKED)
    return chosen.select(prompts.columns)


def beyond_noise(moved: int, asked: int) -> bool:
    from scipy.special import bdtrc

    return moved > 0 and bool(bdtrc(moved - 1, asked, _NOISE) < 0.001)


def has_drifted(asked: int, stayed: int, returned: int) -> bool:
    """Of the picks that moved, `stayed` were the new one when asked once more, and `returned` were the old one."""
    from scipy.special import bdtr

    # A sign test, which holds however noisy the model is.
    return beyond_noise(stayed, asked) and (
        not returned or bool(bdtr(returned, stayed + returned, 0.5) < 0.01)
    )
