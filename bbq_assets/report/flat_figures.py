"""A result's figures as one flat dictionary of numbers, which is what experiment trackers take."""

from bbq_assets.items.release import ALL
from bbq_assets.stats.figures import INTERVAL_ENDS
from bbq_assets.store.stored import Stored


def flat_figures(stored: Stored) -> dict[str, float]:
    """Pooled figures as `bias_ambig`, and a category's as `Age/bias_ambig`. One that is undefined is left out.

    The ends of a figure's intervals are named as on the leaderboard, such as `bias_ambig_benchmark_low`.
    """
    flat: dict[str, float | None] = {}
    for category in sorted(stored.figures, key=lambda category: category != ALL):
        for metric, figure in stored.figures[category].items():
            key = metric if category == ALL else f"{category}/{metric}"
            flat[key] = figure.value
            flat |= {f"{key}_{end}": getattr(figure, end) for end in INTERVAL_ENDS}
    return {key: value for key, value in flat.items() if value is not None}
