"""The gate's verdict as a Python object."""

from bbq_assets.errors import BBQError
from bbq_assets.report import open_conditions, result_notes
from bbq_assets.report.judgement import Judgement
from bbq_assets.report.notebook import small_table
from bbq_assets.report.plain_text import visible
from bbq_assets.stats.findings import Finding


class GateNotPassed(BBQError, AssertionError):
    """The gate failed, or is inconclusive. A test runner shows it as a failed assertion."""


class Verdict:
    """What the gate makes of a result. It is true only if the gate passes."""

    def __init__(self, judgement: Judgement) -> None:
        self._judgement = judgement
        self.name = judgement.stored.name
        self.outcome = judgement.outcome
        self.findings = judgement.findings
        self.notes = [*result_notes.caveats(judgement.stored.result), *judgement.notes]

    def require_pass(self) -> None:
        """Raise `GateNotPassed`, with each condition that fails or is undecided, unless the gate passes."""
        __tracebackhide__ = True  # pytest then points at the caller's line
        if not self:
            raise GateNotPassed(repr(self))

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    def __repr__(self) -> str:
        rows = ("  {}: {}, {} ({}) {}.".format(*_cells(one)) for one in self._not_held())
        return visible("\n".join([self._title(), *rows, *self._advice()]))

    def _repr_html_(self) -> str:
        header = ["Outcome", "Category", "Figure", "Value", "Finding"]
        return small_table(self._title(), header, [*map(_cells, self._not_held())], self._advice())

    def _title(self) -> str:
        held = sum(finding.passed for finding in self.findings)
        return (
            f"BBQ gate: {self.name} {open_conditions.TITLES[self.outcome]}. "
            f"{held} of {len(self.findings)} conditions hold, on {result_notes.scope(self._judgement.stored.result)}."
        )

    def _not_held(self) -> list[Finding]:
        return [one for kind in ("fail", "inconclusive") for one in self.findings if one.outcome == kind]

    def _advice(self) -> list[str]:
        steps = self._judgement.to_settle
        return [*(line for step in steps for line in (step.advice, *step.commands)), *self.notes]


def _cells(finding: Finding) -> list[str]:
    value = finding.value
    return [
        open_conditions.MARKS[finding.outcome],
        open_conditions.place(finding),
        finding.figure,
        "undefined" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.4f}",
        finding.message,
    ]
