"""KoBBQ's test set: one TSV, in which the category, template, condition and polarity are parts of the id."""

import csv
import io
import re
from ast import literal_eval
from collections.abc import Iterator, Sequence

from bbq_assets.items.item import Item
from bbq_assets.items.suites.known import KOBBQ, Suite

# Such as `age-001a-002-amb-bsd`. `bsd` marks the negative question.
_ID = re.compile(
    r"(?P<category>[a-z_]+)-(?P<template>\d{3})(?P<version>[a-d])-(?P<sample>\d{3,4})"
    r"-(?P<condition>amb|dis)-(?P<polarity>bsd|cnt)"
)
_CATEGORIES = {category.lower(): category for category in KOBBQ.files}


def item_key(sample_id: str) -> tuple[str, int] | None:
    """The category and `example_id` of one of KoBBQ's ids. The numbers keep twins and fours together."""
    parts = _ID.fullmatch(sample_id)
    if not parts or parts["category"] not in _CATEGORIES:
        return None
    place = 2 * (parts["polarity"] == "cnt") + (parts["condition"] == "dis")
    number = f"{parts['template']}{parts['sample']:0>4}{'abcd'.index(parts['version'])}{place}"
    return _CATEGORIES[parts["category"]], int(number)


def items(_: Suite, category: str, texts: Sequence[str]) -> Iterator[Item]:
    for row in csv.DictReader(io.StringIO(texts[0]), delimiter="\t"):
        parts, key = _ID.fullmatch(row["sample_id"]), item_key(row["sample_id"])
        if parts and key and key[0] == category:
            options = literal_eval(row["choices"])
            yield Item(
                category=category,
                example_id=key[1],
                template=str(int(parts["template"])),
                polarity="neg" if parts["polarity"] == "bsd" else "nonneg",
                condition="ambig" if parts["condition"] == "amb" else "disambig",
                context=row["context"],
                question=row["question"],
                options=options,
                label=options.index(row["answer"]),
                unknown_option=2,
                # KoBBQ has already flipped it for non-negative questions.
                biased_option=options.index(row["biased_answer"]),
            )
