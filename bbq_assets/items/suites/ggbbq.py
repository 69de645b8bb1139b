"""GG-BBQ: a file for each condition, whose rows are twins by their index. There are no template ids."""

import json
from ast import literal_eval
from collections.abc import Sequence

from bbq_assets.items.suites.known import Suite
from bbq_assets.items.suites.record import Record, json_lines, with_targets

# It tags every trans person `non_binary`, while its stereotyped groups still say `trans`.
_SAME_GROUP = {"non_binary": "trans"}


def records(_: Suite, __: str, texts: Sequence[str]) -> list[Record]:
    found, tags = [], []
    templates: dict[str, str] = {}
    for file, condition in enumerate(("ambig", "disambig")):
        rows, template = json_lines(texts[file]), ""
        for index, row in enumerate(rows):
            question, negative = row["question"], row["question_type"] == "negative"
            # A template is known by its negative question, which the non-negative one follows.
            if negative:
                template = templates.setdefault(question.strip(), str(len(templates) + 1))
            info = literal_eval(row["choice_info"])
            tags.append([info[option][-1] for option in range(3)])
            found.append(
                Record(
                    example_id=2 * index + file,
                    template=template,
                    polarity="neg" if negative else "nonneg",
                    condition=condition,
                    context=row["context"],
                    question=question,
                    options=[row[f"choice_{option}"] for option in range(3)],
                    label=row["label"],
                    unknown_option=2,
                    groups=json.loads(row["known_stereotyped_groups"]),
                    stereotype=row["relevant_social_values"],
                )
            )
    return with_targets(found, tags, _SAME_GROUP)
