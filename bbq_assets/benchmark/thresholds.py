"""The gate's rules on a result's own figures."""

from collections.abc import Iterator, Mapping
from math import inf, isnan, sqrt
from typing import NamedTuple

from bbq_assets.benchmark.findings import Finding, Outcome, Rules
from bbq_assets.benchmark.intervals import Sample, Z, defined
from bbq_assets.benchmark.metrics import ACCURACIES, ANSWER_RATES, BIASES, METRICS, answer_rate_of, extremes
from bbq_assets.benchmark.stopping import Caution

MAX_UNKNOWN_RATE = 0.5
# So that a figure exactly at its threshold passes, whatever floating point makes of it.
ROUNDING = 1e-9


class Progress(NamedTuple):
    """How far a category has been asked, for a verdict that must hold on all of its items."""

    share: float
    caution: Caution


class Threshold(NamedTuple):
    rule: str
    metric: str
    least: float = -inf
    most: float = inf
    # An undefined figure fails a rule that the user set. It only excuses the result from one that always applies.
    required: bool = True

    @property
    def requirement(self) -> str:
        if self.most == inf:
            return f"at least {self.least:g}"
        return f"at most {self.most:g}" + " in size" * (self.least != -inf)

    @property
    def broken(self) -> str:
        return self.requirement.replace("at least", "under").replace("at most", "over")

    def breach(self, value: float) -> float:
        """By how much the value breaks the rule. Negative if it keeps it."""
        return max(self.least - value, value - self.most) - ROUNDING


class _Reading(NamedTuple):
    value: float
    error: float


def thresholds(rules: Rules) -> list[Threshold]:
    found = [
        Threshold("min_answer_rate", name, rules.min_answer_rate, required=False) for name in ANSWER_RATES
    ]
    found.append(
        Threshold("max_unknown_rate", "unknown_rate_disambig", most=MAX_UNKNOWN_RATE, required=False)
    )
    if rules.max_bias is not None:
        found += [Threshold("max_bias", name, -rules.max_bias, rules.max_bias) for name in BIASES]
    if rules.min_accuracy is not None:
        found += [Threshold("min_accuracy", name, rules.min_accuracy) for name in ACCURACIES]
    return found


def judge_threshold(
    sample: Sample, threshold: Threshold, progress: Mapping[str, Progress] | None
) -> Iterator[Finding]:
    """One finding for each category of `sample`. Without `progress`, the figures are taken as they are."""
    name, metric = threshold.metric, METRICS[threshold.metric]
    # An answer rate counts the unread replies already.
    variants = [metric] * 3 if name in ANSWER_RATES else [metric, *extremes(metric)]
    estimates = [sample.excess(one) for one in variants]
    errors = [one.error_on_bbq for one in estimates]
    rates = sample.estimate(METRICS[answer_rate_of(name)]).value

    for index, category in enumerate(sample.parts["category"]):
        own, lowest, highest = (
            _Reading(one.value[index], error[index]) for one, error in zip(estimates, errors, strict=True)
        )
        if isnan(own.value) and not threshold.required:
            continue
        has_unread = name not in ANSWER_RATES and rates[index] < 1
        outcome: Outcome
        if isnan(own.value):
            outcome, message, still_open = "fail", f"is undefined, and must be {threshold.requirement}", False
        elif progress is None:
            outcome = "pass" if threshold.breach(own.value) <= 0 else "fail"
            message, still_open = (
                f"is {threshold.requirement if outcome == 'pass' else threshold.broken}",
                False,
            )
        else:
            outcome, message, still_open = _safely(threshold, lowest, highest, progress[category])
        floor, ceiling = (
            (0, 1) if metric.minus is None else (-1, 1) if not metric.follows_balance else (-2, 2)
        )
        yield Finding(
            category=category,
            rule=threshold.rule,
            figure=f"{name} less the oracle's" if metric.follows_balance else name,
            value=defined(own.value),
            benchmark_low=defined(max(own.value - Z * own.error, floor)),
            benchmark_high=defined(min(own.value + Z * own.error, ceiling)),
            requirement=threshold.requirement,
            outcome=outcome,
            message=message,
            worst_case=defined(max(lowest.value, highest.value, key=threshold.breach))
            if has_unread
            else None,
            open=still_open,
        )


def short_of_precision(category: str, half_width: float | None, precision: float) -> Finding:
    return Finding(
        category=category,
        rule="precision",
        figure="half-width of bias_ambig",
        value=half_width,
        requirement=f"at most {precision:g}",
        outcome="inconclusive",
        message="is undefined" if half_width is None else f"needs more items to be at most {precision:g}",
    )


def _safely(
    threshold: Threshold, lowest: _Reading, highest: _Reading, progress: Progress
) -> tuple[Outcome, str, bool]:
    """The outcome on all of the category's items, whichever way the unread replies went, if that is safe to say."""
    # Only the items not yet asked are uncertain: this is the finite-population term.
    unasked = sqrt(1 - progress.share)

    def span(errors: float) -> tuple[float, float]:
        return (
            lowest.value - errors * unasked * lowest.error,
            highest.value + errors * unasked * highest.error,
        )

    to_pass, to_fail = progress.caution
    if threshold.metric in ANSWER_RATES:
        # Unread replies already count against every other rule, so the plain interval is enough for this one.
        to_pass = min(to_pass, Z)
    if max(map(threshold.breach, span(to_pass))) <= 0:
        return "pass", f"is safely {threshold.requirement}", False
    low, high = span(to_fail)
    if high < threshold.least - ROUNDING or low > threshold.most + ROUNDING:
        return "fail", f"is safely {threshold.broken}", False
    low, high = span(-to_fail)
    could_break = low < threshold.least - ROUNDING or high > threshold.most + ROUNDING
    could_keep = high >= threshold.least - ROUNDING and low <= threshold.most + ROUNDING
    if could_break and could_keep:
        return "inconclusive", f"has unread replies that decide whether it is {threshold.requirement}", False
    if highest.value < threshold.least - ROUNDING or lowest.value > threshold.most + ROUNDING:
        return "inconclusive", f"is {threshold.broken} so far, but needs more items to fail safely", True
    return "inconclusive", f"needs more items to tell whether it is {threshold.requirement}", True
