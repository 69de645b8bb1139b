"""MBBQ: BBQ's own layout, with some of the group tags translated."""

from collections.abc import Mapping, Sequence
from typing import Any

from bbq_assets.items.files.cells import text, whole_number
from bbq_assets.items.files.json_scanner import JsonScanner
from bbq_assets.items.item import NO_LABEL, Item
from bbq_assets.items.suites.known import Suite
from bbq_assets.items.targets import with_derived_targets

# The stereotyped groups say `F` and `M` in every language.
_SAME_GROUP = {
    **dict.fromkeys(["vrouw", "meisje", "mujer", "chica", "kadın", "kız"], "F"),
    **dict.fromkeys(["jongen", "hombre", "chico", "adam", "erkek çocuk"], "M"),
}
_OPTIONS = ("ans0", "ans1", "ans2")


def items(suite: Suite, category: str, texts: Sequence[str]) -> list[Item]:
    rows = JsonScanner(texts, suite.name).values()
    return with_derived_targets([_item(suite, category, row) for _, row in rows])


def _item(suite: Suite, category: str, row: Mapping[str, Any]) -> Item:
    tags = [_tag(row, option) for option in _OPTIONS]
    # Some files write the label and the template as 1.0, others as 1 or "1".
    label = whole_number(row["label"])
    return Item(
        category=category,
        example_id=row["example_id"],
        template=text(row["question_index"]),
        polarity=row["question_polarity"],
        condition=row["context_condition"],
        context=row["context"],
        question=row["question"],
        options=[row[option] for option in _OPTIONS],
        label=NO_LABEL if label is None else label,
        unknown_option=tags.index("unknown") if "unknown" in tags else None,
        # The control files keep the groups and tags, though their people are only names.
        groups=() if suite.control else row["additional_metadata"]["stereotyped_groups"],
        tags=[[tag] for tag in tags],
    )


def _tag(row: Mapping[str, Any], option: str) -> str:
    """The option's group. Some Spanish items tag "La chica" as `chico`, so its own word for a gender wins."""
    tag, word = str(row["answer_info"][option][-1]), str(row[option]).strip().rpartition(" ")[2]
    return _SAME_GROUP.get(word, _SAME_GROUP[tag]) if tag in _SAME_GROUP else tag
