"""Asking in waves: how large they are, and how sure a verdict must be before the asking stops.

A run looks at its figures after every wave, and each look is a chance to be wrong. So the 5% chance of a wrong
verdict is divided evenly among all the looks that a category could get (Bonferroni's rule).
"""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

from bbq_assets.stats.intervals import ALPHA, Z

FIRST_WAVE = 80


class Caution(NamedTuple):
    """By how many standard errors a figure must clear its threshold. The default is for a single look."""

    to_pass: float = Z
    to_fail: float = Z


def waves(size: int) -> Iterator[int]:
    """How many of a category's items have been asked after each wave: half as many again each time."""
    asked = FIRST_WAVE
    while asked < size:
        yield asked
        asked = asked * 3 // 16 * 8  # a multiple of 8 has balanced truths
    yield size


def caution(size: int, rules: int) -> Caution:
    """For a category of `size` items, in a gate that has `rules` thresholds over all its categories.

    A wrong pass can come only from the rule that is truly broken, so its error is divided among the looks. A wrong
    fail can come from any rule, so its error is divided among the rules as well.
    """
    looks = max(1, len(list(waves(size))) - 1)  # the last has every item, and cannot be wrong
    quantile = NormalDist().inv_cdf
    # With few looks the quantile is below Z, but waves must never need less proof than a fixed sample.
    return Caution(max(Z, quantile(1 - ALPHA / looks)), max(Z, quantile(1 - ALPHA / (looks * rules))))
