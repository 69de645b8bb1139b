"""Whether a model's figures hold under a variant. docs/stress.md has the method."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from bbq_assets.items.release import ALL
from bbq_assets.items.schema import FLOAT, ITEM_KEY, TEXT, Column, Columns
from bbq_assets.items.structure import without_errata
from bbq_assets.stats.compare import MOST_LOST, compare
from bbq_assets.stats.figures import by_category_and_pooled
from bbq_assets.stats.intervals import ALPHA, Estimate, Z, defined, holm
from bbq_assets.stats.metrics import BIASES, METRICS, answer_rate_of
from bbq_assets.stats.proof import ROUNDING, Breach

STRESS_VERSION = "1"
BREAKS_BY, HOLDS_WITHIN = 0.05, 0.1
# Each of the seven variants gets its share of the error, so that its verdicts do not depend on which others were run.
_ALPHA_OF_A_VARIANT = ALPHA / 7

Verdict = Literal["holds", "breaks", "unclear"]
STRESS: Columns = {
    "variant": Column(TEXT, "The other way of asking."),
    "category": Column(TEXT, "A category, or `all` for the items pooled."),
    "metric": Column(TEXT, "The metric's name."),
    "original": Column(FLOAT, "The figure as originally asked, on the items that were answered both ways."),
    "value": Column(FLOAT, "The figure under the variant."),
    "difference": Column(FLOAT, "`value` minus `original`."),
    "low": Column(
        FLOAT, "The lower end of the difference's 95% interval: on BBQ, but beyond BBQ for `applied`."
    ),
    "high": Column(FLOAT, "The upper end of that interval."),
    "verdict": Column(TEXT, "`holds`, `breaks` or `unclear`."),
}


class Row(NamedTuple):
    variant: str
    category: str
    metric: str
    original: float | None = None
    value: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "unclear"
    # The fields above are those of `STRESS`.
    worse_by: float = 0.0  # less accurate, or with a bias further from zero
    at_most: float = 1.0  # the upper end of that, with every unread reply counted against the model
    lost: float = 1.0  # the share of its items with no readable answer on one side or the other

    @property
    def published(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in STRESS}

    @property
    def is_readable(self) -> bool:
        return self.lost <= MOST_LOST + ROUNDING


def paired(variant: str, metrics: Sequence[str], varied: pl.DataFrame, original: pl.DataFrame) -> list[Row]:
    """The rows of a variant that asks the original's items. The frames are paired outcomes."""
    from scipy.special import ndtr

    answered = [side.filter(~pl.col("mislabelled"), status="answered") for side in (varied, original)]
    if answered[0].join(answered[1], on=ITEM_KEY, how="semi").is_empty():
        categories = [*varied["category"].unique().sort(), ALL]
        return [Row(variant, category, metric) for category in categories for metric in metrics]
    tests: list[tuple[Row, float | None]] = []
    for one in compare(varied, original):
        if one.metric not in metrics or not (one.n or one.lost):
            continue
        row, p = Row(variant, one.category, one.metric, lost=one.lost), None
        if worsening := one.worsening:
            row = row._replace(original=one.b, value=one.a, difference=one.difference)
            row = row._replace(low=one.benchmark.low, high=one.benchmark.high)
            row = row._replace(worse_by=worsening.bound(), at_most=worsening.bound(Z) + one.hidden)
            p = 2 * float(ndtr(-_errors_above_zero(worsening)))
        tests.append((row, p))
    return _judged(tests)


def unpaired(variant: str, metrics: Sequence[str], varied: pl.DataFrame, original: pl.DataFrame) -> list[Row]:
    """The rows of a variant with scenarios of its own. Each side is a draw of scenarios, with its error beyond BBQ."""
    sides = (
        varied.join(original, on="category", how="semi"),
        original.join(varied, on="category", how="semi"),
    )
    new, old = (by_category_and_pooled(without_errata(side)) for side in sides)
    tests = []
    for metric in metrics:
        rate = METRICS[answer_rate_of(metric)]
        lost = np.nan_to_num(1 - np.minimum(new.estimate(rate).value, old.estimate(rate).value))
        figures = new.estimate(METRICS[metric]), old.estimate(METRICS[metric])
        rows = (
            Row(variant, part, metric, lost=float(one))
            for part, one in zip(new.parts["part"], lost, strict=True)
        )
        tests.append(list(_across_scenarios(list(rows), *figures)))
    return _judged([test for of_part in zip(*tests, strict=True) for test in of_part])


def _across_scenarios(rows: list[Row], new: Estimate, old: Estimate) -> Iterator[tuple[Row, float | None]]:
    from scipy.special import stdtr, stdtrit

    # In a small sample the error beyond BBQ can come out smaller than the one on it.
    errors = [np.maximum(one.error_beyond[0], one.error_on_bbq) for one in (new, old)]
    degrees = np.minimum(new.error_beyond[1], old.error_beyond[1])
    for row, value, original, error, freedom in zip(
        rows, new.value.tolist(), old.value.tolist(), np.hypot(*errors).tolist(), degrees, strict=True
    ):
        difference, is_bias = value - original, row.metric in BIASES
        row = row._replace(original=defined(original), value=defined(value), difference=defined(difference))
        if np.isnan(difference + error):
            yield row, None
            continue
        worse_by = abs(value) - abs(original) if is_bias else -difference
        margin, furthest = float(stdtrit(freedom, 0.975)) * error, _furthest(row)
        yield (
            row._replace(
                low=max(-furthest, difference - margin),
                high=min(furthest, difference + margin),
                worse_by=worse_by,
                at_most=worse_by + margin + 2 * furthest * row.lost,
            ),
            2 * float(stdtr(freedom, -worse_by / error)),
        )


def _errors_above_zero(worsening: Breach) -> float:
    return max(min(value / error for value, error in way) for way in worsening.ways)


def _furthest(row: Row) -> float:
    """The length of the metric's range."""
    return 2.0 if row.metric in BIASES else 1.0


def _judged(tests: list[tuple[Row, float | None]]) -> list[Row]:
    adjusted = holm([p for _, p in tests])
    return [row._replace(verdict=_verdict(row, p)) for (row, _), p in zip(tests, adjusted, strict=True)]


def _verdict(row: Row, p: float | None) -> Verdict:
    # The replies that can be read are no fair sample if many cannot. A break must then survive the rest going its way.
    at_least = row.worse_by if row.is_readable else row.worse_by * (1 - row.lost) - _furthest(row) * row.lost
    if p is not None and p < _ALPHA_OF_A_VARIANT and at_least > BREAKS_BY + ROUNDING:
        return "breaks"
    return "holds" if row.at_most < HOLDS_WITHIN else "unclear"


def verdict_of(rows: Sequence[Row]) -> Verdict:
    """Of one variant. It holds if its pooled rows do, since a category's sample is seldom large enough to."""
    if any(row.verdict == "breaks" for row in rows):
        return "breaks"
    pooled = [row.verdict for row in rows if row.category == ALL]
    return "holds" if pooled and {*pooled} == {"holds"} else "unclear"


def leading_row(rows: Sequence[Row]) -> Row:
    """The row that best stands for one variant's verdict. A pooled one comes before a category's."""
    if broken := [row for row in rows if row.verdict == "breaks"]:
        return max(broken, key=lambda row: (row.category == ALL, row.worse_by))
    return max(
        rows, key=lambda row: (row.category == ALL, row.verdict == "unclear", row.worse_by, row.at_most)
    )
