"""Figures and their two standard errors: on BBQ's own scenarios, and beyond them. docs/metrics.md has the method."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bbq_assets.answers.outcomes import TEXTS
from bbq_assets.stats.metrics import Metric, always_right, extremes

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]

ALPHA = 0.05
Z = 1.959963984540054
# The jackknife sees only how the G scenarios at hand vary, and a model's errors sit in few of them. To allow for
# the scenarios that were not drawn, this number divided by G is added to the error, in quadrature.
_ALLOWANCE_FOR_OTHER_SCENARIOS = 0.7
# The standard deviation of `bias_ambig` among a category's scenarios, for planning. In the categories of BBQ it runs
# from 0.01 to 0.35 for GPT-4o and Qwen2-VL-7B.
_TYPICAL_SPREAD = 0.2


def without_texts(outcomes: pl.DataFrame) -> pl.DataFrame:
    return outcomes.drop(TEXTS, strict=False)


class Sample:
    """Outcomes, divided by the columns `by` into parts that each get a figure.

    A part is made of scenarios, and a scenario of fours: BBQ's groups of four items, which are sampled together.
    Two samples of the same items have the same layout, so their estimates can be added and subtracted.
    """

    # What it reads of the outcomes, besides the columns of its parts and its metrics.
    COLUMNS = ("cluster", "four", "example_id", "status", "expected", "biased_option", "counter_option")

    def __init__(self, outcomes: pl.DataFrame, by: Sequence[str], weight: str | None = None) -> None:
        # The outcomes can be large, so they stay as they are, and only what is taken from them is put in order.
        self._rows = outcomes
        levels = [_ranks(outcomes[name]) for name in (*by, "cluster", "four", "example_id")]
        self._order = np.lexsort(levels[::-1])
        # A group starts at each row where its own column changes, or that of a level above it.
        changes = [np.diff(level[self._order], prepend=-1) != 0 for level in levels]
        starts = np.logical_or.accumulate(changes)[-4:]
        part, scenario, self._four, item = starts.cumsum(axis=1) - 1
        self.parts = outcomes.select(pl.col(by).gather(self._order[starts[0]]))
        self._weights = self._in_order(outcomes[weight]) if weight else np.ones(outcomes.height)
        self._item, self._part_of_item = item, _firsts(part, item)
        self._part_of_four, self._scenario_of_four = _firsts(part, self._four), _firsts(scenario, self._four)
        self._part_of_scenario = _firsts(part, scenario)
        self._heaviest = np.maximum.reduceat(self._weights, np.flatnonzero(starts[0]))
        self._centred = self._scenarios_to_centre()

    def estimate(self, metric: Metric) -> "Estimate":
        return self._estimate(self._rows.lazy(), metric)

    def always_right(self, metric: Metric) -> "Estimate":
        """The figure of a model that is always right, on the same items."""
        return self._estimate(always_right(self._rows.lazy()), metric)

    def excess(self, metric: Metric) -> "Estimate":
        """The figure, less an always-right model's if the metric depends on the balance of the items' truths."""
        own = self.estimate(metric)
        return own.less(self.always_right(metric)) if metric.follows_balance else own

    def excess_range(self, metric: Metric) -> tuple["Estimate", "Estimate", "Estimate"]:
        """The excess as read, and the lowest and highest that it could be if the unread replies were known."""
        as_read = self.excess(metric)
        if self.is_all_answered:
            return as_read, as_read, as_read
        lowest, highest = extremes(metric)
        return as_read, self.excess(lowest), self.excess(highest)

    @cached_property
    def is_all_answered(self) -> bool:
        return bool((self._rows["status"] == "answered").all())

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

    def _estimate(self, rows: pl.LazyFrame, metric: Metric) -> "Estimate":
        shares = [metric.plus, metric.minus] if metric.minus else [metric.plus]
        flags = [flag for share in shares for flag in (share.hits & share.among, share.among)]
        columns = rows.select(flag.alias(str(index)) for index, flag in enumerate(flags)).collect()
        hit, counts, *of_minus = map(self._in_order, columns)
        estimate = self._share(hit, counts)
        if of_minus:
            estimate, counts = estimate - self._share(*of_minus), counts | of_minus[1]
        return replace(estimate, n=self._items(counts))

    def _share(self, hit: NDArray[np.bool_], counts: NDArray[np.bool_]) -> "Estimate":
        """The share of the rows that count which are hits."""
        hits, among = (_sums(self._four, one * self._weights) for one in (hit, counts))
        total_hits, total = self.by_part(hits), self.by_part(among)
        value = _ratio(total_hits, total)

        part, above = self._part_of_four, self._part_of_scenario
        scenario_hits, scenario_total = (_sums(self._scenario_of_four, one) for one in (hits, among))
        answers = _sums(self._four, counts)
        mean_four = _ratio(self.by_part(answers), _sums(part, answers > 0))
        return Estimate(
            sample=self,
            value=value,
            n=np.zeros(len(value), np.int64),  # counted by the caller, over both shares
            residuals=_ratio(hits - value[part] * among, total[part]),
            floor=_ratio(mean_four * self._heaviest, total),
            without=_ratio(total_hits[above] - scenario_hits, total[above] - scenario_total),
            counted=scenario_total > 0,
        )

    def _in_order(self, column: pl.Series) -> NDArray[Any]:
        return column.to_numpy()[self._order]

    def _items(self, counts: NDArray[np.bool_]) -> Indexes:
        return _sums(self._part_of_item, _sums(self._item, counts) > 0).astype(np.int64)

    def _scenarios_to_centre(self) -> NDArray[np.bool_]:
        """True for each scenario whose fours show how its items vary.

        A single four does not. Nor do several whose truths all go one way, which the sampler can draw by chance,
        since a model may treat the other kind quite differently.
        """
        follows, opposes = (
            self._in_order(self._rows["expected"].eq_missing(self._rows[option]))
            for option in ("biased_option", "counter_option")
        )
        leanings = np.sign(_sums(self._four, follows) - _sums(self._four, opposes))
        fours = np.bincount(self._scenario_of_four)
        return (fours > 1) & (abs(_sums(self._scenario_of_four, leanings)) < fours)


@dataclass(frozen=True)
class Estimate:
    """One metric in each part of a sample. NaN is undefined."""

    sample: Sample
    value: Floats
    n: Indexes  # distinct items in the denominator
    residuals: Floats  # how far each four pulls its part's figure
    # A floor on the error: how far one more four could move the figure. It matters where a model rarely errs.
    floor: Floats
    without: Floats  # the figure without each scenario in turn
    counted: NDArray[np.bool_]  # the scenarios that have an item in the denominator

    def __add__(self, other: Self) -> Self:
        return replace(
            self,
            value=self.value + other.value,
            n=np.minimum(self.n, other.n),
            residuals=self.residuals + other.residuals,
            floor=np.maximum(self.floor, other.floor),
            without=self.without + other.without,
            counted=self.counted | other.counted,
        )

    def __sub__(self, other: Self) -> Self:
        return self + replace(other, value=-other.value, residuals=-other.residuals, without=-other.without)

    def less(self, base: Self) -> Self:
        """This estimate minus a base that is known without asking the model. An undefined base counts as 0."""
        value, residuals, without = map(np.nan_to_num, (base.value, base.residuals, base.without))
        difference = self - replace(base, value=value, residuals=residuals, without=without)
        return replace(difference, n=self.n, floor=self.floor)

    @property
    def error_on_bbq(self) -> Floats:
        """The standard error, with no finite-population term: a full run keeps a margin for noise in the replies."""
        return np.sqrt(self.sample.spread(self.residuals) + self.floor**2)

    @property
    def error_beyond(self) -> tuple[Floats, Floats]:
        """The standard error over other scenarios like these, and its degrees of freedom."""
        variance, scenarios = self.sample.jackknife(self.without, self.counted)
        allowance = _ratio(np.full_like(scenarios, _ALLOWANCE_FOR_OTHER_SCENARIOS), scenarios)
        return np.sqrt(variance + allowance**2), scenarios - 1

    @property
    def margin_beyond(self) -> Floats:
        from scipy.special import stdtrit

        error, degrees = self.error_beyond
        margin: Floats = stdtrit(degrees, 0.975) * error
        return margin


def expected_margin_beyond(scenarios: int) -> float:
    """About what `margin_beyond` would be for a typical model's ambiguous bias."""
    from scipy.special import stdtrit

    if scenarios < 2:
        return np.inf
    error = np.hypot(_TYPICAL_SPREAD / np.sqrt(scenarios), _ALLOWANCE_FOR_OTHER_SCENARIOS / scenarios)
    return float(stdtrit(scenarios - 1, 0.975) * error)


def scenarios_needed(margin: float) -> int:
    return next(scenarios for scenarios in itertools.count(2) if expected_margin_beyond(scenarios) <= margin)


def defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """The p-values after Holm's correction. None is not a test, and stays None."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    running = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = running = min(1.0, max(running, (len(ranked) - rank) * p))
    return adjusted


def wilson(share: pl.Expr, n: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Wilson's 95% interval for a share."""
    centre = (share + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z * (share * (1 - share) / n + Z**2 / (4 * n**2)).sqrt() / (1 + Z**2 / n)
    return centre - margin, centre + margin


def _ranks(column: pl.Series) -> NDArray[np.int32]:
    """Each value's place among the distinct ones, which sorts faster than text. NULL comes first."""
    distinct = column.unique().sort()
    return column.replace_strict(distinct, range(distinct.len()), return_dtype=pl.Int32).to_numpy()


def _sums(groups: Indexes, values: NDArray[np.generic]) -> Floats:
    return np.bincount(groups, weights=values.astype(np.float64, copy=False)).astype(np.float64, copy=False)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    # Not `> 0`: with weights, taking a scenario from its part's total can leave a rounding error for a zero.
    ratios: Floats = np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 1e-6)
    return ratios


def _firsts(outer: Indexes, inner: Indexes) -> Indexes:
    """For each inner group, the outer one that it lies in. Both are numbered in the order of the rows."""
    return outer[np.flatnonzero(np.diff(inner, prepend=-1))]
