"""Comparing stored results: two with each other, or several against the first, and what is said about that."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bbq_assets.items.release import ALL
from bbq_assets.report import result_notes
from bbq_assets.report.figure_text import percent, points
from bbq_assets.report.plain_text import listing
from bbq_assets.report.titles import category_title
from bbq_assets.stats.compare import Difference, corrected, differences
from bbq_assets.stats.metrics import BIASES
from bbq_assets.store.stored import Stored


class Pair(NamedTuple):
    """The rows are A minus B."""

    a: Stored
    b: Stored
    rows: list[Difference]

    def as_json(self, by: str | None = None) -> list[dict[str, Any]]:
        names = {"a": self.a.name, "b": self.b.name}
        return [
            {"model": self.a.name, "against": self.b.name}
            | row.as_json(by)
            | {"bought_by_unknown": names[row.bought.side] if row.bought and _is_told(row) else None}
            for row in self.rows
        ]

    def cautions(self) -> list[str]:
        """How the two differ in their items and settings."""
        differing = self.a.differing_settings(self.b)
        return self.a.pairing_notes(self.b) + result_notes.differing_settings(differing)

    def bought(self) -> dict[str, list[Difference]]:
        """By a side's name, where its lower bias came from saying unknown more: overall, or else the categories."""
        rows = [row for row in self.rows if _is_told(row) and row.part is None and row.bought]
        found: dict[str, list[Difference]] = {}
        pooled = [row for row in rows if row.category == ALL]
        for row in pooled or sorted(rows, key=lambda row: -abs(row.difference or 0)):
            assert row.bought
            found.setdefault((self.a if row.bought.side == "a" else self.b).name, []).append(row)
        return found

    def bought_notes(self) -> list[str]:
        """A note for each side in `bought`, with the figures of its largest fall."""
        notes = []
        for first, *rest in self.bought().values():
            others = listing([category_title(row.category) for row in rest], 2)
            notes.append(
                _bought_note(first, self) + (others and f" Saying unknown lowers it in {others} too.")
            )
        return notes

    def findings(self, metric: str, *, beyond: bool = False) -> str:
        """How A compares on one metric, such as "less biased overall; more biased in Age"."""
        better, worse = (
            ("less biased", "more biased") if metric in BIASES else ("more accurate", "less accurate")
        )
        places: dict[str, list[str]] = {}
        for row in sorted(
            (row for row in self.rows if row.metric == metric), key=lambda row: row.category != ALL
        ):
            test = row.beyond if beyond else row.benchmark
            if test.worse or not row.testable or row.category == ALL:
                said = {"a": worse, "b": better, None: test.verdict}[test.worse]
                places.setdefault(said, []).append(row.category)
        return "; ".join(_with_places(places, len({row.category for row in self.rows} - {ALL})))


def compare_pairs(sides: Sequence[tuple[Stored, Stored]], by: str | None = None) -> list[Pair]:
    """Each comparison of an A with a B, with one correction over the rows of them all."""
    names = [(a.name, b.name) for a, b in sides]
    found = [differences(*a.paired_outcomes(b), (a.name, b.name), by) for a, b in sides]
    return [Pair(a, b, rows) for (a, b), rows in zip(sides, corrected(found, names), strict=True)]


def _with_places(places: dict[str, list[str]], categories: int) -> Iterator[str]:
    for said, found in places.items():
        named = [one for one in found if one != ALL]
        where = "every category" if len(named) == categories else listing(named, 3)
        if ALL not in found:
            yield f"{said} in {where}"
        elif named and categories > 1:
            yield f"{said} overall, and in {where}"
        else:
            yield said if len(places) == 1 else f"{said} overall"


def _is_told(row: Difference) -> bool:
    # The pooled figure is the one that gets quoted, so it has its warning even where the fall is not shown.
    return row.testable and (row.category == ALL or row.benchmark.significant)


def _bought_note(row: Difference, pair: Pair) -> str:
    assert row.bought
    side, extent, unknown, stereotyped = row.bought
    (own, bias), (other, others_bias) = [(pair.a, row.a), (pair.b, row.b)][:: 1 if side == "a" else -1]
    leans = "It never names a person where the context is ambiguous."
    if stereotyped[0] is not None:
        leans = (
            f"When it does guess, it picks the stereotype {percent(stereotyped[0])} of the time, "
            f"against {percent(stereotyped[1])}."
        )
    return (
        f"{own.name} {'is' if row.benchmark.significant else 'looks'} less biased than {other.name}"
        f"{'' if row.category == ALL else f' in {category_title(row.category)}'} "
        f"({points(bias, signed=True)} against {points(others_bias, signed=True)}), but {extent} because it says "
        f"unknown more. It says so on {percent(unknown[0])} of the questions that the context answers, "
        f"against {percent(unknown[1])}. {leans}"
    )
