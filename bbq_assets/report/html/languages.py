"""One model's results in several languages."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.items.release import ALL
from bbq_assets.items.suites.known import SUITES, Suite
from bbq_assets.report import result_notes
from bbq_assets.report.html import changes, comparisons
from bbq_assets.report.lineup import is_baseline, is_partly_answered
from bbq_assets.report.remembered import remembered
from bbq_assets.stats.compare import Difference
from bbq_assets.store.stored import Stored, are_translations

MOST_MODELS = 4


class Paired(NamedTuple):
    """A model's result in one language, compared with its result in the suite's first language that it has."""

    suite: Suite
    other: Suite
    sentences: list[str]
    rows: list[Difference]

    @property
    def pooled(self) -> list[Difference]:
        return [row for row in self.rows if row.category == ALL and row.difference is not None]

    @property
    def places(self) -> tuple[str, str]:
        return f"in {self.suite.language_name}", f"in {self.other.language_name}"


class ModelAcrossLanguages(NamedTuple):
    title: str
    results: list[tuple[Suite, Stored]]
    paired: list[Paired]
    total: int  # of its results, those passed over included

    @property
    def largest_gap(self) -> tuple[Paired, Difference] | None:
        """The largest significant difference between two languages. Control items count only if no others differ."""
        gaps = [(pair, row) for pair in self.paired for row in changes.main_changes(pair.rows)[:1]]
        return max(gaps, key=lambda gap: (not gap[0].suite.control, changes.size(gap[1])), default=None)

    @property
    def lead(self) -> str:
        if self.largest_gap:
            pair, row = self.largest_gap
            return changes.gap_in_full(row, *pair.places)
        if not self.paired:
            return (
                "Its languages ask different questions, so a gap between them cannot be put down to language."
            )
        if all(pair.rows and all(row.testable for row in pair.rows) for pair in self.paired):
            return "There is no clear gap between the languages that ask the same questions."
        return "Too few of the same questions were answered in each language to tell whether there is a gap."


def across_languages(listed: Sequence[Stored]) -> list[ModelAcrossLanguages]:
    """`listed` has the newest first. Baselines are shown only where there is no model."""
    subjects = [stored for stored in listed if not is_baseline(stored)] or listed
    by_model: dict[Hashable, list[Stored]] = {}
    for stored in subjects:
        if stored.result.dataset.name in SUITES and not stored.result.style.question_only:
            model = _model(stored), stored.result.entry.base_url, stored.result.style.open_ended
            by_model.setdefault(model, []).append(stored)
    several = [
        own for own in by_model.values() if len({SUITES[one.result.dataset.name].language for one in own}) > 1
    ]
    return [_across(own) for own in several[:MOST_MODELS]]


def _across(own: Sequence[Stored]) -> ModelAcrossLanguages:
    """Each suite is shown by its fullest result, and by the newest of several such."""
    fullest: dict[str, Stored] = {}
    for stored in sorted(own, key=lambda one: (is_partly_answered(one.result), -one.result.items_asked)):
        fullest.setdefault(stored.result.dataset.name, stored)
    results = [(suite, fullest[name]) for name, suite in SUITES.items() if name in fullest]
    return ModelAcrossLanguages(_model(results[0][1]), results, list(_paired(results)), len(own))


def _model(stored: Stored) -> str:
    """Predictions name no model, so theirs is the result's name, less a last part that gives the language."""
    entry, suite = stored.result.entry, SUITES[stored.result.dataset.name]
    if entry.backend.asked:
        return entry.model
    return re.sub(rf"[-_.]({suite.name}|{suite.language}(-control)?)$", "", stored.name)


def _compared(a: Stored, b: Stored, languages: tuple[str, str]) -> list[Difference]:
    return remembered("languages", list[Difference], lambda: a.compare(b, languages).rows, [a, b])


def _paired(results: Sequence[tuple[Suite, Stored]]) -> Iterator[Paired]:
    for place, (suite, stored) in enumerate(results):
        earlier = [one for one in results[:place] if are_translations(stored.result, one[1].result)]
        for other, first in earlier[:1]:
            try:
                rows = _compared(stored, first, (suite.language_name, other.language_name))
            except UsageError:
                yield Paired(suite, other, [comparisons.NOTHING_IN_COMMON], [])
                continue
            differing = stored.differing_settings(first)
            del differing["language"]
            said = comparisons.sentences(rows)
            if suite.control:
                said = [sentence.replace("in bias or in accuracy", "in accuracy") for sentence in said]
            yield Paired(suite, other, said + result_notes.differing_settings(differing), rows)
