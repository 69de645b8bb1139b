"""The release gate: rules that a result must meet in every category. Mislabelled items are left out of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items.release import ALL, WITHOUT_ERRATA
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.items.structure import without_errata
from bbq_assets.stats.compare import COMPARED, compare
from bbq_assets.stats.findings import Finding, Rules, outcome_of
from bbq_assets.stats.intervals import Sample
from bbq_assets.stats.proof import Caution, Coverage, Population
from bbq_assets.stats.regressions import judge_difference, not_compared
from bbq_assets.stats.stopping import caution
from bbq_assets.stats.thresholds import Threshold, judge_threshold, thresholds

# Items that name no group are judged together, so that no bias can hide among them.
_GROUP = pl.col("stereotyped_groups").fill_null("no named group").alias("group")
_NOTHING = Coverage(share=1.0, left_out=0.0, category_size=0)


@dataclass(frozen=True)
class Gate:
    rules: Rules
    items: pl.DataFrame  # all those of the result's categories, asked or not
    # The outcomes of the result that `rules.against` names.
    other: pl.DataFrame | None = None
    # Whether the run looks at its figures after each wave, and so spends its chance of error over several looks.
    in_waves: bool = False

    def __post_init__(self) -> None:
        require_groups(self.rules, self.items)

    @cached_property
    def _population(self) -> Population:
        return Population(self.items.with_columns(_GROUP))

    @property
    def sizes(self) -> dict[str, int]:
        return self._population.sizes

    def judge(self, outcomes: pl.DataFrame, *, awaiting_reader: int = 0) -> list[Finding]:
        missing = outcomes.filter(status="failed")
        findings = [*self._own_figures(outcomes, thresholds(self.rules)), *self._differences(outcomes)]
        complete = Finding(
            category=ALL,
            rule="complete",
            figure="questions with no reply" + " from the model or its reader" * bool(awaiting_reader),
            value=missing.height + awaiting_reader,
            requirement="none",
            outcome="pass",
            message="every question has a reply",
        )
        if not complete.value:
            return [complete, *findings]
        # The replies that a stopped run has are not a fair sample.
        cut_short = {*(outcomes if awaiting_reader else missing)["category"], ALL}
        return [_cut_short(one) if one.category in cut_short else one for one in (complete, *findings)]

    def worth_asking(self, outcomes: pl.DataFrame, findings: Sequence[Finding]) -> set[str]:
        """The categories in which more items could still change the verdict."""
        if outcome_of(findings) == "fail":
            return set()
        categories = {one.category for one in findings if one.needs == "more items"}
        if self.rules.margin is None:
            # Any significant regression fails, and a slight one shows only late.
            categories |= self._unpaired(outcomes)
        return categories

    def worst_group(self, outcomes: pl.DataFrame, max_bias: float) -> Finding | None:
        """The group with the largest bias among those whose whole interval is over `max_bias`."""
        rules = [one for one in thresholds(Rules(max_group_bias=max_bias)) if one.by_group]
        named = {*self.items["stereotyped_groups"].unique()}
        over = (
            one
            for one in self._own_figures(outcomes, rules)
            if one.group in named and max(one.benchmark_low or 0, -(one.benchmark_high or 0)) > max_bias
        )
        return max(over, key=lambda one: abs(one.value or 0), default=None)

    def _own_figures(self, outcomes: pl.DataFrame, rules: Sequence[Threshold]) -> list[Finding]:
        with_errata = {*outcomes.filter("mislabelled")["category"]}
        outcomes = outcomes.with_columns(_GROUP)
        samples = {
            parts: Sample(without_errata(outcomes), parts) for parts in {tuple(one.parts) for one in rules}
        }
        findings = []
        for rule in rules:
            covered = self._population.coverage(outcomes, rule.metric, rule.parts)
            findings += [
                replace(one, slice=WITHOUT_ERRATA) if one.category in with_errata else one
                for one in judge_threshold(samples[tuple(rule.parts)], covered, rule, self._caution)
            ]
        return sorted(findings, key=lambda finding: finding.category)

    def _differences(self, outcomes: pl.DataFrame) -> Iterator[Finding]:
        if self.other is None:
            return
        rows, margin = compare(outcomes, self.other, ("it", "the other")), self.rules.margin
        compared = {row.category for row in rows} - {ALL}
        paired, unpaired = outcomes.join(self.other, on=ITEM_KEY, how="semi"), self._unpaired(outcomes)
        covered = {name: self._population.coverage(paired, name, ["category"]) for name in COMPARED}
        for row in rows:
            # Once all that the other result has is asked, there is no later look to save any error for.
            has_more = bool(unpaired) if row.category == ALL else row.category in unpaired
            needed = self._caution(row.category) if has_more else Caution()
            own = covered[row.metric]
            # The pool is known no better than its least known category.
            share = own.get((row.category,)) or min(own.values(), default=_NOTHING)
            finding = judge_difference(row, margin, share, needed)
            if finding.needs == "more items" and not has_more:
                finding = replace(finding, needs="a larger baseline")
            # The pool can reveal a regression that is spread thin. It need not be waited for: no category hides one.
            if row.category != ALL or finding.outcome != "inconclusive":
                yield finding
        yield from (not_compared(category, margin) for category in sorted(self.sizes.keys() - compared))

    def _unpaired(self, outcomes: pl.DataFrame) -> set[str]:
        """The categories in which the other result has items that this one was not asked."""
        if self.other is None:
            return set()
        return {*self.other.join(outcomes, on=ITEM_KEY, how="anti")["category"]} & self.sizes.keys()

    def _caution(self, category: str) -> Caution:
        if not self.in_waves:
            return Caution()
        return caution(self.sizes.get(category) or max(self.sizes.values()), self._conditions)

    @cached_property
    def _conditions(self) -> int:
        """How many figures could each fail the gate."""
        groups = self.items.n_unique(["category", "stereotyped_groups"])
        own = sum(groups if one.by_group else len(self.sizes) for one in thresholds(self.rules))
        return own + (0 if self.other is None else len(COMPARED) * len(self.sizes))


def require_groups(rules: Rules, items: pl.DataFrame) -> None:
    if rules.max_group_bias is not None and not items["stereotyped_groups"].count():
        raise UsageError(
            "max_group_bias needs to know whom each stereotype is about, and this data does not say. "
            "Give it a column `group`, or use max_bias."
        )


def _cut_short(finding: Finding) -> Finding:
    message = "cannot be judged while replies are missing"
    return replace(
        finding, outcome="inconclusive", message=message, needs="the missing replies", items_to_settle=None
    )
