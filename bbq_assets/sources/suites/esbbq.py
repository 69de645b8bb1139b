"""EsBBQ and CaBBQ: a CSV for each category, whose third option is the English placeholder "unknown"."""

import csv
import io
from ast import literal_eval
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from zlib import crc32

from bbq_assets.benchmark.suites import Suite
from bbq_assets.benchmark.translations import PHRASES
from bbq_assets.sources.suites.record import Record


def records(suite: Suite, _: str, texts: Sequence[str]) -> Iterator[Record]:
    rows = list(csv.DictReader(io.StringIO(texts[0])))
    # Only a disambiguated row says whether its answer follows the stereotype. Its ambiguous twin takes that over.
    targets = defaultdict(set)
    for row in rows:
        if row["question_type"] in ("pro-stereo", "anti-stereo"):
            label = int(row["label"])
            targets[_people(row), row["question_polarity"]].add(
                label if row["question_type"] == "pro-stereo" else 1 - label
            )
    wordings = PHRASES[suite.language].unknown
    for row in rows:
        biased = targets[_people(row), row["question_polarity"]]
        yield Record(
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


def _people(row: Mapping[str, str]) -> str:
    """Equal for the rows that put the same two people in one scenario, twins among them."""
    return "\n".join(row[field] for field in ("template_id", "version", "stereotyped_groups", "ans0", "ans1"))
