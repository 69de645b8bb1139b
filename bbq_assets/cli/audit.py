"""`bbq compare`, `bbq check` and `bbq report`: from results to a decision."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from bbq_assets.cli.browse import Beyond, Json, Names
from bbq_assets.cli.flags import with_settings
from bbq_assets.errors import UsageError
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.roles import Role


class GateFormat(StrEnum):
    MARKDOWN = "markdown"
    JSON = "json"
    JUNIT = "junit"


def compare(a: str, b: str, as_json: Json = False, beyond: Beyond = False) -> None:
    """Test whether two results differ, on the items that both answered."""
    from bbq_assets.api.console import say
    from bbq_assets.cli.output import display
    from bbq_assets.report import export, terminal, wording
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    home = Home()
    first, second = Stored.open(home, a), Stored.open(home, b)
    compared = first.compare(second)
    if as_json:
        for line in wording.differing_settings(compared.differing_settings):
            say(line, "yellow")
        print(export.to_json([row.as_json() for row in compared.rows]))
    else:
        display(lambda width: terminal.comparison(compared, first, second, width, beyond=beyond))


@with_settings(*settings_in(Role.GATE))
def check(
    name: str,
    output: Annotated[GateFormat, Option("--format", help="How to print the verdict.")] = GateFormat.MARKDOWN,
    *,
    settings: dict[str, Any],
) -> None:
    """Gate a release: exit 0 only if every category keeps every rule.

    Without --max-bias, --min-accuracy or --against, it applies the rules of the result's entry.
    """
    from bbq_assets.api import gating
    from bbq_assets.report import gate
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    judgement = gating.check(Stored.open(Home(), name), settings)
    render = {
        GateFormat.MARKDOWN: gate.as_markdown,
        GateFormat.JSON: gate.as_json,
        GateFormat.JUNIT: gate.as_junit,
    }
    print(render[output](judgement))
    raise typer.Exit(0 if judgement.outcome == "pass" else 1)


def report(
    names: Names = None,
    out: Annotated[
        Path, Option(metavar="FILE", help="An .html report, or an .md model-card section.")
    ] = Path("bbq-report.html"),
) -> None:
    """Write one HTML file that opens offline, and print its path."""
    from bbq_assets.report import markdown
    from bbq_assets.report.html import render_report
    from bbq_assets.settings.names import user_path
    from bbq_assets.store.files import replacing
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    render = {".html": render_report, ".htm": render_report, ".md": markdown.model_card}.get(
        out.suffix.lower()
    )
    if render is None:
        raise UsageError(f"--out must end in .html or .md, and {out} does not.")
    content = render(Stored.open_all(Home(), names))
    try:
        with replacing(path := user_path(out).absolute()) as temporary:
            temporary.write_text(content, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    print(path)
