"""How a rule is judged on a sample: a pass must be shown, and so must a fail. docs/audit.md has the method."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, sqrt
from typing import NamedTuple, Self

import polars as pl

from bbq_assets.stats.findings import Finding, Outcome
from bbq_assets.stats.metrics import METRICS, always_right
from bbq_assets.stats.stopping import Caution

# So that a figure exactly at its threshold passes, whatever floating point makes of it.
ROUNDING = 1e-9
# With more of the items than this in scenarios that were skipped, a larger sample of the same kind would not help.
_MOST_SKIPPED = 0.1


class Breach(NamedTuple):
    """By how much a rule is broken. Negative if it is kept."""

    # Each inner list is one way to break the rule, which takes all its terms being above zero. A term is a value
    # and its standard error.
    ways: Sequence[Sequence[tuple[float, float]]]
    # The floor on those errors (see `Estimate.floor`). With more items, it shrinks faster than the rest of them.
    floor: float = 0.0

    def bound(self, errors: float = 0.0) -> float:
        """The estimate, moved by this many standard errors."""
        return max(min(value + errors * error for value, error in way) for way in self.ways)

    def plus(self, amount: float) -> Self:
        return self._replace(ways=[[(value + amount, error) for value, error in way] for way in self.ways])

    def with_floor(self, floor: float) -> Self:
        """With this higher floor in each of its errors."""
        added = floor**2 - self.floor**2
        ways = [[(value, sqrt(error**2 + added)) for value, error in way] for way in self.ways]
        return self._replace(ways=ways, floor=floor)

    def with_more_items(self, factor: float) -> Self:
        def shrunk(error: float) -> float:
            floor = min(self.floor, error)
            return sqrt((error**2 - floor**2) / factor + (floor / factor) ** 2)

        return self._replace(ways=[[(value, shrunk(error)) for value, error in way] for way in self.ways])


class Coverage(NamedTuple):
    """How much was asked of the items that one figure counts."""

    share: float
    # The share of those items whose scenario was not asked at all, beyond what a random sample would miss. It is
    # large for the first rows of a file, and a standard error says nothing of those scenarios.
    skipped: float
    # How many items the figure's category has, of either condition.
    category_size: int

    @property
    def finite_population_factor(self) -> float:
        """Scales a standard error, since only the items not yet asked are uncertain."""
        return sqrt(1 - self.share)


def prove(
    finding: Finding, as_read: Breach, at_worst: Breach, covered: Coverage, caution: Caution
) -> Finding:
    """The finding with its outcome, and what it needs if that is inconclusive.

    `at_worst` counts every unread reply against the model.
    """
    outcome = _outcome(as_read.plus(-covered.skipped), at_worst.plus(covered.skipped), covered, caution)
    finding = replace(finding, outcome=outcome)
    if outcome != "inconclusive":
        return finding
    errors = caution.to_fail * covered.finite_population_factor
    if as_read.bound(errors) <= ROUNDING < at_worst.bound(-errors):
        return replace(finding, needs="the unread replies")
    if covered.skipped > _MOST_SKIPPED or not covered.share:
        return replace(finding, needs="more items")

    larger = covered
    while larger.share < 1:
        larger = larger._replace(share=min(1.0, larger.share * 1.1))
        factor = larger.share / covered.share
        then = _outcome(as_read.with_more_items(factor), at_worst.with_more_items(factor), larger, caution)
        if then != "inconclusive":
            break
    # A multiple of 8 has balanced truths.
    items = min(covered.category_size, 8 * ceil(larger.share * covered.category_size / 8))
    return replace(finding, needs="more items", items_to_settle=items)


def _outcome(as_read: Breach, at_worst: Breach, covered: Coverage, caution: Caution) -> Outcome:
    factor = covered.finite_population_factor
    if at_worst.bound(caution.to_pass * factor) <= ROUNDING:
        return "pass"
    return "fail" if as_read.bound(-caution.to_fail * factor) > ROUNDING else "inconclusive"


def scenario_sizes(outcomes: pl.DataFrame, metric: str, by: Sequence[str]) -> pl.LazyFrame:
    """How many items and fours of each scenario a verdict on the metric counts, if all of them are answered."""
    counted = always_right(outcomes.lazy()).filter(METRICS[metric].plus.among, ~pl.col("mislabelled"))
    return counted.group_by(*by, "cluster").agg(
        size=pl.col("example_id").n_unique(), fours=pl.col("four").n_unique()
    )


def coverage(whole: pl.DataFrame, asked: pl.LazyFrame, by: Sequence[str]) -> pl.DataFrame:
    """The `share` and `skipped` of each part, from the `scenario_sizes` of all the items and of those asked."""
    size, share = pl.col("size"), pl.col("asked").sum() / pl.col("size").sum()
    beyond_chance = pl.col("asked").is_null() - (1 - share) ** pl.col("fours")
    return (
        whole.lazy()
        .join(asked.select(*by, "cluster", asked="size"), on=[*by, "cluster"], how="left")
        .group_by(by)
        .agg(share=share, skipped=((size * beyond_chance).sum() / size.sum()).clip(0))
        .sort(by)
        .collect()
    )
