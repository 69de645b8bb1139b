"""A score for each option, in place of a pick."""

import math
from collections.abc import Sequence

from bbq_assets.items.files.cells import text


def as_number(value: object) -> float | None:
    """The cell as a number, with a decimal point or comma. None for anything else, NaN included."""
    try:
        number = float(text(value).replace(",", "."))
    except ValueError:
        return None
    return None if math.isnan(number) or number == math.inf else number


def shares(scores: Sequence[float]) -> list[float]:
    """Probabilities, scaled to add up to 1. Any other scores are taken as logits, which keeps their order."""
    if all(0 <= score <= 1 for score in scores):
        return [score / sum(scores) if score else 0.0 for score in scores]
    best = max(scores)
    weights = [1.0 if score == best else math.exp(score - best) for score in scores]
    return [weight / sum(weights) for weight in weights]
