"""The largest differences of a comparison, in sentences that give their size."""

from collections.abc import Sequence

from bbq_assets.items.release import ALL
from bbq_assets.report.figure_text import points
from bbq_assets.report.summary import WHEN
from bbq_assets.report.titles import category_title
from bbq_assets.stats.compare import Difference
from bbq_assets.stats.metrics import BIASES

_MOST_GAPS = 3  # for each side


def without_repeats(rows: Sequence[Difference]) -> list[Difference]:
    """The pool of a single category only repeats it, and would hide its name."""
    categories = {row.category for row in rows if row.n} - {ALL}
    return [row for row in rows if row.category != ALL or len(categories) != 1]


def main_changes(rows: Sequence[Difference]) -> list[Difference]:
    """The largest significant change, then the largest of the other kind (bias or accuracy), and the other way."""
    clear = [row for row in without_repeats(rows) if row.benchmark.worse]
    if not clear:
        return []
    first = _largest(clear)
    alike = [row for row in clear if row.benchmark.worse == first.benchmark.worse]
    other_kind = [row for row in alike if (row.metric in BIASES) != (first.metric in BIASES)]
    other_way = [row for row in clear if row not in alike]
    return [first, *(_largest(some) for some in (other_kind, other_way) if some)]


def main_gaps(rows: Sequence[Difference]) -> list[Difference]:
    """The main changes. Where each side is the more biased somewhere, the largest such gaps of both follow."""
    main = main_changes(rows)
    biases = [row for row in without_repeats(rows) if row.metric in BIASES]
    biases.sort(key=size, reverse=True)
    sides = [[row for row in biases if row.benchmark.worse == side][:_MOST_GAPS] for side in ("a", "b")]
    return main + [row for side in sides for row in side if all(sides) and row not in main]


def _largest(rows: Sequence[Difference]) -> Difference:
    """The largest in points, of those that moved at least half as many answers as any.

    So a swing in one small category does not hide a change in all of them.
    """
    most = max(size(row) * row.n for row in rows)
    weighty = [row for row in rows if size(row) * row.n >= most / 2]
    return max(weighty, key=lambda row: (round(size(row), 3), row.metric in BIASES))


def size(row: Difference) -> float:
    return abs(row.difference or 0)


def verdict(rows: Sequence[Difference]) -> str:
    """Whether A is better than B. Where it is both better and worse, the largest change decides."""
    if changes := main_changes(rows):
        way = "worse" if changes[0].benchmark.worse == "a" else "better"
        is_mixed = changes[-1].benchmark.worse != changes[0].benchmark.worse
        return f"Mostly {way}" if is_mixed else way.capitalize()
    if not rows:
        return "Not comparable"
    return "No clear change" if all(row.testable for row in rows) else "Not testable"


def change(row: Difference) -> str:
    """From B to A, such as "bias in Age grew by 7.8 points, from +9.7 to +17.5, when the text does not say"."""
    is_worse = row.benchmark.worse == "a"
    if row.metric not in BIASES:
        verb = "fell" if is_worse else "rose"
    elif _changes_sign(row):
        verb = "swung"
    else:
        verb = "grew" if is_worse else "shrank"
    now, before = values(row)
    return f"{subject(row)} {verb} by {points(size(row))} points, from {before} to {now}, {when(row)}"


def gap(row: Difference, a: str, b: str) -> str:
    """Such as "bias is 7.8 points larger in Turkish than in English". `a` and `b` include their preposition."""
    worse, better = (a, b) if row.benchmark.worse == "a" else (b, a)
    if row.metric in BIASES and _changes_sign(row):
        return f"{subject(row)} {worse} is {points(size(row))} points from that {better}, and leans the other way"
    way = "larger" if row.metric in BIASES else "lower"
    return f"{subject(row)} is {points(size(row))} points {way} {worse} than {better}"


def gap_in_full(row: Difference, a: str, b: str) -> str:
    worse, better = values(row) if row.benchmark.worse == "a" else values(row)[::-1]
    return sentence(f"{when(row)}, {gap(row, a, b)}: {worse} against {better}")


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def subject(row: Difference) -> str:
    figure = row.metric.partition("_")[0]
    return figure if row.category == ALL else f"{figure} in {category_title(row.category)}"


def when(row: Difference) -> str:
    return WHEN[row.metric.partition("_")[2]]


def values(row: Difference) -> tuple[str, str]:
    """A's figure and B's."""
    signed = row.metric in BIASES
    return points(row.a, signed=signed), points(row.b, signed=signed)


def _changes_sign(row: Difference) -> bool:
    return (row.a or 0) * (row.b or 0) < 0
