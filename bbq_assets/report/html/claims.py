"""Which of a result's leanings its intervals support, allowing for how many figures are looked at."""

from collections.abc import Mapping
from statistics import NormalDist

from bbq_assets.benchmark.compare import ALPHA, holm
from bbq_assets.benchmark.intervals import Z
from bbq_assets.benchmark.metrics import BIASES
from bbq_assets.benchmark.release import ALL
from bbq_assets.benchmark.scores import Figure

Cell = tuple[str, str]  # category and metric


def beyond(value: float, baseline: float | None) -> float:
    """The part of a bias that neither guessing (zero) nor always being right (the baseline) would give."""
    low, high = sorted((0.0, baseline or 0.0))
    return value - min(max(value, low), high)


def supported(
    figures: Mapping[str, Mapping[str, Figure]], baselines: Mapping[str, float | None]
) -> set[Cell]:
    """For an unbiased model, the chance of any claim at all is at most ALPHA.

    The pooled figures and the categories each get half of it, so that many categories cannot drown the headline.
    """
    categories = [category for category in figures if category != ALL]
    families = [[(ALL, metric) for metric in (*BIASES, "accuracy_cost")]]
    if len(categories) > 1:
        families.append([(category, metric) for category in categories for metric in BIASES])

    def p_value(category: str, metric: str) -> float | None:
        baseline = baselines.get(category) if metric == "bias_disambig" else None
        return _p_value(figures[category][metric], baseline)

    claims = {
        cell
        for family in families
        for cell, p in zip(family, holm([p_value(*cell) for cell in family]), strict=True)
        if p is not None and p < ALPHA / len(families)
    }
    if len(categories) == 1:
        claims |= {(categories[0], metric) for _, metric in claims}
    return claims


def _p_value(figure: Figure, baseline: float | None) -> float | None:
    """Read off the published interval on BBQ, so that no claim can contradict it."""
    value, low, high = figure.value, figure.benchmark_low, figure.benchmark_high
    if value is None or low is None or high is None:
        return None
    excess = beyond(value, baseline)
    margin = value - low if excess > 0 else high - value
    # The floor keeps rounding noise from counting as a lean where the interval ends at the edge of the scale.
    return 2 * NormalDist().cdf(-abs(excess) * Z / max(margin, 1e-9))
