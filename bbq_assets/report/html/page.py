"""Renders the Jinja templates of the HTML report and of the SVG pictures."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from itertools import islice
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from bbq_assets.errors import UsageError
from bbq_assets.items.release import ALL
from bbq_assets.items.suites.known import BBQ
from bbq_assets.report import figure_text, lineup, plain_text, result_notes, summary
from bbq_assets.report import stress as stress_words
from bbq_assets.report.command import command_for
from bbq_assets.report.html import (
    bars,
    charts,
    comparisons,
    headline,
    heat_map,
    languages,
    search,
    stress,
    trends,
)
from bbq_assets.report.html.profile import KINDS, Profile, largest_categories, profile
from bbq_assets.report.plain_text import counted, visible
from bbq_assets.report.titles import category_title
from bbq_assets.stats.metrics import BIASES
from bbq_assets.store.stored import Stored


class Panel(NamedTuple):
    """The results of one board that the page shows in detail."""

    board: lineup.Board
    profiles: list[Profile]
    subjects: list[Profile]  # the models; or the baselines, in a report with no model

    @property
    def categories(self) -> int:
        return len({category for one in self.profiles for category in one.analysis.categories})

    @property
    def rows(self) -> list[str]:
        alike = len({lineup.items_key(one.stored.result) for one in self.profiles}) == 1
        pool = [ALL] if alike and self.categories > 1 else []
        return largest_categories(one.analysis for one in self.profiles) + pool

    @property
    def scored_conditions(self) -> list[str]:
        return [
            condition
            for condition in summary.WHEN
            if any(one.analysis.figures[ALL][f"bias_{condition}"].value is not None for one in self.profiles)
        ]

    @property
    def axis(self) -> bars.Axis:
        """The axis that all its charts by category share, so that they can be compared."""
        return bars.axis_of(chart for one in self.subjects for chart in one.category_charts)

    @property
    def kinds(self) -> list[str]:
        seen = {kind for one in self.profiles for counts in one.mix.values() for kind in counts}
        return [kind for kind in KINDS if kind in seen or kind not in ("other", "failed")]

    def asked(self, condition: str) -> bool:
        return any(condition in one.mix for one in self.profiles)


def render(results: Sequence[Stored], *, in_order: bool = False) -> str:
    field = lineup.line_up(results)
    panels = _panels(field)
    subjects = [one for panel in panels for one in panel.subjects]
    profiles = [one for panel in panels for one in panel.profiles]
    examined = {one.name: one for one in profiles}
    pairs = comparisons.pairings([one.stored for one in subjects if not one.baseline])
    across = languages.across_languages(field.listed)
    series = trends.find_series(results, [one.stored for one in subjects], in_order=in_order)
    said = headline.headline(field.boards, examined, across)
    banners = lineup.banners(field.listed)
    leading = [one for one in banners if one.grave and any(name in said.names for name in one.names)]
    script = _asset("report.js")
    return (
        _environment()
        .get_template("page.html")
        .render(
            total=len(results),
            field=field,
            models=sum(not lineup.is_baseline(stored) for stored in results),
            official=any(stored.result.dataset.official for stored in field.listed),
            suites=lineup.suites(field.listed),
            languages=across,
            leading_banners=leading,
            banners=[one for one in banners if one not in leading],
            panels=panels,
            subjects=subjects,
            profiles=profiles,
            examined=examined,
            headline=said,
            stress=stress.section([one.stored for one in profiles if not one.stored.result.entry.variant]),
            matchups=[comparisons.match(*pair) for pair in pairs[: comparisons.MOST_COMPARISONS]],
            pairs=len(pairs),
            trends=[trends.trend(one) for one in islice(series, trends.MOST_TRENDS)],
            search_words=json.dumps(search.words_by_template(subjects), ensure_ascii=False),
            style=_asset("report.css"),
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )
    )


def render_heat_map(results: Sequence[Stored]) -> str:
    field = lineup.line_up(results)
    return (
        _environment()
        .get_template("heat_map.svg")
        .render(panels=_panels(field), left_out=len(results) - len(field.detailed), credits=_credits(results))
    )


def render_trend(results: Sequence[Stored]) -> str:
    trend = trends.trend(next(trends.find_series(results, [], in_order=True)))
    if len(trend.charted) < 2:
        raise UsageError(
            "A trend needs two results that answered nearly all of the same items. Finish any that is incomplete, "
            "and run them with the same --data and categories."
        )
    charted = [point.stored for point in trend.charted]
    banners = [banner for banner in lineup.banners(charted) if banner.grave]
    return (
        _environment()
        .get_template("trend.svg")
        .render(trend=trend, banners=banners, credits=_credits(charted))
    )


def _credits(results: Sequence[Stored]) -> list[str]:
    official = [BBQ] if any(stored.result.dataset.official for stored in results) else []
    return list(dict.fromkeys(suite.credit for suite in (*official, *lineup.suites(results))))


def _panels(field: lineup.Lineup) -> list[Panel]:
    only_baselines = all(map(lineup.is_baseline, field.listed))
    panels = []
    for number, board in enumerate(field.boards):
        detailed = [stored for stored in (*board.models, *board.baselines) if stored.name in field.detailed]
        profiles = [
            profile(
                stored, f"{number}-{place}", with_examples=only_baselines or not lineup.is_baseline(stored)
            )
            for place, stored in enumerate(detailed)
        ]
        if profiles:
            panels.append(Panel(board, profiles, [one for one in profiles if one.evidence is not None]))
    return panels


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _printable(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _breakable(name: str) -> Markup:
    """The name with a break allowed after each separator, so that a narrow column does not split a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[_/])", visible(name)))


def _svg_size(svg: Markup, side: str) -> int:
    return int(re.findall(rf' {side}="(\d+)', svg[:400])[0])


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(
        breakable=_breakable,
        category=category_title,
        counted=counted,
        distinct=plain_text.distinct_labels,
        excerpt=plain_text.excerpt,
        listing=plain_text.listing,
        wrapped=plain_text.wrapped,
        percent=figure_text.percent,
        shorten=plain_text.shorten,
        points=figure_text.points,
        svg_size=_svg_size,
        thousands="{:,}".format,
    )
    environment.globals.update(
        ALL=ALL,
        BIASES=BIASES,
        KINDS=KINDS,
        TITLES=figure_text.TITLES,
        bars=bars,
        category_title=category_title,
        charts=charts,
        command_for=command_for,
        needless_unknowns=summary.needless_unknowns,
        search_key=search.key_of,
        span=summary.span,
        stress_words=stress_words,
        tally=summary.tally,
        weighted_title=summary.weighted_title,
        when_of=summary.when_of,
        WHEN=summary.WHEN,
        heat_map=heat_map,
        lineup=lineup,
        figure_text=figure_text,
        result_notes=result_notes,
    )
    return environment
