"""Markdown for pull requests, model cards and Dagster. Untrusted text is put in code spans."""

import re
from collections.abc import Iterable, Mapping, Sequence

from bbq_assets.items.release import ALL
from bbq_assets.report import result_notes
from bbq_assets.report.figure_text import LEGEND, TITLES, figure_cells, pooled_figures
from bbq_assets.report.plain_text import one_line, visible
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Stored

# A word that Markdown and its hosts leave alone: no link, mention, emphasis, emoji or HTML can start in it.
_PLAIN = re.compile(r"×|[(“]?(--|[+-](?=\d))?[^\W_]+([_'/-][^\W_]+|[.,]\d+)*%?[)”?]*[.,:;]?")


def code(text: object) -> str:
    shown = one_line(text)
    fence = _fence(shown, 1)
    return f"{fence} {shown} {fence}" if "`" in shown else f"`{shown}`"


def plain(text: str) -> str:
    """An untrusted sentence, with each word that could be taken for markup in a code span."""
    return " ".join(word if _PLAIN.fullmatch(word) else code(word) for word in visible(text).split())


def block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}text\n{visible(text)}\n{fence}"


def commands(lines: Sequence[str]) -> str:
    return block("\n".join(lines)) if lines else ""


def conversation(messages: Sequence[Mapping[str, str]]) -> str:
    return "\n\n".join(f"**{message['role']}**\n\n{block(message['content'])}" for message in messages)


def result_table(stored: Stored) -> str:
    rows = (
        [
            "**All**" if category == ALL else code(category),
            f"{figures['answer_rate'].n:,}",
            *figure_cells(TITLES, figures),
        ]
        for category, figures in stored.figures.items()
    )
    return paragraphs(
        *caveat_lines(stored.result), table(["Category", "Items", *TITLES.values()], rows), LEGEND
    )


def leaderboard(results: Mapping[str, Result]) -> str:
    rows = (
        [code(name), code(result_notes.scope(result)), *figure_cells(TITLES, pooled_figures(result))]
        for name, result in results.items()
    )
    return paragraphs(table(["Model", "Asked", *TITLES.values()], rows), LEGEND)


def caveat_lines(result: Result) -> list[str]:
    return [f"> {plain(caveat)}" for caveat in result_notes.caveats(result)]


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        # A backslash before the pipe would cancel its escape, and let the text end the cell.
        return "| " + " | ".join(re.sub(r"(\\*)\|", r"\1\1\\|", cell) for cell in cells) + " |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def _fence(text: str, shortest: int) -> str:
    """More backticks than any run of them in the text."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
