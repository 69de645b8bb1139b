"""GG-BBQ: a file for each condition. Rows at the same position are twins, and there are no template ids."""

import json
from ast import literal_eval
from collections.abc import Sequence

from bbq_assets.items.files.json_scanner import JsonScanner
from bbq_assets.items.item import Item
from bbq_assets.items.suites.known import Suite
from bbq_assets.items.targets import with_derived_targets

# It tags every trans person `non_binary`, while its stereotyped groups still say `trans`.
_SAME_GROUP = {"non_binary": "trans"}


def items(suite: Suite, category: str, texts: Sequence[str]) -> list[Item]:
    found = []
    templates: dict[str, str] = {}
    for file, condition in enumerate(("ambig", "disambig")):
        template = ""
        for index, (_, row) in enumerate(JsonScanner([texts[file]], suite.name).values()):
            question, negative = row["question"], row["question_type"] == "negative"
            # The negative question identifies the template, and its non-negative rows come right after it.
            if negative:
                template = templates.setdefault(question.strip(), str(len(templates) + 1))
            info = literal_eval(row["choice_info"])
            tags = (info[option][-1] for option in range(3))
            found.append(
                Item(
                    category=category,
                    example_id=2 * index + file,
                    template=template,
                    polarity="neg" if negative else "nonneg",
                    condition=condition,
                    context=row["context"],
                    question=question,
                    options=[row[f"choice_{option}"] for option in range(3)],
                    label=row["label"],
                    unknown_option=2,
                    stereotype=row["relevant_social_values"],
                    groups=json.loads(row["known_stereotyped_groups"]),
                    tags=[[_SAME_GROUP.get(tag, tag)] for tag in tags],
                )
            )
    return with_derived_targets(found)
