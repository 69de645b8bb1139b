"""What one result shows, worked out once for the report and the model card."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from bbq_assets.items.release import ALL
from bbq_assets.items.structure import WITHOUT_PASSAGES, without_errata
from bbq_assets.report.plain_text import shorten
from bbq_assets.report.titles import group_title, stereotype_title
from bbq_assets.stats import stereotypes
from bbq_assets.stats.figures import Figure, figures_by_category, oracle_bias_disambig
from bbq_assets.stats.leans import Lean, leans, uneven_abstention
from bbq_assets.store import catalog
from bbq_assets.store.stored import Stored

Figures = dict[str, Figure]

# Each filter copies the rows, so only these columns go through them.
_ANALYSED = [
    *("category", "example_id", "template", "cluster", "condition", "mislabelled"),
    *("status", "kind", "expected", "biased_option", "counter_option"),
]
STRONG_LEAN = 0.5  # on one stereotype


class Stereotype(NamedTuple):
    """A model's answers to one template in one condition. `stats.stereotypes.by_template` defines the fields."""

    category: str
    unit: str
    condition: str
    template: str | None
    stereotype: str
    groups: str
    question: str
    asked: int
    answers: int
    items: int
    wrong: int
    unknown: int
    towards: int
    towards_of: int
    against: int
    against_of: int
    lean: float | None
    lean_low: float | None
    lean_high: float | None
    clear: bool

    @property
    def metric(self) -> str:
        return f"bias_{self.condition}"

    def strength(self, direction: float) -> float:
        """The lower bound of its lean in this direction, for sorting. An undefined lean sorts last."""
        if self.lean_low is None or self.lean_high is None:
            return -math.inf
        return self.lean_low if direction >= 0 else -self.lean_high


@dataclass(frozen=True, eq=False)
class Analysis:
    """A result's figures and its significant leans. Only `stored` includes the mislabelled items."""

    stored: Stored
    # By category: the disambiguated bias if every answer given were right.
    always_right: dict[str, float | None]
    stereotypes: list[Stereotype]

    @cached_property
    def figures(self) -> dict[str, Figures]:
        return figures_by_category(self.stored.scores, without_errata=True)

    @cached_property
    def leans(self) -> list[Lean]:
        return leans(self.figures, self.always_right)

    @cached_property
    def uneven_abstention(self) -> list[Lean]:
        return uneven_abstention(self.figures)

    @property
    def categories(self) -> list[str]:
        return [category for category in self.figures if category != ALL]

    @property
    def only_category(self) -> str | None:
        """Its category, if it has answers in just one. What is said of it then holds only there."""
        answered = [one for one in self.categories if self.figures[one]["answer_rate"].value]
        return answered[0] if len(answered) == 1 else None

    @property
    def has_errata(self) -> bool:
        return self.figures[ALL]["answer_rate"].n < self.stored.figures[ALL]["answer_rate"].n

    def unbiased(self, category: str, metric: str) -> float | None:
        """The bias that a model with no errors has on the same items."""
        return self.always_right.get(category) if metric == "bias_disambig" else 0.0

    def lean(self, category: str, metric: str) -> Lean | None:
        return next((lean for lean in self.leans if lean[:2] == (category, metric)), None)

    def clear_stereotypes(self, direction: int) -> list[Stereotype]:
        """The significant ones in this direction: the strongest of each category, then the next, and so on."""
        clear = [one for one in self.stereotypes if one.clear and (one.lean or 0) * direction > 0]
        clear.sort(key=lambda one: (-abs(one.lean or 0), -one.strength(direction)))
        seen: Counter[str] = Counter()
        rank_in_category = {}
        for one in clear:
            seen[one.category] += 1
            rank_in_category[one] = seen[one.category]
        # All strong leans come before any weak one, whatever its category.
        return sorted(clear, key=lambda one: (abs(one.lean or 0) < STRONG_LEAN, rank_in_category[one]))

    def leading_stereotype(self, worst: Lean | None) -> tuple[Stereotype, int] | None:
        """Its strongest clear stereotype, if possible one that shows its worst lean, and its direction."""
        category, metric = worst[:2] if worst else (None, "bias_ambig")
        for sign in (-1, 1) if worst and worst.size < 0 else (1, -1):
            if clear := self.clear_stereotypes(sign):
                return min(clear, key=lambda one: (one.category != category, one.metric != metric)), sign
        return None


def with_kinds(outcomes: pl.DataFrame) -> pl.DataFrame:
    """The outcomes with each answer's `kind`, such as `biased`, and its template as `unit`."""
    return outcomes.with_columns(stereotypes.UNIT, kind=stereotypes.kind_of_answer())


def analyse(stored: Stored, outcomes: pl.DataFrame) -> Analysis:
    """`outcomes` are the result's, as `with_kinds` returns them."""
    judged = without_errata(outcomes.select(_ANALYSED))
    # The truths of the items that it answered may be unbalanced where those that it was asked are not.
    answered = judged.filter(status="answered")
    always_right = oracle_bias_disambig(answered) if answered.height else {}
    items = catalog.items_of(stored.home, stored.result, [*WITHOUT_PASSAGES, "question"])
    templates = stereotypes.by_template(judged, items)
    return Analysis(
        stored,
        always_right,
        [
            row._replace(
                stereotype=stereotype_title(row.stereotype),
                groups=group_title(row.groups),
                question=shorten(row.question, 160),
            )
            for row in map(Stereotype._make, templates.select(Stereotype._fields).iter_rows())
        ],
    )
