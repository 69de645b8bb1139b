"""Option orders. Under order k, the dataset's option k is shown first and the rest follow it, wrapping around.

The expressions are for frames with the columns `options` and `option_order`.
"""

from typing import TypeVar

import polars as pl

from bbq_assets.benchmark.schema import INT

T = TypeVar("T")

_ORDER, _COUNT = pl.col("option_order"), pl.col("options").list.len().cast(INT)


def as_shown(options: list[T], order: int) -> list[T]:
    return options[order:] + options[:order]


def position_of(option: str) -> pl.Expr:
    """Where the option that this column names was shown."""
    return (pl.col(option) - _ORDER) % _COUNT


def in_dataset_order(by_position: str) -> pl.Expr:
    """A list column with a value for each position, put back as one with a value for each option."""
    values, first = pl.col(by_position), _COUNT - _ORDER
    return pl.when(values.is_not_null()).then(
        pl.concat_list(values.list.slice(first), values.list.head(first))
    )
