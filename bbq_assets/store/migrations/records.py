"""Results and generations as the first release recorded them."""

import polars as pl

from bbq_assets.answers.outcomes import PICKS
from bbq_assets.prompts.variants import as_asked
from bbq_assets.stats.figures import SCORER_VERSION, headline, score_answers
from bbq_assets.store.home import Home, LostFrame
from bbq_assets.store.manifests import Generation, Result


def with_current_scores(home: Home, result: Result) -> Result:
    """Scorer 1 had one interval, and fewer metrics and slices. Scoring its answers again changes no value."""
    if result.scorer_version != "1":
        return result
    official, variant = result.dataset.official, result.style.variant

    def scored() -> pl.DataFrame:
        items = pl.concat(home.items(path, official=official) for path in result.items.values())
        return score_answers(home.frame(result.answers, PICKS), as_asked(items, variant))

    inputs = (SCORER_VERSION, result.answers, result.items, variant.name, official)
    try:
        with home.writing_if_possible():
            scores = home.derive("scores", inputs, scored)
    except LostFrame:
        return result  # whatever needs that frame will report it
    changes = {"scores": scores, "headline": headline(home.frame(scores)), "scorer_version": SCORER_VERSION}
    return result.model_copy(update=changes)


def former_generations(home: Home, key: str, model_id: str) -> tuple[Generation | None, Generation | None]:
    """A name's current and pending generations, which each had a file before generations.json."""
    return (
        home.load_if_whole(f"partitions/{key}/generation-{model_id}.json", Generation),
        home.load_if_whole(f"partitions/{key}/pending-{model_id}.json", Generation),
    )
