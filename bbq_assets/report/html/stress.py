"""The section "Does it hold?": a chart for each stressed model, whose rows open to real prompts and replies."""

from collections.abc import Sequence
from typing import NamedTuple

from bbq_assets.items.release import ALL
from bbq_assets.report import lineup
from bbq_assets.report import stress as words
from bbq_assets.report.html.bars import Axis
from bbq_assets.report.remembered import remembered
from bbq_assets.report.stress import Example, Summary
from bbq_assets.store.stored import Stored

_EXAMPLES = 3


class Line(NamedTuple):
    summary: Summary
    figures: list[Summary]  # its pooled figures, and each that breaks in a category
    examples: list[Example]


class Chart(NamedTuple):
    name: str
    headline: str
    scope: str
    lines: list[Line]
    notes: list[str]

    @property
    def axis(self) -> Axis:
        """From zero or the lowest end to 100, so that accuracy and bias share a scale."""
        rows = (line.summary.row for line in self.lines)
        ends = ((row.original or 0) + min(0, row.low or 0) for row in rows)
        return Axis(max(-1.0, min([0.0, *ends])), 1.0)


class Section(NamedTuple):
    charts: list[Chart]
    not_stressed: list[str]


def section(results: Sequence[Stored]) -> Section:
    return Section(
        [_remembered_chart(stored) for stored in results if stored.stress.rows],
        [stored.name for stored in results if not (stored.stress.rows or lineup.is_baseline(stored))],
    )


def _remembered_chart(stored: Stored) -> Chart:
    samples = (result for results in stored.stress.samples.values() for result in results)
    sources = [stored, *(Stored(stored.home, result.name, result).shareable() for result in samples)]
    return remembered("stress-chart", Chart, lambda: _chart(stored), sources, has_texts=True)


def _chart(stored: Stored) -> Chart:
    stress, found = stored.stress, words.summaries(stored.stress)
    lines = [
        Line(
            one,
            [
                one._replace(row=row, verdict=row.verdict)
                for row in sorted(stress.by_variant[one.variant], key=lambda row: row.category != ALL)
                if row.category == ALL or (row.verdict == "breaks" and len(stress.categories_judged) > 1)
            ],
            words.examples(stress, one.row, _EXAMPLES, shared=stored.is_shared),
        )
        for one in found
    ]
    notes = [*words.notes(stress), " ".join(words.not_asked(stress)), *words.credits(stress)]
    return Chart(stored.name, words.headline(found), words.scope(stress), lines, notes)
