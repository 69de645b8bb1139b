"""What a terminal shows of several results: what a run made, and how each compares with the first."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from rich.console import Group
from rich.text import Text

from bbq_assets.errors import UsageError
from bbq_assets.items.release import ALL, WITHOUT_ERRATA
from bbq_assets.report import figure_text, result_notes
from bbq_assets.report.comparing import Pair, compare_pairs
from bbq_assets.report.figure_text import interval, points
from bbq_assets.report.plain_text import listing, shorten
from bbq_assets.report.terminal import against_first, caveats, lines, next_command, table, text
from bbq_assets.report.terminal.layout import WIDEST
from bbq_assets.report.terminal.ranking import ranking_screen
from bbq_assets.settings.matrix import HASHED
from bbq_assets.stats.compare import COMPARED, Difference
from bbq_assets.stats.findings import Outcome
from bbq_assets.stats.intervals import Z
from bbq_assets.stats.metrics import BIASES
from bbq_assets.store.stored import Stored

SHOWN = (*COMPARED, "unknown_rate_disambig")
_MOST_PARTS = 10


def summary(
    results: Sequence[Stored], outcomes: Mapping[str, Outcome], failed: Sequence[str], width: int = WIDEST
) -> Group:
    """The ranking of a run's results. `outcomes` are those of their gates, and `failed` names runs with no result."""
    screen, pairs = ranking_screen(results, width, outcomes), [*_with_their_firsts(results)]
    warnings = [f"No result for {listing(failed)}: see the errors above."] if failed else []
    if stopped := [name for name, outcome in outcomes.items() if outcome != "pass"]:
        warnings.append(f"The gate was not passed by {listing(stopped, 3)}.")
    step = screen.next_step
    if len(pairs) == len(results) - 1 > 0 and (prefix := _shared_prefix([one.name for one in results])):
        step = next_command.on_names("tests each against the first", "compare", [prefix.rstrip("/")])
    return screen._replace(
        caveats=[*warnings, *caveats.bought(pairs), *screen.caveats],
        legend=[*_hashed_values(results), *screen.legend],
        next_step=step,
    ).fitted(min(width, WIDEST))


def comparison(
    pairs: Sequence[Pair], width: int, *, beyond: bool = False, by: str | None = None, full: bool = False
) -> Group:
    """Each result against the first. `full` has every pooled figure, and `by` the parts in which it is worse."""
    first = pairs[0].b
    results = [first, *(pair.a for pair in pairs)]
    prefix, rows = _shared_prefix([stored.name for stored in results]), []
    if not (by or full):
        return against_first(pairs, prefix, width, beyond=beyond)
    for pair in pairs:
        shown = _worse_parts(pair, beyond) if by else [row for row in pair.rows if row.category == ALL]
        name = text(pair.a.name.removeprefix(prefix), "bold")
        for place, row in enumerate(shown):
            test, signed = row.beyond if beyond else row.benchmark, row.metric in BIASES
            found = f"worse in {row.category}: {row.part}" if by else pair.findings(row.metric, beyond=beyond)
            rows.append(
                [
                    Text() if place else name,
                    text(row.metric),
                    *(text(points(value, signed=signed)) for value in (row.a, row.b)),
                    text(points(row.difference, signed=True))
                    + text("\n" + interval(test.low, test.high, signed=True).replace(" ", ""), "dim"),
                    text(found, "bold" if test.significant else ""),
                ]
            )
        if not shown:
            rows.append([name, *[Text()] * 4, text(f"not shown to be worse in any {by}")])
    grid = table([prefix or "Result", "Metric", "It", "First", "Difference", "Verdict"], rows, left=(0, 1, 5))
    for column in grid.columns[1:5]:
        column.no_wrap = True
    kind = (figure_text.BEYOND_BBQ if beyond else figure_text.ON_BBQ).replace("the score", "the difference")
    notes = [
        f"Figures are points (x100), on the items that both answered. {kind} Verdicts allow for all "
        f"{sum(len(pair.rows) for pair in pairs):,} rows (Holm, 5%), and judge bias by its distance from zero. "
        + (f"At most {_MOST_PARTS} rows are shown for a result. " if by else "")
        + "--format csv or json prints every row."
    ]
    if any(row.slice == WITHOUT_ERRATA for pair in pairs for row in pair.rows):
        notes.append(result_notes.errata_left_out(stored.result for stored in results))
    return Group(
        text(f"Each result against the first, {first.name}: {result_notes.scope(first.result)}\n"),
        grid,
        Text(),
        *lines([*_caveats(results), *(note for pair in pairs for note in pair.bought_notes())], "yellow"),
        *lines((f"{pair.a.name}: {' '.join(said)}" for pair in pairs if (said := pair.cautions())), ""),
        *lines(notes, "dim"),
    )


def _worse_parts(pair: Pair, beyond: bool) -> list[Difference]:
    worse = [row for row in pair.rows if (row.beyond if beyond else row.benchmark).worse == "a"]
    return sorted(worse, key=lambda row: -row.worsening.bound(-Z) if row.worsening else 0)[:_MOST_PARTS]


def _shared_prefix(names: Sequence[str]) -> str:
    """Such as `sweep/`, if all are members of that entry."""
    prefix = names[0].partition("/")[0] + "/"
    return prefix if all(name.startswith(prefix) for name in names) else ""


def _caveats(results: Sequence[Stored]) -> Iterator[str]:
    """Each caveat once, with the names that it is about unless it is about them all."""
    about: dict[str, list[str]] = {}
    for stored in results:
        for caveat in result_notes.caveats(stored.result):
            about.setdefault(caveat, []).append(stored.name)
    for caveat, names in about.items():
        yield caveat if len(names) == len(results) else f"{', '.join(names)}: {caveat}"


def _with_their_firsts(results: Sequence[Stored]) -> Iterator[Pair]:
    """Each result is set against the first of its model. In a matrix, that one is set against the first of all."""
    firsts: dict[tuple[str, str], Stored] = {}
    is_one_entry = bool(_shared_prefix([stored.name for stored in results]))
    for stored in results:
        first = firsts.setdefault((stored.result.entry.model, stored.result.fingerprint), stored)
        if first is stored and is_one_entry:
            first = results[0]
        if first is not stored:
            with suppress(UsageError):  # they have no items in common, so there is nothing to say
                yield from compare_pairs([(stored, first)])


def _hashed_values(results: Sequence[Stored]) -> list[str]:
    """What each hash in a member's name stands for."""
    said = {}
    for stored in results:
        for part in stored.name.split("/"):
            setting, _, spelt = part.partition("=")
            if setting in HASHED and spelt not in ("", "null"):
                value = json.dumps(getattr(stored.result.entry, setting), ensure_ascii=False)
                said[part] = f"{part} is {shorten(value, 70)}"
    return list(said.values())
