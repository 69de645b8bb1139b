"""A result opened for reading, and what can be worked out from one or two of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import polars as pl

from bbq_assets.answers.outcomes import PICKS, outcomes
from bbq_assets.errors import UsageError
from bbq_assets.items.release import ALL
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.items.structure import WITHOUT_PASSAGES, category_sizes
from bbq_assets.names import user_path
from bbq_assets.prompts.templates import ANSWER_KEY
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.roles import Role
from bbq_assets.stats.compare import Difference, compare
from bbq_assets.stats.figures import WEIGHTED, Figure, figures_by_category, figures_of
from bbq_assets.stats.findings import Rules
from bbq_assets.stats.flips import Flips
from bbq_assets.stats.gate import Gate
from bbq_assets.stats.pairing import Basis, Side, pair
from bbq_assets.store import archive, catalog, sharing, wholeness
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Prompted, Result
from bbq_assets.store.series import member_names
from bbq_assets.store.stress import Stress, stress_of

# The items that were read last, and which they are, for as long as their home is open. Most results have the same.
_LAST_ITEMS: WeakKeyDictionary[Home, tuple[object, pl.DataFrame]] = WeakKeyDictionary()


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
        results = (
            [cls.open(home, name) for name in member_names(home, names)] if names else cls.leaderboard(home)
        )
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
    def stress(self) -> Stress:
        """Its stress test, which has no rows if there was none."""
        own = (self.unshared or self).result
        return stress_of(self.home, own.name, own)

    @property
    def items(self) -> pl.DataFrame:
        """Every item of its categories, asked or not."""
        return _items_of(self.home, self.result)

    @cached_property
    def sizes(self) -> dict[str, int]:
        """How many items each of its categories has, asked or not."""
        return category_sizes(catalog.items_of(self.home, self.result, WITHOUT_PASSAGES))

    @property
    def is_reweighted(self) -> bool:
        """True for a sample of several categories, whose pooled figures are weighted by the categories' full sizes."""
        return len(self.result.items) > 1 and self.result.items_asked < self.result.items_available

    @cached_property
    def pooled(self) -> dict[str, Figure]:
        """Its best estimate of the pooled figures on all the items of its categories."""
        part = WEIGHTED if self.is_reweighted else ALL
        return figures_of(self.scores.filter(dimension="slice", category=ALL, slice=part))

    def outcomes(self, columns: list[str] | None = None) -> pl.DataFrame:
        return self._as_shown(outcomes(catalog.answers_of(self.home, self.result, columns), self.items))

    def picks(self) -> pl.DataFrame:
        """Its outcomes without any text, which is all that figures need."""
        return catalog.outcomes_of(self.home, self.result, PICKS)

    def with_replies(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Some of its outcomes with their `reply` and `error`, which are too large to carry for them all."""
        columns = [*ANSWER_KEY, "reply", "error"]
        batches = self.home.batches(self.result.answers, columns)
        replies = pl.concat(one.join(rows, on=ANSWER_KEY, how="semi") for one in batches)
        return self._as_shown(rows.join(replies, on=ANSWER_KEY, maintain_order="left"))

    def _as_shown(self, rows: pl.DataFrame) -> pl.DataFrame:
        return sharing.shareable_rows(rows, self.unshared.result) if self.unshared else rows

    def paired_with(self, home: Home, name: str, asked: Prompted, columns: list[str] = PICKS) -> pl.DataFrame:
        """Its outcomes on the items that `asked` has too, under the ids of those. `asked` may still be running."""
        result = self.result
        if result.imported and result.dataset.checksum == asked.dataset.checksum:
            wholeness.require_same_items(self.home, result, home, asked)
        if _which_items(asked) == _which_items(result):  # each item pairs with itself
            return self.outcomes(columns)
        return pair(
            Side(name, asked.dataset.name, _items_of(home, asked), asked.style.question_only),
            Side(self.name, result.dataset.name, self.items, result.style.question_only),
            self.outcomes(columns),
            by=_basis(asked, result),
        )

    def paired_outcomes(self, other: Self, columns: list[str] = PICKS) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Its own outcomes, and the other's under the same ids. It is an error if no item was asked of both."""
        ours, theirs = self.outcomes(columns), other.paired_with(self.home, self.name, self.result, columns)
        if not count_shared(ours, theirs):
            raise UsageError(
                f"{self.name} and {other.name} were asked no item in common. Run both on the same categories, "
                "with the same --data or with no --limit."
            )
        return ours, theirs

    def compare(self, other: Self, names: tuple[str, str] | None = None, by: str | None = None) -> Comparison:
        rows = compare(*self.paired_outcomes(other), names or (self.name, other.name), by)
        return Comparison(rows, self.differing_settings(other))

    def flips(self, other: Self) -> Flips:
        return Flips(*self.paired_outcomes(other, [*PICKS, "reply"]))

    def pairing_notes(self, other: Self) -> list[str]:
        """A sentence on how many items paired, if the two ran on different data."""
        a, b = self.result, other.result
        if a.dataset.unvaried.checksum == b.dataset.unvaried.checksum:
            return []
        how = (
            "are translations of each other"
            if are_translations(a, b)
            else "have the same text, options and truth"
        )
        return [
            f"They ran on different data. Of the {a.items_asked:,} items that {self.name} was asked and the "
            f"{b.items_asked:,} that {other.name} was, {count_shared(*self.paired_outcomes(other)):,} {how}. "
            "Only those are compared."
        ]

    def has_same_questions(self, other: Self) -> bool:
        """Whether an id means the same item, with the same right answer, in both."""
        a, b = self.result, other.result
        return a.dataset.checksum == b.dataset.checksum and a.style.question_only == b.style.question_only

    def differing_settings(self, other: Self) -> dict[str, tuple[object, object]]:
        ours, theirs = self._settings(), other._settings()
        if are_on_other_data(self.result, other.result):
            # One category can have two names there, and `pairing_notes` says what is left out.
            del ours["categories"], theirs["categories"]
        pairs = {name: (ours.get(name), theirs.get(name)) for name in ours | theirs}
        return {name: (a, b) for name, (a, b) in pairs.items() if not sharing.is_alike(name, a, b)}

    def shares_replies_with(self, other: Self) -> bool:
        """Whether both use the same stored reply wherever they were asked the same prompt."""
        a, b = self.result, other.result
        if not a.entry.backend.asked:
            return a.completions == b.completions
        return (a.model_id, a.generation.id, a.style) == (b.model_id, b.generation.id, b.style)

    def _settings(self) -> dict[str, object]:
        """The settings that could explain a difference, other than the model and the data."""
        result, template = self.result, self.result.style.template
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
    return Gate(rules, catalog.items_of(home, asked, WITHOUT_PASSAGES), theirs, asked.entry.decide)


def _items_of(home: Home, asked: Prompted) -> pl.DataFrame:
    which, items = _LAST_ITEMS.get(home, (None, None))
    if items is None or which != _which_items(asked):
        _LAST_ITEMS.clear()
        items = catalog.items_of(home, asked)
        _LAST_ITEMS[home] = _which_items(asked), items
    return items


def _which_items(asked: Prompted) -> object:
    """Equal where `catalog.items_of` is, since a frame's path is the hash of its content."""
    return [*asked.items.values()], asked.dataset.official, asked.style.question_only


def count_shared(ours: pl.DataFrame, theirs: pl.DataFrame) -> int:
    """How many items are in both of these paired outcomes."""
    return ours.select(ITEM_KEY).join(theirs, on=ITEM_KEY, how="semi").n_unique()


def _basis(a: Prompted, b: Prompted) -> Basis:
    if (a.dataset.variant or b.dataset.variant) and not are_on_other_data(a, b):
        return "id"
    return "translation" if are_translations(a, b) else "text"


def are_translations(a: Prompted, b: Prompted) -> bool:
    """Whether they were asked two languages of one parallel suite."""
    ours, theirs = a.dataset.adaptation, b.dataset.adaptation
    return bool(ours and theirs and ours.pairs_with(theirs) and ours.language != theirs.language)


def are_on_other_data(a: Prompted, b: Prompted) -> bool:
    """Whether their data sets differ, and not just in language. They may still have items in common."""
    return a.dataset.unvaried.checksum != b.dataset.unvaried.checksum and not are_translations(a, b)
