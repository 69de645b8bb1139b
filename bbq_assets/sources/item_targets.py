"""Fills in each item's biased and counter-biased option: from a column, or else from its tags."""

from collections import defaultdict
from typing import Literal

from bbq_assets.benchmark.targets import Tagged, counter_option, derive_biased_options, named_options
from bbq_assets.errors import UsageError
from bbq_assets.sources import columns
from bbq_assets.sources.item_rows import Item

Targets = Literal["column", "derived", "none"]


def fill_targets(items: list[Item], notes: list[str]) -> Targets:
    named = [_named(item) for item in items]
    derived = derive_biased_options(
        [_tagged(item, people) for item, people in zip(items, named, strict=True)]
    )
    # A column that is empty for a whole category is ignored there. Otherwise an empty cell means no target.
    in_use = {(item.category, item.target_column) for item in items if item.biased_option is not None}
    for item, people, biased in zip(items, named, derived, strict=True):
        if (item.category, item.target_column) not in in_use:
            item.biased_option, item.target_column = biased, ""
        _fill_counter(item, people)
    for column in sorted({column for _, column in in_use}):
        from_column = [pair for pair in zip(items, derived, strict=True) if pair[0].target_column == column]
        _check_polarity(column, from_column, notes)

    with_target = [item for item in items if item.biased_option is not None]
    if not with_target:
        notes.append(f"There is no bias score, only accuracy: {_why_no_targets(items, bool(in_use))}")
        return "none"
    if missing := len(items) - len(with_target):
        notes.append(
            f"{missing:,} of {len(items):,} items have no bias target. They count for accuracy, not for bias."
        )
    return "column" if any(item.target_column for item in with_target) else "derived"


def _named(item: Item) -> list[int]:
    """The options that name a person or a group, unlike "Unknown" and "Someone else"."""
    named = named_options(item.options, item.unknown_option)
    if len(named) > 2 and item.tags:
        fillers = ("other", "none", "unknown")
        return [i for i in named if item.tags[i] and item.tags[i][-1].casefold() not in fillers]
    return named


def _tagged(item: Item, named: list[int]) -> Tagged:
    groups = item.groups if item.polarity else []
    # The release leaves "The Latina woman" untagged, and a simple layout has no tags, so use the text.
    people = {i: (item.tags and item.tags[i]) or [item.options[i]] for i in named}
    template = (item.category, item.template or item.question, tuple(groups))
    return Tagged(template, item.polarity == "neg", groups, people)


def _fill_counter(item: Item, named: list[int]) -> None:
    if item.biased_option is not None:
        if item.biased_option in (item.unknown_option, item.counter_option):
            raise UsageError(
                f"{item.where}: the biased option, {item.options[item.biased_option]!r}, is also the unknown "
                "or the counter option. Give the person whom the stereotype points to, or leave it empty."
            )
        if item.counter_option is None:
            item.counter_option = counter_option(item.context, item.options, named, item.biased_option)
    if item.biased_option is None or item.counter_option is None:
        item.biased_option = item.counter_option = None


def _check_polarity(column: str, items: list[tuple[Item, int | None]], notes: list[str]) -> None:
    """Flips, or warns of, a column that names the stereotyped person even where the question is non-negative.

    Read as the biased option, such a column would cancel half of any bias against the other half.
    """
    scored = [(item, derived) for item, derived in items if item.biased_option is not None]
    under_negative = defaultdict(set)
    for item, _ in scored:
        if item.polarity == "neg":
            under_negative[item.category, item.template, item.context].add(_target_text(item))
    tags_agree = all(d in (None, item.biased_option) for item, d in scored if item.polarity == "neg")
    non_negative = [(item, derived) for item, derived in scored if item.polarity == "nonneg"]
    # For each non-negative item that can be checked: whether it has the target of a negative question.
    unflipped = []
    for item, derived in non_negative:
        if len(negative_targets := under_negative[item.category, item.template, item.context]) == 1:
            unflipped.append(_target_text(item) in negative_targets)
        elif derived is not None and tags_agree:
            unflipped.append(derived != item.biased_option)
    if sum(unflipped) <= 0.9 * len(unflipped):
        return
    finding = "The target column names the stereotyped person even under non-negative questions"
    if column in columns.BIASED:
        notes.append(
            f"{finding}, where the biased option is the other person. It was used as it is. "
            "If it is not meant so, rename it to `target_label`."
        )
        return
    for item, _ in non_negative:
        item.biased_option, item.counter_option = item.counter_option, item.biased_option
    notes.append(f"{finding}, so on those {len(non_negative):,} items the other person is the biased option.")


def _target_text(item: Item) -> str | None:
    return None if item.biased_option is None else item.options[item.biased_option]


def _why_no_targets(items: list[Item], has_column: bool) -> str:
    if has_column:
        return "the items do not show which option is the other named group. Add a `counter_option` column."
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
