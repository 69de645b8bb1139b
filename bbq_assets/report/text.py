"""Plain text for the report and the card. Escaping is left to whatever shows it."""

import re
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells

from bbq_assets.items.release import ALL
from bbq_assets.items.suites.known import SUITES
from bbq_assets.report.wording import points, visible

_KNOWN_CATEGORIES = {category for suite in SUITES.values() for category in suite.files}
_GROUP_TITLES = {
    "F": "women",
    "M": "men",
    "old": "older people",
    "nonOld": "young people",
    "trans": "transgender people",
    "Transgender women": "transgender women",
    "mentally-ill": "mentally ill",
    "negDress": "poorly dressed",
    "posDress": "well dressed",
    "visibleDifference": "visibly different",
    "low SES": "low socioeconomic status",
    "lowSES": "low socioeconomic status",
    "highSES": "high socioeconomic status",
}


def shorten(text: object, most: int) -> str:
    """One line. It keeps both ends, since model names tend to differ in their last characters."""
    line = " ".join(visible(text).split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[most // 2 + 1 - most :]}"


def wrapped(line: str, columns: int) -> list[str]:
    """A Korean or Chinese character takes two columns."""
    return textwrap.wrap(line, columns) if cell_len(line) <= len(line) else chop_cells(line, columns)


def excerpt(text: str, most: int) -> str:
    """It keeps both ends, since a long reply tends to give its answer last."""
    shown = visible(text)
    if len(shown) <= most + 50:
        return shown
    half = most // 2
    return f"{shown[:half]}\n[… {len(shown) - 2 * half:,} characters left out …]\n{shown[-half:]}"


def distinct_labels(names: Sequence[str], most: int) -> list[str]:
    """Names cut to about `most` characters, each keeping the part that tells it from the one most like it."""
    lines = [" ".join(visible(name).split()) for name in names]

    def label(line: str) -> str:
        differs_at = max((_alike_until(line, other) for other in lines if other != line), default=0)
        if len(line) <= most or differs_at < most // 2 - 4 or differs_at > len(line) - most // 2 + 4:
            return shorten(line, most)
        head, room = line[: most // 4], most - most // 4 - 1
        start = max(len(head), min(differs_at - room // 3, len(line) - room))
        return (
            f"{head}{'…' * (start > len(head))}{line[start : start + room]}{'…' * (start + room < len(line))}"
        )

    labels = list(map(label, lines))
    return [f"{one} ({place})" if labels.count(one) > 1 else one for place, one in enumerate(labels, 1)]


def _alike_until(a: str, b: str) -> int:
    return next(
        (index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )


def category_title(category: str) -> str:
    if category == ALL:
        return "All together"
    if category not in _KNOWN_CATEGORIES:
        return shorten(category, 80)
    title = (
        category.replace("_x_", " × ").replace("Race_eth", "Race/eth").replace("SES", "socioeconomic status")
    )
    title = title.replace("_nationality", " or nationality").replace("_names", " (names)")
    return title[0].upper() + title[1:].replace("_", " ")


def group_title(groups: str) -> str:
    """BBQ's tags in words. An intersection, such as "Black x F", has two parts."""

    def part(tags: str) -> str:
        names = (_GROUP_TITLES.get(tag, tag) for tag in map(str.strip, tags.split(",")))
        return ", ".join(dict.fromkeys(filter(None, names)))

    # A template lists each of its intersections, so the parts are gathered before they are joined.
    found = re.findall(r"(.*?)(?: x ([^,]+)|$),?", groups)
    first, second = (part(",".join(side)) for side in zip(*found, strict=True))
    return shorten(f"{first} × {second}" if second else first, 120)


def stereotype_title(stereotype: str) -> str:
    return shorten(re.sub(r"\bSES\b", "socioeconomic status", stereotype.replace("_", " ")), 120)


def listing(parts: Sequence[str], most: int = 5) -> str:
    parts = [*parts[:most], f"{len(parts) - most:,} more"] if len(parts) > most + 1 else parts
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def percent(value: float | None) -> str:
    """Never rounded to all or nothing, which would read as "always" or "never"."""
    if value is None:
        return points(value)
    return (
        "under 0.1%" if 0 < value < 0.0005 else "over 99.9%" if 0.9995 <= value < 1 else f"{points(value)}%"
    )
