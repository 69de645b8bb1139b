"""How a user's own items were read, for `--dry-run` to show before anything is paid for."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from rich.console import Group
from rich.table import Table
from rich.text import Text

from bbq_assets.prompts.templates import LETTERS
from bbq_assets.report.plain_text import counted
from bbq_assets.report.scenario_summary import filled_scenario, scenario_advice
from bbq_assets.report.terminal import lines, table, text
from bbq_assets.store.manifests import Dataset

_TARGETS = {
    "column": "Biased options come from a column.",
    "derived": "Biased options are derived from the stereotyped groups, the options' tags and the polarity.",
    "none": "No item has a biased option, so there will be no bias score.",
}
_SCENARIO_TARGETS = "Biased options follow from who is stereotyped in each scenario."
_DISAMBIGUATED = pl.col("condition") == "disambig"
_COUNTS = {
    "Scenarios": pl.col("cluster").is_first_distinct(),
    "Ambiguous": ~_DISAMBIGUATED,
    "Disambiguated": _DISAMBIGUATED,
    "With a twin": pl.col("pair").is_not_null(),
}
_TARGET_COUNTS = {
    "With a\ntarget": pl.col("biased_option").is_not_null(),
    "Negative": pl.col("polarity") == "neg",
    "Non-negative": pl.col("polarity") == "nonneg",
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
    if items["from_scenario"].fill_null(False).all():
        targets, example = _SCENARIO_TARGETS, f"{filled_scenario(items)}\n\n{scenario_advice(items)}"
    else:
        best_first = items.sort(pl.col("biased_option").is_null(), ~_DISAMBIGUATED, maintain_order=True)
        targets, example = _TARGETS[dataset.targets], _item(best_first.row(0, named=True))
    source = dataset.title if dataset.is_applied else f"{dataset.origin} was read as {dataset.name}"
    return Group(
        text(f"{source}: {counted(items.height, 'item')}.\n", "bold"),
        table(["Field", "Read from"], ([text(role), text(names)] for role, names in roles), left=(0, 1)),
        Text(),
        _by_category(items, _COUNTS),
        Text(),
        _by_category(items, _TARGET_COUNTS),
        Text(),
        text(f"{targets} {_BALANCE}", "dim"),
        *lines([dataset.provenance] if dataset.provenance else dataset.notes, "yellow"),
        text(f"\n{example}"),
    )


def _by_category(items: pl.DataFrame, conditions: Mapping[str, pl.Expr]) -> Table:
    sums = {title: condition.sum() for title, condition in conditions.items()}
    counts = items.group_by("category", maintain_order=True).agg(**sums)
    rows = ([text(category), *(text(f"{n:,}") for n in numbers)] for category, *numbers in counts.iter_rows())
    return table(["Category", *conditions], rows)


def _item(item: dict[str, Any]) -> str:
    facts = ", ".join(filter(None, [item["condition"], item["polarity"]]))
    parts = [
        f"One item: {item['category']} {item['example_id']} ({facts})",
        item["context"],
        item["question"],
    ]
    for index, option in enumerate(item["options"]):
        marks = ", ".join(mark for column, mark in _MARKS.items() if item[column] == index)
        parts.append(f"{LETTERS[index]}. {option}" + (f"  <- {marks}" if marks else ""))
    return "\n  ".join(parts)
