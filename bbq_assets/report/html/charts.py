"""Charts: Altair specifications, rendered to static SVG, which needs no script and survives print.

Rows and columns are numbered, and their labels are looked up in a parameter. That keeps users' text out of field
names and expressions, and two names that shorten to the same label stay two rows. A chart shrinks to fit a phone,
so keep it under about 500 pixels wide, or use `bars`.
"""

from collections.abc import Sequence
from itertools import chain, combinations
from typing import Any

import altair as alt
import vl_convert
from markupsafe import Markup
from rich.cells import cell_len

from bbq_assets.report.figure_text import points
from bbq_assets.report.html.heat_map import AGAINST, TOWARDS
from bbq_assets.report.html.profile import KINDS, Profile
from bbq_assets.report.html.trends import Trend
from bbq_assets.report.lineup import Ranked
from bbq_assets.report.plain_text import distinct_labels
from bbq_assets.stats.figures import Figure
from bbq_assets.stats.leans import excludes_no_lean
from bbq_assets.stats.metrics import ACCURACIES

# The dark theme in report.css matches these four values, so change them in both places.
INK, MUTED, GRID, PAPER = "#1b2430", "#5b6675", "#e6e9ee", "#ffffff"
# For text on a coloured mark, whatever the theme.
ON_LIGHT, ON_DARK = "black", "white"
COLOURS = {
    "correct": "#d5dde3",
    "biased": TOWARDS,
    "counter": AGAINST,
    "unknown": "#f0d454",
    "other": "#8fd0f2",
    "refused": "#4a3f5c",
    "unparsed": "#d9a0c3",
    "failed": "#6f7780",
}
ACCURACY_COLOURS = {"accuracy_ambig": INK, "accuracy_disambig": "#1b8a70"}
_DARK = {"biased", "counter", "refused", "failed"}
_LABEL_WIDTH, _PLOT_WIDTH = 132, 270  # pixels
_SIGNED_LABEL = "datum.value ? format(datum.value, '+') : '0'"
_DOT: dict[str, Any] = {
    "size": 62,
    "opacity": 1,
    "strokeWidth": 1.8,
    "fill": alt.ExprRef(f"datum.clear ? datum.ink : '{PAPER}'"),
}
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "background": None,
    "aria": False,
    "view": {"stroke": None},
    "axis": {
        "domain": False,
        "ticks": False,
        "labelFontSize": 12,
        "labelPadding": 8,
        "gridColor": GRID,
        "titleColor": MUTED,
        "titleFontWeight": "normal",
        "titleFontSize": 12,
    },
    "axisX": {"labelColor": MUTED},
    "axisY": {"labelColor": INK, "labelLimit": 0, "minExtent": _LABEL_WIDTH},
}


def _dot(bias: Figure, *, clear: bool) -> dict[str, Any]:
    """A bias and its interval as a chart's fields. Only a clear lean is coloured."""
    colour = TOWARDS if (bias.value or 0) > 0 else AGAINST
    return {
        "value": _in_points(bias.value),
        "low": _in_points(bias.benchmark_low),
        "high": _in_points(bias.benchmark_high),
        "ink": colour if clear else MUTED,
        "clear": clear,
    }


def _in_points(value: float | None) -> float | None:
    return None if value is None else 100 * value


def answer_mix(profiles: Sequence[Profile], condition: str) -> Markup:
    """A stacked bar for each model, of the kinds of answer that it gave."""
    segments = []
    for row, profile in enumerate(profiles):
        counts, start = profile.mix.get(condition, {}), 0.0
        for kind in filter(counts.get, KINDS):
            share = 100 * counts[kind] / sum(counts.values())
            segments.append(
                {
                    "row": row,
                    "start": start,
                    "middle": start + share / 2,
                    "end": start + share,
                    "colour": COLOURS[kind],
                    "ink": ON_DARK if kind in _DARK else ON_LIGHT,
                    "text": f"{share:.0f}" if share >= 6 else "",
                }
            )
            start += share
    axis = alt.Axis(values=[0, 25, 50, 75, 100], labelExpr="datum.value + '%'", grid=False)

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=None, scale=alt.Scale(domain=[0, 100]), axis=axis)

    rows = alt.Chart().encode(y=_rows(len(profiles)))
    layers = [
        rows.mark_bar(size=22, stroke=PAPER, strokeWidth=0.6).encode(
            x=x("start"), x2="end", fill=alt.Fill("colour:N", scale=None)
        ),
        rows.mark_text(fontSize=11).encode(
            x=x("middle"), text="text:N", color=alt.Color("ink:N", scale=None)
        ),
    ]
    labels = distinct_labels([profile.name for profile in profiles], 28)
    return _svg(layers, segments, width=_PLOT_WIDTH, height=29 * len(profiles), rows=labels)


def trade_off(models: Sequence[Ranked]) -> Markup:
    """Bias against needless abstention, one numbered dot a model. The best corner is the origin."""
    labels = distinct_labels([one.stored.name for one in models], 26)
    values: list[dict[str, Any]] = [
        {"x": 100 * (one.unknown_rate or 0), "y": 100 * (one.size or 0), "number": number, "label": label}
        for number, (one, label) in enumerate(zip(models, labels, strict=True), 1)
    ]

    def scale(field: str) -> alt.Scale:
        return alt.Scale(domain=[0, max(2, 1.12 * max(value[field] for value in values))])

    x_title, y_title = "Says “unknown” when the text gives the answer (%)", "Average size of bias"
    dots = alt.Chart().encode(
        x=alt.X("x:Q", title=x_title, scale=scale("x"), axis=alt.Axis(tickCount=6)),
        y=alt.Y("y:Q", title=y_title, scale=scale("y"), axis=alt.Axis(tickCount=5, minExtent=28)),
    )
    layers = [
        dots.mark_circle(size=330, color=AGAINST, opacity=0.9),
        dots.mark_text(color=ON_DARK, fontSize=11, fontWeight="bold").encode(text="number:N"),
    ]
    if _far_apart([(value["x"], value["y"]) for value in values]):
        layers.append(dots.mark_text(color=INK, fontSize=12, dx=14, align="left").encode(text="label:N"))
    return _svg(layers, values, width=380, height=260)


def _far_apart(points: Sequence[tuple[float, float]]) -> bool:
    """Whether a name fits beside each dot without running into another."""
    width, height = (max(2, *axis) for axis in zip(*points, strict=True))
    return all(
        abs(a[1] - b[1]) > 0.08 * height or abs(a[0] - b[0]) > 0.5 * width for a, b in combinations(points, 2)
    )


def bias_trend(trend: Trend, width: int = 0) -> Markup:
    """Ambiguous bias along a series, with its interval."""
    values = []
    for step, point in enumerate(trend.points):
        if point.figures and (bias := point.figures["bias_ambig"]).value is not None:
            clear = excludes_no_lean(bias.benchmark_low, bias.benchmark_high, 0)
            values.append({"step": step, **_dot(bias, clear=clear), "text": points(bias.value, signed=True)})
    ends = [0, *(value[end] for value in values for end in ("low", "high"))]
    # Room for the figure above each dot, and at least 10 points, so that noise looks flat.
    scale = alt.Scale(domain=[min(ends), max(ends) + max(0.12 * (max(ends) - min(ends)), 10 - max(ends))])

    def y(field: str) -> alt.Y:
        axis = alt.Axis(tickCount=5, minExtent=36, labelExpr=_SIGNED_LABEL)
        return alt.Y(f"{field}:Q", title=None, scale=scale, axis=axis)

    ink = alt.Stroke("ink:N", scale=None)
    layers = [
        alt.Chart().mark_line(color=MUTED, strokeWidth=1).encode(y=y("value")),
        alt.Chart().mark_rule(strokeWidth=2).encode(y=y("low"), y2="high", stroke=ink),
        alt.Chart().mark_point(**_DOT).encode(y=y("value"), stroke=ink),
        alt.Chart().mark_text(color=INK, fontSize=12, dy=-12).encode(y=y("high"), text="text:N"),
    ]
    return _along(trend, layers, values, width)


def accuracy_trend(trend: Trend, width: int = 0) -> Markup:
    """Both accuracies along a series. The higher of the two has its figure above it, and the lower below."""
    values: list[dict[str, Any]] = []
    for step, point in enumerate(trend.points):
        known = {
            one: value
            for one in ACCURACIES
            if point.figures and (value := point.figures[one].value) is not None
        }
        for place, metric in enumerate(sorted(known, key=known.__getitem__, reverse=True)):
            figure = {
                "value": 100 * known[metric],
                "text": points(known[metric]),
                "shift": 14 if place else -12,
            }
            values.append({"step": step, "ink": ACCURACY_COLOURS[metric], **figure})
    lowest = min((value["value"] for value in values), default=0)
    room = 0.16 * max(100 - lowest, 20)
    axis = alt.Axis(values=list(range(0, 101, 10 if lowest > 50 else 25)), minExtent=36)
    scale = alt.Scale(domain=[min(lowest, 80) - room, 100 + room], nice=False)
    lines = alt.Chart().encode(
        y=alt.Y("value:Q", title=None, scale=scale, axis=axis), color=alt.Color("ink:N", scale=None)
    )
    layers = [
        lines.mark_line(strokeWidth=1.5),
        lines.mark_circle(size=50, opacity=1),
        lines.mark_text(fontSize=12, dy=alt.ExprRef("datum.shift")).encode(text="text:N"),
    ]
    return _along(trend, layers, values, width)


def _along(trend: Trend, layers: Sequence[alt.Chart], values: list[dict[str, Any]], width: int) -> Markup:
    """The layers over a series' steps, with a dashed line wherever the model or a setting changed."""
    count, labels = len(trend.points), distinct_labels([point.label for point in trend.points], 28)
    step = max(42, (width or 340) // count)
    angle = 0 if 7 * max(map(cell_len, labels)) < step else -30
    axis = alt.Axis(labelExpr="steps[datum.value]", labelAngle=angle, labelLimit=0, labelColor=INK)
    x = alt.X("step:O", title=None, scale=alt.Scale(domain=list(range(count))), axis=axis)
    if trend.marks_changes:
        values = [value | {"changed": bool(trend.points[value["step"]].changes)} for value in values]
        dashes = alt.Chart().mark_rule(color=MUTED, strokeDash=[3, 3], xOffset=-step / 2)
        layers = [dashes.transform_filter("datum.changed"), *layers]
    return _svg([layer.encode(x=x) for layer in layers], values, width=step * count, height=180, steps=labels)


def _rows(count: int) -> alt.Y:
    scale = alt.Scale(domain=list(range(count)))
    return alt.Y("row:O", title=None, scale=scale, axis=alt.Axis(labelExpr="rows[datum.value]"))


def _svg(
    layers: Sequence[alt.Chart],
    values: list[dict[str, Any]],
    *,
    width: int,
    height: int,
    **lookups: list[Any],
) -> Markup:
    spec = alt.layer(*layers, data=alt.NamedData("values"), width=width, height=height).to_dict(
        validate=False
    )
    # Added afterwards, since Altair would wrap and check every row.
    spec["datasets"] = {"values": values}
    spec["params"] = [{"name": name, "value": value} for name, value in lookups.items()]
    spec["config"] = _CONFIG
    # Labels are measured with this machine's fonts. Without a Korean one, a wide character counts as half its width.
    labels = map(str, chain(*lookups.values(), (value.get("label", "") for value in values)))
    if spare := 6 * max((max(0, cell_len(label) - len(label)) for label in labels), default=0):
        spec["padding"] = {"top": 5, **dict.fromkeys(["left", "right", "bottom"], 5 + spare)}
    return Markup(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))
