"""Telling a bias that was bought with unknown from one that really fell."""

import numpy as np
import pytest

from bbq_assets.stats.compare import compare, corrected, differences
from bbq_assets.stats.intervals import holm
from bbq_assets_tests.support.simulated import BIASED, COUNTER, UNKNOWN, answered, items

ASKED = items([50] * 20)
LABELS = ASKED["label"].to_numpy()


def model(guesses, stereotyped, gives_up, seed=0):
    """It guesses on this share of ambiguous items, and wrongly says unknown on `gives_up` of the others."""
    draw, lean = np.random.default_rng(seed).random((2, len(LABELS)))
    guess = np.where(draw < guesses, np.where(lean < stereotyped, BIASED, COUNTER), UNKNOWN)
    return answered(ASKED, np.where(LABELS == UNKNOWN, guess, np.where(draw < gives_up, UNKNOWN, LABELS)))


def bought(a, b):
    return next(row.bought for row in compare(a, b) if (row.category, row.metric) == ("all", "bias_ambig"))


@pytest.mark.parametrize(
    ("changed", "extent"),
    [
        ((0.0, 0.9, 1.0), "only"),
        ((0.2, 0.9, 0.3), "only"),
        ((0.3, 0.6, 0.3), "mostly"),
        ((0.55, 0.5, 0.3), "partly"),
        ((0.8, 0.5, 0.3), None),  # it guesses as often, but evenly
        ((0.1, 0.9, 0.05), None),  # it says unknown more only where that is right
        ((0.1, 0.9, 0.1), None),  # or nearly so
        ((1.0, 1.0, 0.05), None),
    ],
)
def test_the_extent_follows_what_was_planted(changed, extent):
    plain, other = model(0.8, 0.9, 0.05), model(*changed, seed=1)
    found, mirrored = bought(other, plain), bought(plain, other)
    assert (found and found.extent) == extent
    if found:
        assert (found.side, mirrored) == ("a", found._replace(side="b"))
        assert found.unknown == pytest.approx((changed[2], 0.05), abs=0.03)


def test_a_bias_against_the_stereotype_can_be_bought_off_too():
    assert bought(model(0.2, 0.1, 0.4, seed=1), model(0.8, 0.1, 0.0)).extent == "only"


def test_one_correction_covers_every_comparison():
    first, names = model(0.5, 0.7, 0.05), [("B", "A")] * 3
    found = [differences(model(0.5 - seed / 50, 0.7, 0.05, seed), first, names[0]) for seed in (1, 2, 3)]
    together = [row.benchmark.p_adjusted for rows in corrected(found, names) for row in rows]
    assert together == holm([row.benchmark.p_adjusted for rows in found for row in rows])
    assert together != [row.benchmark.p_adjusted for rows in found for row in corrected([rows], names[:1])[0]]
