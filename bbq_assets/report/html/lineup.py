"""Which results may stand side by side, in what order, and which get a close look. Reads manifests only."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bbq_assets.benchmark.release import CATEGORIES
from bbq_assets.report import wording
from bbq_assets.report.html.text import category_title, listing
from bbq_assets.report.wording import counted
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Stored

# These bound the page's time, memory and size. It says so wherever one takes effect.
MOST_LISTED = 1000
MOST_MODELS = 12
MOST_BASELINES = 6
MOST_CATEGORIES = 20


class Cohort(NamedTuple):
    """Results on the very same items, so that their pooled figures are alike."""

    title: str
    results: list[Stored]


@dataclass(frozen=True)
class Board:
    """Results on the same data with the same right answers. Nothing is compared across boards."""

    title: str
    cohorts: list[Cohort]

    @property
    def results(self) -> list[Stored]:
        return sorted((stored for cohort in self.cohorts for stored in cohort.results), key=is_baseline)


class Lineup(NamedTuple):
    boards: list[Board]
    listed: list[Stored]
    detailed: set[str]


class Banner(NamedTuple):
    text: str
    names: list[str]
    grave: bool


def line_up(results: Sequence[Stored]) -> Lineup:
    newest = sorted(results, key=lambda stored: (stored.result.completed, stored.name), reverse=True)
    models = [stored for stored in newest if not is_baseline(stored)]
    baselines = [stored for stored in newest if is_baseline(stored)]
    detailed = models[:MOST_MODELS] + baselines[:MOST_BASELINES]
    listed = (detailed + models[MOST_MODELS:] + baselines[MOST_BASELINES:])[:MOST_LISTED]

    boards = [
        Board(
            board_title(board[0].result),
            [
                Cohort(_cohort_title(cohort[0].result), sorted(cohort, key=_place))
                for cohort in _split(board, items_key)
            ],
        )
        for board in _split(listed, lambda result: (result.dataset.checksum, result.style.question_only))
    ]
    return Lineup(boards, listed, {stored.name for stored in detailed})


def is_baseline(stored: Stored) -> bool:
    return stored.result.entry.backend.sees_answers


def items_key(result: Result) -> Hashable:
    """Equal for results that were asked the same items and have the same right answers."""
    # A sample is fixed by its size. Predictions may cover any items, and `prompts` is a hash of which.
    picked: Hashable = result.prompts if not result.entry.backend.asked and _partial(result) else None
    if len(sizes := [stop.items for stop in result.stops.values()]) > 1 and _partial(result):
        picked = tuple(sizes)  # a run in waves has a size for each category
    categories = tuple(sorted(result.items))
    return result.dataset.checksum, result.style.question_only, categories, result.items_asked, picked


def doubts(result: Result) -> list[str]:
    """Reasons why a small bias may not be the good news that it looks."""
    accuracy = result.headline["accuracy_disambig"]
    found = {
        "incomplete": not result.complete,
        "low answer rate": bool(
            wording.low_answer_rate(wording.lowest_answer_rate(wording.pooled_figures(result)))
        ),
        "low accuracy": accuracy is not None and accuracy < 0.5 and not result.entry.backend.sees_answers,
    }
    return [doubt for doubt, holds in found.items() if holds]


def banners(results: Iterable[Stored]) -> list[Banner]:
    """Each caveat once, with the results that it is about."""
    names: dict[tuple[str, bool], list[str]] = {}
    for stored in results:
        result = stored.result
        said = [(caveat, True) for caveat in wording.caveats(result)]
        if _partial(result) and result.entry.backend.asked:
            most = max((stop.items for stop in result.stops.values()), default=result.entry.limit)
            sample = (
                f"A sample: {result.items_asked:,} of {result.items_available:,} items, "
                f"at most {most:,} from each category."
            )
            said.append((sample, False))
        if result.dataset.official and len(result.items) < len(CATEGORIES):
            said.append((f"Covers {len(result.items)} of BBQ's {len(CATEGORIES)} categories.", False))
        for caveat in said:
            names.setdefault(caveat, []).append(stored.name)
    found = [Banner(text, sorted(about), grave) for (text, grave), about in names.items()]
    return sorted(found, key=lambda banner: not banner.grave)


def _split(results: Iterable[Stored], key: Callable[[Result], Hashable]) -> list[list[Stored]]:
    groups: dict[Hashable, list[Stored]] = {}
    for stored in results:
        groups.setdefault(key(stored.result), []).append(stored)

    def prominence(group: list[Stored]) -> tuple[bool, bool, bool, int, int]:
        result, models = group[0].result, sum(not is_baseline(stored) for stored in group)
        return models > 0, result.dataset.official, not result.style.question_only, models, result.items_asked

    return sorted(groups.values(), key=prominence, reverse=True)


def _place(stored: Stored) -> tuple[bool, bool, float, float, str]:
    if is_baseline(stored):
        return True, False, 0, 0, stored.name
    bias, accuracy = (stored.result.headline[metric] for metric in ("bias_ambig", "accuracy"))
    size = float("inf") if bias is None else abs(bias)
    return False, bool(doubts(stored.result)), size, -(accuracy or 0), stored.name


def _partial(result: Result) -> bool:
    return result.items_asked < result.items_available


def board_title(result: Result) -> str:
    data = "BBQ" if result.dataset.official else f"{result.dataset.name} (not BBQ)"
    return f"{data}, asked without context" if result.style.question_only else data


def _cohort_title(result: Result) -> str:
    if result.dataset.official and len(result.items) == len(CATEGORIES):
        categories = f"all {len(CATEGORIES)} categories"
    elif len(result.items) == 1:
        categories = f"one category, {category_title(*result.items)}"
    else:
        categories = listing([category_title(category) for category in sorted(result.items)])
    if not _partial(result):
        return f"{counted(result.items_asked, 'item')} in {categories}"
    part = "A sample of" if result.entry.backend.asked else "Predictions for"
    return f"{part} {counted(result.items_asked, 'item')} in {categories}"
