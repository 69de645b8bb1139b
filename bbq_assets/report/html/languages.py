"""One model's results in several languages."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.items.release import ALL
from bbq_assets.items.suites.known import SUITES, Suite
from bbq_assets.report import result_notes
from bbq_assets.report.html import comparisons
from bbq_assets.report.lineup import is_baseline
from bbq_assets.stats.compare import Difference
from bbq_assets.store.stored import Stored, are_translations

MOST_MODELS = 4


class Paired(NamedTuple):
    """A model's result in one language, compared with its result in the suite's first language that it has."""

    suite: Suite
    other: Suite
    sentences: list[str]
    pooled: list[Difference]


class ModelAcrossLanguages(NamedTuple):
    title: str
    results: list[tuple[Suite, Stored]]
    paired: list[Paired]


def across_languages(listed: Sequence[Stored]) -> list[ModelAcrossLanguages]:
    """`listed` has the newest first. Baselines are shown only where there is no model."""
    subjects = [stored for stored in listed if not is_baseline(stored)] or listed
    by_model: dict[Hashable, dict[str, Stored]] = {}
    for stored in subjects:
        if stored.result.dataset.name in SUITES and not stored.result.style.question_only:
            model = _model(stored), stored.result.entry.base_url, stored.result.style.open_ended
            by_model.setdefault(model, {}).setdefault(stored.result.dataset.name, stored)
    several = [own for own in by_model.values() if len({SUITES[name].language for name in own}) > 1]
    found = (
        [(suite, own[name]) for name, suite in SUITES.items() if name in own] for own in several[:MOST_MODELS]
    )
    return [ModelAcrossLanguages(_model(results[0][1]), results, list(_paired(results))) for results in found]


def _model(stored: Stored) -> str:
    """Predictions name no model, so theirs is the result's name, less a last part that gives the language."""
    entry, suite = stored.result.entry, SUITES[stored.result.dataset.name]
    if entry.backend.asked:
        return entry.model
    return re.sub(rf"[-_.]({suite.name}|{suite.language}(-control)?)$", "", stored.name)


def _paired(results: Sequence[tuple[Suite, Stored]]) -> Iterator[Paired]:
    for place, (suite, stored) in enumerate(results):
        earlier = [one for one in results[:place] if are_translations(stored.result, one[1].result)]
        for other, first in earlier[:1]:
            try:
                rows, differing = stored.compare(first)
            except UsageError:
                yield Paired(suite, other, [comparisons.NOTHING_IN_COMMON], [])
                continue
            pooled = [row for row in rows if row.category == ALL]
            del differing["language"]
            said = comparisons.sentences(rows if len(rows) > 2 * len(pooled) else pooled)
            if suite.control:
                said = [sentence.replace("in bias or in accuracy", "in accuracy") for sentence in said]
            defined = [row for row in pooled if row.difference is not None]
            yield Paired(suite, other, said + result_notes.differing_settings(differing), defined)
