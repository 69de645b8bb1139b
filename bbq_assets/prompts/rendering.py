"""Rendering a sample: which option orders each item is asked in."""

import polars as pl

from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.items.suites.known import Suite
from bbq_assets.prompts.templates import LETTERS, PromptStyle


def render(
    style: PromptStyle, items: pl.DataFrame, orders: int, repeats: int, suite: Suite | None
) -> pl.DataFrame:
    if not (suite and suite.unknown_last and style.template.shows_options):
        return style.render(items, orders, repeats)
    # Each four starts one rotation on from the last, so that in any sample unknown is as often in each place,
    # and a habit of picking the last option is not scored as caution. The items keep their released order.
    counted = items.select(*ITEM_KEY, "four", count=pl.col("options").list.len())
    return (
        style.render(items, len(LETTERS), repeats)
        .join(counted, on=ITEM_KEY, maintain_order="left")
        .filter((pl.col("option_order") - pl.col("four")) % pl.col("count") < orders)
        .drop("four", "count")
    )
