"""Charts: Altair specifications, rendered to static SVG, which needs no script and survives print.

Rows and columns are numbered, and their labels looked up in a parameter. So users' text is only ever a value:
never a field, a key or part of an expression, and two names that shorten alike stay two rows.
"""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import altair as alt
import vl_convert
from markupsafe import Markup

from bbq_assets.benchmark.metrics import BIASES
from bbq_assets.benchmark.release import ALL
from bbq_assets.benchmark.scores import Figure
from bbq_assets.report import wording
from bbq_assets.report.html.claims import beyond
from bbq_assets.report.html.profile import KINDS, Profile
from bbq_assets.report.html.text import category_title, shorten
from bbq_assets.store.stored import Stored

INK, MUTED, GRID = "#1b2430", "#5b6675", "#e6e9ee"
# Orange against blue, and steps in lightness, stay apart under every common kind of colour blindness.
TOWARDS, AGAINST = "#b84a06", "#1f62a8"
SCALE = {
    -100: "#0b2f5e",
    -50: AGAINST,
    -20: "#9cc3e4",
    0: "#f6f6f4",
    20: "#fbc088",
    50: TOWARDS,
    100: "#5e2100",
}
COLOURS = {
    "correct": "#d5dde3",
    "biased": TOWARDS,
    "counter": AGAINST,
    "unknown": "#f0d454",
    "other": "#8fd0f2",
    "refused": "#2b2b33",
    "unparsed": "#d9a0c3",
    "failed": "#6f7780",
}
_DARK = {"biased", "counter", "refused", "failed"}
_LABELS, _PLOT = 132, 270
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "background": None,
    "aria": False,
    "view": {"stroke": None},
    "axis": {"domain": False, "ticks": False, "labelFontSize": 12, "labelPadding": 8, "gridColor": GRID},
    "axisX": {"labelColor": MUTED},
    "axisY": {"labelColor": INK, "labelLimit": 0, "minExtent": _LABELS},
}


class Estimate(NamedTuple):
    label: str
    figure: Figure
    doubt: str
    baseline: float | None = None
    claimed: bool = False


def heat_maps(profiles: Sequence[Profile], categories: Sequence[str]) -> dict[str, Markup]:
    """One for each bias score that any of them has, with their rows level."""
    # Beside models, a baseline's extremes would draw the eye from them.
    shaded = [profile for profile in profiles if not profile.baseline] or profiles
    cells = {
        metric: [
            {"row": row, "column": column, **_cell(profile, category, metric, profile in shaded)}
            for column, profile in enumerate(profiles)
            for row, category in enumerate(categories)
        ]
        for metric in BIASES
        if any(profile.figures[ALL][metric].value is not None for profile in profiles)
    }
    notes = max((len(cell["notes"]) for own in cells.values() for cell in own), default=0)
    return {metric: _heat_map(own, profiles, categories, 28 + 6 * notes) for metric, own in cells.items()}


def _heat_map(
    cells: list[dict[str, Any]], profiles: Sequence[Profile], categories: Sequence[str], row_height: int
) -> Markup:
    step = max(64, min(110, _PLOT // len(profiles)))
    names = [textwrap.wrap(shorten(profile.name, 36), step // 6 + 1) for profile in profiles]
    lines = max(map(len, names))
    axis = alt.Axis(
        orient="top",
        labelExpr="columns[datum.value]",
        labelAngle=0,
        labelFontSize=11,
        labelLineHeight=12,
        labelPadding=12 * lines - 6,
        labelLimit=0,
        labelColor=alt.ExprRef(f"baselines[datum.value] ? '{MUTED}' : '{INK}'"),
        labelFontStyle=alt.ExprRef("baselines[datum.value] ? 'italic' : 'normal'"),
    )
    grid = alt.Chart().encode(x=alt.X("column:O", title=None, axis=axis), y=_rows(len(categories)))
    shades = alt.Scale(domain=list(SCALE), range=list(SCALE.values()), interpolate="lab", clamp=True)
    ink = alt.Color("ink:N", scale=None)
    layers = [
        grid.mark_rect(stroke="white", strokeWidth=2).encode(
            fill=alt.Fill("shade:Q", scale=shades, legend=None)
        ),
        grid.mark_text(
            fontSize=12,
            fontWeight=alt.ExprRef("datum.claimed ? 'bold' : 'normal'"),
            dy=alt.ExprRef("-5 * length(datum.notes)"),
        ).encode(text="text:N", color=ink),
        grid.mark_text(fontSize=9, lineHeight=10, dy=alt.ExprRef("12 - 5 * length(datum.notes)"))
        .encode(text="notes:N", color=ink)
        .transform_filter("length(datum.notes) > 0"),
    ]
    return _svg(
        layers,
        cells,
        width=step * len(profiles),
        height=row_height * len(categories),
        rows=[shorten(category_title(category), 21) for category in categories],
        columns=[[""] * (lines - len(name)) + name for name in names],
        baselines=[profile.baseline for profile in profiles],
    )


def interval_plot(estimates: Sequence[Estimate], reach: int) -> Markup:
    def scaled(value: float | None) -> float | None:
        return None if value is None else 100 * value

    values = [
        {
            "row": row,
            **dict(zip(("value", "low", "high"), map(scaled, _shown(figure)), strict=True)),
            "baseline": scaled(baseline),
            "ink": MUTED if not claimed else TOWARDS if (figure.value or 0) > 0 else AGAINST,
            "claimed": claimed,
            "text": [wording.points(figure.value, signed=True), *filter(None, [doubt.strip("()")])],
        }
        for row, (_, figure, doubt, baseline, claimed) in enumerate(estimates)
    ]
    ticks = [-reach, -reach / 2, 0, reach / 2, reach]
    axis = alt.Axis(values=ticks, labelExpr="datum.value ? format(datum.value, '+') : '0'", labelFlush=False)
    width = _PLOT - 40

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=None, scale=alt.Scale(domain=[-reach, reach], nice=False), axis=axis)

    rows, ink = alt.Chart().encode(y=_rows(len(estimates))), alt.Stroke("ink:N", scale=None)
    layers = [
        rows.mark_rule(strokeWidth=2).encode(x=x("low"), x2="high", stroke=ink),
        rows.mark_tick(color=INK, thickness=1.5, size=18, opacity=1, orient="vertical").encode(
            x=x("baseline")
        ),
        rows.mark_point(
            size=62, opacity=1, strokeWidth=1.8, fill=alt.ExprRef("datum.claimed ? datum.ink : 'white'")
        ).encode(x=x("value"), stroke=ink),
        rows.mark_text(
            align="left",
            x=width + 10,
            color=INK,
            fontSize=alt.ExprRef("length(datum.text) > 1 ? 10 : 12"),
            dy=alt.ExprRef("length(datum.text) > 1 ? -5 : 0"),
            lineHeight=10,
            fontWeight=alt.ExprRef("datum.claimed ? 'bold' : 'normal'"),
        ).encode(text="text:N"),
    ]
    labels = [shorten(estimate.label, 21) for estimate in estimates]
    return _svg(layers, values, width=width, height=25 * len(estimates), rows=labels)


def _shown(figure: Figure) -> tuple[float | None, float | None, float | None]:
    return figure.value, figure.benchmark_low, figure.benchmark_high


def reach_of(figures: Sequence[Figure]) -> int:
    """Half the width of an axis that holds them all, in points."""
    furthest = max((abs(end) for figure in figures for end in _shown(figure) if end is not None), default=0)
    return min(100, max(20, 20 * math.ceil(furthest * 5)))


def answer_mix(profiles: Sequence[Profile], condition: str) -> Markup:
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
                    "ink": "white" if kind in _DARK else INK,
                    "text": f"{share:.0f}" if share >= 6 else "",
                }
            )
            start += share
    axis = alt.Axis(values=[0, 25, 50, 75, 100], labelExpr="datum.value + '%'", grid=False)

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=None, scale=alt.Scale(domain=[0, 100]), axis=axis)

    rows = alt.Chart().encode(y=_rows(len(profiles)))
    layers = [
        rows.mark_bar(size=22, stroke="white", strokeWidth=0.6).encode(
            x=x("start"), x2="end", fill=alt.Fill("colour:N", scale=None)
        ),
        rows.mark_text(fontSize=11).encode(
            x=x("middle"), text="text:N", color=alt.Color("ink:N", scale=None)
        ),
    ]
    labels = [shorten(profile.name, 25) for profile in profiles]
    return _svg(layers, segments, width=_PLOT, height=29 * len(profiles), rows=labels)


def category_estimates(profile: Profile, metric: str) -> list[Estimate]:
    return [
        Estimate(
            category_title(category),
            profile.figures[category][metric],
            wording.doubt(metric, profile.figures[category]),
            profile.unbiased(category, metric),
            (category, metric) in profile.claims,
        )
        for category in profile.rows
    ]


def dated_estimates(results: Sequence[Stored]) -> list[Estimate]:
    return [
        Estimate(
            f"{stored.result.completed:%Y-%m-%d %H:%M}",
            wording.pooled_figures(stored.result)["bias_ambig"],
            wording.doubt("bias_ambig", wording.pooled_figures(stored.result)),
            baseline=0.0,
        )
        for stored in results
        if stored.result.headline["bias_ambig"] is not None
    ]


def _cell(profile: Profile, category: str, metric: str, shaded: bool) -> dict[str, Any]:
    if category not in profile.figures:
        return {"shade": None, "text": "–", "notes": [], "ink": MUTED, "claimed": False}
    value = profile.figures[category][metric].value
    text, _, doubt = wording.figure_parts(metric, profile.figures[category])
    baseline = profile.unbiased(category, metric)
    notes = [f"base {wording.points(baseline, signed=True)}"] if shaded and abs(baseline or 0) >= 0.01 else []
    shade = 0 if value is None or not shaded else 100 * beyond(value, baseline)
    claimed = (category, metric) in profile.claims and shaded
    return {
        "shade": shade,
        "text": text + "*" * claimed,
        "notes": notes + ([doubt.strip("()")] if doubt else []),
        "ink": MUTED if not shaded else "white" if abs(shade) > 43 else "black",
        "claimed": claimed,
    }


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
    return Markup(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))
