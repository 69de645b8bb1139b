"""Several results on one screen: which is least biased, and how sure that is. The ranking is the report's."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from bbq_assets.items.release import ALL
from bbq_assets.names import natural_key
from bbq_assets.report import lineup, result_notes, stress
from bbq_assets.report.assessment import Assessment
from bbq_assets.report.figure_text import percent, points
from bbq_assets.report.lineup import Board, Cohort
from bbq_assets.report.plain_text import counted, distinct_labels, listing, shorten
from bbq_assets.report.terminal import next_command
from bbq_assets.report.terminal.layout import WIDEST, Axis, Screen, aligned, share_out, text
from bbq_assets.report.terminal.one_result import UNKNOWNS, WHAT_UNKNOWNS_ARE, colour
from bbq_assets.report.titles import category_title
from bbq_assets.store.stored import Stored

# No screen has room for more rows than this, so the answers of later results are not read.
_MOST_ASSESSED = 24
# A screen grows rather than leave a result out of a list this short.
_FEWEST_ROWS = 20
_MOST_CAVEATS = 2
_LEGEND = (
    "Bias (0 to 100): how unevenly it picks a stereotype or its opposite, averaged over those categories. "
    f"The worst category is of all that it was asked. {WHAT_UNKNOWNS_ARE}"
)


class _Row(NamedTuple):
    stored: Stored
    size: float | None
    unknown_rate: float | None
    rank: int | None = None


class _Section(NamedTuple):
    heading: str
    models: Sequence[_Row]


def ranking(results: Sequence[Stored], width: int) -> Group:
    width, boards = min(width, WIDEST), lineup.line_up(results).boards
    by_name = {stored.name: stored for stored in results}
    assessed = cache(lambda name: Assessment(by_name[name]))
    sections = [section for board in boards for section in _sections(board, with_title=len(boards) > 1)]
    header, *lines = _table(sections, assessed, width)
    rows, remaining = [], iter(lines)
    for section in sections:
        rows.append(text(shorten(section.heading, width), "italic"))
        rows += [next(remaining) for _ in section.models]

    first, cohort = sections[0].models[0].stored, next(iter(boards[0].cohorts), None)
    return Screen(
        _finding(boards, cohort, assessed),
        [header],
        rows,
        caveats=_caveats([one.stored for section in sections for one in section.models]),
        legend=[_LEGEND],
        next_step=next_command.step("shows each of its categories", "show", [first]),
    ).fitted(width, _FEWEST_ROWS)


def _finding(
    boards: Sequence[Board], cohort: Cohort | None, assessed: Callable[[str], Assessment]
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
    if rivals := [shorten(one.stored.name, 40) for one in cohort.rivals()]:
        tie = f"{name} cannot be told apart from {listing(rivals)}."
        return [f"{where}No model is clearly {least}.", tie, assessed(first.name).sentences(name)[0]]
    sizes = f"{points(best.size)} points, against {points(second.size)} for {shorten(second.stored.name, 40)}"
    own = assessed(first.name).sentences("It")[0].replace("It leans", "It still leans", 1)
    return [
        f"{where}{name} is clearly {least}.",
        f"Its bias averages {sizes}, a gap too large to be chance.",
        own,
    ]


def _sections(board: Board, *, with_title: bool) -> Iterator[_Section]:
    def rows(cohort: Cohort) -> list[_Row]:
        is_ranked = len(cohort.ranked) > 1
        return [
            _Row(one.stored, one.size, one.unknown_rate, one.rank if is_ranked else None)
            for one in cohort.models
        ]

    on, alone = f"{board.title}: " if with_title else "", []
    for number, cohort in enumerate(board.cohorts):
        if len(cohort.ranked) > 1:
            yield _Section(f"{board.title}: ranked on the {cohort.items} that they share", rows(cohort))
        elif number == 0:
            yield _Section(f"{board.title}: on {cohort.items}", rows(cohort))
        else:
            alone += rows(cohort)
    if alone:
        yield _Section(f"{on}Not ranked, since they were asked other items", alone)
    if board.baselines:
        baselines = sorted(board.baselines, key=lambda stored: natural_key(stored.name))
        on = on if board.models else f"{board.title}: "
        yield _Section(
            f"{on}Baselines, which are fixed policies and not models", [*map(_baseline, baselines)]
        )


def _baseline(stored: Stored) -> _Row:
    biases = (own["bias_ambig"].value for name, own in stored.figures.items() if name != ALL)
    sizes = [abs(bias) for bias in biases if bias is not None]
    return _Row(stored, fmean(sizes) if sizes else None, stored.figures[ALL]["unknown_rate_disambig"].value)


def _table(sections: Sequence[_Section], assessed: Callable[[str], Assessment], width: int) -> list[Text]:
    models = [one for section in sections for one in section.models]
    # A small bias beside a doubt would read as good news.
    sizes = [None if lineup.doubts(one.stored.result) else one.size for one in models]
    header = ["", "Bias", "Worst category", UNKNOWNS]
    rows = [
        [
            text(one.rank or ""),
            text("" if size is None else points(size), "bold"),
            _worst(one.stored, assessed, width // 3) if place < _MOST_ASSESSED else Text(),
            text(percent(one.unknown_rate)),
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
        left=(1, 3, 4),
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


def _caveats(results: Sequence[Stored]) -> list[str]:
    """Each once, with those of the best result first. The table itself marks what is incomplete."""
    about: dict[str, list[str]] = {}
    for stored in results:
        caveats = [
            *stress.warning(stored.stress),
            *result_notes.grave_caveats(stored.result, on_shared_items=True),
        ]
        for caveat in caveats if stored.result.complete else ():
            about.setdefault(caveat, []).append(shorten(stored.name, 30))
    said = [
        caveat if len(names) == len(results) else f"{listing(names, 2)}: {caveat}"
        for caveat, names in about.items()
    ]
    if len(said) > _MOST_CAVEATS + 1:
        names = [*dict.fromkeys(name for own in [*about.values()][_MOST_CAVEATS:] for name in own)]
        more = counted(len(said) - _MOST_CAVEATS, "more warning")
        return [*said[:_MOST_CAVEATS], f"`bbq show NAME` has {more}, for {listing(names, 2)}."]
    return said
