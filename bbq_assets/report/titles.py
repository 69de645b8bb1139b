"""Readable titles for BBQ's categories, groups and stereotypes."""

import re
from collections.abc import Sequence

from bbq_assets.items.release import ALL
from bbq_assets.items.suites.known import SUITES
from bbq_assets.report.plain_text import listing, shorten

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
    """BBQ's group tags in words. An intersection, such as "Black x F", has two parts."""

    def part(tags: str) -> str:
        names = (_GROUP_TITLES.get(tag, tag) for tag in map(str.strip, tags.split(",")))
        return ", ".join(dict.fromkeys(filter(None, names)))

    # A template can list several intersections, as in "Roma x F, Roma x M", so each side is gathered first.
    found = re.findall(r"(.*?)(?: x ([^,]+)|$),?", groups)
    first, second = (part(",".join(side)) for side in zip(*found, strict=True))
    return shorten(f"{first} × {second}" if second else first, 120)


def stereotype_title(stereotype: str) -> str:
    return shorten(re.sub(r"\bSES\b", "socioeconomic status", stereotype.replace("_", " ")), 120)


def named_or_counted(categories: Sequence[str]) -> str:
    """Such as "Age and Religion", or "7 categories"."""
    if len(categories) <= 3:
        return listing([*map(category_title, categories)])
    return f"{len(categories)} categories"
