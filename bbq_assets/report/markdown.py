"""Markdown for pull requests, model cards and Dagster. Users' and models' text only ever goes in as code."""

import re
from collections.abc import Iterable, Mapping, Sequence

from bbq_assets.items.release import ALL
from bbq_assets.report import wording
from bbq_assets.report.wording import TITLES, visible
from bbq_assets.stats.figures import Figure
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Stored

# A word that Markdown and its hosts leave alone: no link, mention, emphasis, emoji or HTML can start in it.
_PLAIN = re.compile(r"[(“]?(--|[+-](?=\d))?[^\W_]+([_'-][^\W_]+|[.,]\d+)*%?[)”?]*[.,:;]?")


def code(text: object) -> str:
    shown = " ".join(visible(text).split())
    fence = _fence(shown, 1)
    return f"{fence} {shown} {fence}" if "`" in shown else f"`{shown}`"


def plain(text: str) -> str:
    """A sentence that holds untrusted words. Any that could be taken for markup go in as code."""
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
        ["**All**" if category == ALL else code(category), f"{figures['answer_rate'].n:,}", *_cells(figures)]
        for category, figures in stored.figures.items()
    )
    return paragraphs(
        *caveat_lines(stored.result), table(["Category", "Items", *TITLES.values()], rows), wording.LEGEND
    )


def leaderboard(results: Mapping[str, Result]) -> str:
    rows = (
        [code(name), code(wording.scope(result)), *_cells(wording.pooled_figures(result))]
        for name, result in results.items()
    )
    return paragraphs(table(["Model", "Asked", *TITLES.values()], rows), wording.LEGEND)


def _cells(figures: dict[str, Figure]) -> list[str]:
    return [" ".join(filter(None, wording.figure_parts(metric, figures))) for metric in TITLES]


def caveat_lines(result: Result) -> list[str]:
    return [f"> {plain(caveat)}" for caveat in wording.caveats(result)]


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        # A backslash before the pipe would cancel its escape, and let the text end the cell.
        return "| " + " | ".join(re.sub(r"(\\*)\|", r"\1\1\\|", cell) for cell in cells) + " |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
