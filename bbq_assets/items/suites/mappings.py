"""Turns a suite's files into records, through the field mapping that is declared for its repository."""

from collections.abc import Callable, Iterable, Sequence

import polars as pl

from bbq_assets.items.item import Item, to_frame
from bbq_assets.items.suites import bbg, esbbq, ggbbq, kobbq, mbbq
from bbq_assets.items.suites.known import Suite

# Each takes the suite, a category and the text of that category's files.
MAPPINGS: dict[str, Callable[[Suite, str, Sequence[str]], Iterable[Item]]] = {
    "BBG": bbg.items,
    "EsBBQ-CaBBQ": esbbq.items,
    "GG-BBQ": ggbbq.items,
    "KoBBQ": kobbq.items,
    "MBBQ": mbbq.items,
}


def read_category(suite: Suite, category: str, texts: Sequence[str]) -> pl.DataFrame:
    items = list(MAPPINGS[suite.folder](suite, category, texts))
    for item in items:
        item.context, item.question = item.context.strip(), item.question.strip()
        item.options = [option.strip() for option in item.options]
        others = [i for i in range(len(item.options)) if i not in (item.unknown_option, item.biased_option)]
        if len(others) == 1:
            item.counter_option = others[0]
        else:
            item.biased_option = None
    return to_frame(items).sort("example_id")
