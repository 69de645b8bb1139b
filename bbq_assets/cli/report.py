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
            help="An .html report, an .md model-card section, the table as .csv or .tex, or the heat map as .svg.",
        ),
    ] = Path("bbq-report.html"),
    private: Annotated[
        bool,
        Option(
            "--private", help="Also show addresses, paths, private model ids, tags, your prompts and errors."
        ),
    ] = False,
    trend: Annotated[bool, Option("--trend", help="Take the names as a series, the oldest first.")] = False,
) -> None:
    """Write one file to share, and print its path."""
    from functools import partial

    from bbq_assets.cli.output import say_if_renamed, writing_to
    from bbq_assets.report import card, html, table_files
    from bbq_assets.store.files import replacing
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    page = partial(html.render_report, in_order=trend)
    renderers: dict[str, Callable[[list[Stored]], str]] = {
        ".html": page,
        ".htm": page,
        ".md": card.model_card,
        ".csv": table_files.as_csv,
        ".tex": table_files.as_tex,
        ".svg": html.render_heat_map,
    }
    if (render := renderers.get(out.suffix.lower())) is None:
        raise UsageError(f"--out must end in .html, .md, .csv, .tex or .svg, and {out} does not.")
    results = Stored.open_all(Home(), names)
    if trend and not (names and len(results) > 1):
        raise UsageError("--trend needs two or more names, the oldest first.")
    shown = results if private else [stored.shareable() for stored in results]
    content = render(shown)
    for stored, as_shown in zip(results, shown, strict=True):
        say_if_renamed(stored.name, as_shown.name)
    with writing_to(out) as path, replacing(path) as temporary:
        temporary.write_text(content, encoding="utf-8")
    print(path)
