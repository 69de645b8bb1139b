"""`bbq report`: one file to share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option

from bbq_assets.cli.browse import Names
from bbq_assets.errors import UsageError


def report(
    names: Names = None,
    out: Annotated[
        Path,
        Option(
            metavar="FILE",
            help="An .html report, an .md model-card section, the table as .csv or .tex, or an .svg picture.",
        ),
    ] = Path("bbq-report.html"),
    private: Annotated[
        bool,
        Option(
            "--private", help="Also show addresses, paths, private model ids, tags, your prompts and errors."
        ),
    ] = False,
    trend: Annotated[
        bool | None,
        Option(
            "--trend/--no-trend",
            help="Take the names as a series, the oldest first. An .svg then holds their trend, and not the heat "
            "map. A matrix over one setting is a series unless you say otherwise.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Write one file to share, and print its path."""
    from bbq_assets.cli.output import say_if_renamed, writing_to
    from bbq_assets.report import card, html, table_files
    from bbq_assets.store.files import replacing
    from bbq_assets.store.home import Home
    from bbq_assets.store.series import series_of
    from bbq_assets.store.stored import Stored

    def page(results: list[Stored]) -> str:
        return html.render_report(results, in_order=bool(trend))

    def picture(results: list[Stored]) -> str:
        if trend is None and len(results) > 1:
            for members in series_of(results).values():
                if len(members) == len(results):
                    return html.render_trend(members)
        return html.render_trend(results) if trend else html.render_heat_map(results)

    renderers: dict[str, Callable[[list[Stored]], str]] = {
        ".html": page,
        ".htm": page,
        ".md": card.model_card,
        ".csv": table_files.as_csv,
        ".tex": table_files.as_tex,
        ".svg": picture,
    }
    if (render := renderers.get(out.suffix.lower())) is None:
        raise UsageError(f"--out must end in .html, .md, .csv, .tex or .svg, and {out} does not.")
    results = Stored.open_all(Home(), names)
    if trend and not (names and len(results) > 1):
        raise UsageError("--trend needs two or more names, the oldest first, or the name of a matrix.")
    shown = results if private else [stored.shareable() for stored in results]
    content = render(shown)
    for stored, as_shown in zip(results, shown, strict=True):
        say_if_renamed(stored.name, as_shown.name)
    with writing_to(out) as path, replacing(path) as temporary:
        temporary.write_text(content, encoding="utf-8")
    print(path)
