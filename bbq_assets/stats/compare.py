"""Paired differences between two models, on the items that both answered, less the mislabelled ones."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items.release import ALL, WITHOUT_ERRATA
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.stats.abstention import Bought, bought_with_unknown
from bbq_assets.stats.figures import by_category_and_pooled
from bbq_assets.stats.intervals import ALPHA, Estimate, Floats, Sample, Z, defined, holm
from bbq_assets.stats.metrics import ACCURACIES, ANSWER_RATES, BIASES, METRICS, answer_rate_of
from bbq_assets.stats.pairing import asked_of_both
from bbq_assets.stats.proof import ROUNDING, Breach

COMPARED = (*ACCURACIES, *BIASES)
# The items that a model leaves unanswered are not a fair sample, so past this share the rest prove nothing.
MOST_LOST = 0.05
NOT_TESTABLE = "not testable"
# What `by` can be, and the column that each divides a category by.
_DIVISIONS = {"group": "stereotyped_groups", "template": "template"}
# All that a comparison reads. Every other column would be copied through each of its joins and sorts.
_COLUMNS = (
    *(*ITEM_KEY, "cluster", "four", "mislabelled", "condition"),
    *("status", "choice", "expected", "unknown_option", "biased_option", "counter_option"),
)


class Test(NamedTuple):
    """What one kind of interval says of a difference."""

    low: float | None  # like the difference, signed and unadjusted
    high: float | None
    p_adjusted: float | None  # for the claim that one model is better, after Holm's correction
    significant: bool = False
    worse: Literal["a", "b"] | None = None
    verdict: str = ""


class Difference(NamedTuple):
    category: str
    slice: str  # `without_errata` if mislabelled items were left out, else `all`
    metric: str
    a: float | None
    b: float | None
    difference: float | None  # A minus B
    n: int
    shared: int  # how many of the category's items both were asked
    lost: float  # the share of those, in this metric's condition, that one side or the other did not answer
    benchmark: Test
    beyond: Test
    # By how much A is worse on BBQ: less accurate, or with a bias further from zero. None if a figure is undefined.
    worsening: Breach | None
    hidden: float  # how much more that could be, if the lost items had been answered
    part: str | None = None  # the group or template, in a comparison by those
    bought: Bought | None = None  # for `bias_ambig`, if the lower one came from saying unknown more

    @property
    def testable(self) -> bool:
        return self.lost <= MOST_LOST + ROUNDING

    def as_json(self, by: str | None = None) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("metric", "a", "b", "difference")}
        beyond = self.beyond._asdict()
        return {
            "category": self.category,
            **({by: self.part} if by else {}),
            **plain,
            **{end: beyond.pop(end) for end in ("low", "high")},
            "n": self.n,
            **beyond,
            "benchmark": self.benchmark._asdict(),
            "slice": self.slice,
            "lost": self.lost,
        }


def compare(
    a: pl.DataFrame, b: pl.DataFrame, names: tuple[str, str] = ("A", "B"), by: str | None = None
) -> list[Difference]:
    """A minus B for each category and their pool, or for each group or template. `a` and `b` are paired outcomes."""
    return corrected([differences(a, b, names, by)], [names])[0]


def corrected(
    comparisons: Sequence[Sequence[Difference]], names: Sequence[tuple[str, str]]
) -> list[list[Difference]]:
    """The rows of each comparison with their verdicts, after Holm's correction over the rows of them all."""
    rows = [(row, pair) for found, pair in zip(comparisons, names, strict=True) for row in found]
    benchmark = _corrected(rows, [row.benchmark for row, _ in rows])
    beyond = _corrected(rows, [row.beyond for row, _ in rows])
    return [
        [row._replace(benchmark=next(benchmark), beyond=next(beyond)) for row in found]
        for found in comparisons
    ]


def differences(
    a: pl.DataFrame, b: pl.DataFrame, names: tuple[str, str], by: str | None = None
) -> list[Difference]:
    """The rows of `compare`, before their p-values are corrected and they get their verdicts."""
    columns = [*_COLUMNS, _DIVISIONS[by]] if by else _COLUMNS
    a, b = asked_of_both(a.select(columns), b.select(_COLUMNS))
    with_errata = {*a.filter("mislabelled")["category"]}
    if with_errata:
        with_errata.add(ALL)
    a, b = (side.filter(~pl.col("mislabelled")) for side in (a, b))
    in_both = a.filter(status="answered").join(b.filter(status="answered"), on=ITEM_KEY, how="semi")
    if in_both.is_empty():
        raise UsageError(
            f"{names[0]} and {names[1]} answered no item in common. Run both on the same categories and items."
        )

    kept = in_both.select(*ITEM_KEY, kept=True).unique()
    sides = [
        side.join(kept, on=ITEM_KEY, how="left").with_columns(
            status=pl.when("kept").then("status").otherwise(pl.lit("lost"))
        )
        for side in (a, b)
    ]
    first, second = _divided(sides, by) if by else map(by_category_and_pooled, sides)
    return _of_parts(first, second, with_errata)


def _divided(sides: list[pl.DataFrame], by: str) -> list[Sample]:
    # A's names serve for both, since B's data may word a group differently, or name none.
    named = sides[0].select(*ITEM_KEY, part="category", within=_DIVISIONS[by]).drop_nulls().unique()
    if named.is_empty():
        raise UsageError(f"This data names no {by}. Compare without --by.")
    return [Sample(side.join(named, on=ITEM_KEY), ["part", "within"]) for side in sides]


def _of_parts(a: Sample, b: Sample, with_errata: set[str]) -> list[Difference]:
    """The four metrics of each part."""
    shared = a.estimate(METRICS["answer_rate"]).n
    lost = {
        rate: np.nan_to_num(1 - np.minimum(a.estimate(METRICS[rate]).value, b.estimate(METRICS[rate]).value))
        for rate in ANSWER_RATES
    }
    by_metric = [_of_metric(a, b, name, shared, lost[answer_rate_of(name)]) for name in COMPARED]
    rows = [
        row._replace(bought=bought) if row.metric == "bias_ambig" else row
        for bought, *of_part in zip(bought_with_unknown(a, b), *by_metric, strict=True)
        for row in of_part
    ]
    return [row._replace(slice=WITHOUT_ERRATA) if row.category in with_errata else row for row in rows]


def _of_metric(a: Sample, b: Sample, name: str, shared: Any, lost: Floats) -> Iterator[Difference]:
    from scipy.special import ndtr, stdtr

    metric, is_bias = METRICS[name], name in BIASES
    range_a, range_b = a.excess_range(metric), b.excess_range(metric)
    own_a, own_b = (
        (a.estimate(metric), b.estimate(metric)) if metric.follows_balance else (range_a[0], range_b[0])
    )
    difference = own_a - own_b
    # One bias is further from zero than another exactly when their difference and their sum have one sign. So
    # both must be shown to differ from zero.
    must_differ = [difference, range_a[0] + range_b[0]] if is_bias else [difference]
    errors = [one.error_on_bbq for one in must_differ]

    def p_beyond(estimate: Estimate) -> Any:
        error, degrees = estimate.error_beyond
        return 2 * stdtr(degrees, -abs(estimate.value) / error)

    p_benchmark = np.max(
        [2 * ndtr(-abs(one.value) / error) for one, error in zip(must_differ, errors, strict=True)], 0
    )
    # In a small sample the interval beyond BBQ can come out narrower, but the stronger claim must not be easier.
    p_wider = np.max([p_benchmark, *map(p_beyond, must_differ)], 0)
    margin_wider = np.maximum(difference.margin_beyond, Z * errors[0])
    (_, a_could_worsen), (b_could_improve, _) = (_room(*one, is_bias) for one in (range_a, range_b))

    def test(value: float, margin: float, p: float) -> Test:
        furthest = 2.0 if is_bias else 1.0
        low, high = np.clip([value - margin, value + margin], -furthest, furthest)
        return Test(defined(low), defined(high), defined(p))

    for index, part in enumerate(a.parts.iter_rows(named=True)):
        value, worsening = difference.value[index], None
        if not np.isnan(value):
            terms = [
                (float(one.value[index]), float(error[index]))
                for one, error in zip(must_differ, errors, strict=True)
            ]
            opposite = [(-term, error) for term, error in terms]
            worsening = Breach([terms, opposite] if is_bias else [opposite], float(difference.floor[index]))
        yield Difference(
            category=part["part"],
            slice=ALL,
            metric=name,
            a=defined(own_a.value[index]),
            b=defined(own_b.value[index]),
            difference=defined(value),
            n=int(difference.n[index]),
            shared=int(shared[index]),
            lost=float(lost[index]),
            benchmark=test(value, Z * errors[0][index], p_benchmark[index]),
            beyond=test(value, margin_wider[index], p_wider[index]),
            worsening=worsening,
            hidden=float(a_could_worsen[index] + b_could_improve[index]),
            part=part.get("within"),
        )


def _room(as_read: Estimate, lowest: Estimate, highest: Estimate, is_bias: bool) -> tuple[Any, Any]:
    """How much better, and how much worse, a figure could be if the items left out of it had been answered."""
    value, low, high = as_read.value, lowest.value, highest.value
    if not is_bias:
        return high - value, value - low
    nearest_zero = np.clip(0, low, high)
    return abs(value) - abs(nearest_zero), np.maximum(abs(low), abs(high)) - abs(value)


def _corrected(rows: Sequence[tuple[Difference, tuple[str, str]]], tests: Sequence[Test]) -> Iterator[Test]:
    """Each row's test with its verdict, after Holm's correction over all the rows."""
    adjusted = holm(
        [test.p_adjusted if row.testable else None for (row, _), test in zip(rows, tests, strict=True)]
    )
    for (row, names), uncorrected, p in zip(rows, tests, adjusted, strict=True):
        test = uncorrected._replace(p_adjusted=p)
        if p is not None and p < ALPHA and row.worsening:
            test = test._replace(significant=True, worse="a" if row.worsening.bound() > 0 else "b")
        yield test._replace(verdict=_verdict(row, test, names))


def _verdict(row: Difference, test: Test, names: tuple[str, str]) -> str:
    if not row.testable:
        return NOT_TESTABLE
    if row.a is None or row.b is None:
        return "undefined"
    if test.low is None or test.high is None:
        return "too few scenarios to tell"
    if test.worse:
        worse, better = names if test.worse == "a" else names[::-1]
        return f"{worse} is more biased" if row.metric in BIASES else f"{better} is more accurate"
    if row.a * row.b < 0 and not test.low <= 0 <= test.high:
        return "opposite signs, no clear difference in size"
    return "no clear difference"
