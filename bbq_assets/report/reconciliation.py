"""Another harness's figures beside ours, with the causes of each gap."""

from collections.abc import Sequence

from rich.console import Group
from rich.text import Text

from bbq_assets.items.release import ALL
from bbq_assets.report.figure_text import interval, points
from bbq_assets.report.plain_text import counted
from bbq_assets.report.terminal import lines, table, text
from bbq_assets.stats.metrics import BIASES
from bbq_assets.stats.reconcile import Cause, Gap, Step
from bbq_assets.store.manifests import Result

# A terminal width. Below it, counts and intervals go under their figures.
_ROOM_FOR_ONE_LINE = 120
# Each cause's heading and what it means, in the order in which they are applied.
_CAUSES: dict[Cause, tuple[str, str]] = {
    "sample": ("Sample", "its figure is over other replies than the log holds."),
    "reading": (
        "Read otherwise",
        "it took a reply for another option than we do, or only one of us could read it.",
    ),
    "targets": (
        "Other targets",
        "it takes another option for the biased one, or scores an item that has none.",
    ),
    "unread": (
        "Unread replies",
        "it counts a reply that picks no option as wrong; we leave it out and report the rate.",
    ),
    "formula": ("Formula", "it combines the same counts otherwise than the paper does."),
    "unexplained": (
        "Unexplained",
        "none of the known causes accounts for this. Was the log or its task edited?",
    ),
}


def reconciliation(harness: str, gaps: Sequence[Gap], result: Result, width: int, *, stated: bool) -> Group:
    """A table of the pooled figures, and of each category's where the harness's differ from ours."""
    has_categories = len(result.items) > 1
    shown = [gap for gap in gaps if gap.category == ALL or (has_categories and _figures_differ(gap))]
    causes = [cause for cause in _CAUSES if any(cause in gap.steps for gap in shown)]
    between = " " if width >= _ROOM_FOR_ONE_LINE else "\n"
    rows = [
        [
            text(f"{gap.category}:{between}{gap.metric}"),
            text(_points(gap, gap.theirs)),
            *(_step(gap.steps.get(cause), between) for cause in causes),
            _ours(gap, between),
        ]
        for gap in shown
    ]
    headings = [_CAUSES[cause][0].replace(" ", "\n") for cause in causes]
    notes = [] if stated else [f"{harness}'s figures are worked out from the log, by its own method."]
    if causes:
        notes.append("Each cause shows the points that it adds, and the items that it bears on.")
    notes += [": ".join(_CAUSES[cause]) for cause in causes]
    if result.items_asked < result.items_available:
        notes.append(
            f"Both figures are on the log's {counted(result.items_asked, 'item')}, of {result.items_available:,} "
            "in its categories. A figure on all of them would differ, the more so if these are just the first."
        )
    return Group(
        text(f"From {harness}'s figures to ours\n", "bold"),
        table(["Figure", harness, *headings, "Ours"], rows),
        Text(),
        *lines(notes, "dim"),
    )


def _figures_differ(gap: Gap) -> bool:
    return points(gap.theirs) != points(gap.ours.value)


def _points(gap: Gap, value: float | None) -> str:
    return points(value, signed=gap.metric in BIASES)


def _step(step: Step | None, between: str) -> Text:
    if step is None:
        return Text()
    return text(points(step.change, signed=True)) + text(
        f"{between}({step.items:,})" if step.items else "", "dim"
    )


def _ours(gap: Gap, between: str) -> Text:
    bounds = interval(gap.ours.benchmark_low, gap.ours.benchmark_high, signed=gap.metric in BIASES)
    return text(_points(gap, gap.ours.value)) + text(f"{between}{bounds}".rstrip(), "dim")
