"""From answers to figures, comparisons and verdicts. These are pure functions."""
