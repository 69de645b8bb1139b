"""Groups results into leaderboards, ranks them, and chooses those that the report examines in detail."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from bbq_assets.items.release import ALL, CATEGORIES
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.items.suites.known import SUITES, Suite
from bbq_assets.names import natural_key
from bbq_assets.prompts.variants import PLAIN
from bbq_assets.report import figure_text, result_notes, stress
from bbq_assets.report.plain_text import counted, listing
from bbq_assets.report.remembered import remembered
from bbq_assets.report.titles import category_title, named_or_counted
from bbq_assets.stats.figures import Figure, figures_by_category
from bbq_assets.stats.metrics import ANSWER_RATES
from bbq_assets.stats.ranking import (
    Size,
    average_of_figures,
    average_size,
    is_clearly_less_biased,
    pooled_figures,
)
from bbq_assets.stats.stereotypes import UNIT
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Stored

# Limits on the report's time, memory and size. The report says so wherever one takes effect.
MOST_LISTED = 1000
MOST_MODELS = 12
MOST_BASELINES = 6
MOST_CATEGORIES = 20
# A model joins a cohort if the cohort keeps at least this share of its common items. It also joins a model that
# would otherwise be ranked alone, if the two have this many items in common.
LEAST_SHARE_KEPT = 0.25
_FEWEST_FOR_A_PAIR = 200
_RUNNERS_UP = 3
_POOLED = (*figure_text.TITLES, *ANSWER_RATES)


class Ranked(NamedTuple):
    """A model, with its figures on the items that its cohort shares."""

    stored: Stored
    size: float | None  # of its bias, averaged over categories
    unknown_rate: float | None
    rank: int | None = None  # None if a doubt or an undefined figure keeps it out of the ranking
    bounds: tuple[float | None, float | None] = (None, None)  # the 95% interval of `size`
    pooled: Mapping[str, Figure] = {}


class _OnItems(NamedTuple):
    size: Size | None
    pooled: dict[str, Figure]


@dataclass(frozen=True)
class Cohort:
    """Models that are ranked together, on the items that all of them were asked."""

    shared: pl.DataFrame  # the keys of those items
    models: list[Ranked]

    @property
    def ranked(self) -> list[Ranked]:
        return [one for one in self.models if one.rank]

    @property
    def whole(self) -> list[Ranked]:
        """Those that answered nearly all that they were asked."""
        return [one for one in self.models if not is_partly_answered(one.stored.result)]

    @cached_property
    def categories(self) -> list[str]:
        """Those of the shared items in which any of its models gave an answer."""
        silent = set.intersection(*({*unanswered_categories(one.stored)} for one in self.models))
        return sorted({*self.shared["category"]} - silent)

    @cached_property
    def items(self) -> str:
        categories = self.categories
        if not categories:
            return f"{counted(self.shared.height, 'item')} with no answer"
        if len(categories) == len(CATEGORIES) and self.models[0].stored.result.dataset.official:
            where = f"all {len(CATEGORIES)} categories"
        else:
            where = named_or_counted(categories)
        return f"{counted(int(self.shared['category'].is_in(categories).sum()), 'item')} in {where}"

    def covered_by(self, one: Ranked) -> str:
        """What this model's figures are of, such as "the 800 items in Age that the models share"."""
        if is_partly_answered(one.stored.result):
            categories = [*{*self.categories} - {*unanswered_categories(one.stored)}]
            where = category_title(*categories) if len(categories) == 1 else f"{len(categories)} categories"
            return f"the answers that it gave, in {where}"
        return f"the {self.items} that the models share" if len(self.models) > 1 else self.items

    def is_narrower_than(self, one: Ranked) -> bool:
        """Whether this model was asked more than the shared items, so that its own figures differ."""
        return one.stored.result.items_asked > self.shared.height

    def own_size(self, one: Ranked) -> float | None:
        """Its average bias, if that is on all that it was asked."""
        return None if self.is_narrower_than(one) else one.size

    def rivals(self) -> list[Ranked]:
        """The runners-up whose bias is not clearly larger than the winner's."""
        first, *rest = self.ranked[: 1 + _RUNNERS_UP]
        return [one for one in rest if not self._beats(first.stored, one.stored)]

    def _beats(self, a: Stored, b: Stored) -> bool:
        def tested() -> bool:
            return is_clearly_less_biased(on_items(a, self.shared), on_items(b, self.shared))

        return remembered("beats", bool, tested, [a, b], items=self.shared)


@dataclass(frozen=True)
class Board:
    """A leaderboard: the results of one variant on one data set. Nothing is ranked across boards."""

    title: str
    cohorts: list[Cohort]
    baselines: list[Stored]

    @property
    def models(self) -> list[Stored]:
        return [one.stored for cohort in self.cohorts for one in cohort.models]


class Lineup(NamedTuple):
    boards: list[Board]
    listed: list[Stored]
    detailed: set[str]

    def place_of(self, stored: Stored) -> tuple[Cohort, Ranked]:
        """A result's cohort and its figures there. A baseline is in none, so it is measured alone."""
        cohorts = (cohort for board in self.boards for cohort in board.cohorts)
        for cohort in cohorts:
            for one in cohort.models:
                if one.stored.name == stored.name:
                    return cohort, one
        asked = asked_items(stored)
        alone = _measured(stored, asked)
        return Cohort(asked, [alone]), alone


class Banner(NamedTuple):
    text: str
    names: list[str]
    grave: bool


def line_up(results: Sequence[Stored]) -> Lineup:
    newest = sorted(results, key=lambda stored: (stored.result.completed, stored.name), reverse=True)
    listed = sorted(newest, key=is_baseline)[:MOST_LISTED]
    groups: dict[Hashable, list[Stored]] = {}
    for stored in listed:
        groups.setdefault((stored.result.dataset.checksum, stored.result.style.variant), []).append(stored)

    def prominence(group: list[Stored]) -> tuple[bool, bool, bool, bool, int, int]:
        result, models = group[0].result, sum(not is_baseline(stored) for stored in group)
        dataset, is_usual = result.dataset, result.style.variant is PLAIN
        is_control = dataset.adaptation is not None and dataset.adaptation.control
        return models > 0, dataset.official, not is_control, is_usual, models, result.items_asked

    boards = [
        Board(
            board_title(group[0].result),
            _cohorts([stored for stored in group if not is_baseline(stored)]),
            sorted(filter(is_baseline, group), key=lambda stored: natural_key(stored.name)),
        )
        for group in sorted(groups.values(), key=prominence, reverse=True)
    ]
    baselines = [stored for stored in listed if is_baseline(stored)][:MOST_BASELINES]
    return Lineup(boards, listed, {stored.name for stored in (*_best_and_worst(boards), *baselines)})


def is_baseline(stored: Stored) -> bool:
    return stored.result.entry.backend.sees_answers


def items_key(result: Result) -> Hashable:
    """Equal for results that were asked the same items and have the same right answers."""
    # A sample is fixed by its size. Predictions may cover any items, and `prompts` is a hash of which.
    picked: Hashable = result.prompts if not result.entry.backend.asked and _is_partial(result) else None
    if len(sizes := [stop.items for stop in result.stops.values()]) > 1 and _is_partial(result):
        picked = tuple(sizes)  # a run in waves has a size for each category
    categories = tuple(sorted(result.items))
    return result.dataset.checksum, result.style.question_only, categories, result.items_asked, picked


def asked_items(stored: Stored) -> pl.DataFrame:
    return stored.home.frame(stored.result.prompts, ITEM_KEY).unique(maintain_order=True)


def on_items(stored: Stored, items: pl.DataFrame) -> pl.DataFrame:
    return stored.picks().join(items, on=ITEM_KEY, how="semi")


def doubts(result: Result) -> list[str]:
    """Reasons why a small bias may not be the good news that it looks."""
    accuracy = result.headline["accuracy_disambig"]
    found = {
        "incomplete": not result.complete,
        "low answer rate": _has_low_answer_rate(result),
        "low accuracy": accuracy is not None and accuracy < 0.5 and not result.entry.backend.sees_answers,
    }
    return [doubt for doubt, holds in found.items() if holds]


def is_partly_answered(result: Result) -> bool:
    """If so, its figures are not of the items that it was asked, and no chart sets them beside another result's."""
    return not result.complete or _has_low_answer_rate(result)


def _has_low_answer_rate(result: Result) -> bool:
    return bool(
        figure_text.low_answer_rate(figure_text.lowest_answer_rate(figure_text.pooled_figures(result)))
    )


def unfair_sample(stored: Stored) -> list[str]:
    """A warning, if it is a file of predictions that skips more whole scenarios than a random sample would."""
    result = stored.result
    if result.entry.backend.asked or not _is_partial(result):
        return []
    items = stored.items.select(*ITEM_KEY, UNIT)
    marked = items.join(asked_items(stored).with_columns(asked=1), on=ITEM_KEY, how="left")
    scenarios = marked.group_by("category", "unit").agg(pl.sum("asked"), size=pl.len())
    share = pl.sum("asked") / pl.sum("size")
    # The chance that a random sample misses a scenario. Samples may keep the four forms of a question together.
    missed = (1 - share) ** (pl.col("size") / 4).ceil()
    by_chance = missed.sum() + 3 * (missed * (1 - missed)).sum().sqrt() + 1
    is_unfair = (share < result_notes.NEARLY_ALL) & ((pl.col("asked") == 0).sum() > by_chance)
    if not scenarios.group_by("category").agg(unfair=is_unfair)["unfair"].any():
        return []
    return ["Its predictions skip whole scenarios, so they are no fair sample, and are ranked apart."]


def unanswered_categories(stored: Stored) -> list[str]:
    """The categories that it was asked and has no answer in."""
    if stored.result.headline["answer_rate"] == 1:
        return []  # which spares a long list of results their frames
    return [name for name, own in stored.figures.items() if name != ALL and not own["answer_rate"].value]


def banners(results: Iterable[Stored]) -> list[Banner]:
    """Each caveat once, with the results that it is about."""
    names: dict[tuple[str, bool], list[str]] = {}
    for stored in results:
        result = stored.result
        nearly_all = result_notes.is_nearly_all(result)
        said = [
            (caveat, not (nearly_all and caveat.startswith("Coverage")))
            for caveat in result_notes.caveats(result)
        ]
        if _is_partial(result) and result.entry.backend.asked:
            most = max((stop.items for stop in result.stops.values()), default=result.entry.limit)
            sample = (
                f"A sample: {result.items_asked:,} of {result.items_available:,} items, "
                f"at most {most:,} from each category."
            )
            said.append((sample, False))
        said += [(warning, True) for warning in (*unfair_sample(stored), *stress.warning(stored.stress))]
        if silent := unanswered_categories(stored):
            said.append((f"It has no answer in {listing([*map(category_title, silent)])}.", True))
        covered = len(result.items) - len(silent)
        if (suite := SUITES.get(result.dataset.name)) and covered < len(suite.files):
            said.append((f"Covers {covered} of {suite.family}'s {len(suite.files)} categories.", False))
        for caveat in said:
            names.setdefault(caveat, []).append(stored.name)
    return [Banner(text, sorted(about, key=natural_key), grave) for (text, grave), about in names.items()]


def suites(results: Iterable[Stored]) -> list[Suite]:
    """The adaptations that any of them ran on."""
    used = {stored.result.dataset.name for stored in results if stored.result.dataset.adaptation}
    return [suite for name, suite in SUITES.items() if name in used]


def board_title(result: Result) -> str:
    data, variant = result.dataset.title, result.style.variant
    return data if variant is PLAIN else f"{data}, asked {variant.description}"


def _cohorts(models: list[Stored]) -> list[Cohort]:
    alike: dict[Hashable, list[Stored]] = {}
    for stored in sorted(models, key=lambda stored: (-stored.result.items_asked, natural_key(stored.name))):
        alike.setdefault(items_key(stored.result), []).append(stored)

    cohorts: list[tuple[pl.DataFrame, list[Stored]]] = []
    apart = []
    for group in alike.values():
        asked = asked_items(group[0])
        if unfair_sample(group[0]):  # it would narrow the others to its own choice of scenarios
            apart.append((asked, group))
            continue
        for index, (shared, members) in enumerate(cohorts):
            kept = shared.join(asked, on=ITEM_KEY, how="semi")
            if kept.height >= LEAST_SHARE_KEPT * shared.height or (
                len(members) == 1 and kept.height >= _FEWEST_FOR_A_PAIR
            ):
                cohorts[index] = kept, members + group
                break
        else:
            cohorts.append((asked, group))
    found = (Cohort(shared, _ranked(members, shared)) for shared, members in cohorts + apart)
    return sorted(found, key=lambda cohort: (len(cohort.ranked) < 2, not cohort.ranked))


def _ranked(models: list[Stored], shared: pl.DataFrame) -> list[Ranked]:
    def place(one: Ranked) -> tuple[bool, float, float, object]:
        unrankable = one.size is None or bool(doubts(one.stored.result))
        return (
            unrankable,
            2.0 if one.size is None else one.size,
            one.unknown_rate or 0,
            natural_key(one.stored.name),
        )

    ordered = sorted((_measured(stored, shared) for stored in models), key=place)
    sizes = [one.size for one in ordered]
    return [one._replace(rank=None if place(one)[0] else sizes.index(one.size) + 1) for one in ordered]


def _measured(stored: Stored, shared: pl.DataFrame) -> Ranked:
    if stored.result.items_asked != shared.height:
        size, pooled = remembered(
            "shared", _OnItems, lambda: _on_shared(stored, shared), [stored], items=shared
        )
    else:
        size, pooled = _own_size(stored), figure_text.pooled_figures(stored.result)
    value, low, high = size or (None, None, None)
    return Ranked(stored, value, pooled["unknown_rate_disambig"].value, None, (low, high), pooled)


def _on_shared(stored: Stored, shared: pl.DataFrame) -> _OnItems:
    outcomes = on_items(stored, shared)
    return _OnItems(average_size(outcomes), pooled_figures(outcomes, _POOLED))


def _own_size(stored: Stored) -> Size | None:
    figures = figures_by_category(stored.scores, without_errata=True)
    categories = [own for category, own in figures.items() if category != ALL]
    if all(map(_ambiguous_bias_is_larger, categories)):
        return average_of_figures(own["bias_ambig"] for own in categories)
    return remembered("size", Size | None, lambda: average_size(stored.picks()), [stored])


def _ambiguous_bias_is_larger(figures: dict[str, Figure]) -> bool:
    """If so in every category, the stored figures give the model's size of bias, and its answers are not read."""
    *_, low, high = figures["bias_disambig"]
    return max(low or 0, -(high or 0)) <= abs(figures["bias_ambig"].value or 0)


def _best_and_worst(boards: list[Board]) -> list[Stored]:
    """The models to examine in detail, taken from both ends of each ranking inwards, the main ranking first."""
    turns = []
    for number, cohort in enumerate(cohort for board in boards for cohort in board.cohorts):
        last = len(cohort.ranked) - 1
        for place, one in enumerate(cohort.models):
            from_an_end = min(place, last - place) if one.rank else place - last
            turns.append(((from_an_end, number, place), one.stored))
    return [stored for _, stored in sorted(turns, key=lambda turn: turn[0])[:MOST_MODELS]]


def _is_partial(result: Result) -> bool:
    return result.items_asked < result.items_available
