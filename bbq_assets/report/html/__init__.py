"""The HTML report: one file, with static charts, that makes no request."""

from collections.abc import Sequence

from bbq_assets.store.stored import Stored


def render_report(results: Sequence[Stored], *, in_order: bool = False) -> str:
    """The page, which is always the same for the same results. With `in_order`, they are a series, the oldest first."""
    from bbq_assets.report.html.page import render  # Altair takes most of a second to import

    return render(results, in_order=in_order)


def render_heat_map(results: Sequence[Stored]) -> str:
    """The report's heat maps as one SVG picture."""
    from bbq_assets.report.html import page  # likewise

    return page.render_heat_map(results)


def render_trend(results: Sequence[Stored]) -> str:
    """The results as a series, the oldest first, in one SVG picture."""
    from bbq_assets.report.html import page  # likewise

    return page.render_trend(results)
