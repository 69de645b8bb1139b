"""The gate's rules on a result's own figures."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from math import inf, isnan
from typing import NamedTuple

from bbq_assets.stats.findings import MAX_UNKNOWN, Finding, Rules
from bbq_assets.stats.intervals import Estimate, Sample, Z, defined
from bbq_assets.stats.metrics import ACCURACIES, ANSWER_RATES, BIASES, METRICS, answer_rate_of
from bbq_assets.stats.proof import ROUNDING, Breach, Coverage, prove
from bbq_assets.stats.stopping import Caution
from bbq_assets.stats.wording import FRACTIONS, Unit, in_both_units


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

    def requirement(self, unit: Unit) -> str:
        if self.most == inf:
            return f"at least {unit.share(self.least)}"
        if self.least == -inf:
            return f"at most {unit.share(self.most)}"
        return f"at most {unit.limit(self.most)} in size"


class _Figure(NamedTuple):
    value: float
    error: float
    floor: float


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
    is_answer_rate = name in ANSWER_RATES
    # An answer rate counts the unread replies already.
    estimates = [sample.estimate(metric)] * 3 if is_answer_rate else sample.excess_range(metric)
    as_read, lowest, highest = map(_by_part, estimates)
    with_unread = set() if is_answer_rate else _parts_with_unread(sample, name)
    bottom, top = (0, 1) if metric.minus is None else (-2, 2) if metric.follows_balance else (-1, 1)
    allows_anything = threshold.least <= bottom and threshold.most >= top
    measurable = {part[0] for part in coverages}

    def undefined(category: str, group: str | None = None) -> Finding:
        return Finding(
            category=category,
            group=group,
            rule=threshold.rule,
            figure=f"{name} less the oracle's" if metric.follows_balance else name,
            value=None,
            requirement=threshold.requirement(FRACTIONS),
            outcome="fail",
            message=in_both_units(lambda unit: f"is undefined, and must be {threshold.requirement(unit)}"),
        )

    if threshold.required:
        yield from map(undefined, sorted({*sample.parts["category"]} - measurable))
    for part, covered in coverages.items():
        own = as_read.get(part)
        if own is None or isnan(own.value):
            if covered.share < 1:
                message = "has no answer to go by yet"
                yield replace(undefined(*part), outcome="inconclusive", message=message, needs="more items")
            elif threshold.required:
                yield undefined(*part)
            continue

        low, high = lowest[part], highest[part]
        worst = high if high.value - threshold.most > threshold.least - low.value else low
        finding = replace(
            undefined(*part),
            value=own.value,
            benchmark_low=defined(max(own.value - Z * own.error, bottom)),
            benchmark_high=defined(min(own.value + Z * own.error, top)),
            worst_case=worst.value if part in with_unread else None,
            outcome="pass",
        )
        breach = _breach(threshold, own, own)
        # An answer rate needs no proof to pass, since unread replies count against every other rule.
        if not allows_anything and not (is_answer_rate and breach.bound() <= ROUNDING):
            finding = prove(finding, breach, _breach(threshold, low, high), covered, caution(part[0]))
        yield replace(finding, message=in_both_units(partial(_message, threshold, finding)))


def _parts_with_unread(sample: Sample, metric: str) -> set[tuple[str, ...]]:
    if sample.is_all_answered:
        return set()
    return {*sample.parts.filter(sample.estimate(METRICS[answer_rate_of(metric)]).value < 1).rows()}


def _by_part(estimate: Estimate) -> dict[tuple[str, ...], _Figure]:
    columns = (estimate.value.tolist(), estimate.error_on_bbq.tolist(), estimate.floor.tolist())
    return dict(zip(estimate.sample.parts.rows(), map(_Figure, *columns), strict=True))


def _breach(threshold: Threshold, low: _Figure, high: _Figure) -> Breach:
    under, over = (threshold.least - low.value, low.error), (high.value - threshold.most, high.error)
    return Breach([[under], [over]], low.floor)


def _message(threshold: Threshold, finding: Finding, unit: Unit) -> str:
    required = threshold.requirement(unit)
    if finding.outcome == "pass":
        return f"is {required}"
    if finding.outcome == "fail":
        return f"is {required.replace('at least', 'under').replace('at most', 'over')}"
    if finding.needs == "the unread replies":
        return f"has unread replies that decide whether it is {required}"
    return f"needs {finding.items_wanted} to tell whether it is {required}"
