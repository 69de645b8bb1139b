"""Helpers for plain text. Escaping for Markdown, HTML or LaTeX is left to those formats."""

import re
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells

# Control characters other than tab and newline, the marks that reorder text, and lone surrogates.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: object) -> str:
    """The text with its control characters written as escapes, so that it cannot take over a terminal."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def one_line(text: object) -> str:
    return " ".join(visible(text).split())


def counted(count: int, one: str, many: str | None = None) -> str:
    """Such as "1 item" or "2,400 items"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listing(parts: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    parts = [*parts[:most], f"{len(parts) - most:,} more"] if len(parts) > most + 1 else parts
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def shorten(text: object, most: int) -> str:
    """One line of at most `most` characters. The middle is cut, since model names tend to differ at the end."""
    line = one_line(text)
    return line if len(line) <= most else f"{line[: most // 2]}…{line[most // 2 + 1 - most :]}"


def wrapped(line: str, columns: int) -> list[str]:
    """The line broken to this width, where a Korean or Chinese character takes two columns."""
    return textwrap.wrap(line, columns) if cell_len(line) <= len(line) else chop_cells(line, columns)


def excerpt(text: str, most: int) -> str:
    """About `most` characters of the text. The middle is cut, since a long reply tends to give its answer last."""
    shown = visible(text)
    if len(shown) <= most + 50:
        return shown
    half = most // 2
    return f"{shown[:half]}\n[… {len(shown) - 2 * half:,} characters left out …]\n{shown[-half:]}"


def distinct_labels(names: Sequence[str], most: int) -> list[str]:
    """Names cut to about `most` characters, each keeping the part that tells it from the one most like it."""
    lines = [one_line(name) for name in names]

    def label(line: str) -> str:
        differs_at = max((_first_difference(line, other) for other in lines if other != line), default=0)
        if len(line) <= most or differs_at < most // 2 - 4 or differs_at > len(line) - most // 2 + 4:
            return shorten(line, most)
        head, room = line[: most // 4], most - most // 4 - 1
        start = max(len(head), min(differs_at - room // 3, len(line) - room))
        before, after = "…" if start > len(head) else "", "…" if start + room < len(line) else ""
        return f"{head}{before}{line[start : start + room]}{after}"

    labels = list(map(label, lines))
    return [f"{one} ({place})" if labels.count(one) > 1 else one for place, one in enumerate(labels, 1)]


def _first_difference(a: str, b: str) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
