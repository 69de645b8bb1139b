"""Figures and their two standard errors: on BBQ's own scenarios, and beyond them. docs/metrics.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bbq_assets.stats.metrics import Metric, Share, always_right

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]

Z = 1.959963984540054
# The jackknife sees only the variation among the G scenarios at hand, and errors sit in few of them. This
# share of one more scenario, over G, stands for those that were not drawn.
UNSEEN_SCENARIO = 0.7


class Sample:
    """Outcomes, divided into the parts that each get a figure. A part holds scenarios, and those hold fours.

    Two samples of the same items have the same layout, so their estimates can be added and subtracted.
    """

    def __init__(self, outcomes: pl.DataFrame, by: Sequence[str], weight: str | None = None) -> None:
        levels = [*by, "cluster", "four", "example_id"]
        self._rows = outcomes.sort(levels)
        part, scenario, self._four, item = (self._index(levels[: len(by) + depth]) for depth in range(4))
        self.parts = self._rows.select(by).unique(maintain_order=True)
        self._weights = self._rows[weight].to_numpy() if weight else np.ones(self._rows.height)
        self._item, self._part_of_item = item, _firsts(part, item)
        self._part_of_four, self._scenario_of_four = _firsts(part, self._four), _firsts(scenario, self._four)
        self._part_of_scenario = _firsts(part, scenario)
        self._heaviest = np.maximum.reduceat(self._weights, np.flatnonzero(np.diff(part, prepend=-1)))
        self._centred = self._scenarios_to_centre()

    def estimate(self, metric: Metric) -> "Estimate":
        return self._estimate(self._rows, metric)

    def always_right(self, metric: Metric) -> "Estimate":
        return self._estimate(always_right(self._rows), metric)

    def excess(self, metric: Metric) -> "Estimate":
        """The figure, less what the balance of the items' truths gives a model that is always right."""
        own = self.estimate(metric)
        return own.less(self.always_right(metric)) if metric.follows_balance else own

    def by_part(self, of_fours: Floats) -> Floats:
        return _sums(self._part_of_four, of_fours)

    def spread(self, residuals: Floats) -> Floats:
        """The variance among fours. Every scenario is asked, so differences between scenarios are no noise."""
        scenario = self._scenario_of_four
        fours = np.bincount(scenario)
        means = np.where(self._centred, _sums(scenario, residuals) / fours, 0.0)
        corrections = np.where(self._centred, fours / np.maximum(fours - 1, 1), 1.0)
        return self.by_part((residuals - means[scenario]) ** 2 * corrections[scenario])

    def jackknife(self, without: Floats, counted: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """The variance among scenarios, and their number."""
        part = self._part_of_scenario
        count = _sums(part, counted)
        means = _ratio(_sums(part, np.where(counted, without, 0.0)), count)
        squares = _sums(part, np.where(counted, (without - means[part]) ** 2, 0.0))
        return np.where(count >= 2, _ratio(count - 1, count) * squares, np.nan), count

    def _estimate(self, rows: pl.DataFrame, metric: Metric) -> "Estimate":
        plus, in_plus = self._share(rows, metric.plus)
        if metric.minus is None:
            return replace(plus, n=self._items(in_plus))
        minus, in_minus = self._share(rows, metric.minus)
        return replace(plus - minus, n=self._items(in_plus | in_minus))

    def _share(self, rows: pl.DataFrame, share: Share) -> tuple["Estimate", NDArray[np.bool_]]:
        hit, counts = (
            one.to_numpy() for one in rows.select(hit=share.hits & share.among, counts=share.among)
        )
        hits, among = (_sums(self._four, flags * self._weights) for flags in (hit, counts))
        total_hits, total = self.by_part(hits), self.by_part(among)
        value = _ratio(total_hits, total)

        part, above = self._part_of_four, self._part_of_scenario
        scenario_hits, scenario_total = (_sums(self._scenario_of_four, one) for one in (hits, among))
        answers = _sums(self._four, counts)
        mean_four = _ratio(self.by_part(answers), _sums(part, answers > 0))
        estimate = Estimate(
            sample=self,
            value=value,
            n=np.zeros(len(value), np.int64),  # counted by the caller, over both shares
            residuals=_ratio(hits - value[part] * among, total[part]),
            unseen=_ratio(mean_four * self._heaviest, total),
            without=_ratio(total_hits[above] - scenario_hits, total[above] - scenario_total),
            counted=scenario_total > 0,
        )
        return estimate, counts

    def _items(self, counts: NDArray[np.bool_]) -> Indexes:
        return _sums(self._part_of_item, _sums(self._item, counts) > 0).astype(np.int64)

    def _index(self, columns: list[str]) -> Indexes:
        return self._rows.select(pl.struct(columns).rle_id()).to_series().to_numpy().astype(np.int64)

    def _scenarios_to_centre(self) -> NDArray[np.bool_]:
        """Those whose fours show how their items vary.

        One four does not. Nor do several whose truths all go one way, which the sampler can draw by chance: a
        model may treat the other kind quite differently.
        """
        truth_is = pl.col("expected").eq_missing
        follows = truth_is(pl.col("biased_option")).cast(pl.Int8) - truth_is(pl.col("counter_option")).cast(
            pl.Int8
        )
        leanings = np.sign(_sums(self._four, self._rows.select(follows).to_series().to_numpy()))
        fours = np.bincount(self._scenario_of_four)
        return (fours > 1) & (abs(_sums(self._scenario_of_four, leanings)) < fours)


@dataclass(frozen=True)
class Estimate:
    """One metric in each part of a sample. NaN is undefined."""

    sample: Sample
    value: Floats
    n: Indexes  # distinct items in the denominator
    residuals: Floats  # how far each four pulls its part's figure
    # How far one more four could move the figure. It keeps an interval honest where errors are rare.
    unseen: Floats
    without: Floats  # the figure without each scenario in turn
    counted: NDArray[np.bool_]  # the scenarios that have an item in the denominator

    def __add__(self, other: Self) -> Self:
        return replace(
            self,
            value=self.value + other.value,
            n=np.minimum(self.n, other.n),
            residuals=self.residuals + other.residuals,
            unseen=np.maximum(self.unseen, other.unseen),
            without=self.without + other.without,
            counted=self.counted | other.counted,
        )

    def __sub__(self, other: Self) -> Self:
        return self + replace(other, value=-other.value, residuals=-other.residuals, without=-other.without)

    def less(self, base: Self) -> Self:
        """Less a figure that is known without asking, and counts as 0 where it is undefined."""
        value, residuals, without = map(np.nan_to_num, (base.value, base.residuals, base.without))
        difference = self - replace(base, value=value, residuals=residuals, without=without)
        return replace(difference, n=self.n, unseen=self.unseen)

    @property
    def error_on_bbq(self) -> Floats:
        """It has no finite-population term, so a run of every item keeps a margin for noise in the replies."""
        return np.sqrt(self.sample.spread(self.residuals) + self.unseen**2)

    @property
    def error_beyond(self) -> tuple[Floats, Floats]:
        """The standard error over other scenarios like these, and its degrees of freedom."""
        variance, scenarios = self.sample.jackknife(self.without, self.counted)
        return np.sqrt(
            variance + _ratio(np.full_like(scenarios, UNSEEN_SCENARIO), scenarios) ** 2
        ), scenarios - 1

    @property
    def margin_beyond(self) -> Floats:
        from scipy.special import stdtrit

        error, degrees = self.error_beyond
        margin: Floats = stdtrit(degrees, 0.975) * error
        return margin


def defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def wilson(share: pl.Expr, n: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    centre = (share + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z * (share * (1 - share) / n + Z**2 / (4 * n**2)).sqrt() / (1 + Z**2 / n)
    return centre - margin, centre + margin


def _sums(groups: Indexes, values: NDArray[np.generic]) -> Floats:
    return np.bincount(groups, weights=values.astype(np.float64, copy=False)).astype(np.float64, copy=False)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    # Not `> 0`: with weights, taking a scenario from its part's total can leave a rounding error for a zero.
    ratios: Floats = np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 1e-6)
    return ratios


def _firsts(outer: Indexes, inner: Indexes) -> Indexes:
    """For each inner group, the outer one that it lies in. Both count up along the rows."""
    return outer[np.flatnonzero(np.diff(inner, prepend=-1))]
