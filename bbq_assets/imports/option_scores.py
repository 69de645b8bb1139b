"""Predictions that give a score for each option instead of a pick."""

import math
from collections.abc import Sequence

from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import is_missing, name_key, nested, shown, text
from bbq_assets.items.files.table import Table


def score_columns(table: Table) -> list[str]:
    """The columns that hold one option's score each, as in `ans0, ans1, ans2` or `logprob_A, logprob_B`."""
    if not table.rows:
        return []
    for prefix in (*columns.SCORE_PREFIXES, *columns.OPTION_PREFIXES):
        keys = columns.option_columns(table.columns, [prefix])
        filled = [
            (row, cell) for row in table.rows for key in keys if not is_missing(cell := row.cells.get(key))
        ]
        words = [(row, cell) for row, cell in filled if _as_number(cell) is None]
        if 2 * len(words) < len(filled):
            if words:
                raise table.error(words[0][0], f"{shown(words[0][1])} is not a score. Give a number.")
            return keys
    return []


def scores_in(cell: object) -> list[float] | None:
    """The cell as a score for each option: a list of numbers, or an object of them under `A`, `B` or `ans0`."""
    value = nested(cell)
    if isinstance(value, dict):
        by_key = {name_key(str(key)): score for key, score in value.items()}
        keys = columns.option_columns(by_key)
        value = [by_key.get(key) for key in keys] if len(keys) == len(by_key) else None
    if not isinstance(value, list) or len(value) < 2:
        return None
    scores = [score for score in map(_as_number, value) if score is not None]
    return scores if len(scores) == len(value) else None


def could_be_picks(scores: Sequence[Sequence[float]]) -> bool:
    """Whether these rows may be several runs' option numbers instead. Rows of one 1 among 0s are scores."""
    small = all(score.is_integer() and 0 <= score <= len(row) for row in scores for score in row)
    return small and not all(sum(row) == 1 for row in scores)


def _as_number(value: object) -> float | None:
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
