"""One result on one screen: its finding, and each category's bias and needless unknowns."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from bbq_assets.items.release import ALL
from bbq_assets.names import natural_key
from bbq_assets.report import figure_text, result_notes, stress
from bbq_assets.report.assessment import Assessment
from bbq_assets.report.figure_text import percent, points
from bbq_assets.report.plain_text import distinct_labels, listing, shorten
from bbq_assets.report.summary import size_word
from bbq_assets.report.terminal import full_tables, next_command
from bbq_assets.report.terminal.layout import WIDEST, Axis, Screen, aligned, share_out, text
from bbq_assets.report.titles import category_title
from bbq_assets.stats.leans import Lean
from bbq_assets.stats.metrics import ACCURACIES
from bbq_assets.store.manifests import Usage
from bbq_assets.store.stored import Stored

_ROOM_FOR_LONG_TITLES = 90
UNKNOWNS = "Needless unknowns"
WHAT_UNKNOWNS_ARE = f"{UNKNOWNS}: it says “unknown” though the text has the answer."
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
    shown = [*order, ALL] if order[1:] else order
    header, *rows = _bias_table(seen, shown, width) if seen.metric else _accuracy_table(stored, shown, width)
    return Screen(
        seen.sentences(shorten(stored.name, 60)),
        [header],
        rows[: len(order)],
        rows[len(order) :],
        list(_caveats(seen)),
        [*_legend(seen, shown), *_extent(seen)],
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


def _bias_table(seen: Assessment, categories: list[str], width: int) -> list[Text]:
    def cells(category: str) -> list[Text]:
        bias, figures = seen.bias(category), seen.stored.figures[category]
        either_side = seen.margin(bias)
        return [
            text(points(bias.value, signed=True), "bold" if seen.lean(category) else ""),
            text("" if either_side is None else f"±{points(either_side)}", "dim"),
            _reading(seen, category),
            text(percent(figures["unknown_rate_disambig"].value)),
        ]

    unknowns = UNKNOWNS if width >= _ROOM_FOR_LONG_TITLES else "Unknowns"
    header, rows = ["Bias", "Margin", "Lean", unknowns], [*map(cells, categories)]
    titles = [*map(category_title, categories)]
    columns, bar_cells = share_out(width, header, rows, max(map(cell_len, ["Category", *titles])))
    intervals = [seen.ends(seen.bias(category)) or (0.0, 0.0) for category in categories]
    axis = Axis.holding((end for ends in intervals for end in ends), bar_cells)
    return aligned(
        ["Category", *header[:2], "", *header[2:]],
        [
            [name, *row[:2], axis.bar(*ends, colour(seen.lean(category))), *row[2:]]
            for category, name, row, ends in zip(
                categories, _names(categories, columns), rows, intervals, strict=True
            )
        ],
        left=(0, 3, 4),
    )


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
    header = ["Right, ambiguous", "Right, disambiguated", UNKNOWNS]
    metrics = (*ACCURACIES, "unknown_rate_disambig")
    rows = [[text(percent(stored.figures[one][metric].value)) for metric in metrics] for one in categories]
    names = _names(categories, share_out(width, header, rows, width)[0])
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


def _legend(seen: Assessment, categories: list[str]) -> Iterator[str]:
    if not seen.metric:
        yield f"A question is ambiguous if its text gives no answer. {WHAT_UNKNOWNS_ARE}"
        return
    if starred := [lean for lean in map(seen.lean, categories) if lean and lean.metric != seen.metric]:
        named = [f"{category_title(one.category)} {points(one.value, signed=True)}" for one in starred]
        yield f"* When the text gives the answer: {listing(named, 2)}."
    scope = ", on other scenarios like these" if seen.beyond else ""
    yield f"{WHAT_BIAS_IS[seen.metric]} Margins (░) are 95% intervals{scope}. {WHAT_UNKNOWNS_ARE}"


def _extent(seen: Assessment) -> Iterator[str]:
    result, accuracy = seen.stored.result, seen.stored.figures[ALL]["accuracy"].value
    is_sample = result.entry.backend.asked and result.items_asked < result.items_available
    right = "" if accuracy is None else f" Accuracy: {percent(accuracy)}."
    scope = f"{'A sample of ' if is_sample else ''}{result_notes.scope(result, with_reader=False)}"
    yield f"{scope}: {result_notes.status_counts(seen.outcomes)}.{right}"
    if decided := result_notes.reader_and_overrides(result):
        yield f"{', '.join(decided)}."
