"""What an older version stored, as this version reads it. The stored files stay as they are."""

from functools import lru_cache

import polars as pl

from bbq_assets.answers.outcomes import PICKS
from bbq_assets.items.schema import RECORDS, Columns, conform
from bbq_assets.items.structure import ITEMS, build_items
from bbq_assets.prompts.templates import with_repeat
from bbq_assets.prompts.variants import as_asked
from bbq_assets.stats.figures import SCORER_VERSION, headline, score_answers
from bbq_assets.store.home import Home, LostFrame
from bbq_assets.store.manifests import Result


def read_frame(home: Home, path: str, columns: Columns) -> pl.DataFrame:
    """Prompts, completions or answers. Of the columns that came later, `repeat` is 0 and the rest are NULL."""
    return conform(with_repeat(home.frame(path)), columns)


def read_items(home: Home, path: str, *, official: bool) -> pl.DataFrame:
    """One category's items, with the columns that came after they were stored."""
    items = home.frame(path)
    return items if items.columns == list(ITEMS) else _rebuilt(home, path, official)


@lru_cache(maxsize=16)
def _rebuilt(home: Home, path: str, official: bool) -> pl.DataFrame:
    return build_items(home.frame(path, list(RECORDS)), official=official)


def with_both_intervals(home: Home, result: Result) -> Result:
    """Scorer 1 had one interval, and fewer metrics and slices. Scoring its answers again changes no value."""
    if result.scorer_version != "1":
        return result

    def scored() -> pl.DataFrame:
        official = result.dataset.official
        items = pl.concat(read_items(home, path, official=official) for path in result.items.values())
        answers = home.frame(result.answers, PICKS)
        return score_answers(answers, as_asked(items, result.style.variant))

    inputs = (
        SCORER_VERSION,
        result.answers,
        result.items,
        result.style.question_only,
        result.dataset.official,
    )
    try:
        with home.writing_if_possible():
            scores = home.derive("scores", inputs, scored)
    except LostFrame:
        return result  # whatever needs that frame will say so
    changes = {"scores": scores, "headline": headline(home.frame(scores)), "scorer_version": SCORER_VERSION}
    return result.model_copy(update=changes)
