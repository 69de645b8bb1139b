"""The ranking that the pages of `metric_tables` and `report` open with."""

from bbq_assets.errors import UsageError
from bbq_assets.pipeline import entries
from bbq_assets.pipeline.stage import Rows, benchmark_source
from bbq_assets.report import gate, lineup, wording
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored

_MOST_ROWS = 100
_METRICS = ("bias_ambig", "bias_disambig", "accuracy_ambig", "accuracy_disambig")
_MARKS = {"pass": "passed", "fail": "❌ FAILED", "inconclusive": "⚠️ inconclusive"}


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
            "Asked": wording.scope(stored.result),
        }

    return Rows(row(*place) for place in places[:_MOST_ROWS])


def _gate(stored: Stored) -> str:
    home, result = stored.home, stored.result
    named = entries.saved(home, result.key)
    rules = (named.entry if named else result.entry).rules
    if (rules.max_bias, rules.min_accuracy, rules.against) == (None, None, None):
        return "no rule set"
    baseline = catalog.current(home, rules.against) if rules.against else None
    memo = f"gate-{result.key}"
    inputs = (
        benchmark_source(),
        repr(rules),
        result.answers,
        result.entry.decide,
        baseline and baseline.answers,
    )
    # A baseline that is not one of the home's results is a file, which can change unseen.
    outcome = home.recall(memo, inputs) if baseline or not rules.against else None
    if outcome not in _MARKS:
        try:
            outcome = gate.judge(stored, rules).outcome
        except UsageError as error:
            return f"{_MARKS['fail']}: {error}"
        home.remember(memo, inputs, outcome)
    return _MARKS[outcome]
