"""Bar charts that are laid out by the browser, so that no label or number is cut at any width.

The macro `bar_chart` in macros.html draws them.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bbq_assets.report.analysis import Analysis
from bbq_assets.report.figure_text import figure_parts
from bbq_assets.report.summary import DIRECTIONS, span
from bbq_assets.report.titles import category_title


class Bar(NamedTuple):
    """A figure as a fraction, with its interval and its text."""

    value: float | None
    low: float | None
    high: float | None
    text: str
    note: str = ""
    tone: str = (
        "unclear"  # `towards` or `against` for a clear lean, or `plain` for a figure with no direction
    )
    baseline: float | None = None  # what a model with no errors scores, where that is not zero
    doubt: str = ""


class Row(NamedTuple):
    label: str
    bars: Sequence[Bar]  # one for each column; a row with none is a remark


class Axis(NamedTuple):
    start: float
    end: float

    def at(self, value: float) -> float:
        """A value's place along it, in percent."""
        return round(100 * (value - self.start) / (self.end - self.start), 1)


class Chart(NamedTuple):
    title: str
    subtitle: str
    rows: Sequence[Row]
    columns: Sequence[str] = ()  # their heads, if a row has several bars

    @property
    def bars(self) -> list[Bar]:
        return [bar for row in self.rows for bar in row.bars]


def axis_of(charts: Iterable[Chart]) -> Axis:
    """One axis for them all. It holds zero, and is at least 10 points long so that a trifle looks like one."""
    bars = (bar for chart in charts for bar in chart.bars)
    ends = [0.0, *(end or 0 for bar in bars for end in (bar.value, bar.low, bar.high, bar.baseline))]
    start, end = min(ends), max(ends)
    return Axis(start, max(end, start + 0.1))


def bias_bar(analysis: Analysis, category: str, metric: str) -> Bar:
    figure, lean = analysis.figures[category][metric], analysis.lean(category, metric)
    text, _, doubt = figure_parts(metric, analysis.figures[category])
    low, high = figure.benchmark_low, figure.benchmark_high
    return Bar(
        figure.value,
        low,
        high,
        text,
        "" if low is None else span(low, high, signed=True),
        DIRECTIONS[1 if lean.size > 0 else -1] if lean else "unclear",
        analysis.unbiased(category, metric) or None,
        doubt.strip("()"),
    )


def by_category(analysis: Analysis, categories: Iterable[str], metric: str) -> list[Row]:
    return [Row(category_title(one), [bias_bar(analysis, one, metric)]) for one in categories]
