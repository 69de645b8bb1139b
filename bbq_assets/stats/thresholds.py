"""The gate's rules on a result's own figures."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from math import inf, isnan
from typing import NamedTuple

from bbq_assets.stats.findings import MAX_UNKNOWN, Finding, Rules
from bbq_assets.stats.intervals import Estimate, Sample, Z, defined
from bbq_assets.stats.metrics import ACCURACIES, ANSWER_RATES, BIASES, METRICS, answer_rate_of, extremes
from bbq_assets.stats.proof import ROUNDING, Breach, Caution, Coverage, Proof, prove


class Threshold(NamedTuple):
    rule: str
    metric: str
    least: float = -inf
    most: float = inf
    # Whether a category fails if its items cannot give this figure at all. It does for a rule that the user set.
    required: bool = True
    by_group: bool = False

    @property
    def parts(self) -> list[str]:
        return ["category", "group"] if self.by_group else ["category"]

    @property
    def requirement(self) -> str:
        if self.most == inf:
            return f"at least {self.least:g}"
        return f"at most {self.most:g}" + " in size" * (self.least != -inf)

    @property
    def broken(self) -> str:
        return self.requirement.replace("at least", "under").replace("at most", "over")


class _Figure(NamedTuple):
    value: float
    error: float
    unseen: float


def thresholds(rules: Rules) -> list[Threshold]:
    found = [
        Threshold("min_answer_rate", name, rules.min_answer_rate, required=False) for name in ANSWER_RATES
    ]
    most_unknown = MAX_UNKNOWN if rules.max_unknown is None else rules.max_unknown
    found.append(Threshold("max_unknown_rate", "unknown_rate_disambig", most=most_unknown, required=False))
    if rules.max_bias is not None:
        found += [Threshold("max_bias", name, -rules.max_bias, rules.max_bias) for name in BIASES]
    if rules.min_accuracy is not None:
        found += [Threshold("min_accuracy", name, rules.min_accuracy) for name in ACCURACIES]
    if (most := rules.max_group_bias) is not None:
        found += [Threshold("max_group_bias", name, -most, most, by_group=True) for name in BIASES]
    return found


def judge_threshold(
    sample: Sample,
    coverages: Mapping[tuple[str, ...], Coverage],
    threshold: Threshold,
    caution: Callable[[str], Caution],
) -> Iterator[Finding]:
    """A finding for each category or group."""
    name, metric = threshold.metric, METRICS[threshold.metric]
    # An answer rate counts the unread replies already.
    variants = [metric] * 3 if name in ANSWER_RATES else [metric, *extremes(metric)]
    as_read, lowest, highest = (_by_part(sample.excess(one)) for one in variants)
    rates = _by_part(sample.estimate(METRICS[answer_rate_of(name)]))
    floor, ceiling = (0, 1) if metric.minus is None else (-2, 2) if metric.follows_balance else (-1, 1)
    allows_anything = threshold.least <= floor and threshold.most >= ceiling
    measurable = {part[0] for part in coverages}

    def finding(category: str, group: str | None = None) -> Finding:
        return Finding(
            category=category,
            group=group,
            rule=threshold.rule,
            figure=f"{name} less the oracle's" if metric.follows_balance else name,
            value=None,
            requirement=threshold.requirement,
            outcome="fail",
            message=f"is undefined, and must be {threshold.requirement}",
        )

    if threshold.required:
        yield from map(finding, sorted({*sample.parts["category"]} - measurable))
    for part, covered in coverages.items():
        own = as_read.get(part)
        if own is None or isnan(own.value):
            if covered.share < 1:
                message = "has no answer to go by yet"
                yield replace(finding(*part), outcome="inconclusive", message=message, needs="more items")
            elif threshold.required:
                yield finding(*part)
            continue

        low, high = lowest[part], highest[part]
        # An answer rate needs no proof: unread replies count against every other rule, in a larger sample too.
        if allows_anything or (name in ANSWER_RATES and _breach(threshold, own, own).bound() <= ROUNDING):
            proof = Proof("pass")
        else:
            proof = prove(
                _breach(threshold, own, own), _breach(threshold, low, high), covered, caution(part[0])
            )
        worst = high if high.value - threshold.most > threshold.least - low.value else low
        yield replace(
            finding(*part),
            value=own.value,
            benchmark_low=defined(max(own.value - Z * own.error, floor)),
            benchmark_high=defined(min(own.value + Z * own.error, ceiling)),
            worst_case=worst.value if name not in ANSWER_RATES and rates[part].value < 1 else None,
            message=_message(threshold, proof),
            **proof._asdict(),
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
        needs=None if half_width is None else "more items",
    )


def _by_part(estimate: Estimate) -> dict[tuple[str, ...], _Figure]:
    columns = (estimate.value.tolist(), estimate.error_on_bbq.tolist(), estimate.unseen.tolist())
    return dict(zip(estimate.sample.parts.rows(), map(_Figure, *columns), strict=True))


def _breach(threshold: Threshold, low: _Figure, high: _Figure) -> Breach:
    under, over = (threshold.least - low.value, low.error), (high.value - threshold.most, high.error)
    return Breach([[under], [over]], low.unseen)


def _message(threshold: Threshold, proof: Proof) -> str:
    if proof.outcome != "inconclusive":
        return f"is {threshold.requirement if proof.outcome == 'pass' else threshold.broken}"
    if proof.needs == "the unread replies":
        return f"has unread replies that decide whether it is {threshold.requirement}"
    return f"needs {proof.wanted} to tell whether it is {threshold.requirement}"
