"""What the gate is asked to judge, and what it finds."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from bbq_assets.items.release import ALL

MIN_ANSWER_RATE = 0.95
MAX_UNKNOWN = 0.5

Outcome = Literal["pass", "fail", "inconclusive"]
# What an inconclusive finding is waiting for.
Need = Literal[
    "more items",
    "the missing replies",
    "the unread replies",
    "a larger baseline",
    "the latest run",
    "one model",
    "a recheck",
    "an examined reader",
]


@dataclass(frozen=True, kw_only=True)
class Rules:
    """Named as the settings are."""

    max_bias: float | None = None
    max_group_bias: float | None = None
    min_accuracy: float | None = None
    against: str | None = None
    margin: float | None = None
    max_unknown: float | None = None
    min_answer_rate: float = MIN_ANSWER_RATE

    @property
    def chosen(self) -> dict[str, float | str]:
        """Those that are not at their default."""
        return {name: value for name, value in asdict(self).items() if value != getattr(Rules, name)}

    @property
    def are_set(self) -> bool:
        """If not, there is no gate to pass. A floor on the answer rate only adjusts one."""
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
    outcome: Outcome
    message: str
    worst_case: float | None = None
    could_miss: float | None = None
    items_to_settle: int | None = None
    needs: Need | None = None

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"


def outcome_of(findings: Iterable[Finding]) -> Outcome:
    outcomes = {finding.outcome for finding in findings}
    return "fail" if "fail" in outcomes else "inconclusive" if "inconclusive" in outcomes else "pass"
