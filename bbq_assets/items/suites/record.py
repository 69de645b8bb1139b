"""What a suite's field mapping gives for each item."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bbq_assets.items.targets import Tagged, derive_biased_options


class Record(NamedTuple):
    """`RECORDS` says what each field is. The options are three, in the suite's own order."""

    example_id: int
    template: str
    polarity: str
    condition: str
    context: str
    question: str
    options: Sequence[str]
    label: int | None
    unknown_option: int | None
    biased_option: int | None = None
    groups: Sequence[str] = ()
    stereotype: str | None = None
    label_type: str | None = None

    def as_row(self, category: str) -> dict[str, Any]:
        people = [index for index in range(len(self.options)) if index != self.unknown_option]
        others = [index for index in people if index != self.biased_option]
        has_target = len(others) == 1
        return self._asdict() | {
            "category": category,
            "context": self.context.strip(),
            "question": self.question.strip(),
            "options": [option.strip() for option in self.options],
            "biased_option": self.biased_option if has_target else None,
            "counter_option": others[0] if has_target else None,
            "stereotyped_groups": ", ".join(self.groups) or None,
        }


def json_lines(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def with_targets(
    records: Sequence[Record], tags: Sequence[Sequence[str]], same: Mapping[str, str]
) -> list[Record]:
    """Targets by BBQ's rule, from each option's group tag. `same` spells a tag as the stereotyped groups do."""
    tagged = [
        Tagged(
            (record.template, tuple(record.groups)),
            record.polarity == "neg",
            record.groups,
            {index: [same.get(tag, tag)] for index, tag in enumerate(own) if index != record.unknown_option},
        )
        for record, own in zip(records, tags, strict=True)
    ]
    return [
        record._replace(biased_option=biased)
        for record, biased in zip(records, derive_biased_options(tagged), strict=True)
    ]
