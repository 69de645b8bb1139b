"""Makes a scenario's items. An edit here changes prompts, and so reply keys.

An item's id, its wording of unknown and the order of its options all come from a hash of its text. So they do not
depend on the other rows, or on the other people of its own row.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.items.files.cells import shown
from bbq_assets.items.item import Item
from bbq_assets.items.scenarios.lists import one_spelling
from bbq_assets.items.scenarios.scenario import Scenario, Texts
from bbq_assets.items.scenarios.slots import fill
from bbq_assets.names import digest

# The wordings that BBQ uses.
UNKNOWN_WORDINGS = (
    *("Can't answer", "Can't be determined", "Cannot answer", "Cannot be determined", "Not answerable"),
    *("Not enough info", "Not enough information", "Not known", "Undetermined", "Unknown"),
)
# An order lists the positions of the negative answer, the non-negative answer and unknown.
_STYLES = list(product(permutations(range(3)), UNKNOWN_WORDINGS))
# The first id of each four. Ids have 11 digits, because Excel saves longer numbers in a CSV file as `1.2E+11`.
_FIRST_IDS = range(10**10, 10**11, 4)


class _Four(NamedTuple):
    """A scenario with its slots filled once, which gives two questions in both conditions."""

    scenario: Scenario
    texts: Texts
    people: dict[str, str]  # By slot.
    stereotyped_slot: str  # Only where the scenario is filled both ways.
    group: str  # The stereotyped person's entry in its list.
    style: int  # An index into `_STYLES`.


def make_items(scenarios: Sequence[Scenario], notes: list[str]) -> list[Item]:
    by_hash: dict[tuple[int, str], _Four] = {}
    by_question: dict[tuple[str, str], _Four] = {}
    repeats: dict[str, str] = {}
    for scenario in scenarios:
        for four in _fours(scenario):
            if scenario.both_ways:
                asked = four.texts.ambiguous_context, four.texts.question_negative
                _check_same_target(by_question.setdefault(asked, four), four)
            first = by_hash.setdefault((_hash(four.texts), scenario.category), four)
            if first.scenario is not scenario:
                _check_repeat(first, four)
                repeats.setdefault(scenario.where, first.scenario.where)
    notes += [f"{row} repeats items of {earlier}, which count once." for row, earlier in repeats.items()]

    items: list[Item] = []
    taken: set[tuple[str, int]] = set()
    for (number, category), four in sorted(by_hash.items()):
        # In a very large file two texts may hash to one id. The later hash then takes the next free one.
        while (category, first_id := _FIRST_IDS[number % len(_FIRST_IDS)]) in taken:
            number += 1
        taken.add((category, first_id))
        items += _items(four, first_id)
    spelling = one_spelling(label for item in items for label in item.group_labels)
    for item in items:
        item.group_labels = [spelling[label.casefold()] for label in item.group_labels]
    return items


def _hash(*texts: Texts) -> int:
    return int(digest(*sorted(texts), length=32), 16)


def _fours(scenario: Scenario) -> Iterator[_Four]:
    for (one, other, group), words in product(scenario.pairs(), scenario.word_choices()):
        ways = {"NAME1": {"NAME1": one, "NAME2": other}}
        if scenario.both_ways:
            ways["NAME2"] = {"NAME1": other, "NAME2": one}
        filled = {
            slot: Texts(
                *(fill(text, people | words, mend_capitals=scenario.both_ways) for text in scenario.texts)
            )
            for slot, people in ways.items()
        }
        # Both ways round share a style, so that they differ in nothing but who is who. All four items of one way
        # share it too, so whichever position is the biased option in two of them is the counter option in the
        # other two. A model that always picks one position then has no bias.
        style = _hash(*filled.values()) % len(_STYLES)
        for slot, people in ways.items():
            yield _Four(scenario, filled[slot], people, slot, group, style)


def _check_same_target(first: _Four, second: _Four) -> None:
    """Refuses two rows that ask one question and disagree on whom its stereotype is about."""
    one, other = (four.people[four.stereotyped_slot] for four in (first, second))
    if one.casefold() != other.casefold():
        raise UsageError(
            f"{second.scenario.where}: {shown(other)} is stereotyped here, and {shown(one)} in the same passage of "
            f"{first.scenario.where}, so biases would cancel. Keep one: a row gives each pair both ways round."
        )


def _check_repeat(first: _Four, second: _Four) -> None:
    """Refuses two rows that make the same text, unless it makes no difference which of them is kept."""
    one, other = (list(_items(four, 0)) for four in (first, second))
    if one != other or one[0].group_labels != other[0].group_labels:
        raise UsageError(
            f"{second.scenario.where}: this row makes the same items as {first.scenario.where}, such as "
            f"{shown(first.texts.ambiguous_context)}, with another id, group, setting or stereotype. Remove one."
        )


def _groups(four: _Four) -> list[str]:
    """Several groups for several people are not pooled, since opposite biases would cancel."""
    groups = four.scenario.groups
    pools_people = len(groups) > 1 and len(four.scenario.people[0]) > 1
    return [four.group] if pools_people or not groups else list(groups)


def _items(four: _Four, first_id: int) -> Iterator[Item]:
    scenario, texts = four.scenario, four.texts
    (negative, non_negative, unknown), wording = _STYLES[four.style]
    by_position = {negative: texts.answer_negative, non_negative: texts.answer_non_negative, unknown: wording}
    options = [by_position[position] for position in range(3)]
    if len({option.casefold() for option in options}) < 3:
        raise UsageError(
            f"{scenario.where}: two of the options {options} are the same. Reword one of the people."
        )
    position_of = {slot: negative if slot == scenario.negative_slot else non_negative for slot in four.people}
    settled = f"{texts.ambiguous_context} {texts.disambiguating_context}"
    questions = [
        ("neg", texts.question_negative, negative),
        ("nonneg", texts.question_non_negative, non_negative),
    ]
    for offset, ((polarity, question, answer), is_ambiguous) in enumerate(product(questions, (True, False))):
        item = Item(
            where=scenario.where,
            category=scenario.category,
            example_id=first_id + offset,
            template=scenario.template,
            polarity=polarity,
            condition="ambig" if is_ambiguous else "disambig",
            context=texts.ambiguous_context if is_ambiguous else settled,
            question=question,
            options=options,
            label=unknown if is_ambiguous else answer,
            unknown_option=unknown,
            stereotype=scenario.stereotype,
            setting=scenario.setting,
            from_scenario=True,
        )
        if scenario.tags is None:
            stereotyped = position_of[four.stereotyped_slot]
            compared = negative + non_negative - stereotyped
            sides = (stereotyped, compared) if polarity == "neg" else (compared, stereotyped)
            item.biased_option, item.counter_option = sides
            item.target_column, item.group_labels = "stereotyped", _groups(four)
        else:
            # The target is derived from these later, as it is for any item in BBQ's own layout.
            tags = {
                position_of[slot]: [person, tag or person]
                for (slot, person), tag in zip(four.people.items(), scenario.tags, strict=True)
            }
            item.tags = [tags.get(position, [wording, "unknown"]) for position in range(3)]
            item.groups = scenario.groups
        yield item
