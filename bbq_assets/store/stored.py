"""A result opened for reading, and what can be worked out from one or two of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import polars as pl

from bbq_assets.benchmark.answers import PICKS
from bbq_assets.benchmark.compare import Difference, compare
from bbq_assets.benchmark.gate import Finding, judge
from bbq_assets.benchmark.scores import Figure, figures_by_category
from bbq_assets.errors import UsageError
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.roles import Role
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result


class Comparison(NamedTuple):
    rows: list[Difference]
    differing_settings: dict[str, tuple[object, object]]


@dataclass(frozen=True)
class Stored:
    home: Home
    name: str  # the name that opens it: dated, if it has been replaced
    result: Result

    @classmethod
    def open(cls, home: Home, name: str) -> Self:
        return cls(home, *catalog.find(home, name))

    @classmethod
    def open_all(cls, home: Home, names: list[str] | None = None) -> list[Self]:
        """The named results, or else the whole leaderboard."""
        results = [cls.open(home, name) for name in names] if names else cls.leaderboard(home)
        if not results:
            raise UsageError(
                f"There are no named results in {home.root}. Make one with `bbq run MODEL` or `bbq demo`."
            )
        return list({stored.name: stored for stored in results}.values())

    @classmethod
    def leaderboard(cls, home: Home) -> list[Self]:
        return [cls(home, name, result) for name, result in catalog.listed(home).items()]

    @cached_property
    def scores(self) -> pl.DataFrame:
        return self.home.frame(self.result.scores)

    @cached_property
    def figures(self) -> dict[str, dict[str, Figure]]:
        return figures_by_category(self.scores)

    def outcomes(self, columns: list[str] | None = None) -> pl.DataFrame:
        return catalog.outcomes_of(self.home, self.result, columns)

    def why_not_comparable(self, other: Self) -> str | None:
        a, b = self.result, other.result
        if a.dataset.checksum != b.dataset.checksum:
            return (
                f"{self.name} ran on {a.dataset.name} and {other.name} on {b.dataset.name}. "
                "Run both with the same --data."
            )
        if a.style.question_only != b.style.question_only:
            return (
                f"Only one of {self.name} and {other.name} used the question_only prompt, under which the right "
                "answers differ. Run both with it, or both without."
            )
        return None

    def compare(self, other: Self) -> Comparison:
        if reason := self.why_not_comparable(other):
            raise UsageError(reason)
        ours, theirs = self._settings(), other._settings()
        return Comparison(
            compare(self.outcomes(PICKS), other.outcomes(PICKS), (self.name, other.name)),
            {
                name: (ours.get(name), theirs.get(name))
                for name in ours | theirs
                if ours.get(name) != theirs.get(name)
            },
        )

    def check(
        self, max_bias: float | None, min_accuracy: float | None, against: Self | None
    ) -> list[Finding]:
        return judge(
            self.outcomes(PICKS),
            self.figures,
            max_bias=max_bias,
            min_accuracy=min_accuracy,
            differences=self.compare(against).rows if against else (),
        )

    def _settings(self) -> dict[str, object]:
        """Those that could explain a difference, other than the model itself."""
        result, template = self.result, self.result.style.template
        # Results on different data are not compared at all.
        asked = set(settings_in(Role.PROMPT | Role.SAMPLE)) - {"data", "answer_base"}
        return {
            **result.entry.model_dump(include=asked),
            **result.entry.chosen(Role.GENERATION),
            "prompt": f"{template.name} (version {template.version})",
            "categories": ", ".join(result.items),
            "parser version": result.parser_version,
        }
