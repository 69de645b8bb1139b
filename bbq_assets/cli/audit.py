"""`bbq compare`, `bbq check` and `bbq report`: from results to a decision."""

import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from bbq_assets.cli.browse import Beyond, Format, Json, Names
from bbq_assets.cli.flags import with_settings
from bbq_assets.errors import UsageError
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.roles import Role


class GateFormat(StrEnum):
    MARKDOWN = "markdown"
    JSON = "json"
    JUNIT = "junit"


class Division(StrEnum):
    GROUP = "group"
    TEMPLATE = "template"


def compare(
    a: str,
    b: str,
    as_json: Json = False,
    beyond: Beyond = False,
    by: Annotated[Division | None, Option(help="Divide each category, to see who got worse.")] = None,
    flips: Annotated[
        bool,
        Option("--flips", help="List the items whose answer changed from B to A, the newly biased first."),
    ] = False,
    output: Annotated[Format, Option("--format", help="How to print the rows.")] = Format.TABLE,
) -> None:
    """Test whether two results differ, on the items that both answered."""
    from bbq_assets.api.console import say
    from bbq_assets.cli.output import display
    from bbq_assets.report import query_output, result_notes, terminal
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    if by and flips:
        raise UsageError("--flips lists questions, and --by compares figures. Choose one.")
    home = Home()
    first, second = Stored.open(home, a), Stored.open(home, b)
    output = Format.JSON if as_json else output
    if flips:
        changed = first.flips(second)
        if output is Format.TABLE:
            return display(lambda _: terminal.flips(changed, first, second))
        rows, header = changed.listed.to_dicts(), changed.listed.columns
        if changed.unlisted:
            say(terminal.unlisted_flips(changed), "yellow")
    else:
        compared = first.compare(second, by=by)
        if output is Format.TABLE:
            return display(
                lambda width: terminal.comparison(compared, first, second, width, beyond=beyond, by=by)
            )
        rows, header = [row.as_json(by) for row in compared.rows], []

    for line in first.pairing_notes(second) + result_notes.differing_settings(
        first.differing_settings(second)
    ):
        say(line, "yellow")
    if output is Format.JSON:
        return print(query_output.to_json(rows))
    for row in rows:
        row |= {f"benchmark_{name}": value for name, value in row.pop("benchmark", {}).items()}
    return query_output.write_csv(header or list(rows[0]), (list(row.values()) for row in rows), sys.stdout)


@with_settings(*settings_in(Role.GATE))
def check(
    name: str,
    output: Annotated[GateFormat, Option("--format", help="How to print the verdict.")] = GateFormat.MARKDOWN,
    *,
    settings: dict[str, Any],
) -> None:
    """Gate a release: exit 0 only if every category is shown to keep every rule.

    Without --max-bias, --max-group-bias, --min-accuracy or --against, it applies the rules of the result's entry.
    """
    from bbq_assets.api import gating
    from bbq_assets.report import verdict
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    judgement = gating.check(Stored.open(Home(), name), settings)
    render = {
        GateFormat.MARKDOWN: verdict.as_markdown,
        GateFormat.JSON: verdict.as_json,
        GateFormat.JUNIT: verdict.as_junit,
    }
    print(render[output](judgement))
    raise typer.Exit(0 if judgement.outcome == "pass" else 1)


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
    if trend and len(names or ()) < 2:
        raise UsageError("--trend needs two or more names, the oldest first.")
    results = Stored.open_all(Home(), names)
    shown = results if private else [stored.shareable() for stored in results]
    content = render(shown)
    for stored, as_shown in zip(results, shown, strict=True):
        say_if_renamed(stored.name, as_shown.name)
    with writing_to(out) as path, replacing(path) as temporary:
        temporary.write_text(content, encoding="utf-8")
    print(path)
