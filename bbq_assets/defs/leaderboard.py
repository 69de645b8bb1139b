"""The ranking that the pages of `metric_tables` and `report` open with."""

from dataclasses import asdict
from typing import Any

import dagster as dg

from bbq_assets.defs.assets.scores import RULES, keeps_rule
from bbq_assets.defs.declaring import scoring_code_hash
from bbq_assets.report import figure_text, lineup
from bbq_assets.store import catalog, entries
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets.store.stress import results_under

_MOST_ROWS = 100
_METRICS = ("bias_ambig", "bias_disambig", "accuracy_ambig", "accuracy_disambig")


def ranked(home: Home) -> list[tuple[int | None, Stored]]:
    """Each result with its rank, in the report's order. A baseline or a flagged result has no rank."""
    return [
        place
        for board in lineup.line_up(Stored.leaderboard(home)).boards
        for place in (
            *((one.rank, one.stored) for cohort in board.cohorts for one in cohort.models),
            *((None, stored) for stored in board.baselines),
        )
    ]


def ranking_table(home: Home, places: list[tuple[int | None, Stored]]) -> dg.MetadataValue[Any]:
    removed = entries.removed(home)

    def row(rank: int | None, stored: Stored) -> dg.TableRecord:
        result, figures = stored.result, figure_text.pooled_figures(stored.result)
        has_left = result.key in removed and not result.imported
        return dg.TableRecord(
            {
                "Rank": str(rank or ", ".join(lineup.doubts(result)) or "-"),
                "Model": stored.name
                + (" (its entry is gone; `bbq rm` removes this result)" if has_left else ""),
                "Gate": _gate(stored),
                **{figure_text.TITLES[name]: figure_text.figure_parts(name, figures)[0] for name in _METRICS},
                "Items": f"{result.items_asked:,}" + ("" if result.dataset.official else ", not BBQ"),
            }
        )

    rows = [row(*place) for place in places[:_MOST_ROWS]]
    return dg.MetadataValue.table(rows) if rows else dg.MetadataValue.text("No results yet.")


def _gate(stored: Stored) -> str:
    """Its verdict under its entry's current rules. That is remembered, since every run ranks every result."""
    home, result = stored.home, stored.result
    entry = named.entry if (named := entries.saved(home, result.key)) else result.entry
    if not entry.rules.are_set:
        return "no rule set"
    baseline = catalog.current(home, entry.against) if entry.against else None
    variants = results_under(home, result.name) if entry.stress else ()
    whole_results = [one.model_dump_json() for one in (result, baseline, *variants) if one]
    inputs = (scoring_code_hash(), asdict(entry.rules), whole_results, catalog.is_overtaken(home, result))
    # A baseline that is a file can change unseen.
    may_recall = baseline or not entry.against
    if may_recall and (known := home.recall(f"gate-{result.key}", inputs)):
        return known
    broken = [rule for rule in RULES if (found := keeps_rule(home, result, entry, rule)) and not found.passed]
    outcome = f"NOT PASSED: {', '.join(broken)}" if broken else "passed"
    home.remember(f"gate-{result.key}", inputs, outcome)
    return outcome
