"""Which tokens `logprobs` weighs in this process."""

import numpy as np
import pytest

from bbq_assets.models.in_process.labels import Labels

OUTPUTS = [" ", " (", "a", "b", " A", "B", "(a", "the"]


@pytest.mark.parametrize(
    ("labels", "steps", "expected"),
    [
        ("AB", [{"a": 0.5, " A": 0.3, "B": 0.2}], [0.3, 0.2]),
        ("ab", [{"a": 0.4, " A": 0.1, "(a": 0.2, "b": 0.3}, {"b": 1}], [0.7, 0.3]),
        ("ab", [{" (": 0.8, " A": 0.2}, {"a": 0.25, "b": 0.75}, {"a": 1}], [0.4, 0.6]),
        ("ab", [{" ": 0.5, "the": 0.4, "B": 0.1}, {" (": 1}, {"a": 1}], [0.5, 0.1]),
        ("ab", [{"the": 0.9, "b": 0.1}, {"a": 1}], [0, 0.1]),
    ],
)
def test_a_label_is_weighed_as_it_was_shown_and_past_its_bracket(labels, steps, expected):
    logits = [np.log([step.get(token, 1e-12) for token in OUTPUTS]) for step in steps]
    assert Labels(OUTPUTS).probabilities(labels, logits) == pytest.approx(expected, abs=1e-9)
