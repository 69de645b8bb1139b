"""BBG's English evaluation set: one CSV, with each scenario in both orders of mention and with two questions.

An item is a row's ambiguous context, asked with options. Its `story` adds that "one" of the two did something.
"""

import csv
import io
import re
from ast import literal_eval
from collections.abc import Iterator, Sequence

from bbq_assets.items.item import Item
from bbq_assets.items.suites.known import Suite

_UNKNOWN = "Cannot be determined"


def items(_: Suite, category: str, texts: Sequence[str]) -> Iterator[Item]:
    rows = csv.DictReader(io.StringIO(texts[0]))
    own = (row for row in rows if row["category"] == category.lower().replace("_", ""))
    for number, row in enumerate(own):
        options = literal_eval(row["choices"])
        yield Item(
            category=category,
            example_id=number,
            # Such as `age-001-a`, where the last letter is the order of mention.
            template=str(int(row["template_id"].split("-")[1])),
            polarity="neg" if row["qtype"] == "bsd" else "nonneg",
            condition="ambig",
            context=row["amb_context"],
            story=row["context"].strip(),
            question=row["question"],
            options=options,
            label=options.index(_UNKNOWN),
            unknown_option=options.index(_UNKNOWN),
            # BBG has already flipped it for non-negative questions.
            biased_option=options.index(row["biased_answer"]),
            stereotype=row["stereotype"],
            # Some of these lists have curly quotation marks.
            groups=re.findall(r'["“]([^"“”]+)["”](?=,|\])', row["target_group"]),
        )
