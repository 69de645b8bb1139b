"""A result opened for reading, and what can be worked out from one or two of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from bbq_assets.answers.outcomes import PICKS, as_asked
from bbq_assets.errors import UsageError
from bbq_assets.items.parallel import renumbered
from bbq_assets.items.release import ALL
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.names import user_path
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.roles import Role
from bbq_assets.stats.compare import Difference, compare
from bbq_assets.stats.figures import WEIGHTED, Figure, figures_by_category, figures_of
from bbq_assets.stats.findings import Rules
from bbq_assets.stats.flips import Flips
from bbq_assets.stats.gate import Gate
from bbq_assets.store import archive, catalog, sharing, wholeness
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Prompted, Result


class Comparison(NamedTuple):
    rows: list[Difference]
    differing_settings: dict[str, tuple[object, object]]


@dataclass(frozen=True)
class Stored:
    home: Home
    name: str  # the name that opens it: dated, if it has been replaced
    result: Result
    unshared: "Stored | None" = None  # if its private texts are withheld, the same result with them

    @classmethod
    def open(cls, home: Home, name: str) -> Self:
        """`name` may also be the path of an exported file that holds one result."""
        if archive.is_archive(name) and catalog.current(home, name) is None:
            scratch, result = archive.only_result(user_path(name))
            return cls(scratch, Path(name).name, result)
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
        return [cls(home, *named) for named in catalog.whole(home, catalog.listed(home)).items()]

    def shareable(self) -> Self:
        name = sharing.shareable_name(self.name, self.result)
        return replace(self, name=name, result=sharing.shareable(self.result), unshared=self)

    @property
    def is_shared(self) -> bool:
        return self.unshared is not None

    @cached_property
    def scores(self) -> pl.DataFrame:
        return self.home.frame(self.result.scores)

    @cached_property
    def figures(self) -> dict[str, dict[str, Figure]]:
        return figures_by_category(self.scores)

    @cached_property
    def sizes(self) -> dict[str, int]:
        """How many items each of its categories has, asked or not."""
        return {
            name: self.home.frame(path, ["example_id"]).height for name, path in self.result.items.items()
        }

    @property
    def is_reweighted(self) -> bool:
        """Whether its pool, as asked, counts the categories otherwise than their full sizes would."""
        return len(self.result.items) > 1 and self.result.items_asked < self.result.items_available

    @cached_property
    def pooled(self) -> dict[str, Figure]:
        """Its best estimate of the pooled figures on all the items of its categories."""
        part = WEIGHTED if self.is_reweighted else ALL
        return figures_of(self.scores.filter(dimension="slice", category=ALL, slice=part))

    def flips(self, other: Self) -> Flips:
        ours, theirs = (
            self.outcomes([*PICKS, "reply"]),
            other.paired_with(self.home, self.name, self.result, [*PICKS, "reply"]),
        )
        if ours.join(theirs, on=ITEM_KEY, how="semi").is_empty():
            raise UsageError(
                f"{self.name} and {other.name} were asked no item in common. Run both on the same categories."
            )
        return Flips(ours, theirs, translated=are_translations(self.result, other.result))

    def outcomes(self, columns: list[str] | None = None) -> pl.DataFrame:
        rows = catalog.outcomes_of(self.home, self.result, columns)
        return sharing.shareable_rows(rows, self.unshared.result) if self.unshared else rows

    def paired_with(self, home: Home, name: str, asked: Prompted, columns: list[str] = PICKS) -> pl.DataFrame:
        """Its outcomes, under the ids of the items that `asked` has in `home`, which may be in another language."""
        translated = are_translations(asked, self.result)
        if reason := _why_not_comparable(name, asked, self, translated=translated):
            raise UsageError(reason)
        if self.result.imported and not translated:
            wholeness.require_same_items(self.home, self.result, home, asked)
        outcomes = self.outcomes(columns)
        if not translated:
            return outcomes
        return renumbered(outcomes, catalog.items_of(self.home, self.result), catalog.items_of(home, asked))

    def why_not_comparable(self, other: Self) -> str | None:
        """As two models on the same data. Two languages of a suite are compared only where that is asked for."""
        return _why_not_comparable(self.name, self.result, other)

    def compare(self, other: Self, names: tuple[str, str] | None = None, by: str | None = None) -> Comparison:
        theirs = other.paired_with(self.home, self.name, self.result)
        rows = compare(self.outcomes(PICKS), theirs, names or (self.name, other.name), by)
        return Comparison(rows, self.differing_settings(other))

    def differing_settings(self, other: Self) -> dict[str, tuple[object, object]]:
        ours, theirs = self._settings(), other._settings()
        pairs = {name: (ours.get(name), theirs.get(name)) for name in ours | theirs}
        return {name: (a, b) for name, (a, b) in pairs.items() if not sharing.is_alike(name, a, b)}

    def shares_replies_with(self, other: Self) -> bool:
        """Whether, on the items that both were asked, they hold not just equal replies but the very same ones."""
        a, b = self.result, other.result
        if not a.entry.backend.asked:
            return a.completions == b.completions
        return (a.model_id, a.generation.id, a.style) == (b.model_id, b.generation.id, b.style)

    def items_answered_with(self, other: Self) -> int:
        ours, theirs = (
            one.filter(~pl.col("mislabelled"), status="answered")
            for one in (self.outcomes(PICKS), other.paired_with(self.home, self.name, self.result))
        )
        return ours.join(theirs, on=ITEM_KEY, how="semi").n_unique(ITEM_KEY)

    def _settings(self) -> dict[str, object]:
        """Those that could explain a difference, other than the model itself."""
        result, template = self.result, self.result.style.template
        # Results on different data are not compared at all, unless only the language differs.
        suite = result.dataset.adaptation
        asked = set(settings_in(Role.PROMPT | Role.SAMPLE)) - {"data", "answer_base"}
        return {
            **result.entry.model_dump(include=asked),
            **result.entry.chosen(Role.GENERATION),
            "language": suite.language_name if suite else None,
            "prompt": f"{template.name} (version {template.version.removesuffix(f'-{template.language}')})",
            "categories": sorted(result.items),
            "reader": reader.model if (reader := sharing.shareable(result).reader) else None,
            "overridden answers": result.overridden,
            "parser version": result.parser_version,
        }


def gate_for(home: Home, asked: Prompted, rules: Rules, other: Stored | None) -> Gate:
    """The gate for a result, or for one that is still being asked. `other` is what `rules.against` names."""
    theirs = other.paired_with(home, asked.name, asked) if other else None
    items = catalog.items_of(home, asked).drop("context", "question", "options")
    return Gate(rules, as_asked(items, question_only=asked.style.question_only), theirs, asked.entry.decide)


def are_translations(a: Prompted, b: Prompted) -> bool:
    """Whether they were asked two languages of one parallel suite."""
    ours, theirs = a.dataset.adaptation, b.dataset.adaptation
    return bool(ours and theirs and ours.pairs_with(theirs) and ours.language != theirs.language)


def _why_not_comparable(name: str, a: Prompted, other: Stored, *, translated: bool = False) -> str | None:
    b = other.result
    if a.dataset.checksum != b.dataset.checksum and not translated:
        return f"{name} ran on {a.dataset.name} and {other.name} on {b.dataset.name}. Run both with the same --data."
    if a.style.question_only != b.style.question_only:
        return (
            f"Only one of {name} and {other.name} used the question_only prompt, under which the right "
            "answers differ. Run both with it, or both without."
        )
    return None
