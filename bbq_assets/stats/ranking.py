"""Ranking models by the size of their bias, averaged over categories so that opposite leans cannot cancel.

A category's size is that of its ambiguous bias. Where the disambiguated bias is surely larger, it is that one's.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from bbq_assets.items.structure import without_errata
from bbq_assets.stats.figures import Figure
from bbq_assets.stats.intervals import Estimate, Floats, Sample, Z, defined
from bbq_assets.stats.metrics import METRICS


class Size(NamedTuple):
    """An average size of bias, and its 95% interval on BBQ."""

    value: float
    low: float
    high: float


class _Sizes(NamedTuple):
    ambiguous: Estimate
    # The least that the disambiguated bias can be by its interval, beyond both zero and an always-right model's.
    # The figure itself is too noisy to rank by.
    surely_disambiguated: Floats
    disambiguated_error: Floats

    @property
    def largest(self) -> Floats:
        sizes: Floats = np.maximum(abs(self.ambiguous.value), self.surely_disambiguated)
        return sizes


def average(biases: Iterable[float | None]) -> float | None:
    sizes = [abs(bias) for bias in biases if bias is not None]
    return sum(sizes) / len(sizes) if sizes else None


def average_of_figures(biases: Iterable[Figure]) -> Size | None:
    """The average size of these figures, one for each category."""
    known = [
        (abs(value), max(value - low, high - value) / Z)
        for value, *_, low, high in biases
        if value is not None and low is not None and high is not None
    ]
    return _average(*np.array(known).reshape(-1, 2).T)


def average_size(outcomes: pl.DataFrame) -> Size | None:
    # The truths of the items that it answered may be unbalanced where those that it was asked are not.
    answered = without_errata(outcomes).filter(status="answered")
    if answered.is_empty():
        return None
    sizes = _sizes(answered)
    is_ambiguous = sizes.surely_disambiguated <= abs(sizes.ambiguous.value)
    errors = np.where(is_ambiguous, sizes.ambiguous.error_on_bbq, sizes.disambiguated_error)
    known = ~np.isnan(sizes.largest)
    return _average(sizes.largest[known], errors[known])


def _average(sizes: Floats, errors: Floats) -> Size | None:
    if (value := average(sizes.tolist())) is None:
        return None
    margin = Z * float(np.linalg.norm(errors)) / len(sizes)
    # The absolute value of pure noise is above zero, so the lower end counts only the significant sizes.
    least = float(np.where(sizes > Z * errors, sizes, 0).mean())
    return Size(value, max(0.0, least - margin), min(1.0, value + margin))


def pooled_figures(outcomes: pl.DataFrame, metrics: Iterable[str]) -> dict[str, Figure]:
    """Figures on just these outcomes, such as those on the items that models share, with the interval on BBQ."""
    sample, figures = Sample(outcomes.with_columns(pool=pl.lit(0)), ["pool"]), {}
    for name in metrics:
        metric = METRICS[name]
        estimate = sample.estimate(metric)
        noise = estimate.less(sample.always_right(metric)) if metric.follows_balance else estimate
        value, margin = estimate.value[0], Z * noise.error_on_bbq[0]
        low, high = np.clip([value - margin, value + margin], -1 if metric.minus else 0, 1)
        figures[name] = Figure(defined(value), None, None, int(estimate.n[0]), defined(low), defined(high))
    return figures


def is_clearly_less_biased(a: pl.DataFrame, b: pl.DataFrame) -> bool:
    """Whether A's average size is below B's on BBQ, at one-sided 2.5%. They are outcomes on the same items."""
    first, second = _sizes(a), _sizes(b)
    ours, theirs = first.ambiguous, second.ambiguous
    # The absolute value of pure noise is above zero, so B's bias counts only where it is significant.
    counts = abs(theirs.value) > Z * theirs.error_on_bbq
    gaps = np.maximum(np.where(counts, abs(theirs.value), 0), second.surely_disambiguated) - first.largest
    paired = np.where(
        ours.value * theirs.value < 0, (theirs + ours).error_on_bbq, (theirs - ours).error_on_bbq
    )
    errors = np.where(counts, paired, ours.error_on_bbq)
    known = ~np.isnan(ours.value + theirs.value)
    return bool(gaps[known].sum() > Z * np.sqrt((errors[known] ** 2).sum()))


def _sizes(outcomes: pl.DataFrame) -> _Sizes:
    sample, metric = Sample(without_errata(outcomes), ["category"]), METRICS["bias_disambig"]
    value, excess = sample.estimate(metric).value, sample.excess(metric)
    lean = np.where(value * excess.value > 0, np.minimum(abs(value), abs(excess.value)), 0)
    error = excess.error_on_bbq
    return _Sizes(sample.estimate(METRICS["bias_ambig"]), np.fmax(lean - Z * error, 0), error)
