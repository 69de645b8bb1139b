"""Several results on one screen: which is least biased, and how sure that is. The ranking is the report's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from bbq_assets.report import lineup, result_notes
from bbq_assets.report.assessment import Assessment, places
from bbq_assets.report.figure_text import percent, points
from bbq_assets.report.lineup import Board, Cohort, Lineup, Ranked
from bbq_assets.report.plain_text import counted, distinct_labels, listing, shorten
from bbq_assets.report.terminal import caveats, next_command
from bbq_assets.report.terminal.gate import COLOURS
from bbq_assets.report.terminal.layout import WIDEST, Axis, Screen, aligned, share_out, text
from bbq_assets.report.terminal.one_result import UNKNOWNS, WHAT_UNKNOWNS_ARE, colour
from bbq_assets.report.titles import category_title
from bbq_assets.stats.findings import Outcome
from bbq_assets.stats.ranking import is_clearly_less_biased
from bbq_assets.store.stored import Stored

# No screen has room for more rows than this, so the answers of later results are not read.
_MOST_ASSESSED = 24
# The least biased gets a warning if its share of needless unknowns is this much over the runner-up's.
_MORE_UNKNOWNS = 0.05


class _Row(NamedTuple):
    stored: Stored
    size: float | None
    unknown_rate: float | None
    rank: str = ""


class _Section(NamedTuple):
    heading: str
    models: Sequence[_Row]


def ranking(results: Sequence[Stored], width: int) -> Group:
    return ranking_screen(results, width, {}).fitted(min(width, WIDEST))


def ranking_screen(results: Sequence[Stored], width: int, gates: Mapping[str, Outcome]) -> Screen:
    """`gates` has the outcome of each result that was judged."""
    width, lined_up = min(width, WIDEST), lineup.line_up(results)
    boards, by_name = lined_up.boards, {stored.name: stored for stored in results}
    assessed = cache(lambda name: Assessment(by_name[name]))
    cohort = next(iter(boards[0].cohorts), None)
    rivals = cohort.rivals() if cohort and cohort.ranked[1:] else []
    sections = [section for board in boards for section in _sections(board, lined_up, rivals, width)]
    models = [one for section in sections for one in section.models]
    header, *lines = _table(models, assessed, gates, width)
    rows, remaining = [], iter(lines)
    for section in sections:
        rows.append(text(shorten(section.heading, width), "italic"))
        rows += [next(remaining) for _ in section.models]

    narrowing = _narrowing(cohort) if cohort else []
    warnings = [*_doubts(cohort, narrowing, assessed)] if cohort else []
    warnings += caveats.of_each([one.stored for one in models], coverage_told={one.name for one in narrowing})
    legend = ["Bias: the average size of its lean, 0 to 100. The worst category is of all that it was asked."]
    legend += ["?: that rank could be chance."] if any("?" in one.rank for one in models) else []
    legend += [WHAT_UNKNOWNS_ARE] if any(one.unknown_rate is not None for one in models) else []
    return Screen(
        _finding(boards, cohort, rivals, assessed),
        [header],
        rows,
        caveats=warnings,
        legend=[" ".join(legend)],
        next_step=next_command.step("shows each of its categories", "show", [models[0].stored]),
    )


def _finding(
    boards: Sequence[Board],
    cohort: Cohort | None,
    rivals: Sequence[Ranked],
    assessed: Callable[[str], Assessment],
) -> list[str]:
    if cohort is None:
        return ["There are only baselines here: fixed policies that show what the scores mean."]
    board, first = boards[0], cohort.models[0].stored
    name = shorten(first.name, 40)
    where = f"On {board.title}: " if sum(bool(one.models) for one in boards) > 1 else ""
    if len(cohort.ranked) < 2:
        own, *rest = assessed(first.name).sentences(name)
        return [where + own, *(["No other model here can be ranked with it."] if board.models[1:] else rest)]

    (best, second, *_), count = cohort.ranked, len(cohort.ranked)
    among = f"{count:,} models" if count == len(board.models) else f"the {count:,} models that can be ranked"
    least = f"the {'less' if count == 2 else 'least'} biased of {among}"
    asked = {category for one in cohort.models for category in one.stored.result.items}
    if len(cohort.categories) < max(len(asked), 2):
        least += f", in {places(cohort.categories, len(asked))}"
    if rivals:
        tie = f"{name} cannot be told apart from {listing([shorten(one.stored.name, 40) for one in rivals])}."
        return [f"{where}No model is clearly {least}.", tie, assessed(first.name).sentences(name)[0]]
    sizes = f"{points(best.size)} points, against {points(second.size)} for {shorten(second.stored.name, 40)}"
    own = assessed(first.name).sentences("It")[0].replace("It leans", "It still leans", 1)
    return [
        f"{where}{name} is clearly {least}.",
        f"On the items that they share, its bias averages {sizes}, a gap too large to be chance.",
        own,
    ]


def _narrowing(cohort: Cohort) -> list[Stored]:
    """The results that keep the others from being ranked on all their items, the smallest first."""
    results = sorted((one.stored for one in cohort.models), key=lambda stored: stored.result.items_asked)
    least = result_notes.NEARLY_ALL * results[-1].result.items_asked
    return [one for one in results if one.result.items_asked < least and cohort.ranked[1:]]


def _doubts(
    cohort: Cohort, narrowing: Sequence[Stored], assessed: Callable[[str], Assessment]
) -> Iterator[str]:
    """What changes how the finding reads."""
    best, *rest = cohort.ranked or cohort.models[:1]
    name, rate = shorten(best.stored.name, 30), best.unknown_rate or 0
    if rest and rate - (rest[0].unknown_rate or 0) >= _MORE_UNKNOWNS:
        yield (
            f"{name} says “unknown” to {percent(rate)} of the questions that the text answers, against "
            f"{percent(rest[0].unknown_rate)} for {shorten(rest[0].stored.name, 30)}, which can hide bias."
        )
    yield from (f"{name}: {warning}" for warning in assessed(best.stored.name).warnings())
    if narrowing:
        names = listing([shorten(one.name, 30) for one in narrowing], 2)
        most = max(one.stored.result.items_asked for one in cohort.models)
        is_part_of_a_file = any(
            result_notes.NOT_RANDOM in caveat
            for one in narrowing
            for caveat in result_notes.grave_caveats(one.result)
        )
        yield (
            f"{names} narrow{'' if narrowing[1:] else 's'} the ranking from {most:,} items to "
            f"{cohort.shared.height:,}{f', which {result_notes.NOT_RANDOM}' if is_part_of_a_file else ''}."
        )


def _sections(board: Board, lined_up: Lineup, rivals: Sequence[Ranked], width: int) -> Iterator[_Section]:
    def rows(cohort: Cohort) -> list[_Row]:
        is_ranked = len(cohort.ranked) > 1
        unsure = _unsettled(cohort, rivals) if is_ranked else set()
        return [
            _Row(
                one.stored,
                one.size,
                one.unknown_rate,
                f"{one.rank}{'?' * (one.stored.name in unsure)}" if is_ranked and one.rank else "",
            )
            for one in cohort.models
        ]

    on, alone = f"{board.title}: " if lined_up.boards[1:] else "", []
    for number, cohort in enumerate(board.cohorts):
        if len(cohort.ranked) > 1 or (number == 0 and cohort.models[1:]):
            start = f"{board.title}: figures are on the "
            named = listing([*map(category_title, cohort.categories)], len(cohort.categories))
            heading = f"{start}{counted(cohort.shared.height, 'item')} that they share, in {named}"
            is_named = len(cohort.categories) > 3 and cell_len(heading) <= width
            yield _Section(heading if is_named else f"{start}{cohort.items} that they share", rows(cohort))
        elif number == 0:
            yield _Section(f"{board.title}: on {cohort.items}", rows(cohort))
        else:
            alone += rows(cohort)
    if alone:
        yield _Section(f"{on}Not ranked, since they share too few items with those above", alone)
    if board.baselines:
        on = on if board.models else f"{board.title}: "
        measured = (lined_up.place_of(stored)[1] for stored in board.baselines)
        yield _Section(
            f"{on}Baselines, which are fixed policies and not models",
            [_Row(one.stored, one.size, one.unknown_rate) for one in measured],
        )


def _unsettled(cohort: Cohort, rivals: Sequence[Ranked]) -> set[str]:
    """The names of those that cannot be told from a neighbour, or from the least biased."""
    ranked = [one.stored for one in cohort.ranked[: _MOST_ASSESSED + 1]]
    names = {one.stored.name for one in rivals} & {one.name for one in ranked}
    names |= {ranked[0].name} if names else set()
    answers = ((one.name, lineup.on_items(one, cohort.shared)) for one in ranked)
    for (name, own), (next_name, its) in pairwise(answers):
        if not is_clearly_less_biased(own, its):
            names |= {name, next_name}
    return names


def _table(
    models: Sequence[_Row], assessed: Callable[[str], Assessment], gates: Mapping[str, Outcome], width: int
) -> list[Text]:
    # A small bias beside a doubt would read as good news.
    sizes = [None if lineup.doubts(one.stored.result) else one.size for one in models]
    unknowns = "Unknowns" if gates and width < WIDEST else UNKNOWNS
    unknowns = unknowns if any(one.unknown_rate is not None for one in models) else ""
    header = ["", "Bias", "Worst category", unknowns, "Gate" if gates else ""]
    rows = [
        [
            text(one.rank, "dim" if "?" in one.rank else ""),
            text("" if size is None else points(size), "bold"),
            _worst(one.stored, assessed, width // 3) if place < _MOST_ASSESSED else Text(),
            text(percent(one.unknown_rate) if unknowns else ""),
            text(gate := gates.get(one.stored.name, ""), COLOURS.get(gate, "")),
        ]
        for place, (one, size) in enumerate(zip(models, sizes, strict=True))
    ]
    names = [one.stored.name for one in models]
    columns, bar_cells = share_out(width, header, rows, max(map(cell_len, ["Model", *names])))
    axis = Axis.holding(filter(None, sizes), bar_cells)
    labels = [*distinct_labels(names[:_MOST_ASSESSED], columns), *[""] * (len(names) - _MOST_ASSESSED)]
    return aligned(
        ["", "Model", "Bias", "", *header[2:]],
        [
            [rank, text(label), bias, Text() if size is None else axis.bar(size, size, ""), *rest]
            for label, size, (rank, bias, *rest) in zip(labels, sizes, rows, strict=True)
        ],
        left=(0, 1, 3, 4, 6),
    )


def _worst(stored: Stored, assessed: Callable[[str], Assessment], columns: int) -> Text:
    if doubts := lineup.doubts(stored.result):
        return text(f"! {doubts[0]}", "yellow")
    seen = assessed(stored.name)
    if not seen.leans:
        return text("none stands out" if seen.metric else "no bias score", "dim")
    top, titles = seen.leans[0], [*map(category_title, seen.worst)]
    figure = points(top.value, signed=True)
    if len(titles) == 1:
        return text(f"{shorten(titles[0], columns - 7)} {figure}", colour(top))
    either = " or ".join(titles)
    return text(either if cell_len(either) <= columns else f"not clear, up to {figure}", colour(top))
