"""The words that the evidence is searched by. A row quotes one question, but stands for all of its template's items."""

from collections.abc import Sequence

import polars as pl

from bbq_assets.names import digest
from bbq_assets.report.html.profile import Profile
from bbq_assets.stats.stereotypes import UNIT

# Characters for all templates together. BBQ needs about a fifth of it.
_MOST = 1_000_000
_WORD = r"[\p{L}\p{M}\p{N}]+"


def key_of(profile: Profile, category: str, unit: str) -> str:
    """The same for every result on this data, so that the page holds a template's words once."""
    return digest(profile.stored.result.items[category], unit, length=10)


def words_by_template(profiles: Sequence[Profile]) -> dict[str, str]:
    """The distinct words of each listed template, by `key_of`: those of its options, questions and contexts."""
    words: dict[str, str] = {}
    for profile in profiles:
        listed = {row.stereotype[:2] for block in profile.evidence or () for row in block.rows}
        wanted = {one: key for one in sorted(listed) if (key := key_of(profile, *one)) not in words}
        for category in dict.fromkeys(category for category, _ in wanted):
            found = _words(profile.stored.items.filter(category=category))
            words |= {key: found.get(unit, "") for (own, unit), key in wanted.items() if own == category}
    if sum(map(len, words.values())) > _MOST:
        return {key: text[: _MOST // len(words)] for key, text in words.items()}
    return words


def _words(items: pl.DataFrame) -> dict[str, str]:
    texts = pl.concat(
        items.select(UNIT, text=text).unique(maintain_order=True)
        for text in (pl.col("options").list.join(" "), pl.col("question"), pl.col("context"))
    )
    # Splitting at spaces is far quicker than the pattern, which then runs on the few distinct pieces.
    pieces = pl.col("text").str.split(" ").explode().unique(maintain_order=True).str.join(" ")
    distinct = pl.col("text").str.to_lowercase().str.extract_all(_WORD).list.unique(maintain_order=True)
    by_unit = texts.group_by("unit").agg(pieces)
    return dict(by_unit.select("unit", distinct.list.join(" ")).iter_rows())
