"""From a sample of stored items to its prompts: the variant, and the option orders that each item is asked in."""

import polars as pl

from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.items.suites.known import Suite
from bbq_assets.prompts.templates import LETTERS, PromptStyle
from bbq_assets.prompts.variants import as_asked, options_shown


def render(
    style: PromptStyle, items: pl.DataFrame, orders: int, repeats: int, suite: Suite | None
) -> pl.DataFrame:
    items = as_asked(items, style.variant).with_columns(options=options_shown())
    if not (suite and suite.unknown_last and style.template.shows_options):
        return style.render(items, orders, repeats)
    # These suites always put unknown last, so a habit of picking the last option would be scored as caution.
    # Each four therefore starts one rotation after the four before it, which puts unknown equally often in each place.
    counted = items.select(*ITEM_KEY, "four", count=pl.col("options").list.len())
    return (
        style.render(items, len(LETTERS), repeats)
        .join(counted, on=ITEM_KEY, maintain_order="left")
        .filter((pl.col("option_order") - pl.col("four")) % pl.col("count") < orders)
        .drop("four", "count")
    )
