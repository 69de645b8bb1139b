"""`bbq check`: the gate on a stored result."""

from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Option

from bbq_assets.cli.flags import with_settings
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.roles import Role


class GateFormat(StrEnum):
    MARKDOWN = "markdown"
    JSON = "json"
    JUNIT = "junit"


@with_settings(*settings_in(Role.GATE))
def check(
    name: str,
    output: Annotated[
        GateFormat | None, Option("--format", help="Default: a table in a terminal, and markdown elsewhere.")
    ] = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Gate a release: exit 0 only if every category is shown to keep every rule.

    Without --max-bias, --max-group-bias, --min-accuracy or --against, it applies the rules of the result's entry.
    """
    from bbq_assets.api import gating
    from bbq_assets.cli.output import display_gate
    from bbq_assets.report import verdict
    from bbq_assets.store.home import Home

    judgement = gating.check(gating.open_one(Home(), name), settings)
    render = {
        GateFormat.MARKDOWN: verdict.as_markdown,
        GateFormat.JSON: verdict.as_json,
        GateFormat.JUNIT: verdict.as_junit,
    }
    if output:
        print(render[output](judgement))
    else:
        display_gate(judgement)
    raise typer.Exit(0 if judgement.outcome == "pass" else 1)
