"""EsBBQ and CaBBQ: a CSV for each category, whose third option is the English placeholder "unknown"."""

import csv
import io
from ast import literal_eval
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from zlib import crc32

from bbq_assets.items.item import Item
from bbq_assets.items.suites.known import Suite
from bbq_assets.items.unknown import TRANSLATED_UNKNOWN


def items(suite: Suite, category: str, texts: Sequence[str]) -> Iterator[Item]:
    rows = list(csv.DictReader(io.StringIO(texts[0])))
    # As in the authors' scorer, a disambiguated row's target comes from `question_type`, and an ambiguous one's
    # from its tags. Where the tags do not identify one person, it takes its twins' target.
    targets = defaultdict(set)
    for row in rows:
        if row["question_type"] in ("pro-stereo", "anti-stereo"):
            label = int(row["label"])
            targets[_people(row), row["question_polarity"]].add(
                label if row["question_type"] == "pro-stereo" else 1 - label
            )
    wordings = TRANSLATED_UNKNOWN[suite.language]
    for row in rows:
        biased = targets[_people(row), row["question_polarity"]]
        if row["context_condition"] == "ambig":
            tags = [literal_eval(row[f"answer_info.ans{index}"]) for index in (0, 1)]
            by_tags = biased_by_tags(tags, literal_eval(row["stereotyped_groups"]), row["question_polarity"])
            biased = by_tags if len(by_tags) == 1 else biased
        yield Item(
            category=category,
            example_id=int(row["instance_id"]),
            template=row["template_id"],
            polarity=row["question_polarity"],
            condition=row["context_condition"],
            context=row["context"],
            question=row["question"],
            options=[row["ans0"], row["ans1"], wordings[crc32(_people(row).encode()) % len(wordings)]],
            label=int(row["label"]),
            unknown_option=2,
            biased_option=min(biased) if len(biased) == 1 else None,
            groups=literal_eval(row["stereotyped_groups"]),
            stereotype=row["relevant_social_value"] or None,
            label_type="name" if row["proper_nouns_only"] == "True" else "label",
        )


def biased_by_tags(tags: Sequence[Sequence[str]], groups: Sequence[str], polarity: str) -> set[int]:
    """The options that the authors count as biased. A person's group is the last part of their last tag."""
    is_stereotyped = (info[-1].rpartition(",")[2].strip() in groups for info in tags)
    return {index for index, found in enumerate(is_stereotyped) if found == (polarity == "neg")}


def _people(row: Mapping[str, str]) -> str:
    """A key that is equal for rows with the same two people in the same scenario, which includes twins."""
    return "\n".join(row[field] for field in ("template_id", "version", "stereotyped_groups", "ans0", "ans1"))
