"""The ranking that the pages of `metric_tables` and `report` open with."""

from bbq_assets.pipeline import standing
from bbq_assets.pipeline.scores import THRESHOLDS
from bbq_assets.pipeline.stage import Rows
from bbq_assets.report import lineup, wording
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored

_MOST_ROWS = 100
_METRICS = ("bias_ambig", "bias_disambig", "accuracy_ambig", "accuracy_disambig")


def ranked(home: Home) -> list[tuple[int | None, Stored]]:
    """In the report's order. A baseline or a flagged result has no rank."""
    return [
        place
        for board in lineup.line_up(Stored.leaderboard(home)).boards
        for place in (
            *((one.rank, one.stored) for cohort in board.cohorts for one in cohort.models),
            *((None, stored) for stored in board.baselines),
        )
    ]


def rows(places: list[tuple[int | None, Stored]]) -> Rows:
    def row(rank: int | None, stored: Stored) -> dict[str, str]:
        figures = wording.pooled_figures(stored.result)
        return {
            "Rank": str(rank or ", ".join(lineup.doubts(stored.result)) or "-"),
            "Model": stored.name,
            "Gate": _gate(stored),
            **{wording.TITLES[name]: wording.figure_parts(name, figures)[0] for name in _METRICS},
            "Items": f"{stored.result.items_asked:,}" + ", not BBQ" * (not stored.result.dataset.official),
        }

    return Rows(row(*place) for place in places[:_MOST_ROWS])


def _gate(stored: Stored) -> str:
    passes = standing.passes(stored.home, stored.result, THRESHOLDS)
    if failed := [rule for rule, passed in passes.items() if not passed]:
        return f"NOT PASSED: {', '.join(failed)}"
    return "passed" if passes else "no rule set"
