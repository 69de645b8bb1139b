"""The tables of every figure, for `--full` and `--by`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from rich.console import Group
from rich.text import Text

from bbq_assets.items.release import ALL, WITHOUT_ERRATA
from bbq_assets.names import natural_key
from bbq_assets.report import figure_text, result_notes
from bbq_assets.report.figure_text import TITLES, interval, points
from bbq_assets.report.hidden_bias import hidden_bias
from bbq_assets.report.plain_text import counted
from bbq_assets.report.terminal.layout import lines, table, text
from bbq_assets.stats.compare import Difference
from bbq_assets.stats.figures import WEIGHTED, Figure, figures_of
from bbq_assets.stats.intervals import Z
from bbq_assets.stats.metrics import BIASES, METRICS
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Comparison, Stored

# Terminal widths. Below the first, an interval goes under its figure. Below the second, the table is split in two.
_ROOM_FOR_ONE_LINE = 160
_ROOM_FOR_ONE_TABLE = 112
_ROOM_FOR_A_DIFFERENCE = 120
_MOST_PARTS = 10
_PARTS_OF_A_SAMPLE = (
    "A sample's right answers are balanced by category, and not within these parts. So even a model with no errors "
    "can have a large disambiguated bias here. Go by its interval, or ask every item."
)

_Row = tuple[list[Text], Mapping[str, Figure]]


def result(stored: Stored, width: int, *, beyond: bool = False) -> Group:
    rows: list[_Row] = []
    for category in sorted(stored.figures, key=lambda name: (name == ALL, natural_key(name))):
        figures = stored.figures[category]
        rows.append(([text(category, "bold" if category == ALL else "")], figures))
        rows += [
            ([text(f"  {part}", "dim")], of_part) for part, of_part in _adjusted_figures(stored, category)
        ]
    notes = [*_notes_on_answers(stored), figure_text.legend(beyond=beyond)]
    if any(labels[0].plain.strip() == WEIGHTED for labels, _ in rows):
        notes.append("The weighted row counts each category by its full size, as a run of every item would.")
    notes += result_notes.imbalance_note(stored) + result_notes.footnotes([stored.result])
    return Group(
        _heading(stored),
        _figures(["Category"], rows, width, beyond),
        *lines(result_notes.caveats(stored.result), "yellow"),
        *lines(notes, "dim"),
    )


def _heading(stored: Stored) -> Text:
    return text(stored.name, "bold") + text(f"  {result_notes.scope(stored.result)}\n")


def _notes_on_answers(stored: Stored) -> Iterator[str]:
    statuses = stored.home.frame(stored.result.answers, ["status"])
    yield f"{result_notes.status_counts(statuses)}."
    if "unparsed" in statuses["status"]:
        or_a_reader = "" if stored.result.reader else ", and --reader has a model read them"
        yield f"`bbq review NAME` lists the unparsed replies{or_a_reader}."
    if stored.result.stops:
        yield result_notes.stop_reasons(stored.result)
    if (consistency := stored.figures[ALL].get("order_consistency")) and consistency.value is not None:
        yield f"The same answer in every option order: {points(consistency.value)}% of items."
    if consistency := stored.figures[ALL].get("repeat_consistency"):
        yield f"The same answer in every repeat: {points(consistency.value)}% of questions."


def leaderboard(results: Mapping[str, Result], width: int, *, beyond: bool = False) -> Group:
    def described(name: str, result: Result) -> Text:
        marks = [counted(result.items_asked, "item")]
        suite = result.dataset.adaptation
        marks += [] if result.dataset.official else [suite.title if suite else "not BBQ"]
        marks += [] if result.complete else ["incomplete"]
        marks += ["no context"] if result.style.question_only else []
        marks += ["no options"] if result.style.open_ended else []
        marks += [f"{result.by_reader:,} by a reader"] if result.reader else []
        marks += [f"{result.overridden:,} overridden"] if result.overridden else []
        return text(name, "bold") + text("\n" + ", ".join(marks), "yellow" if marks[1:] else "dim")

    rows = [([described(name, one)], figure_text.pooled_figures(one)) for name, one in results.items()]
    return Group(_figures(["Model"], rows, width, beyond), text(figure_text.legend(beyond=beyond), "dim"))


def breakdown(stored: Stored, dimension: str, width: int, *, beyond: bool = False) -> Group:
    """One row for each group, template, polarity or slice."""
    by_part = stored.scores.filter(dimension=dimension).partition_by(
        "category", "slice", "stereotype", as_dict=True
    )
    parts = {key: figures_of(rows) for key, rows in by_part.items()}
    ranked = sorted(
        parts.items(), key=lambda part: (natural_key(part[0][0]), -(part[1]["bias_ambig"].value or 0))
    )
    rows: list[_Row] = []
    for (category, part, stereotype), figures in ranked:
        title = text(f"{category}: {part}") + text(f"\n{stereotype}" if stereotype else "", "dim")
        rows.append(([title, text(f"{figures['answer_rate'].n:,}")], figures))
    is_sample = stored.result.items_asked < stored.result.items_available
    return Group(
        _heading(stored),
        _figures([dimension.capitalize(), "Items"], rows, width - 20, beyond)
        if rows
        else text(f"This data names no {dimension}.\n"),
        *lines([_PARTS_OF_A_SAMPLE] if is_sample else [], "yellow"),
        text(figure_text.legend(beyond=beyond), "dim"),
    )


def comparison(
    compared: Comparison, a: Stored, b: Stored, width: int, *, beyond: bool = False, by: str | None = None
) -> Group:
    def value(figure: float | None, row: Difference, side: Stored) -> Text:
        doubt = figure_text.low_answer_rate_of(row.metric, side.figures.get(row.category, side.figures[ALL]))
        return text(points(figure, signed=row.metric in BIASES)) + text(f" {doubt}".rstrip(), "yellow")

    shown, summary = _worst_parts(compared.rows, by, beyond) if by else (compared.rows, [])
    rows, last = [], None
    for row in shown:
        place = f"{row.category}: {row.part}" if by else row.category
        test, gap = row.beyond if beyond else row.benchmark, " " if width >= _ROOM_FOR_A_DIFFERENCE else "\n"
        verdict = test.verdict if row.testable else f"{test.verdict}: {row.lost:.0%} unanswered"
        rows.append(
            [
                text(place if place != last else ""),
                text(row.metric),
                value(row.a, row, a),
                value(row.b, row, b),
                text(points(row.difference, signed=True))
                + text(gap + interval(test.low, test.high, signed=True), "dim"),
                text(verdict, "bold" if test.significant else "dim" if row.testable else "yellow"),
            ]
        )
        last = place
    notes = [
        "Figures are points (x100), on the items that both answered. "
        + (figure_text.BEYOND_BBQ if beyond else figure_text.ON_BBQ).replace("the score", "the difference")
        + " Verdicts allow for the number of rows (Holm, 5%), and judge bias by its distance from zero."
    ]
    if any(row.slice == WITHOUT_ERRATA for row in compared.rows):
        notes.append(result_notes.errata_left_out([a.result, b.result]))
    hidden = [] if by else hidden_bias(a.result, b.result, compared.rows)
    return Group(
        *lines(summary, "bold"),
        text(f"A = {a.name}: {result_notes.scope(a.result)}\nB = {b.name}: {result_notes.scope(b.result)}"),
        *lines(a.pairing_notes(b), "yellow"),
        *lines(result_notes.differing_settings(compared.differing_settings), "yellow"),
        Text(),
        table(
            [(by or "category").capitalize(), "Metric", "A", "B", "A - B", "Verdict"], rows, left=(0, 1, 5)
        ),
        Text(),
        *([text(" ".join(hidden))] if hidden else []),
        *lines(notes, "dim"),
    )


def _worst_parts(rows: Sequence[Difference], by: str, beyond: bool) -> tuple[list[Difference], list[str]]:
    """The groups or templates in which A is worst, and a line that counts the rest."""

    def is_worse(row: Difference) -> bool:
        return (row.beyond if beyond else row.benchmark).worse == "a"

    def harm(part: list[Difference]) -> tuple[bool, float]:
        # Sorted by the lower bound, or the smallest parts would come first through noise alone.
        return max((is_worse(row), row.worsening.bound(-Z) if row.worsening else -1.0) for row in part)

    parts = [list(part) for _, part in groupby(rows, lambda row: (row.category, row.part))]
    worse = sum(any(map(is_worse, part)) for part in parts)
    summary = f"A is significantly worse in {worse:,} of {counted(len(parts), by)}."
    if len(parts) > _MOST_PARTS:
        summary += f" These are the worst {_MOST_PARTS}. --format csv or json prints them all."
    return [row for part in sorted(parts, key=harm, reverse=True)[:_MOST_PARTS] for row in part], [summary]


def _adjusted_figures(stored: Stored, category: str) -> Iterator[tuple[str, dict[str, Figure]]]:
    """A category's figures without errata, or the weighted ones of the pool, if they differ from the plain ones."""
    part = WEIGHTED if category == ALL else WITHOUT_ERRATA
    figures = figures_of(stored.scores.filter(dimension="slice", category=category, slice=part))
    whole = stored.figures[category]
    if figures and any(points(figures[name].value) != points(whole[name].value) for name in TITLES):
        yield part, figures


def _figures(header: list[str], rows: Sequence[_Row], width: int, beyond: bool) -> Group:
    """One table, or one for each condition if there is no room for that. A blank line follows each."""
    inline = width >= _ROOM_FOR_ONE_LINE

    def cell(metric: str, figures: Mapping[str, Figure]) -> Text:
        value, bounds, doubt = figure_text.figure_parts(metric, figures, beyond=beyond)
        if bounds:
            bounds = f" {bounds}" if inline else "\n" + bounds.replace(" ", "")
        return text(value) + text(bounds, "dim") + text(f"\n{doubt}" if doubt else "", "yellow")

    def table_of(metrics: list[str]) -> Group:
        titles = [
            TITLES[metric].replace(", ", "\n").replace("disambiguated", "disambig.") for metric in metrics
        ]
        cells = ([*labels, *(cell(metric, figures) for metric in metrics)] for labels, figures in rows)
        return Group(table([*header, *titles], cells), Text())

    if width >= _ROOM_FOR_ONE_TABLE:
        return table_of(list(TITLES))
    ambiguous = [metric for metric in TITLES if METRICS[metric].condition == "ambig"]
    return Group(table_of(ambiguous), table_of([metric for metric in TITLES if metric not in ambiguous]))
