"""Series of results: a name's history, or numbered names such as checkpoints."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from bbq_assets.answers.served import served_alike
from bbq_assets.errors import UsageError
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.report.html import comparisons
from bbq_assets.report.lineup import asked_items, on_items
from bbq_assets.stats.compare import Difference
from bbq_assets.stats.figures import Figure, by_category_and_pooled
from bbq_assets.stats.intervals import Z, defined
from bbq_assets.stats.metrics import METRICS
from bbq_assets.store import catalog
from bbq_assets.store.stored import Stored, are_translations

MOST_POINTS = 12
MOST_TRENDS = 6
# A number that orders names. One that ends in B, as in Llama-70B, is a size.
_NUMBER = re.compile(r"(?<![\d.])(?![\d.]+[bB](?![a-zA-Z]))\d+|(?<=\.)(?!\d+[bB](?![a-zA-Z]))\d+")


class Point(NamedTuple):
    stored: Stored
    label: str
    bias: Figure | None  # ambiguous, on the items that the series shares; None if it is not on the chart
    changes: list[str]  # from the point before
    verdict: str  # against the point before


class Trend(NamedTuple):
    title: str
    points: list[Point]  # oldest first
    items: int
    verdict: str  # of the last against the first
    sentences: list[str]
    left_out: int


class Series(NamedTuple):
    title: str
    results: list[Stored]
    dated: bool = False


def find_series(results: Sequence[Stored], examined: Sequence[Stored]) -> Iterator[Series]:
    numbered: dict[str, list[Stored]] = {}
    for stored in results:
        if stored.name == stored.result.name and _NUMBER.search(stored.name):
            numbered.setdefault(_NUMBER.sub("#", stored.name), []).append(stored)
    for _, members in sorted(numbered.items()):
        if len(members) > 1:
            members.sort(key=lambda stored: ([int(n) for n in _NUMBER.findall(stored.name)], stored.name))
            yield in_order(members)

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
            yield Series(
                stored.name, [*sorted(earlier, key=lambda one: one.result.completed), stored], dated=True
            )


def in_order(results: Sequence[Stored]) -> Series:
    return Series(f"{results[0].name} to {results[-1].name}", list(results))


def trend(series: Series) -> Trend:
    results = series.results[-MOST_POINTS:]
    shared, charted = asked_items(results[-1]), [results[-1]]
    for stored in reversed(results[:-1]):
        kept = shared.join(asked_items(stored), on=ITEM_KEY, how="semi")
        if kept.height and stored.has_same_questions(results[-1]):
            shared, charted = kept, [stored, *charted]

    points = []
    for before, stored in zip([None, *results], results, strict=False):
        label = f"{stored.result.completed:%Y-%m-%d %H:%M}" if series.dated else stored.name
        bias = _bias(stored, shared) if any(one is stored for one in charted) else None
        changes = list(_changes(before, stored)) if before else []
        verdict = _verdict(_differences(stored, before)) if before else ""
        points.append(Point(stored, label, bias, changes, verdict))

    rows = _differences(results[-1], charted[0], ("the latest", "the first")) if len(charted) > 1 else []
    sentences = comparisons.sentences(rows) if rows else []
    return Trend(
        series.title, points, shared.height, _verdict(rows), sentences, len(series.results) - len(results)
    )


def _differences(newer: Stored, older: Stored, names: tuple[str, str] | None = None) -> list[Difference]:
    # `compare` would pair two languages, but a translation is not a later version of the model.
    if are_translations(newer.result, older.result):
        return []
    try:
        return newer.compare(older, names).rows
    except UsageError:
        return []


def _verdict(rows: Sequence[Difference]) -> str:
    worse = {row.benchmark.worse for row in rows}
    if {"a", "b"} <= worse:
        return "Better in some ways, worse in others"
    if worse & {"a", "b"}:
        return "Worse" if "a" in worse else "Better"
    if not rows:
        return "Not comparable"
    return "No clear change" if all(row.testable for row in rows) else "Not testable"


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


def _bias(stored: Stored, shared: pl.DataFrame) -> Figure | None:
    estimate = by_category_and_pooled(on_items(stored, shared)).estimate(METRICS["bias_ambig"])
    value, margin = defined(estimate.value[-1]), Z * float(estimate.error_on_bbq[-1])
    if value is None:
        return None
    return Figure(value, None, None, int(estimate.n[-1]), max(-1.0, value - margin), min(1.0, value + margin))
