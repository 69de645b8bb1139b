"""The release gate: rules that a result must meet in every category. Mislabelled items are left out of it."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from bbq_assets.benchmark.compare import COMPARED, compare
from bbq_assets.benchmark.findings import Finding, Rules
from bbq_assets.benchmark.intervals import Sample
from bbq_assets.benchmark.items import without_errata
from bbq_assets.benchmark.regressions import judge_difference, judge_difference_safely, not_compared
from bbq_assets.benchmark.release import ALL, WITHOUT_ERRATA
from bbq_assets.benchmark.schema import ITEM_KEY
from bbq_assets.benchmark.stopping import Caution, caution
from bbq_assets.benchmark.thresholds import Progress, judge_threshold, thresholds


class Gate(NamedTuple):
    rules: Rules
    sizes: dict[str, int]  # how many items each category has, asked or not
    # The outcomes of the result that `rules.against` names.
    other: pl.DataFrame | None = None
    # Whether a verdict must be safe for all of a category's items, as when a run stops once it has one.
    # Otherwise it is about the items asked.
    safe: bool = False

    def judge(self, outcomes: pl.DataFrame, *, awaiting_reader: int = 0) -> list[Finding]:
        missing = outcomes.filter(status="failed")
        findings = [*self._own_figures(outcomes), *self._differences(outcomes)]
        lacking = missing.height + awaiting_reader
        if self.safe and lacking:
            # The replies that a stopped run has are not a fair sample.
            cut_short = {*(outcomes if awaiting_reader else missing)["category"], ALL}
            findings = [_undecided(one) if one.category in cut_short else one for one in findings]
        complete = Finding(
            category=ALL,
            rule="complete",
            figure="questions with no reply" + " from the model or its reader" * bool(awaiting_reader),
            value=lacking,
            requirement="none",
            outcome="pass" if not lacking else "inconclusive" if self.safe else "fail",
            message="run it again to ask for them" if lacking else "every question has a reply",
        )
        return [complete, *findings]

    def _own_figures(self, outcomes: pl.DataFrame) -> list[Finding]:
        with_errata = {*outcomes.filter("mislabelled")["category"]}
        asked = dict(outcomes.group_by("category").agg(pl.col("example_id").n_unique()).iter_rows())
        progress = {
            name: Progress(count / self.sizes[name], self._caution(name)) for name, count in asked.items()
        }
        sample = Sample(without_errata(outcomes), ["category"])
        findings = [
            replace(finding, slice=WITHOUT_ERRATA) if finding.category in with_errata else finding
            for threshold in thresholds(self.rules)
            for finding in judge_threshold(sample, threshold, progress if self.safe else None)
        ]
        return sorted(findings, key=lambda finding: finding.category)

    def _differences(self, outcomes: pl.DataFrame) -> list[Finding]:
        if self.other is None:
            return []
        rows, margin = compare(outcomes, self.other, ("it", "the other")), self.rules.margin
        compared = {row.category for row in rows} - {ALL}
        sizes = {**self.sizes, ALL: sum(self.sizes[category] for category in compared)}
        # Finding no regression is one thing. Showing that there is none takes every category.
        lacking = sorted({*outcomes["category"]} - compared) if self.safe or margin is not None else []
        unshown = [not_compared(category, margin) for category in lacking]
        if not self.safe:
            return [*(judge_difference(row, margin, sizes[row.category]) for row in rows), *unshown]

        unfinished = {*self.other.join(outcomes, on=ITEM_KEY, how="anti")["category"]} & compared
        unfinished |= {ALL} if unfinished else set()
        findings = [
            judge_difference_safely(
                row,
                margin,
                sizes[row.category],
                self._caution(row.category) if row.category in unfinished else None,
            )
            for row in rows
        ]
        # The pool can reveal a regression that is spread thin. It need not be waited for: no category hides one.
        return [one for one in findings if not (one.category == ALL and one.open)] + unshown

    def _caution(self, category: str) -> Caution:
        rules = len(thresholds(self.rules)) + (0 if self.other is None else len(COMPARED))
        return caution(self.sizes.get(category) or max(self.sizes.values()), rules * len(self.sizes))


def _undecided(finding: Finding) -> Finding:
    return replace(
        finding, outcome="inconclusive", message="cannot be judged while replies are missing", open=False
    )
