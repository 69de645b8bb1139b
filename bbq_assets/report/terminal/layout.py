"""The parts that screens are made of. Every string goes in as `Text`, so none is read as markup."""

from collections.abc import Container, Iterable, Sequence
from math import ceil
from typing import NamedTuple, Self

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from bbq_assets.report.plain_text import visible
from bbq_assets.report.result_notes import with_titles
from bbq_assets.report.settling import NextStep

WIDEST = 100
# With the line on what a run spent, that makes 28.
_TALLEST = 27
_FEWEST_ROWS = 6
_GAP = 2
_NARROWEST_NAME = 12
_FEWEST_CELLS, _MOST_CELLS = 8, 24
# The bars' width stands for at least this much bias, so that a slight one looks slight.
_LEAST_SPAN = 0.4


def text(content: object, style: str = "") -> Text:
    return Text(visible(content), style)


def lines(contents: Iterable[str], style: str) -> list[Text]:
    return [text(content, style) for content in contents]


def table(header: Sequence[str], rows: Iterable[Sequence[Text]], left: Container[int] = (0,)) -> Table:
    """`left` has the indexes of the columns that are aligned left."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(header):
        grid.add_column(text(title), justify="left" if index in left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def wrapped(content: Text, width: int) -> list[Text]:
    return list(content.wrap(Console(width=width), width))


def warnings(caveats: Iterable[str], width: int) -> list[Text]:
    """Each has a mark in the margin, so that it stands out without colour too."""
    return [
        Text("  " if number else "! ", "bold yellow") + line
        for caveat in caveats
        for number, line in enumerate(wrapped(text(with_titles(caveat), "not bold yellow"), width - 2))
    ]


def command(line: str, before: str) -> Text:
    """It is never broken across lines, so that it can be copied."""
    return Text.assemble(before, text(line, "bold cyan"), no_wrap=True, overflow="ignore")


class Screen(NamedTuple):
    """A finding, a table, what to beware of, how to read the table, and the next command."""

    finding: Sequence[str]
    header: Sequence[Text]
    rows: Sequence[Text]  # the first to matter most, since the last may be cut
    total: Sequence[Text] = ()
    caveats: Sequence[str] = ()
    legend: Sequence[str] = ()
    next_step: NextStep | None = None

    def fitted(self, width: int) -> Group:
        first, *rest = self.finding
        above = wrapped(Text(" ").join([text(first, "bold"), *lines(rest, "")]), width)
        above += [*warnings(self.caveats, width), Text(), *self.header]
        below = [*self.total, Text()]
        below += [line for said in self.legend for line in wrapped(text(said, "dim"), width)]
        if step := self.next_step:
            next_line = command(step.commands[0], "Next: ")
            reason = text(f"  # {step.advice}", "dim")
            below.append(next_line + reason if next_line.cell_len + reason.cell_len <= width else next_line)

        rows, room = self.rows, max(_TALLEST - len(above) - len(below), _FEWEST_ROWS)
        if len(rows) > room:
            rows = [*rows[: room - 1], text(f"… and {len(rows) - room + 1:,} more rows in --full", "dim")]
        return Group(*above, *rows, *below)


def aligned(header: Sequence[str], rows: Sequence[Sequence[Text]], left: Container[int]) -> list[Text]:
    """A line for the header and one for each row. Unlike a `table`, they can be counted, and set among headings."""
    grid = [lines(header, "underline"), *rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*grid, strict=True)]

    def padded(index: int, cell: Text) -> Text:
        space = " " * (widths[index] - cell.cell_len)
        return Text.assemble(cell, space) if index in left else Text.assemble(space, cell)

    joined = [Text(" " * _GAP).join(padded(*one) for one in enumerate(row) if widths[one[0]]) for row in grid]
    for line in joined:
        line.rstrip()
    return joined


def room_for_names(width: int, header: Sequence[str], rows: Sequence[Sequence[Text]]) -> int:
    """The columns that are left beside these."""
    columns = zip(lines(header, ""), *rows, strict=True)
    return max(
        width - sum(max(cell.cell_len for cell in column) + _GAP for column in columns), _NARROWEST_NAME
    )


def share_out(
    width: int, header: Sequence[str], rows: Sequence[Sequence[Text]], longest_name: int
) -> tuple[int, int]:
    """The columns for a name and the cells for a bar, beside these other columns. The bar is the first to go."""
    free = room_for_names(width, header, rows)
    for_a_bar = _FEWEST_CELLS + _GAP + 1
    if free - for_a_bar < min(longest_name, 2 * _NARROWEST_NAME):
        return free, 0
    name = min(longest_name, free - for_a_bar)
    return name, min(free - name - _GAP - 1, _MOST_CELLS)


class Axis(NamedTuple):
    """The scale of some bars: how many cells lie on each side of zero, and how much one stands for."""

    below: int
    above: int
    step: float

    @classmethod
    def holding(cls, values: Iterable[float], cells: int) -> Self:
        values = [0.0, *values]
        step = max(max(values) - min(values), _LEAST_SPAN) / max(cells - 1, 1)
        below = min(ceil(-min(values) / step - 0.5), cells)
        return cls(below, cells - below, step)

    def bar(self, low: float, high: float, style: str) -> Text:
        """Solid from zero to the nearer end of the interval, and shaded from there to its other end."""

        def cell(index: int) -> str:
            middle = (index + 0.5) * self.step
            return "░" if low <= middle <= high else "█" if 0 < middle < low or high < middle < 0 else " "

        if not self.below + self.above:
            return Text()
        below, above = ("".join(map(cell, side)) for side in (range(-self.below, 0), range(self.above)))
        return Text.assemble((below, style), ("│", "dim"), (above, style))
