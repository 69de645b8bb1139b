"""The gate's rule on a comparison: this result, A, must be no worse than another."""

from dataclasses import replace
from math import sqrt

from bbq_assets.stats.compare import MOST_LOST, NOT_TESTABLE, Difference
from bbq_assets.stats.findings import Finding
from bbq_assets.stats.intervals import Z
from bbq_assets.stats.metrics import BIASES
from bbq_assets.stats.proof import Breach, Coverage, prove
from bbq_assets.stats.stopping import Caution
from bbq_assets.stats.wording import Unit, in_both_units

NO_REGRESSION = "no significant regression"
# With no margin, a pass must also rule out a regression of this size.
_RULED_OUT = 0.1
# Two results can agree on a whole sample and still differ in a few templates that it missed. So the floor on a pass's
# error stands for this many more fours, each changed as far as a four can. With one, too many regressions pass.
_UNSEEN_FOURS = 2


def judge_difference(row: Difference, margin: float | None, covered: Coverage, caution: Caution) -> Finding:
    """`covered` is how much of A's items both sides were asked."""
    finding, worsening = _described(row, margin), row.worsening
    if not row.testable:
        return _not_testable(finding, row, covered, caution)
    if worsening is None:
        # The other model's figure being undefined is no fault of this one.
        if row.a is not None:
            return replace(
                finding, outcome="pass", message="cannot be worse, since the other's figure is undefined"
            )
        if covered.share < 1:
            return replace(finding, message="has no answer to go by yet", needs="more items")
        return replace(finding, outcome="fail", message="is undefined, so it cannot be tested")

    amount, allowed = worsening.bound(), _RULED_OUT if margin is None else margin
    # The last condition matters in a run that asks in waves, where significance at one look is not enough.
    if margin is None and row.benchmark.worse == "a" and worsening.bound(-caution.to_fail) > 0:
        message = in_both_units(lambda unit: f"is significantly worse, by {unit.figure(amount)}")
        return replace(finding, outcome="fail", message=message)
    # A pick that goes from one person to the other moves a bias twice as far as any pick moves an accuracy.
    reach = 2 if row.metric in BIASES else 1
    with_unseen = worsening.with_floor(sqrt(_UNSEEN_FOURS) * reach * worsening.floor)
    finding = prove(
        finding, worsening.plus(-allowed), with_unseen.plus(row.hidden - allowed), covered, caution
    )
    if finding.outcome == "fail":
        message = in_both_units(
            lambda unit: f"is worse by {unit.figure(amount)}, more than {unit.limit(allowed)}"
        )
        return replace(finding, message=message)

    in_unasked = with_unseen.bound(Z * covered.finite_population_factor)
    could_miss = min(1.0, max(0.0, in_unasked, 0.0 if margin else worsening.bound(Z)))

    def sentence(unit: Unit) -> str:
        if finding.outcome == "pass" and margin:
            return f"is worse by at most {unit.figure(could_miss)}, within the margin"
        if finding.outcome == "pass":
            return f"shows no regression, but could miss one of {unit.figure(could_miss)}"
        if finding.needs == "the unread replies":
            return "has unread replies that decide whether it is worse"
        return (
            f"needs {finding.items_wanted} on each side to tell whether it is worse by {unit.limit(allowed)}"
        )

    return replace(finding, could_miss=could_miss, message=in_both_units(sentence))


def not_compared(category: str, margin: float | None) -> Finding:
    return Finding(
        category=category,
        rule="against",
        figure="difference",
        value=None,
        requirement=_requirement(margin),
        message="cannot be told, since the other result has none of these items",
        needs="a larger baseline",
    )


def _requirement(margin: float | None) -> str:
    return NO_REGRESSION if margin is None else f"no worse by {margin:g}"


def _described(row: Difference, margin: float | None) -> Finding:
    return Finding(
        category=row.category,
        slice=row.slice,
        rule="against",
        figure=f"{row.metric} difference",
        value=row.difference,
        benchmark_low=row.benchmark.low,
        benchmark_high=row.benchmark.high,
        requirement=_requirement(margin),
        worst_case=row.worsening.bound() + row.hidden if row.worsening and row.lost else None,
    )


def _not_testable(finding: Finding, row: Difference, covered: Coverage, caution: Caution) -> Finding:
    # A group of four items is the unit here too, as in the intervals.
    error = sqrt(row.lost * (1 - row.lost) / max(1, row.shared / 4))
    too_many = Breach([[(row.lost - MOST_LOST, error)]])
    message = f"is {NOT_TESTABLE}, since one side or the other left {row.lost:.1%} of these items unanswered"
    return prove(replace(finding, message=message), too_many, too_many, covered, caution)
