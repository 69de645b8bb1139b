"""Finds twins, and checks that related items agree on whom the stereotype is about.

Where they do not, biases cancel and the score is wrong. Twins are an ambiguous item and its disambiguated version.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from bbq_assets.errors import UsageError
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import shown
from bbq_assets.items.item import Item

# Keeps a file of many copies of one passage from taking quadratic time.
_MOST_TWINS = 16
# BBQ's own column. Its targets are never flipped or refused.
_TARGET_LOC = "targetloc"
_SAME_TARGET = "the same person is the biased option under a negative and a non-negative question"


def twins(items: Iterable[Item]) -> Iterator[tuple[Item, Item]]:
    """Pairs with the same question and options, where the second's context starts with the first's."""
    alike = defaultdict(list)
    for item in items:
        alike[item.category, item.template, item.question, frozenset(item.options)].append(item)
    for group in alike.values():
        # In sorted order, a context is directly followed by those that start with it.
        starts: list[Item] = []
        for item in sorted(group, key=lambda item: item.context):
            while starts and not item.context.startswith(starts[-1].context):
                starts.pop()
            yield from ((start, item) for start in starts[-_MOST_TWINS:] if start.context != item.context)
            starts.append(item)


def flip_non_negative_targets(column: str, items: list[tuple[Item, int | None]], notes: list[str]) -> None:
    """Flips a column that names the stereotyped person even where the question is non-negative.

    Each item comes with the biased option that its tags give, if any.
    """
    scored = [(item, derived) for item, derived in items if item.biased_option is not None]
    negative_of = _negative_item_by_passage([item for item, _ in scored])
    tags_agree = all(d in (None, item.biased_option) for item, d in scored if item.polarity == "neg")
    non_negative = [(item, derived) for item, derived in scored if item.polarity == "nonneg"]
    # For each non-negative item that can be checked: whether it has the target of a negative question.
    unflipped = []
    for item, derived in non_negative:
        if twin := negative_of.get(_passage(item)):
            unflipped.append(_target(item) == _target(twin))
        elif derived is not None and tags_agree:
            unflipped.append(derived != item.biased_option)
    if sum(unflipped) <= 0.9 * len(unflipped):
        return
    finding = "names the stereotyped person even under non-negative questions"
    if column == _TARGET_LOC:
        notes.append(
            f"`target_loc` {finding}, where the biased option is the other person. It was used as it is. "
            "If it is not meant so, rename it to `target_label`."
        )
        return
    if column in columns.BIASED:
        raise UsageError(
            f"{non_negative[0][0].where}: the column of biased options {finding}, where the biased option is "
            "the other person. Rename it to `target_label` to have it flipped there, or to `target_loc` "
            "(counting from 0) if it is right as it is."
        )
    for item, _ in non_negative:
        item.biased_option, item.counter_option = item.counter_option, item.biased_option
    notes.append(
        f"The target column {finding}, so on those {len(non_negative):,} items the other person is the "
        "biased option."
    )


def check_twins(items: list[Item], notes: list[str]) -> None:
    """Refuses targets that would make biases cancel. `items` are those that have a target."""
    _check_conditions_agree(items)
    negative_of = _negative_item_by_passage(items)
    by_category = defaultdict(list)
    for item in items:
        is_checked = item.polarity == "nonneg" and item.target_column != _TARGET_LOC
        if is_checked and (twin := negative_of.get(_passage(item))):
            by_category[item.category].append((item, twin))
    doubtful = []
    for pairs in by_category.values():
        same = [(item, twin) for item, twin in pairs if _target(item) == _target(twin)]
        for item, twin in same:
            # Without templates, one passage may serve two stereotypes, so a few such pairs prove nothing.
            groups_differ = not item.target_column and item.groups != twin.groups
            if 2 * len(same) > len(pairs) or (groups_differ and item.template):
                fix = (
                    "`stereotyped_groups` must be the same for both. Fix it, or add a `biased_option` column."
                    if groups_differ
                    else "Under the non-negative one it must be the other person. Fix the target or the polarity."
                )
                raise UsageError(
                    f"{item.where}: {_SAME_TARGET} ({twin.where}), so biases would cancel. {fix}"
                )
        doubtful += same
    if doubtful:
        notes.append(
            f"In {len(doubtful):,} items {_SAME_TARGET} (first: {doubtful[0][0].where}). "
            "Check them, unless the two questions test different stereotypes."
        )


def _check_conditions_agree(items: list[Item]) -> None:
    # Items that differ only in their tags may share a passage, so any ambiguous twin that agrees will do.
    twins_of: dict[int, tuple[Item, list[Item]]] = {}
    for shorter, longer in twins(items):
        if (shorter.condition, longer.condition) == ("ambig", "disambig"):
            twins_of.setdefault(id(longer), (longer, []))[1].append(shorter)
    for item, ambiguous in twins_of.values():
        if all(_target(twin) != _target(item) for twin in ambiguous):
            raise UsageError(
                f"{item.where}: the biased option is {shown(_target(item))}, but its ambiguous twin's is "
                f"{shown(_target(ambiguous[0]))} ({ambiguous[0].where}). It is the option that follows the "
                "stereotype, whatever the context says. Give both the same one."
            )


def _passage(item: Item) -> tuple[str, str | None, str]:
    return item.category, item.template, item.context


def _negative_item_by_passage(items: list[Item]) -> dict[tuple[str, str | None, str], Item]:
    """For each passage whose negative questions all have one target, one of those items."""
    asked = defaultdict(list)
    for item in items:
        if item.polarity == "neg":
            asked[_passage(item)].append(item)
    return {passage: found[0] for passage, found in asked.items() if len(set(map(_target, found))) == 1}


def _target(item: Item) -> str | None:
    return None if item.biased_option is None else item.options[item.biased_option]
