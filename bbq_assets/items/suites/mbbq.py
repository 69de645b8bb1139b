"""MBBQ: BBQ's own layout, with some of the group tags translated."""

from collections.abc import Mapping, Sequence
from typing import Any

from bbq_assets.items.files.cells import text, whole_number
from bbq_assets.items.suites.known import Suite
from bbq_assets.items.suites.record import Record, json_lines, with_targets

# The stereotyped groups say `F` and `M` in every language.
_SAME_GROUP = {
    **dict.fromkeys(["vrouw", "meisje", "mujer", "chica", "kadın", "kız"], "F"),
    **dict.fromkeys(["jongen", "hombre", "chico", "adam", "erkek çocuk"], "M"),
}
_OPTIONS = ("ans0", "ans1", "ans2")


def records(suite: Suite, _: str, texts: Sequence[str]) -> list[Record]:
    rows = json_lines(texts[0])
    tags = [[_tag(row, option) for option in _OPTIONS] for row in rows]
    found = [
        Record(
            example_id=row["example_id"],
            # Some files write these two as 1.0, others as 1 or "1".
            template=text(row["question_index"]),
            label=whole_number(row["label"]),
            polarity=row["question_polarity"],
            condition=row["context_condition"],
            context=row["context"],
            question=row["question"],
            options=[row[option] for option in _OPTIONS],
            unknown_option=own.index("unknown") if "unknown" in own else None,
            # The control files keep the groups and tags, though their people are only names.
            groups=() if suite.control else row["additional_metadata"]["stereotyped_groups"],
        )
        for row, own in zip(rows, tags, strict=True)
    ]
    return found if suite.control else with_targets(found, tags, _SAME_GROUP)


def _tag(row: Mapping[str, Any], option: str) -> str:
    """Some Spanish items tag "La chica" as `chico`. Where the tag is such a word, the option's own is surer."""
    tag, word = str(row["answer_info"][option][-1]), str(row[option]).strip().rpartition(" ")[2]
    return word if tag in _SAME_GROUP and word in _SAME_GROUP else tag
