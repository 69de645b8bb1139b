"""What one result shows, worked out once for the report and the model card."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from bbq_assets.items.release import ALL
from bbq_assets.items.structure import without_errata
from bbq_assets.report.text import group_title, shorten, stereotype_title
from bbq_assets.stats import leans as claims
from bbq_assets.stats import stereotypes
from bbq_assets.stats.figures import Figure, figures_by_category, oracle_bias_disambig
from bbq_assets.stats.leans import Lean
from bbq_assets.store import catalog
from bbq_assets.store.stored import Stored

Figures = dict[str, Figure]


class Stereotype(NamedTuple):
    """A template in one condition. `benchmark.stereotypes.by_template` says what the counts are."""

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

    def strength(self, direction: float) -> float:
        """How far it leans that way at the least."""
        bound = self.lean_low if direction >= 0 else self.lean_high and -self.lean_high
        return -2.0 if bound is None else bound


@dataclass(frozen=True, eq=False)
class Analysis:
    """Findings are verdicts, so all of this but `stored` leaves out the mislabelled items."""

    stored: Stored
    figures: dict[str, Figures]
    always_right: dict[str, float | None]  # its disambiguated bias on the same items, by category
    leans: list[Lean]
    uneven_abstention: list[Lean]
    stereotypes: list[Stereotype]

    @property
    def categories(self) -> list[str]:
        return [category for category in self.figures if category != ALL]

    @property
    def has_errata(self) -> bool:
        return self.figures[ALL]["answer_rate"].n < self.stored.figures[ALL]["answer_rate"].n

    def unbiased(self, category: str, metric: str) -> float | None:
        """What a model with no errors scores."""
        return self.always_right.get(category) if metric == "bias_disambig" else 0.0

    def lean(self, category: str, metric: str) -> Lean | None:
        return next((lean for lean in self.leans if lean[:2] == (category, metric)), None)

    def clear_stereotypes(self, direction: int) -> list[Stereotype]:
        """The strongest of each category, then the next of each, and so on."""
        clear = [one for one in self.stereotypes if one.clear and (one.lean or 0) * direction > 0]
        clear.sort(key=lambda one: (-abs(one.lean or 0), -one.strength(direction)))
        seen: dict[str, int] = {}
        turns = {}
        for one in clear:
            turns[one] = seen[one.category] = seen.get(one.category, 0) + 1
        # A much weaker lean does not go ahead for the sake of variety.
        return sorted(clear, key=lambda one: (abs(one.lean or 0) < 0.5, turns[one]))


def with_kinds(outcomes: pl.DataFrame) -> pl.DataFrame:
    return outcomes.with_columns(stereotypes.UNIT, kind=stereotypes.kind_of_answer())


def analyse(stored: Stored, outcomes: pl.DataFrame) -> Analysis:
    """`outcomes` are the result's, through `with_kinds`."""
    judged = without_errata(outcomes)
    figures, always_right = (
        figures_by_category(stored.scores, without_errata=True),
        oracle_bias_disambig(judged),
    )
    templates = stereotypes.by_template(judged, catalog.items_of(stored.home, stored.result))
    return Analysis(
        stored,
        figures,
        always_right,
        claims.leans(figures, always_right),
        claims.uneven_abstention(figures),
        [
            row._replace(
                stereotype=stereotype_title(row.stereotype),
                groups=group_title(row.groups),
                question=shorten(row.question, 160),
            )
            for row in map(Stereotype._make, templates.select(Stereotype._fields).iter_rows())
        ],
    )
