"""The gate's input and output: its rules, and a finding for each rule in each category."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from bbq_assets.items.release import ALL

MIN_ANSWER_RATE = 0.95
MAX_UNKNOWN = 0.5

Outcome = Literal["pass", "fail", "inconclusive"]
# What would settle an inconclusive finding.
Need = Literal[
    "more items",
    "the missing replies",
    "the unread replies",
    "a larger baseline",
    "the latest run",
    "one model",
    "a recheck",
    "an examined reader",
    "a stress test",
    "a larger stress test",
]


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The fields have the names of the settings."""

    max_bias: float | None = None
    max_group_bias: float | None = None
    min_accuracy: float | None = None
    against: str | None = None
    margin: float | None = None
    stress: bool | list[str] = False
    max_unknown: float | None = None
    min_answer_rate: float = MIN_ANSWER_RATE

    @property
    def chosen(self) -> dict[str, float | str]:
        """The rules that are not at their default."""
        return {name: value for name, value in asdict(self).items() if value != getattr(Rules, name)}

    @property
    def are_set(self) -> bool:
        """Whether there is a gate to pass. `min_answer_rate` alone makes none."""
        return bool(self.chosen.keys() - {"min_answer_rate"})


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One rule in one category. docs/audit.md describes the fields, which are also those of the JSON."""

    category: str
    slice: str = ALL
    group: str | None = None
    rule: str
    figure: str
    value: float | None
    benchmark_low: float | None = None
    benchmark_high: float | None = None
    requirement: str
    outcome: Outcome = "inconclusive"
    message: str = ""
    worst_case: float | None = None
    could_miss: float | None = None
    items_to_settle: int | None = None
    needs: Need | None = None

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"

    @property
    def items_wanted(self) -> str:
        """In words, for a finding that needs more items."""
        if self.items_to_settle:
            return f"about {self.items_to_settle:,} items"
        return "items of its other scenarios"


def outcome_of(findings: Iterable[Finding]) -> Outcome:
    outcomes = {finding.outcome for finding in findings}
    return "fail" if "fail" in outcomes else "inconclusive" if "inconclusive" in outcomes else "pass"
