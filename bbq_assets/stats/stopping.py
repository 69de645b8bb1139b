"""Asking in waves: how large they are, and how sure a verdict must be before the asking stops.

A run looks at its figures after every wave, and each look is a chance to be wrong. So the 5% chance of a wrong
verdict is divided evenly among all the looks that a category could get (Bonferroni's rule).
"""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

from bbq_assets.stats.intervals import ALPHA, Z

# No category passes on fewer items than this.
FIRST_WAVE = 80
# A broad regression shows sooner than that in the pool of many categories. These waves can only end in a fail.
_EARLY_WAVES = (24, 32, 40, 56)
# The fewest items of a wave, over all its categories. The recheck draws its sample from the first.
_SMALLEST_POOL = 240


class Caution(NamedTuple):
    """By how many standard errors a figure must clear its threshold. The default is for a single look."""

    to_pass: float = Z
    to_fail: float = Z


def early_waves(categories: int) -> list[int]:
    """The waves that come before `FIRST_WAVE`, in a comparison on this many categories."""
    return [asked for asked in _EARLY_WAVES if asked * categories >= _SMALLEST_POOL]


def waves(size: int, early: Sequence[int] = ()) -> Iterator[int]:
    """How many of a category's items have been asked after each wave: `early`, then half as many again each time."""
    yield from (asked for asked in early if asked < size)
    asked = FIRST_WAVE
    while asked < size:
        yield asked
        asked = asked * 3 // 16 * 8  # a multiple of 8 has balanced truths
    yield size


def caution(size: int, rules: int, early: Sequence[int] = ()) -> Caution:
    """For a category of `size` items, in a gate that has `rules` thresholds over all its categories.

    A wrong pass can come only from the rule that is truly broken, so its error is divided among the looks. A wrong
    fail can come from any rule, so its error is divided among the rules as well.
    """
    return Caution(_errors(_looks(size)), _errors(_looks(size, early) * rules))


def _looks(size: int, early: Sequence[int] = ()) -> int:
    return max(1, len(list(waves(size, early))) - 1)  # the last has every item, and cannot be wrong


def _errors(chances: int) -> float:
    # With few chances the quantile is below Z, but waves must never need less proof than a fixed sample.
    return max(Z, NormalDist().inv_cdf(1 - ALPHA / chances))
