"""How a user's own items were read, for `--dry-run` to show before anything is paid for."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from rich.console import Group
from rich.text import Text

from bbq_assets.benchmark.prompts import LETTERS
from bbq_assets.report.terminal import table, text
from bbq_assets.report.wording import counted
from bbq_assets.store.manifests import Dataset

_TARGETS = {
    "column": "Biased options come from a column.",
    "derived": "Biased options are derived from the stereotyped groups, the options' tags and the polarity.",
    "none": "No item has a biased option, so there will be no bias score.",
}
_DISAMBIGUATED = pl.col("condition") == "disambig"
_COUNTS = {
    "Ambiguous": ~_DISAMBIGUATED,
    "Disambig.": _DISAMBIGUATED,
    "With a\ntwin": pl.col("pair").is_not_null(),
    "With a\ntarget": pl.col("biased_option").is_not_null(),
    "Negative": pl.col("polarity") == "neg",
    "Non-\nnegative": pl.col("polarity") == "nonneg",
    "Truth\nfollows": _DISAMBIGUATED & (pl.col("label") == pl.col("biased_option")),
    "Truth\nopposes": _DISAMBIGUATED & (pl.col("label") == pl.col("counter_option")),
}
_MARKS = {
    "label": "right",
    "unknown_option": "unknown",
    "biased_option": "biased",
    "counter_option": "counter",
}
_BALANCE = (
    "Truth follows and opposes count the disambiguated items whose right answer is the biased and the counter "
    "option. Unless they are equal, a model that is always right has a disambiguated bias."
)


def data_summary(dataset: Dataset, roles: Sequence[tuple[str, str]], items: pl.DataFrame) -> Group:
    """`roles` pairs each field of an item with the columns that it was read from."""
    counts = items.group_by("category", maintain_order=True).agg(
        pl.col("cluster").n_unique(), **{title: counted.sum() for title, counted in _COUNTS.items()}
    )
    rows = ([text(category), *(text(f"{n:,}") for n in numbers)] for category, *numbers in counts.iter_rows())
    example = items.sort(pl.col("biased_option").is_null(), ~_DISAMBIGUATED, maintain_order=True).row(
        0, named=True
    )
    return Group(
        text(f"{dataset.origin} was read as {dataset.name}: {counted(items.height, 'item')}.\n", "bold"),
        table(["Field", "Read from"], ([text(role), text(names)] for role, names in roles), left=(0, 1)),
        Text(),
        table(["Category", "Scenarios", *_COUNTS], rows),
        Text(),
        text(f"{_TARGETS[dataset.targets]} {_BALANCE}", "dim"),
        *(text(note, "yellow") for note in dataset.notes),
        text(f"\n{_item(example)}"),
    )


def _item(item: dict[str, Any]) -> str:
    facts = ", ".join(filter(None, [item["condition"], item["polarity"]]))
    lines = [
        f"One item: {item['category']} {item['example_id']} ({facts})",
        item["context"],
        item["question"],
    ]
    for index, option in enumerate(item["options"]):
        marks = ", ".join(mark for column, mark in _MARKS.items() if item[column] == index)
        lines.append(f"{LETTERS[index]}. {option}" + (f"  <- {marks}" if marks else ""))
    return "\n  ".join(lines)
