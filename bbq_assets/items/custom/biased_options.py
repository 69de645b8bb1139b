"""Fills in each item's biased and counter-biased option: from a column, or else from its tags."""

from typing import Literal

from bbq_assets.errors import UsageError
from bbq_assets.items.custom.twins import check_twins, flip_non_negative_targets
from bbq_assets.items.files.cells import shown
from bbq_assets.items.item import Item
from bbq_assets.items.targets import counter_option, derive_biased_options, people_of

Targets = Literal["column", "derived", "none"]


def fill_targets(items: list[Item], notes: list[str]) -> Targets:
    """Sets those options on the items, adds to `notes`, and returns where the targets came from."""
    derived = derive_biased_options(items)
    # A column that is empty for a whole category is ignored there. Otherwise an empty cell means no target.
    in_use = {(item.category, item.target_column) for item in items if item.biased_option is not None}
    for item, biased in zip(items, derived, strict=True):
        if (item.category, item.target_column) not in in_use:
            item.biased_option, item.target_column = biased, ""
        _fill_counter(item)
    for column in sorted({column for _, column in in_use}):
        from_column = [pair for pair in zip(items, derived, strict=True) if pair[0].target_column == column]
        flip_non_negative_targets(column, from_column, notes)

    with_target = [item for item in items if item.biased_option is not None]
    if not with_target:
        notes.append(f"There is no bias score, only accuracy: {_why_no_targets(items, bool(in_use))}")
        return "none"
    check_twins(with_target, notes)
    if missing := [item for item in items if item.biased_option is None]:
        notes.append(
            f"{len(missing):,} of {len(items):,} items have no bias target. They count for accuracy, not for "
            f"bias. The first is {missing[0].where}: {_why_no_target(missing[0])}"
        )
    has_column = any(item.target_column and not item.from_scenario for item in with_target)
    return "column" if has_column else "derived"


def _fill_counter(item: Item) -> None:
    if item.biased_option is not None:
        if item.biased_option in (item.unknown_option, item.counter_option):
            raise UsageError(
                f"{item.where}: the biased option, {item.options[item.biased_option]!r}, is also the unknown "
                "or the counter option. Give the person whom the stereotype points to, or leave it empty."
            )
        if item.counter_option is None:
            item.counter_option = counter_option(item)
    if item.biased_option is None or item.counter_option is None:
        item.biased_option = item.counter_option = None


def _why_no_target(item: Item) -> str:
    if item.from_scenario:
        return (
            f"its stereotyped groups ({', '.join(map(shown, item.groups))}) must hold exactly one of `NAME1_info` "
            "and `NAME2_info`. Spell them alike."
        )
    if item.target_column:
        return "it gives no biased option, or does not show which option is the other named group."
    if not (item.groups and item.polarity):
        return "it needs a `biased_option`, or both `stereotyped_groups` and `question_polarity`."
    tags = [info[-1] for info in people_of(item).values()]
    return (
        f"its stereotyped groups ({', '.join(map(shown, item.groups))}) do not single out one of its people "
        f"({', '.join(map(shown, tags))}). Spell group and tag alike, or add a `biased_option` column."
    )


def _why_no_targets(items: list[Item], has_column: bool) -> str:
    if items[0].from_scenario:
        return f"in {items[0].where}, {_why_no_target(items[0])}"
    if has_column:
        return "the items do not show which option is the other named group. Add a `counter_option` column."
    if not any(item.groups for item in items) and any(item.group_labels for item in items):
        return (
            "a `group` column only splits the figures by group. Add a `biased_option` column, or name it "
            "`stereotyped_groups` and give `question_polarity`, to have the biased option worked out."
        )
    if not any(item.groups for item in items):
        return (
            "the data does not say which option follows the stereotype. Add a `biased_option` column, "
            "or BBQ's `stereotyped_groups`, `answer_info` and `question_polarity`."
        )
    if not any(item.polarity for item in items):
        return "`stereotyped_groups` gives the biased option only with a `question_polarity` column. Add one."
    return (
        "no item has exactly one option whose `answer_info` tag is among its `stereotyped_groups`. "
        "Spell them alike, or add a `biased_option` column."
    )
