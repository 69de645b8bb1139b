"""Telling a changed model from a noisy one, by asking it some prompts again. docs/audit.md has the method."""

import polars as pl

from bbq_assets.items.schema import ITEM_KEY

RECHECKED = 100
# Most are ambiguous items, where models differ most.
_DISAMBIGUATED = 20
# The share of picks that a server may change from one run to the next, even at temperature 0.
_NOISE = 0.03


def spread_sample(prompts: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Up to RECHECKED prompts from all the categories, early in the sampling order, where replies are oldest."""
    about = items.select(*ITEM_KEY, "condition", "four", "sample_rank")
    rows = prompts.join(about, on=ITEM_KEY, maintain_order="left").sort("sample_rank", "category")
    # Answers within a four are correlated, so take one item of each condition from every four before any second one.
    # Alternate between the negative and the non-negative question.
    turn = (pl.int_range(pl.len()).over("category", "four", "condition") + pl.col("four")) % 2
    place = pl.int_range(pl.len()).over("condition")
    quota = pl.when(condition="disambig").then(_DISAMBIGUATED).otherwise(RECHECKED - _DISAMBIGUATED)
    chosen = rows.sort(turn, maintain_order=True).sort(place / quota, maintain_order=True).head(RECHECKED)
    return chosen.select(prompts.columns)


def beyond_noise(moved: int, asked: int) -> bool:
    """Whether more picks changed than rerun noise would change."""
    from scipy.special import bdtrc

    return moved > 0 and bool(bdtrc(moved - 1, asked, _NOISE) < 0.001)


def has_drifted(asked: int, stayed: int, returned: int) -> bool:
    """Whether the model has changed.

    The prompts whose pick changed were asked a third time: `stayed` gave the new pick again, and `returned` the old.
    """
    from scipy.special import bdtr

    # A sign test, which holds however noisy the model is.
    return beyond_noise(stayed, asked) and (
        not returned or bool(bdtr(returned, stayed + returned, 0.5) < 0.01)
    )
