"""Asking in waves: how large they are, and how sure a verdict must be before the asking stops.

A run looks at its figures after every wave, and each look is a chance to be wrong. So the 5% chance of a wrong
verdict is spent evenly over all the looks that a category could get (Bonferroni's spending rule).
"""

from collections.abc import Iterator
from statistics import NormalDist

from bbq_assets.stats.compare import ALPHA
from bbq_assets.stats.intervals import Z
from bbq_assets.stats.proof import Caution

FIRST_WAVE = 80


def waves(size: int) -> Iterator[int]:
    """How many of a category's items have been asked after each wave: half as many again each time."""
    asked = FIRST_WAVE
    while asked < size:
        yield asked
        asked = asked * 3 // 16 * 8  # a multiple of 8 has balanced truths
    yield size


def caution(size: int, rules: int) -> Caution:
    """For a category of `size` items, in a gate that has `rules` thresholds over all its categories.

    A wrong pass needs the one rule that is truly broken to look kept, so only the looks count against it. A wrong
    fail can come from any rule, so they all count.
    """
    looks = max(1, len(list(waves(size))) - 1)  # the last has every item, and cannot be wrong
    quantile = NormalDist().inv_cdf
    # With one look, this would ask for less than a sample of a fixed size must show.
    return Caution(max(Z, quantile(1 - ALPHA / looks)), max(Z, quantile(1 - ALPHA / (looks * rules))))
