"""`bbq compare`: whether results differ."""

import sys
from enum import StrEnum
from typing import Annotated

from typer import Option

from bbq_assets.cli.browse import Beyond, Format, Full, Json
from bbq_assets.errors import UsageError


class Division(StrEnum):
    GROUP = "group"
    TEMPLATE = "template"


def compare(
    a: str,
    b: str,
    as_json: Json = False,
    beyond: Beyond = False,
    full: Full = False,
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
                lambda width: terminal.comparison(
                    compared, first, second, width, beyond=beyond, by=by, full=full
                )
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
