"""The gate's rule on a comparison: this result, A, must be no worse than another."""

from dataclasses import replace
from math import ceil, sqrt

from bbq_assets.benchmark.compare import MOST_LOST, NOT_TESTABLE, Difference, Worsening
from bbq_assets.benchmark.findings import Finding
from bbq_assets.benchmark.intervals import Z
from bbq_assets.benchmark.stopping import Caution
from bbq_assets.benchmark.thresholds import ROUNDING

NO_REGRESSION = "no significant regression"
_UNREAD = "has unread replies that decide whether it is worse"


def judge_difference(row: Difference, margin: float | None, size: int) -> Finding:
    """`size` is how many items the row's category has in all."""
    finding, worsening = _described(row, margin), row.worsening
    if not row.testable:
        return replace(finding, outcome="fail", message=_not_testable(row))
    if worsening is None:
        # The other model's figure being undefined is no fault of this one.
        if row.a is not None:
            return replace(finding, message="cannot be worse, since the other's figure is undefined")
        return replace(finding, outcome="fail", message="is undefined, so it cannot be tested")

    significant, amount = row.benchmark.worse == "a", worsening.bound()
    if significant and amount > (margin or 0):
        return replace(finding, outcome="fail", message=f"is significantly worse, by {amount:.4f}")
    finding = replace(finding, could_miss=min(1.0, max(0.0, worsening.bound(Z))))
    if margin is None:
        return replace(
            finding, message=f"shows no regression, but could miss one of {finding.could_miss:.4f}"
        )
    if worsening.bound(Z) <= margin + ROUNDING < (finding.worst_case or 0):
        return replace(finding, outcome="inconclusive", message=_UNREAD)
    if worsening.bound(Z) <= margin + ROUNDING:
        return replace(finding, message=f"is worse by at most {finding.could_miss:.4f}, within the margin")
    needed = _items_to_settle(worsening, margin, row.shared, size)
    remedy = (
        f"about {needed:,} items of each would settle it" if needed else "all its items may not settle it"
    )
    message = f"may be worse by up to {finding.could_miss:.4f}, more than the margin; {remedy}"
    return replace(finding, outcome="inconclusive", message=message, items_to_settle=needed)


def judge_difference_safely(
    row: Difference, margin: float | None, size: int, caution: Caution | None
) -> Finding:
    """For a run that asks in waves. `caution` is None once it has asked all that the other result has."""
    plain, worsening = judge_difference(row, margin, size), row.worsening
    if worsening is None:
        return plain
    better, worse = worsening.slack
    unread = replace(plain, outcome="inconclusive", message=_UNREAD)
    if caution is None:
        could_pass = plain.outcome == "fail" and row.testable and worsening.bound() - better <= (margin or 0)
        # With no margin, what could flip a pass is a regression that would have been significant.
        worst = worsening.bound(-Z if margin is None else Z) + worse
        could_fail = plain.passed and worse > 0 and worst > (margin or 0) + ROUNDING
        return unread if could_pass or could_fail else plain

    # A four is the unit here too, as in the intervals.
    lost_at_least = row.lost - caution.to_fail * sqrt(row.lost * (1 - row.lost) / max(1, row.shared / 4))
    if lost_at_least > MOST_LOST:
        return plain
    if row.testable and worsening.bound(-caution.to_fail) - better > (margin or 0):
        return replace(
            plain,
            outcome="fail",
            message=f"is safely worse, by about {worsening.bound():.4f}",
            could_miss=None,
        )
    if row.testable and margin is not None and worsening.bound(caution.to_pass) + worse <= margin:
        return plain
    return replace(
        plain, outcome="inconclusive", message="needs more items to tell whether it is worse", open=True
    )


def not_compared(category: str, margin: float | None) -> Finding:
    return Finding(
        category=category,
        rule="against",
        figure="difference",
        value=None,
        requirement=_requirement(margin),
        outcome="inconclusive",
        message="cannot be told, since the other result has none of these items",
    )


def _requirement(margin: float | None) -> str:
    return NO_REGRESSION if margin is None else f"no worse by {margin:g}"


def _described(row: Difference, margin: float | None) -> Finding:
    worsening = row.worsening
    return Finding(
        category=row.category,
        slice=row.slice,
        rule="against",
        figure=f"{row.metric} difference",
        value=row.difference,
        benchmark_low=row.benchmark.low,
        benchmark_high=row.benchmark.high,
        requirement=_requirement(margin),
        outcome="pass",
        message="",
        worst_case=worsening.bound() + worsening.slack[1] if worsening and row.lost else None,
    )


def _not_testable(row: Difference) -> str:
    return f"is {NOT_TESTABLE}, since one side or the other left {row.lost:.1%} of these items unanswered"


def _items_to_settle(worsening: Worsening, margin: float, asked: int, size: int) -> int | None:
    """The sample at which the interval would lie on one side of the margin, if the estimate stayed as it is."""
    items = asked
    while items < size:
        items = min(size, 8 * ceil(items * 1.1 / 8))
        larger = worsening.with_more_items(items / asked)
        if larger.bound(Z) <= margin or larger.bound(-Z) > margin:
            return items
    return None
