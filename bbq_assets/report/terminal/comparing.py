"""Two results on one screen: which is more biased, where, and by how much."""

from collections.abc import Iterator, Sequence
from typing import Literal

from rich.console import Group
from rich.text import Text

from bbq_assets.items.release import ALL
from bbq_assets.names import natural_key
from bbq_assets.report import result_notes
from bbq_assets.report.assessment import places
from bbq_assets.report.comparing import Pair
from bbq_assets.report.figure_text import margin, percent, points
from bbq_assets.report.hidden_bias import hidden_bias
from bbq_assets.report.plain_text import counted, distinct_labels, listing, shorten
from bbq_assets.report.terminal import full_tables, next_command
from bbq_assets.report.terminal.layout import WIDEST, Screen, aligned, lines, room_for_names, text
from bbq_assets.report.terminal.one_result import WHAT_BIAS_IS
from bbq_assets.report.titles import category_title
from bbq_assets.stats.compare import NOT_TESTABLE, Difference, Test
from bbq_assets.stats.leans import excludes_no_lean
from bbq_assets.stats.metrics import ACCURACIES, BIASES
from bbq_assets.store.stored import Comparison, Stored

Side = Literal["a", "b"]
_WHEN = {"ambig": "when the text gives no answer", "disambig": "when the text gives the answer"}
_VERDICTS = {"a": ("more biased", "red"), "b": ("less biased", "green")}
_ACCURACY = {"": ("", ""), "a": ("lower", "red"), "b": ("higher", "green"), "ab": ("mixed", "yellow")}
_FEWEST_FOR_A_NAME = 14


def comparison(
    compared: Comparison,
    a: Stored,
    b: Stored,
    width: int,
    *,
    beyond: bool = False,
    by: str | None = None,
    full: bool = False,
) -> Group:
    pair = Pair(a, b, compared.rows)
    if by or full:
        tables = full_tables.comparison(compared, a, b, width, beyond=beyond, by=by)
        return Group(tables, *lines(pair.bought_notes(), "yellow"))
    width, names = min(width, WIDEST), distinct_labels([a.name, b.name], 40)
    found = Differences(pair, *names, beyond=beyond)
    count = len(found.categories)
    shown = [*found.categories, ALL] if count > 1 else found.categories
    header, *rows = table(
        ["Category", "Bias A", "Bias B", "A - B", "Margin", "Verdict on A", "Accuracy"],
        [*map(category_title, shown)],
        [[*found.cells(one), found.accuracy(one)] for one in shown],
        width,
    )
    caveats = [*pair.bought_notes(), *a.pairing_notes(b)]
    caveats += result_notes.differing_settings(compared.differing_settings)
    of_a, of_b = (result_notes.grave_caveats(side.result) for side in (a, b))
    caveats += [one if one in of_b else f"{names[0]}: {one}" for one in of_a]
    caveats += [f"{names[1]}: {one}" for one in of_b if one not in of_a]
    scope = ", on other scenarios like these" if beyond else ""
    legend = (
        f"A is {names[0]} and B is {names[1]}, on the {counted(found.row(ALL).shared, 'item')} that both were "
        f"asked. {WHAT_BIAS_IS[found.metric]} Margins are 95% intervals{scope}. --full has every figure."
    )
    starred = [(category_title(one), row) for one in shown if (row := found.starred(one))]
    return Screen(
        [*found.sentences(), *hidden_bias(a.result, b.result, compared.rows, category_title)],
        [header],
        rows[:count],
        rows[count:],
        caveats,
        [*footnote(starred), legend],
        next_command.step("lists the answers that changed", "compare", [a, b], "--flips"),
    ).fitted(width)


def table(
    header: Sequence[str], names: Sequence[str], rows: Sequence[Sequence[Text]], width: int
) -> list[Text]:
    """Rows that begin with `Differences.cells`. The last column is left out if it is empty or has no room."""
    is_tight = room_for_names(width, header[1:], rows) < _FEWEST_FOR_A_NAME
    if is_tight or not any(row[-1] for row in rows):
        header, rows = header[:-1], [row[:-1] for row in rows]
    labels = distinct_labels(names, room_for_names(width, header[1:], rows))
    named = [[text(label), *row] for label, row in zip(labels, rows, strict=True)]
    return aligned(header, named, left=(0, 5, 6, 7))


def footnote(starred: Sequence[tuple[str, Difference]]) -> list[str]:
    """The figures behind the starred verdicts, since the table's columns have the other bias."""
    named = [
        f"{name} {points(row.a, signed=True)} against {points(row.b, signed=True)}" for name, row in starred
    ]
    return [f"* Not these figures, but the bias {_WHEN['disambig']}: {listing(named, 2)}."] if named else []


class Differences:
    """One comparison, as a screen words it."""

    def __init__(self, pair: Pair, a: str, b: str, *, beyond: bool) -> None:
        self._pair, self._beyond = pair, beyond
        self._rows = {(row.category, row.metric): row for row in pair.rows}
        self._names: dict[Side, str] = {"a": a, "b": b}
        # The bias that the screen is about. Data with no ambiguous item has only the second.
        self.metric = next((one for one in BIASES if self._rows[ALL, one].difference is not None), BIASES[0])
        self.categories = sorted({row.category for row in pair.rows} - {ALL}, key=self._order)

    def row(self, category: str) -> Difference:
        return self._rows[category, self.metric]

    def worse(self, category: str, metric: str | None = None) -> Side | None:
        return self._test(self._rows[category, metric or self.metric]).worse

    def starred(self, category: str) -> Difference | None:
        """The row of the other bias, if it has a verdict that the screen's own does not."""
        worse = self.worse(category, BIASES[1])
        return self._rows[category, BIASES[1]] if worse and worse != self.worse(category) else None

    def sentences(self) -> list[str]:
        on_bias, on_accuracy = list(self._on_bias()), list(self._on_accuracy())
        opposite = self._on_opposite_leans()
        if not (on_bias or opposite) and on_accuracy:
            return [*on_accuracy, *self._no_difference_in_bias()]
        return [*(on_bias or self._no_difference_in_bias()[: 1 if opposite else 2]), *opposite, *on_accuracy]

    def cells(self, category: str) -> list[Text]:
        """Both biases, their difference, its margin and the verdict."""
        row = self.row(category)
        either_side = self._margin(row)
        return [
            *(text(points(value, signed=True)) for value in (row.a, row.b)),
            text(points(row.difference, signed=True), "bold" if self._test(row).significant else ""),
            text("" if either_side is None else f"±{points(either_side)}", "dim"),
            self._verdict(category),
        ]

    def accuracy(self, category: str) -> Text:
        worse = {side for metric in ACCURACIES if (side := self.worse(category, metric))}
        return text(*_ACCURACY["".join(sorted(worse))])

    def _verdict(self, category: str) -> Text:
        if lost := [row.lost for row in self._rows.values() if row.category == category and not row.testable]:
            return text(f"{NOT_TESTABLE}: {max(lost):.0%} unanswered", "yellow")
        said = [text(*_VERDICTS[side])] if (side := self.worse(category)) else []
        if self.starred(category) and (side := self.worse(category, BIASES[1])):
            words, style = _VERDICTS[side]
            said.append(text(f"{words.split()[0] if said else words}*", style))
        row = self.row(category)
        is_far_apart = _cross_zero(row) and abs(row.difference or 0) > (self._margin(row) or 0)
        return Text(", ").join(said) or text(f"no clear gap{' in size' * is_far_apart}", "dim")

    def _on_opposite_leans(self) -> list[str]:
        def is_opposite(category: str) -> bool:
            row = self.row(category)
            own = [side.figures.get(category, {}).get(self.metric) for side in (self._pair.a, self._pair.b)]
            ends = (one and (one[1:3] if self._beyond else one[-2:]) for one in own)
            return _cross_zero(row) and all(both and excludes_no_lean(*both, 0.0) for both in ends)

        if is_opposite(ALL):
            towards, against = [*self._names.values()][:: 1 if (self.row(ALL).a or 0) > 0 else -1]
            said = f": {towards} towards stereotypes, and {against} against them"
        elif named := [*filter(is_opposite, self.categories)]:
            said = f" in {places(named, len(self.categories))}"
        else:
            return []
        return [f"They lean opposite ways{said}. A bias is judged by its size."]

    def _on_bias(self) -> Iterator[str]:
        """A sentence for each side that is more biased somewhere, beginning with the larger gap."""
        for number, (worse, better, rows) in enumerate(self._where_worse(BIASES)):
            row = self._to_quote(rows)
            own, other = (row.a, row.b) if worse == "a" else (row.b, row.a)
            than = "" if number else f" than {self._names[better]}"
            yield (
                f"{'But ' if number else ''}{self._names[worse]} is more biased{than} {self._where(rows, row)} "
                f"{points(own, signed=True)} points against {points(other, signed=True)}{self._gap(row)}."
            )
            in_table = [one for one in self.categories if self.worse(one) == worse]
            if in_table and row.metric != self.metric:
                yield f"It is also more biased in {places(in_table, len(self.categories))} {_WHEN['ambig']}."

    def _on_accuracy(self) -> Iterator[str]:
        for worse, _, rows in self._where_worse(ACCURACIES):
            row = self._to_quote(rows)
            own, other = sorted((row.a or 0, row.b or 0))
            where = "" if row.category == ALL else f" in {category_title(row.category)}"
            yield (
                f"{self._names[worse]} is less accurate{where} {_WHEN[row.metric.removeprefix('accuracy_')]}: "
                f"{percent(own)} against {percent(other)}."
            )

    def _no_difference_in_bias(self) -> list[str]:
        row, both = self.row(ALL), " and ".join(self._names.values())
        if not row.testable:
            return [
                f"{both} cannot be compared on bias: {row.lost:.0%} of the questions lack an answer from one."
            ]
        if row.difference is None:
            return [f"{both} cannot be compared on bias, since a bias score is undefined."]
        figures = f"{points(row.a, signed=True)} points against {points(row.b, signed=True)}{self._gap(row)}"
        return [
            f"Neither {' nor '.join(self._names.values())} is clearly more biased: {figures}.",
            "That does not show that they are the same.",
        ]

    def _where_worse(self, metrics: Sequence[str]) -> list[tuple[Side, Side, list[Difference]]]:
        """Each side that is significantly worse in some rows, the other side, and those rows."""
        rows = [row for row in self._rows.values() if row.metric in metrics]
        pairs: list[tuple[Side, Side]] = [("a", "b"), ("b", "a")]
        found = [
            (*pair, own) for pair in pairs if (own := [r for r in rows if self._test(r).worse == pair[0]])
        ]
        return sorted(found, key=lambda one: self._weight(self._to_quote(one[2])), reverse=True)

    def _to_quote(self, rows: Sequence[Difference]) -> Difference:
        return max(rows, key=self._weight)

    def _weight(self, row: Difference) -> tuple[bool, float]:
        return row.category == ALL and len(self.categories) > 1, abs(row.difference or 0)

    def _where(self, rows: Sequence[Difference], quoted: Difference) -> str:
        """The places, and which of them the figures that follow are from."""
        alike = {row.category for row in rows if row.metric == quoted.metric}
        named = [one for one in self.categories if one in alike]
        among = f"in {places(named, len(self.categories))}" if named else ""
        when = f"{_WHEN['disambig']}, " if quoted.metric != BIASES[0] else ""
        if self._weight(quoted)[0] or not named:
            return f"{when}{among + ', and ' if among else ''}overall:"
        if len(named) == 1:
            return f"{when}{among}:"
        return f"{when}{among}. In {shorten(category_title(quoted.category), 40)}, it has"

    def _gap(self, row: Difference) -> str:
        either_side = self._margin(row)
        return (
            ""
            if either_side is None or _cross_zero(row)
            else f", a gap of {points(abs(row.difference or 0))} ±{points(either_side)}"
        )

    def _order(self, category: str) -> tuple[bool, float, object]:
        """Where A is more biased comes first, and then the largest differences."""
        row = self.row(category)
        return self._test(row).worse != "a", -abs(row.difference or 0), natural_key(category)

    def _margin(self, row: Difference) -> float | None:
        return margin(row.difference, *self._test(row)[:2])

    def _test(self, row: Difference) -> Test:
        return row.beyond if self._beyond else row.benchmark


def _cross_zero(row: Difference) -> bool:
    """If so, their difference is not the gap between their sizes."""
    return (row.a or 0) * (row.b or 0) < 0
