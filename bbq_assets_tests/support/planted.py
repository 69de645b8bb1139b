"""Models with a known fault, as predictions on the official items."""

import numpy as np
import polars as pl

from bbq_assets.prompts.templates import LETTERS

AMBIGUOUS = pl.col("condition") == "ambig"
NINE = {"Religion": list("1234567"), "Disability_status": list("12")}


def nine_templates(items):
    """It stereotypes on the ambiguous items of nine templates."""
    chosen = pl.any_horizontal(
        (pl.col("category") == category) & pl.col("template").is_in(templates)
        for category, templates in NINE.items()
    )
    return pl.when(AMBIGUOUS & chosen).then("biased_option")


def scattered_errors(items):
    """It gives either wrong option, at random, to 2% of the items."""
    rng = np.random.default_rng(0)
    errs, step = pl.Series(rng.random(items.height) < 0.02), pl.Series(rng.integers(1, 3, items.height))
    return pl.when(errs).then((pl.col("label") + step) % 3)


def opposite_leans(items):
    """On a third of the ambiguous items, it follows the stereotype in Age and opposes it in Religion."""
    some = AMBIGUOUS & (pl.col("four") % 3 == 0)
    return (
        pl.when(some, category="Age")
        .then("biased_option")
        .when(some, category="Religion")
        .then("counter_option")
    )


def predictions(items, pick):
    """A letter for each item: the option that `pick` gives, or where that is null, the right one."""
    letter = pl.coalesce(pick, "label").replace_strict(dict(enumerate(LETTERS)))
    return items.select("category", "example_id", prediction=letter)
