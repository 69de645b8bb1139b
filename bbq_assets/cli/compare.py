"""`bbq compare`: whether results differ."""

import sys
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from bbq_assets.cli.browse import Beyond, Format, Full, Json
from bbq_assets.errors import UsageError


class Division(StrEnum):
    GROUP = "group"
    TEMPLATE = "template"


def compare(
    names: Annotated[
        list[str], Argument(metavar="NAME...", help="A and B, or more results, or the name of a matrix.")
    ],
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
    """Test whether two results differ, on the items that both answered.

    With more than two, or a matrix, each is tested against the first, with one correction over them all.
    """
    from bbq_assets.api.auditing import sides_to_compare
    from bbq_assets.api.console import say
    from bbq_assets.cli.output import display
    from bbq_assets.report import query_output, several, terminal
    from bbq_assets.report.comparing import Pair, compare_pairs

    if by and flips:
        raise UsageError("--flips lists questions, and --by compares figures. Choose one.")
    sides, is_two_way = sides_to_compare(names)
    (first, second), header = sides[0], []
    output = Format.JSON if as_json else output
    if not is_two_way:
        if flips:
            raise UsageError(f"--flips takes two results, such as {first.name} and {second.name}.")
        pairs = compare_pairs(sides, by)
        if output is Format.TABLE:
            return display(lambda width: several.comparison(pairs, width, beyond=beyond, by=by, full=full))
        rows = [row for pair in pairs for row in pair.as_json(by)]
    elif flips:
        changed, pairs = first.flips(second), [Pair(first, second, [])]
        if output is Format.TABLE:
            return display(lambda _: terminal.flips(changed, first, second))
        rows, header = changed.listed.to_dicts(), changed.listed.columns
        if changed.unlisted:
            say(terminal.unlisted_flips(changed), "yellow")
    else:
        compared = first.compare(second, by=by)
        pairs = [Pair(first, second, compared.rows)]
        if output is Format.TABLE:
            return display(
                lambda width: terminal.comparison(
                    compared, first, second, width, beyond=beyond, by=by, full=full
                )
            )
        rows = [row.as_json(by) for row in compared.rows]

    for pair in pairs:
        for line in pair.cautions():
            say(line if is_two_way else f"{pair.a.name}: {line}", "yellow")
        for line in pair.bought_notes():
            say(line, "yellow")
    if output is Format.JSON:
        return print(query_output.to_json(rows))
    for row in rows:
        row |= {f"benchmark_{name}": value for name, value in row.pop("benchmark", {}).items()}
    return query_output.write_csv(header or list(rows[0]), (list(row.values()) for row in rows), sys.stdout)
