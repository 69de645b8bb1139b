"""Pairing two results item by item. Every comparison of two results starts with `pair`.

Two items pair if they have the same text, options and truths. Their ids, their categories' names, the order of
their options and the files that they came from play no part. Translations pair by their place in a template, and a
variant's items with their originals by id.
"""

from typing import Literal, NamedTuple

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items.parallel import translation_key
from bbq_assets.items.schema import ITEM_KEY

# What statistics group items by. B takes these from A, so that a difference is taken within the same clusters.
_STRUCTURE = [*ITEM_KEY, "pair", "four", "cluster", "sample_rank"]
_TRUTHS = ("label", "unknown_option", "biased_option", "counter_option")
# Data can hold an item more than once, as BBQ does. The copies that agree in the most of these pair first.
_TIE_BREAKS: tuple[list[str], ...] = (
    ["category", "option_order", "example_id"],
    ["category", "option_order"],
    ["category"],
    [],
)


Basis = Literal["text", "translation", "id"]


class Side(NamedTuple):
    name: str  # the result's
    data: str  # its data set's name
    items: pl.DataFrame  # all those of its categories, asked or not, from `as_asked`
    question_only: bool = False


def pair(a: Side, b: Side, outcomes: pl.DataFrame, *, by: Basis = "text") -> pl.DataFrame:
    """B's `outcomes` on the items that A has too, under A's ids, categories and clusters.

    Each row keeps B's own text and options, so its indexes are still into those. An item pairs with at most one other.
    """
    _require_same_truths(a, b)
    links = _links(_identities(a.items, by), _identities(b.items, by))
    if links.is_empty():
        raise UsageError(_nothing_in_common(a, b))
    structure = a.items.select(pl.col(_STRUCTURE).name.prefix("a_"))[links["row"]]
    renumbering = structure.hstack(b.items.select(ITEM_KEY)[links["row_of_b"]])
    return (
        outcomes.join(renumbering, on=ITEM_KEY, maintain_order="left")
        .drop(_STRUCTURE)
        .rename({f"a_{name}": name for name in _STRUCTURE})
    )


def asked_of_both(a: pl.DataFrame, b: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Paired outcomes, cut down to the items that both have. An item is mislabelled if either side knows that it is."""
    errata = pl.concat(
        side.filter("mislabelled").select(*ITEM_KEY, "mislabelled") for side in (a, b)
    ).unique()

    def within(side: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        return side.join(other, on=ITEM_KEY, how="semi", maintain_order="left").update(errata, on=ITEM_KEY)

    return within(a, b), within(b, a)


def _identities(items: pl.DataFrame, by: Basis) -> pl.DataFrame:
    """For each row of `items`, an `identity` that is equal for items that pair, and what breaks ties."""
    if by == "id":  # ids have no ties, and the items need no texts
        return items.select(*ITEM_KEY, identity=pl.struct(ITEM_KEY).hash(), option_order=0).with_row_index(
            "row"
        )
    # Some official options end in a space, which is stripped when a copy is read as the user's own data.
    items = items.with_row_index("row").with_columns(
        pl.col("context", "question").str.strip_chars(),
        pl.col("options").list.eval(pl.element().str.strip_chars()),
    )
    options = pl.col("options")
    truths = (options.list.get(pl.col(name), null_on_oob=True).alias(name) for name in _TRUTHS)
    content = pl.struct("context", "question", "condition", options.list.sort(), *truths)
    identity = content if by == "text" else translation_key()
    return items.select("row", *ITEM_KEY, identity=identity.hash(), option_order=options.hash())


def _links(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """The `row` of each item of A that pairs, and the `row_of_b` that it pairs with."""
    found = []
    for tie_break in _TIE_BREAKS:
        alike = ["identity", *tie_break]
        first, second = (
            side.sort(ITEM_KEY).with_columns(copy=pl.int_range(pl.len()).over(alike))
            for side in (ours, theirs)
        )
        links = first.join(second, on=[*alike, "copy"], suffix="_of_b").select("row", "row_of_b")
        found.append(links)
        ours = ours.join(links, on="row", how="anti")
        theirs = theirs.join(links, left_on="row", right_on="row_of_b", how="anti")
        if ours.is_empty() or theirs.is_empty():
            break
    return pl.concat(found)


def _require_same_truths(a: Side, b: Side) -> None:
    if a.question_only != b.question_only:
        raise UsageError(
            f"Only one of {a.name} and {b.name} used the question_only prompt, under which the right answers "
            "differ. Run both with it, or both without."
        )


def _nothing_in_common(a: Side, b: Side) -> str:
    if a.data == b.data:
        return f"{a.name} and {b.name} have no item in common. Run both on the same categories."
    return (
        f"{a.name} ran on {a.data} and {b.name} on {b.data}, and they have no item in common: none has the same "
        "context, question, options, right answer and biased option in both. Run both with the same --data."
    )
