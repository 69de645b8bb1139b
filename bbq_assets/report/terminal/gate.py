"""A gate's verdict in a terminal. It says what the Markdown says."""

from rich.console import Group, RenderableType
from rich.text import Text

from bbq_assets.report import open_conditions
from bbq_assets.report.judgement import Judgement
from bbq_assets.report.result_notes import with_titles
from bbq_assets.report.terminal.layout import WIDEST, command, table, text, warnings, wrapped

COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def gate(judgement: Judgement, width: int) -> Group:
    width, outcome = min(width, WIDEST), judgement.outcome
    title = f"BBQ gate: {judgement.stored.name} {open_conditions.TITLES[outcome]}."
    said = text(title, f"bold {COLOURS[outcome]}") + text(
        f" {open_conditions.tally(judgement, str)}", "not bold default"
    )
    parts: list[RenderableType] = [*wrapped(said, width), *warnings(open_conditions.notes(judgement), width)]
    if rows := open_conditions.rows(judgement, str):
        cells = (
            [
                *map(text, (row.place, row.figure, row.value)),
                Text.assemble(
                    (open_conditions.MARKS[row.outcome], COLOURS[row.outcome]), text(f": {row.message}")
                ),
            ]
            for row in rows
        )
        grid = table(open_conditions.HEADER, cells, left=(0, 1, 3))
        grid.width = width
        parts += [Text(), grid]
    for step in judgement.to_settle:
        parts += [
            Text(),
            *wrapped(text(with_titles(step.advice)), width),
            *(command(one, "  ") for one in step.commands),
        ]
    return Group(*parts)
