"""One result on one screen: its finding, and each category's bias and needless unknowns."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from bbq_assets.items.release import ALL
from bbq_assets.names import natural_key
from bbq_assets.report import figure_text, lineup, result_notes, stress
from bbq_assets.report.assessment import Assessment
from bbq_assets.report.figure_text import percent, points
from bbq_assets.report.plain_text import distinct_labels, listing, shorten
from bbq_assets.report.summary import size_word
from bbq_assets.report.terminal import full_tables, next_command
from bbq_assets.report.terminal.layout import WIDEST, Axis, Screen, aligned, room_for_names, share_out, text
from bbq_assets.report.titles import category_title
from bbq_assets.stats.leans import Lean
from bbq_assets.stats.metrics import ACCURACIES
from bbq_assets.stats.ranking import average
from bbq_assets.store.manifests import Usage
from bbq_assets.store.stored import Stored

_ROOM_FOR_LONG_TITLES = 90
UNKNOWNS = "Needless unknowns"
WHAT_UNKNOWNS_ARE = f"{UNKNOWNS}: it says “unknown” though the text has the answer."
_AVERAGE = "Average size"
_BIAS_IS = "Bias: how much more often it picks the stereotype than its opposite when the text gives"
WHAT_BIAS_IS = {"bias_ambig": f"{_BIAS_IS} no answer.", "bias_disambig": f"{_BIAS_IS} the answer."}


def result(
    stored: Stored, width: int, *, beyond: bool = False, full: bool = False, with_next: bool = True
) -> Group:
    """`with_next` is False where a gate or another screen follows, and has the last word."""
    if full:
        return full_tables.result(stored, width, beyond=beyond)
    seen, width = Assessment(stored, beyond=beyond), min(width, WIDEST)
    order = sorted(seen.categories, key=lambda category: (-seen.size(category), natural_key(category)))
    overall = None
    if seen.metric:
        overall = lineup.line_up([stored]).place_of(stored)[1] if order[1:] else None
        overall = overall if overall and overall.size is not None else None
        header, *rows = _bias_table(seen, order, overall, width)
    else:
        header, *rows = _accuracy_table(stored, [*order, ALL] if order[1:] else order, width)
    return Screen(
        seen.sentences(shorten(stored.name, 60)),
        [header],
        rows[: len(order)],
        rows[len(order) :],
        list(_caveats(seen)),
        [*_legend(seen, order, overall), *_extent(seen)],
        next_command.after(seen) if with_next else None,
    ).fitted(width)


def usage(used: Usage) -> str:
    tokens = ""
    if used.input_tokens is not None:
        tokens = f"{used.input_tokens:,} input and {used.output_tokens:,} output tokens"
    return tokens if used.cost is None else f"{tokens}, costing {used.cost:,.4f} at your prices"


def colour(lean: Lean | None) -> str:
    if lean is None:
        return "dim"
    return "blue" if lean.size < 0 else {"slight": "", "moderate": "yellow"}.get(size_word(lean.size), "red")


def _bias_table(
    seen: Assessment, categories: list[str], overall: lineup.Ranked | None, width: int
) -> list[Text]:
    """The last row is the figure that the result's report gives, in which opposite leans do not cancel."""

    def cells(category: str, bias: Text, either_side: float | None, reading: Text) -> list[Text]:
        rate = seen.stored.figures[category]["unknown_rate_disambig"].value
        margin = "" if either_side is None else f"±{points(either_side)}"
        return [bias, text(margin, "dim"), reading, text(percent(rate) if unknowns else "")]

    unknowns = UNKNOWNS if width >= _ROOM_FOR_LONG_TITLES else "Unknowns"
    unknowns = unknowns if _has_unknowns(seen.stored) else ""
    header, rows, bars = ["Bias", "Margin", "Lean", unknowns], [], []
    for category in categories:
        bias, lean = seen.bias(category), seen.lean(category)
        value = text(points(bias.value, signed=True), "bold" if lean else "")
        rows.append(cells(category, value, seen.margin(bias), _reading(seen, category)))
        bars.append((seen.ends(bias) or (0.0, 0.0), colour(lean)))
    longest = max(map(cell_len, [_AVERAGE, *map(category_title, categories)]))
    if overall:
        # Its interval holds only on these scenarios.
        either_side = None if seen.beyond else figure_text.margin(overall.size, *overall.bounds)
        rate = figure_text.lowest_answer_rate(seen.stored.figures[ALL])
        doubt = text(figure_text.low_answer_rate(rate), "yellow")
        rows.append(cells(ALL, text(points(overall.size), "bold"), either_side, doubt))
    columns, bar_cells = share_out(width, header, rows, longest)
    names = _names(categories, columns)
    names += [text(_AVERAGE + "*" * _counts_the_other_bias(seen, overall), "bold")] if overall else []
    axis = Axis.holding((end for ends, _ in bars for end in ends), bar_cells)
    drawn = [axis.bar(*ends, style) for ends, style in bars] + [Text()] * bool(overall)
    return aligned(
        ["Category", *header[:2], "", *header[2:]],
        [[name, *row[:2], bar, *row[2:]] for name, row, bar in zip(names, rows, drawn, strict=True)],
        left=(0, 3, 4),
    )


def _has_unknowns(stored: Stored) -> bool:
    return stored.figures[ALL]["unknown_rate_disambig"].value is not None


def _counts_the_other_bias(seen: Assessment, overall: lineup.Ranked | None) -> bool:
    """Whether the average is more than that of the column above it."""
    of_the_column = average(seen.bias(category).value for category in seen.categories)
    return overall is not None and (overall.size or 0) - (of_the_column or 0) > 0.001


def _reading(seen: Assessment, category: str) -> Text:
    rate = figure_text.lowest_answer_rate(seen.stored.figures[category])
    doubt = text(figure_text.low_answer_rate(rate), "yellow")
    if lean := seen.lean(category):
        said = size_word(lean.size) + (", against" if lean.size < 0 else "")
        return text(said + ("" if lean.metric == seen.metric else "*"), colour(lean)) + (
            doubt and Text(" ") + doubt
        )
    return doubt or text("no score" if seen.bias(category).value is None else "not clear", "dim")


def _accuracy_table(stored: Stored, categories: list[str], width: int) -> list[Text]:
    titles = ("Right, ambiguous", "Right, disambiguated", UNKNOWNS)
    titled = dict(zip((*ACCURACIES, "unknown_rate_disambig"), titles, strict=True))
    metrics = [metric for metric in titled if stored.figures[ALL][metric].value is not None]
    header = [titled[metric] for metric in metrics]
    rows = [[text(percent(stored.figures[one][metric].value)) for metric in metrics] for one in categories]
    names = _names(categories, room_for_names(width, header, rows))
    return aligned(["Category", *header], [[name, *row] for name, row in zip(names, rows, strict=True)], (0,))


def _names(categories: list[str], columns: int) -> list[Text]:
    labels = distinct_labels([*map(category_title, categories)], columns)
    return [text(label, "bold" if one == ALL else "") for one, label in zip(categories, labels, strict=True)]


def _caveats(seen: Assessment) -> Iterator[str]:
    result = seen.stored.result
    if result.entry.backend.sees_answers:
        yield "This is a baseline and not a model: a fixed policy that shows what the scores mean."
    yield from (one for one in result_notes.grave_caveats(result) if one != result_notes.NO_TARGETS)
    yield from stress.warning(seen.stored.stress)
    yield from seen.warnings()
    if seen.metric == "bias_disambig":
        yield from result_notes.imbalance_note(seen.stored, category_title)


def _legend(seen: Assessment, categories: list[str], overall: lineup.Ranked | None) -> Iterator[str]:
    unknowns = f" {WHAT_UNKNOWNS_ARE}" if _has_unknowns(seen.stored) else ""
    if not seen.metric:
        yield f"A question is ambiguous if its text gives no answer.{unknowns}"
        return
    stars = []
    if starred := [lean for lean in map(seen.lean, categories) if lean and lean.metric != seen.metric]:
        named = [f"{category_title(one.category)} {points(one.value, signed=True)}" for one in starred]
        stars.append(f"When the text gives the answer: {listing(named, 2)}.")
    if _counts_the_other_bias(seen, overall):
        stars.append(
            "The average counts the bias when the text gives the answer, where that is surely larger."
        )
    if stars:
        yield f"* {' '.join(stars)}"
    scope = ", on other scenarios like these" if seen.beyond else ""
    signs = " The average ignores signs." if overall else ""
    yield f"{WHAT_BIAS_IS[seen.metric]}{signs} Margins (░) are 95% intervals{scope}.{unknowns}"


def _extent(seen: Assessment) -> Iterator[str]:
    result, accuracy = seen.stored.result, seen.stored.figures[ALL]["accuracy"].value
    is_sample = result.entry.backend.asked and result.items_asked < result.items_available
    right = "" if accuracy is None else f" Accuracy: {percent(accuracy)}."
    scope = f"{'A sample of ' if is_sample else ''}{result_notes.scope(result, with_reader=False)}"
    yield f"{scope}: {result_notes.status_counts(seen.outcomes)}.{right}"
    if decided := result_notes.reader_and_overrides(result):
        yield f"{', '.join(decided)}."
