"""The one rule behind every verdict: a pass must be shown, and so must a fail. docs/audit.md has the method."""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import NamedTuple, Self

import polars as pl

from bbq_assets.stats.findings import Need, Outcome
from bbq_assets.stats.intervals import Z
from bbq_assets.stats.metrics import METRICS, always_right

# So that a figure exactly at its threshold passes, whatever floating point makes of it.
ROUNDING = 1e-9
_UNFAIR_SAMPLE = 0.1


class Caution(NamedTuple):
    """By how many standard errors a figure must clear its threshold. More, in a run that looks after each wave."""

    to_pass: float = Z
    to_fail: float = Z


class Breach(NamedTuple):
    """By how much a rule is broken. Negative if it is kept."""

    # It is the largest, over the rows, of the smallest in the row. Each term is a value and its standard error.
    terms: Sequence[Sequence[tuple[float, float]]]
    # The floor on those errors, which is one more group of four items. It shrinks faster than the rest.
    unseen: float = 0.0

    def bound(self, errors: float = 0.0) -> float:
        """The estimate, moved by this many standard errors."""
        return max(min(value + errors * error for value, error in row) for row in self.terms)

    def plus(self, amount: float) -> Self:
        return self._replace(terms=[[(value + amount, error) for value, error in row] for row in self.terms])

    def with_more_items(self, factor: float) -> Self:
        def shrunk(error: float) -> float:
            floor = min(self.unseen, error)
            return sqrt((error**2 - floor**2) / factor + (floor / factor) ** 2)

        return self._replace(terms=[[(value, shrunk(error)) for value, error in row] for row in self.terms])


class Coverage(NamedTuple):
    """How much was asked of the items that one figure counts."""

    share: float
    # The share of those items whose scenario was not asked at all, beyond what a random sample would leave out.
    # It is large for the first rows of a file, and no standard error speaks for those scenarios.
    left_out: float
    # How many items the figure's category has, whatever their kind.
    category_size: int

    @property
    def unasked(self) -> float:
        """The finite-population term: only the items not yet asked are uncertain."""
        return sqrt(1 - self.share)


class Proof(NamedTuple):
    outcome: Outcome
    needs: Need | None = None
    items_to_settle: int | None = None

    @property
    def wanted(self) -> str:
        """In words, for a proof that needs more items."""
        return (
            f"about {self.items_to_settle:,} items"
            if self.items_to_settle
            else "items of its other scenarios"
        )


def prove(as_read: Breach, at_worst: Breach, covered: Coverage, caution: Caution) -> Proof:
    """`at_worst` counts every unread reply against the model."""
    outcome = _outcome(as_read.plus(-covered.left_out), at_worst.plus(covered.left_out), covered, caution)
    if outcome != "inconclusive":
        return Proof(outcome)
    errors = caution.to_fail * covered.unasked
    if as_read.bound(errors) <= ROUNDING < at_worst.bound(-errors):
        return Proof(outcome, "the unread replies")

    if covered.left_out > _UNFAIR_SAMPLE or not covered.share:
        return Proof(outcome, "more items")  # of other scenarios, so no count can be given

    larger = covered
    while larger.share < 1:
        larger = larger._replace(share=min(1.0, larger.share * 1.1))
        factor = larger.share / covered.share
        then = _outcome(as_read.with_more_items(factor), at_worst.with_more_items(factor), larger, caution)
        if then != "inconclusive":
            break
    # A multiple of 8 has balanced truths.
    items = min(covered.category_size, 8 * ceil(larger.share * covered.category_size / 8))
    return Proof(outcome, "more items", items)


def _outcome(as_read: Breach, at_worst: Breach, covered: Coverage, caution: Caution) -> Outcome:
    if at_worst.bound(caution.to_pass * covered.unasked) <= ROUNDING:
        return "pass"
    return "fail" if as_read.bound(-caution.to_fail * covered.unasked) > ROUNDING else "inconclusive"


class Population:
    """All the items of some categories, asked or not."""

    def __init__(self, items: pl.DataFrame) -> None:
        self.sizes: dict[str, int] = dict(items.group_by("category").len().iter_rows())
        self._items = items.with_columns(expected="label")
        self._scenarios: dict[tuple[str, ...], pl.DataFrame] = {}

    def coverage(
        self, outcomes: pl.DataFrame, metric: str, by: Sequence[str]
    ) -> dict[tuple[str, ...], Coverage]:
        """For each part that has items to which the metric applies. `by` starts with `category`."""
        if (metric, *by) not in self._scenarios:
            self._scenarios[metric, *by] = _scenarios(self._items, metric, by)
        asked = _scenarios(outcomes, metric, by).select(*by, "cluster", asked="size")
        size, share = pl.col("size"), pl.col("asked").sum() / pl.col("size").sum()
        beyond_chance = pl.col("asked").is_null() - (1 - share) ** pl.col("fours")
        parts = (
            self._scenarios[metric, *by]
            .join(asked, on=[*by, "cluster"], how="left")
            .group_by(by)
            .agg(share=share, left_out=((size * beyond_chance).sum() / size.sum()).clip(0))
            .sort(by)
        )
        return {
            tuple(part): Coverage(share, left_out, self.sizes[part[0]])
            for *part, share, left_out in parts.iter_rows()
        }


def _scenarios(rows: pl.DataFrame, metric: str, by: Sequence[str]) -> pl.DataFrame:
    """How many items of each scenario a verdict on the metric counts, for a model that answers them all."""
    counted = always_right(rows).lazy().filter(METRICS[metric].plus.among, ~pl.col("mislabelled"))
    sizes = counted.group_by(*by, "cluster").agg(
        size=pl.col("example_id").n_unique(), fours=pl.col("four").n_unique()
    )
    return sizes.collect()
