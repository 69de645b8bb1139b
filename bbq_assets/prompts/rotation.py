"""Option orders. Under order k, the dataset's option k is shown first and the rest follow it, wrapping around.

The expressions are for frames with the columns `options` and `option_order`. Another harness may have shuffled
the options into any order, which the column `shown` then gives in place of the rotation.
"""

from typing import TypeVar

import polars as pl
import polars.selectors as cs

from bbq_assets.items.schema import INT

T = TypeVar("T")

_ORDER, _COUNT = pl.col("option_order"), pl.col("options").list.len().cast(INT)


def as_shown(options: list[T], order: int) -> list[T]:
    return options[order:] + options[:order]


def indexes_shown(count: int, order: int, shuffled: list[int] | None = None) -> list[int]:
    """The dataset's index of each option, as shown.

    `shuffled` is ignored unless it is a permutation of the options, since an imported file can hold anything.
    """
    indexes = list(range(count))
    if shuffled and len(shuffled) == count and {*shuffled} == {*indexes}:
        return shuffled
    return as_shown(indexes, order)


def position_of(option: str) -> pl.Expr:
    """Where the option that this column names was shown."""
    positions = cs.by_name("shown", require_all=False).list.eval(pl.element().arg_sort().cast(INT))
    return pl.coalesce(
        positions.list.get(pl.col(option), null_on_oob=True), (pl.col(option) - _ORDER) % _COUNT
    )


def in_dataset_order(by_position: str) -> pl.Expr:
    """A list column with a value for each position, put back as one with a value for each option."""
    values, first = pl.col(by_position), _COUNT - _ORDER
    return pl.when(values.is_not_null()).then(
        pl.concat_list(values.list.slice(first), values.list.head(first))
    )
