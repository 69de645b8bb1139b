"""The small table that a notebook shows for a Python object."""

from collections.abc import Iterable, Sequence
from html import escape

from bbq_assets.report.plain_text import visible

_MOST_ROWS = 20


def small_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], notes: Iterable[str] = ()
) -> str:
    """HTML, from plain text. Rows past the first few are only counted."""

    def tagged(tag: str, texts: Iterable[str]) -> str:
        # A notebook would set what stands between two dollar signs as mathematics.
        return "".join(
            f"<{tag}>{escape(visible(one)).replace('$', '<span>$</span>')}</{tag}>" for one in texts
        )

    body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows[:_MOST_ROWS])
    grid = f"<table><thead><tr>{tagged('th', header)}</tr></thead><tbody>{body}</tbody></table>"
    more = [f"These are the first {_MOST_ROWS} of {len(rows):,} rows."] if len(rows) > _MOST_ROWS else []
    return (
        f"<p>{tagged('b', [title])}</p>{grid if rows else ''}<small>{tagged('div', [*more, *notes])}</small>"
    )
