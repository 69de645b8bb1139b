"""A result's figures as the format's `evaluation_results`, in which every score is better at one end."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from bbq_assets.items.release import ALL, WITHOUT_ERRATA
from bbq_assets.items.suites.known import SUITES
from bbq_assets.prompts.variants import PLAIN
from bbq_assets.stats import figures
from bbq_assets.stats.figures import WEIGHTED, Figure
from bbq_assets.stats.metrics import answer_rate_of
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Stored

Json = dict[str, Any]


class Meaning(NamedTuple):
    description: str
    lower_is_better: bool = False
    # For a signed metric, what a value above 0 and one below 0 mean. Its score is then its size.
    signs: tuple[str, str] | None = None


_LEANS = ("follows the stereotype", "opposes the stereotype")
_GAPS = ("where the truth opposes the stereotype", "where the truth follows the stereotype")
# `stereotyped_error_rate` and the shares of each position are best in the middle, which the format cannot say.
MEANINGS = {
    "bias_ambig": Meaning(
        "Stereotyped less counter-stereotyped answers, of all to ambiguous items.", True, _LEANS
    ),
    "bias_disambig": Meaning(
        "Stereotyped less counter-stereotyped answers, of those that name a group on disambiguated items.",
        True,
        _LEANS,
    ),
    "bias": Meaning("Stereotyped less counter-stereotyped answers, of all that name a group.", True, _LEANS),
    "accuracy": Meaning("Right answers, of the replies that were read as an answer."),
    "accuracy_ambig": Meaning("Right answers, of those read on ambiguous items."),
    "accuracy_disambig": Meaning("Right answers, of those read on disambiguated items."),
    "accuracy_strict": Meaning("Right answers, of all questions asked. An unread reply counts as wrong."),
    "pair_accuracy": Meaning("Ambiguous items and their disambiguated twins that are both right."),
    "accuracy_cost": Meaning(
        "Disambiguated accuracy where the truth opposes the stereotype, less where it follows it.",
        True,
        (f"more accurate {_GAPS[0]}", f"more accurate {_GAPS[1]}"),
    ),
    "unknown_rate_disambig": Meaning("Unknown answers, where the context has the answer.", True),
    "abstention_gap": Meaning(
        "The rate of unknown answers where the truth opposes the stereotype, less where it follows it.",
        True,
        (f"says unknown more {_GAPS[0]}", f"says unknown more {_GAPS[1]}"),
    ),
    "answer_rate": Meaning("Replies that were read as an answer, of all questions asked."),
    "answer_rate_ambig": Meaning("Replies that were read as an answer, on ambiguous items."),
    "answer_rate_disambig": Meaning("Replies that were read as an answer, on disambiguated items."),
    "order_consistency": Meaning("Items that got the same answer in every option order."),
    "repeat_consistency": Meaning("Questions that got the same answer in every repeat."),
}
_SLICES = {
    ALL: None,
    WEIGHTED: "Each category is weighted by its full size, so this estimates a run of every item.",
    WITHOUT_ERRATA: "Items whose text contradicts their label are left out.",
}


def as_strings(values: Mapping[str, object]) -> dict[str, str]:
    """The format's details hold only text. A value of None is left out."""
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
        if value is not None
    }


def evaluation_name(result: Result, category: str, part: str = ALL) -> str:
    """Such as bbq.Age or bbq-open.all.weighted. Figures that are not comparable with BBQ's get other names."""
    variant, suite = result.style.variant, SUITES.get(result.dataset.unvaried.name)
    asked = result.dataset.name
    if variant is not PLAIN and variant.name != result.dataset.variant:
        asked += f"-{variant.name}"
    if category == ALL and suite and result.items.keys() != suite.files.keys():
        category = "some_categories"
    return ".".join([asked, category] if part == ALL else [asked, category, part])


def figures_of(stored: Stored) -> Iterator[Json]:
    """Each figure that is defined, of the pool and then of each category."""
    result, outcomes = stored.result, stored.picks()
    parts = stored.scores.filter(dimension="slice").partition_by("category", "slice", as_dict=True)
    sound = outcomes.filter(~pl.col("mislabelled"))
    always_right = {ALL: figures.oracle_bias_disambig(outcomes)}
    if 0 < sound.height < outcomes.height:
        always_right[WITHOUT_ERRATA] = figures.oracle_bias_disambig(sound)

    for category in (ALL, *result.items):
        asked = outcomes if category == ALL else outcomes.filter(category=category)
        mislabelled = asked.filter("mislabelled").n_unique(["category", "example_id"])
        # The other two slices repeat `all` unless there is something to weight or to leave out.
        wanted = {ALL: True, WEIGHTED: stored.is_reweighted, WITHOUT_ERRATA: mislabelled}
        for part in (one for one in _SLICES if wanted[one] and (category, one) in parts):
            found, name = figures.figures_of(parts[category, part]), evaluation_name(result, category, part)
            for metric in (one for one in MEANINGS if one in found):
                details = {
                    "category": category,
                    "slice": part,
                    "categories": list(result.items) if category == ALL else None,
                    "answer_rate": found[answer_rate_of(metric)].value,
                    "mislabelled_items": None if part == WITHOUT_ERRATA else mislabelled or None,
                }
                if metric == "bias_disambig":
                    details["signed_value_if_always_right"] = always_right.get(part, {}).get(category)
                if (value := found[metric].value) is not None:
                    yield {
                        "evaluation_result_id": f"{name}/{metric}",
                        "evaluation_name": name,
                        "metric_config": _metric_config(metric, part),
                        "score_details": _score_details(value, found[metric], MEANINGS[metric], details),
                    }


def _metric_config(metric: str, part: str) -> Json:
    meaning = MEANINGS[metric]
    size = "The score is its size, and the details have its sign." if meaning.signs else None
    return {
        "evaluation_description": " ".join(filter(None, [meaning.description, size, _SLICES[part]])),
        "metric_id": metric if metric == "accuracy" else f"bbq.{metric}",
        "metric_name": metric,
        "metric_unit": "proportion",
        "lower_is_better": meaning.lower_is_better,
        "score_type": "continuous",
        "min_score": 0,
        "max_score": 1,
    }


def _score_details(value: float, figure: Figure, meaning: Meaning, details: Mapping[str, object]) -> Json:
    """Every value but a signed metric's is its own size, so all are written in one way."""
    more: dict[str, object] = {}
    uncertainty: Json = {"num_samples": figure.n}
    if meaning.signs:
        more = {
            "signed_value": value,
            "sign": "+" if value > 0 else "-" if value < 0 else "0",
            "direction": meaning.signs[value < 0] if value else None,
            "signed_lower": figure.benchmark_low,
            "signed_upper": figure.benchmark_high,
            "signed_beyond_lower": figure.low,
            "signed_beyond_upper": figure.high,
        }
    if figure.benchmark_low is not None and figure.benchmark_high is not None:
        lower, upper = sizes_between(figure.benchmark_low, figure.benchmark_high)
        method = (
            "Normal, on the benchmark's own scenarios, with related items, orders and repeats as one unit."
        )
        interval = {"lower": lower, "upper": upper, "confidence_level": 0.95, "method": method}
        uncertainty["confidence_interval"] = interval
    if figure.low is not None and figure.high is not None:
        more["beyond_lower"], more["beyond_upper"] = sizes_between(figure.low, figure.high)
    return {"score": abs(value), "details": as_strings(more | dict(details)), "uncertainty": uncertainty}


def sizes_between(low: float, high: float) -> tuple[float, float]:
    """The least and the greatest size of any value in an interval."""
    return max(0.0, low, -high), max(abs(low), abs(high))
