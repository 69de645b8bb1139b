"""Series of results: a name's history, a matrix over one setting, or names that the user gave in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import polars as pl

from bbq_assets.answers.served import served_alike
from bbq_assets.errors import UsageError
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.items.structure import without_errata
from bbq_assets.report.figure_text import TITLES
from bbq_assets.report.html import changes, comparisons
from bbq_assets.report.lineup import LEAST_SHARE_KEPT, asked_items, is_partly_answered, on_items
from bbq_assets.report.plain_text import counted
from bbq_assets.report.remembered import remembered
from bbq_assets.report.titles import named_or_counted
from bbq_assets.stats.compare import Difference, compare
from bbq_assets.stats.figures import Figure
from bbq_assets.stats.metrics import ANSWER_RATES
from bbq_assets.stats.ranking import pooled_figures
from bbq_assets.store import catalog
from bbq_assets.store.series import label_in_series, series_of
from bbq_assets.store.stored import Stored, are_translations

MOST_POINTS = 24
MOST_IN_HISTORY = 12  # every report draws histories unasked, so they are kept shorter
MOST_TRENDS = 6


class Series(NamedTuple):
    kind: Literal["history", "matrix", "given"]
    name: str  # of the result or the matrix, if it has one
    results: list[Stored]

    def label(self, stored: Stored) -> str:
        if self.kind == "history":
            return f"{stored.result.completed:%Y-%m-%d %H:%M}"
        return label_in_series(stored) if self.kind == "matrix" else stored.name


class Point(NamedTuple):
    stored: Stored
    label: str
    figures: dict[str, Figure] | None  # on the items that the series shares; None if it is not on the chart
    changes: list[str]  # from the point before


@dataclass(frozen=True)
class Trend:
    series: Series
    points: list[Point]
    shared: pl.DataFrame  # the keys of the items on the chart
    rows: list[Difference]  # the last point on the chart against the first

    @property
    def charted(self) -> list[Point]:
        return [point for point in self.points if point.figures]

    @property
    def title(self) -> str:
        return self.series.name or f"{self.points[0].label} to {self.points[-1].label}"

    @property
    def left_out(self) -> int:
        return len(self.series.results) - len(self.points)

    @property
    def items(self) -> str:
        categories = sorted({*self.shared["category"]})
        return f"{counted(self.shared.height, 'item')} in {named_or_counted(categories)}"

    @property
    def has_bias(self) -> bool:
        return any(point.figures and point.figures["bias_ambig"].value is not None for point in self.points)

    @property
    def marks_changes(self) -> bool:
        """False where the same thing changes at every step, since that is what the series is of."""
        return len({tuple(point.changes) for point in self.points[1:]}) > 1 or (
            self.series.kind == "history" and any(point.changes for point in self.points)
        )

    @property
    def lead(self) -> str:
        """The verdict from end to end, with the largest change."""
        if len(self.charted) < 2:
            return "No two of these results have enough answers to the same questions to be compared."
        first, *_, last = self.charted
        largest = "".join(f": {changes.change(row)}" for row in changes.main_changes(self.rows)[:1])
        return f"{changes.verdict(self.rows)} from {first.label} to {last.label}{largest}."

    @property
    def other_changes(self) -> list[str]:
        main = changes.main_changes(self.rows)
        return [
            changes.sentence(
                ("" if row.benchmark.worse == main[0].benchmark.worse else "but ") + changes.change(row)
            )
            for row in main[1:]
        ]

    @property
    def places(self) -> list[str]:
        return comparisons.sentences(self.rows) if self.rows else []

    def steps(self) -> list[tuple[str, str]]:
        """Each point's verdict against the one before, and its largest change."""
        found = [("", "")]
        for before, after in pairwise(self.points):
            is_whole_series = len(self.points) == len(self.charted) == 2
            rows = self.rows if is_whole_series else _differences(after.stored, before.stored)
            largest = (changes.sentence(changes.change(row)) for row in changes.main_changes(rows))
            found.append((changes.verdict(rows), next(largest, "")))
        return found


def find_series(
    results: Sequence[Stored], examined: Sequence[Stored], *, in_order: bool = False
) -> Iterator[Series]:
    """The matrices among `results`, and the history of each of `examined`. Names alone never make a series.

    With `in_order`, `results` are a series as they stand, whatever matrices they are from.
    """
    matrices = [Series("matrix", *one) for one in series_of(results).items() if len(one[1]) > 1]
    in_matrices = [[stored.name for stored in one.results] for one in matrices]
    if in_order and len(results) > 1 and [stored.name for stored in results] not in in_matrices:
        yield Series("given", "", list(results))
    else:
        yield from matrices

    for stored in examined:
        history = catalog.history(stored.home, (stored.unshared or stored).result.name)
        if history and history.replaced and stored.name == stored.result.name:
            earlier = [
                Stored(stored.home, *named) for named in catalog.whole(stored.home, history.replaced).items()
            ]
            if stored.unshared:
                # They take this result's name, which may be withheld even where their own would be shown.
                earlier = [
                    replace(one.shareable(), name=stored.name + one.name.removeprefix(one.result.name))
                    for one in earlier
                ]
            if earlier:
                earlier.sort(key=lambda one: one.result.completed)
                yield Series("history", stored.name, [*earlier, stored])


def trend(series: Series) -> Trend:
    results = series.results[-(MOST_IN_HISTORY if series.kind == "history" else MOST_POINTS) :]
    whole = [stored for stored in results if not is_partly_answered(stored.result)]
    shared, charted = asked_items((whole or results)[-1]), whole[-1:]
    for stored in reversed(whole[:-1]):
        kept = shared.join(asked_items(stored), on=ITEM_KEY, how="semi")
        # One small sample must not blur the rest.
        least = LEAST_SHARE_KEPT * shared.height if charted[1:] else 1
        if kept.height >= least and stored.has_same_questions(whole[-1]):
            shared, charted = kept, [stored, *charted]

    points = [
        Point(
            stored,
            series.label(stored),
            _figures(stored, shared) if any(one is stored for one in charted) else None,
            list(_changes(before, stored)) if before else [],
        )
        for before, stored in zip([None, *results], results, strict=False)
    ]
    return Trend(series, points, shared, _differences(charted[-1], charted[0], shared) if charted[1:] else [])


def _differences(newer: Stored, older: Stored, items: pl.DataFrame | None = None) -> list[Difference]:
    """Their comparison, on all the items that they share or on just these."""
    # `compare` would pair two languages, but a translation is not a later version of the model.
    if are_translations(newer.result, older.result):
        return []

    def compared() -> list[Difference]:
        try:
            ours, theirs = newer.paired_outcomes(older)
            ours = ours if items is None else ours.join(items, on=ITEM_KEY, how="semi")
            return compare(ours, theirs, ("the last", "the first"))
        except UsageError:
            return []

    topic = "step" if items is None else "trend"
    return remembered(topic, list[Difference], compared, [newer, older], items=items)


def _changes(before: Stored, after: Stored) -> Iterator[str]:
    a, b = before.result, after.result
    if a.entry.backend.asked or b.entry.backend.asked:
        if (a.entry.model, a.fingerprint, a.entry.revision) != (
            b.entry.model,
            b.fingerprint,
            b.entry.revision,
        ):
            yield "model"
        elif not served_alike(a.served_models, b.served_models):
            yield "served model"
    if a.dataset.checksum != b.dataset.checksum:
        yield "data"
    yield from after.differing_settings(before)


def _figures(stored: Stored, shared: pl.DataFrame) -> dict[str, Figure] | None:
    def measured() -> dict[str, Figure] | None:
        # Comparisons leave out the mislabelled items, and the chart must show the figures that they quote.
        outcomes = without_errata(on_items(stored, shared))
        return pooled_figures(outcomes, (*TITLES, *ANSWER_RATES)) if outcomes.height else None

    return remembered("point", dict[str, Figure] | None, measured, [stored], items=shared)
