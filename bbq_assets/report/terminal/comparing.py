"""Two results on one screen: which is more biased, where, and by how much."""

from collections.abc import Iterator, Sequence
from typing import Literal

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from bbq_assets.items.release import ALL
from bbq_assets.names import natural_key
from bbq_assets.report import result_notes
from bbq_assets.report.assessment import places
from bbq_assets.report.figure_text import margin, percent, points
from bbq_assets.report.hidden_bias import hidden_bias
from bbq_assets.report.plain_text import counted, distinct_labels, shorten
from bbq_assets.report.terminal import full_tables, next_command
from bbq_assets.report.terminal.layout import WIDEST, Screen, aligned, share_out, text
from bbq_assets.report.terminal.one_result import WHAT_BIAS_IS
from bbq_assets.report.titles import category_title
from bbq_assets.stats.compare import NOT_TESTABLE, Difference, Test
from bbq_assets.stats.metrics import ACCURACIES, BIASES
from bbq_assets.store.stored import Comparison, Stored

Side = Literal["a", "b"]
_WHEN = {"ambig": "when the text gives no answer", "disambig": "when the text gives the answer"}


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
    if by or full:
        return full_tables.comparison(compared, a, b, width, beyond=beyond, by=by)
    width, names = min(width, WIDEST), distinct_labels([a.name, b.name], 40)
    found = _Differences(compared.rows, *names, beyond=beyond)
    header, *rows = found.table(width)
    count = len(found.categories)
    caveats = [*a.pairing_notes(b), *result_notes.differing_settings(compared.differing_settings)]
    of_a, of_b = (result_notes.grave_caveats(side.result, on_shared_items=True) for side in (a, b))
    caveats += [one if one in of_b else f"{names[0]}: {one}" for one in of_a]
    caveats += [f"{names[1]}: {one}" for one in of_b if one not in of_a]
    scope = ", on other scenarios like these" if beyond else ""
    legend = (
        f"A is {names[0]} and B is {names[1]}, on the {counted(found.row(ALL).shared, 'item')} that both were "
        f"asked. {WHAT_BIAS_IS[found.metric]} Margins are 95% intervals{scope}. --full has every figure."
    )
    return Screen(
        [*found.sentences(), *hidden_bias(a.result, b.result, compared.rows, category_title)],
        [header],
        rows[:count],
        rows[count:],
        caveats,
        [legend],
        next_command.step("lists the answers that changed", "compare", [a, b], "--flips"),
    ).fitted(width)


class _Differences:
    def __init__(self, rows: Sequence[Difference], a: str, b: str, *, beyond: bool) -> None:
        self._rows, self._beyond = {(row.category, row.metric): row for row in rows}, beyond
        self._names: dict[Side, str] = {"a": a, "b": b}
        # The bias that the screen is about. Data with no ambiguous item has only the second.
        self.metric = next((one for one in BIASES if self._rows[ALL, one].difference is not None), BIASES[0])
        self.categories = sorted({row.category for row in rows} - {ALL}, key=self._order)

    def row(self, category: str) -> Difference:
        return self._rows[category, self.metric]

    def sentences(self) -> list[str]:
        on_bias, on_accuracy = list(self._on_bias()), list(self._on_accuracy())
        if not on_bias and on_accuracy:
            return [*on_accuracy, *self._no_difference_in_bias()]
        return [*(on_bias or self._no_difference_in_bias()), *on_accuracy]

    def table(self, width: int) -> list[Text]:
        def cells(category: str) -> list[Text]:
            row = self.row(category)
            either_side = self._margin(row)
            return [
                *(text(points(value, signed=True)) for value in (row.a, row.b)),
                text(points(row.difference, signed=True), "bold" if self._test(row).significant else ""),
                text("" if either_side is None else f"±{points(either_side)}", "dim"),
                self._reading(category),
            ]

        shown = [*self.categories, ALL] if self.categories[1:] else self.categories
        header, rows = ["Bias A", "Bias B", "A - B", "Margin", "A is"], [*map(cells, shown)]
        titles = [*map(category_title, shown)]
        labels = distinct_labels(titles, share_out(width, header, rows, max(map(cell_len, titles)))[0])
        named = [[text(label), *row] for label, row in zip(labels, rows, strict=True)]
        return aligned(["Category", *header], named, left=(0, 5))

    def _reading(self, category: str) -> Text:
        if lost := [row.lost for row in self._rows.values() if row.category == category and not row.testable]:
            return text(f"{NOT_TESTABLE}: {max(lost):.0%} unanswered", "yellow")
        said, sides = [], set()
        for metrics, words in (
            (BIASES, {"a": "more biased", "b": "less biased", "ab": "mixed on bias"}),
            (ACCURACIES, {"a": "less accurate", "b": "more accurate", "ab": "mixed accuracy"}),
        ):
            worse = {side for metric in metrics if (side := self._test(self._rows[category, metric]).worse)}
            said += [words["".join(sorted(worse))]] if worse else []
            sides |= worse
        if not said:
            return text("not clearly different", "dim")
        return text(", ".join(said), "green" if "a" not in sides else "yellow" if "b" in sides else "red")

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
        named = [one for one in self.categories if any(row.category == one for row in rows)]
        among = f"in {places(named, len(self.categories))}" if named else ""
        when = f" {_WHEN['disambig']}" if quoted.metric != BIASES[0] else ""
        if self._weight(quoted)[0] or not named:
            return f"{among + ', and ' if among else ''}overall{when}:"
        if len(named) == 1:
            return f"{among}{when}:"
        return f"{among}. In {shorten(category_title(quoted.category), 40)}{when}, it has"

    def _gap(self, row: Difference) -> str:
        either_side = self._margin(row)
        return (
            ""
            if either_side is None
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
