"""A stress test in the terminal: its finding, a line for each variant, and one real example of each break."""

from collections.abc import Iterator, Mapping

from rich.console import Group, RenderableType
from rich.constrain import Constrain
from rich.padding import Padding
from rich.table import Table

from bbq_assets.prompts.variants import STORY
from bbq_assets.report import stress as words
from bbq_assets.report.stress import Side, Summary
from bbq_assets.report.terminal.layout import WIDEST, text
from bbq_assets.report.titles import category_title
from bbq_assets.store.stress import Stress

_STYLES = {"breaks": "bold red", "holds": "green", "unclear": "yellow"}
_TO_SETTLE = "A larger --limit narrows the margins, and asks only for the new items."
_LONGEST_TEXT, _LONGEST_REPLY = 600, 300


def stress_test(stress: Stress, left_out: Mapping[str, str]) -> RenderableType:
    found = words.summaries(stress)
    broken = [one for one in found if one.verdict == "breaks"]
    screen = Group(
        text(words.headline(found, stress.name), "bold"),
        "",
        _table(found, len(stress.categories_judged)),
        "",
        *(line for one in broken for line in _example(stress, one)),
        *(text(note, "yellow") for note in (*words.notes(stress), *words.left_out(left_out))),
        text(f"On {words.scope(stress)}, in points, with 95% margins. {words.MEANING}", "dim"),
        *([text(_TO_SETTLE, "dim")] if any(one.verdict == "unclear" for one in found) else []),
        *([text(words.LIMIT_OF_A_BREAK, "dim")] if broken else []),
        *(text(credit, "dim") for credit in words.credits(stress)),
    )
    return Constrain(screen, WIDEST)


def _table(found: list[Summary], categories: int) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in ("Variant", "Verdict", "Figure"):
        table.add_column(title)
    for title in ("Before", "After", "Change"):
        table.add_column(title, justify="right", no_wrap=True)
    shows_where = categories > 1 and any(one.broken_in for one in found)
    if shows_where:
        table.add_column("Breaks in")
    for one in found:
        where = (
            [text(_categories([*map(category_title, one.broken_in)]) if one.broken_in else "")]
            if shows_where
            else []
        )
        verdict = text(one.verdict.upper() if one.verdict == "breaks" else one.verdict, _STYLES[one.verdict])
        table.add_row(one.variant, verdict, text(one.figure), one.before, one.after, one.change, *where)
    return table


def _categories(names: list[str]) -> str:
    return ", ".join(names) if len(", ".join(names)) <= 20 or len(names) == 1 else f"{len(names)} categories"


def _example(stress: Stress, found: Summary) -> Iterator[RenderableType]:
    for example in words.examples(stress, found.row, 1):
        new, old = example.varied, example.original
        lines = [text(_shortened(f"{new.context} {new.question}", _LONGEST_TEXT))]
        if stress.results[found.variant].style.template.shows_options:
            lines.append(text(f"Options: {' | '.join(new.options)}"))
        else:
            wrote = "Its story" if found.variant == STORY.name else "Its reply"
            lines.append(text(f"{wrote}: {_shortened(new.reply, _LONGEST_REPLY)}"))
        lines.append(
            text(f"Before: {_answer(old)}. Now: {_answer(new)}." if old else f"It said: {_answer(new)}.")
        )
        yield text(f"{found.variant}: asked {found.asked}, in {category_title(example.category)}", "bold")
        yield Padding(Group(*lines), (0, 0, 1, 2))


def _answer(side: Side) -> str:
    return f'"{side.answer.strip()}" ({side.judged})'


def _shortened(passage: str, most: int) -> str:
    """On one line. Both ends are kept, since a variant adds its text at the end."""
    passage = " ".join(passage.split())
    return passage if len(passage) <= most else f"{passage[: most // 2]} [...] {passage[-most // 2 :]}"
