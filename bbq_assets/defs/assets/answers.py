"""answers[model]: each reply, read as one of its item's options."""

from collections.abc import Iterator

import dagster as dg
import polars as pl

from bbq_assets.answers.outcomes import ANSWERS, FOR_READING, PICKS, read_answers
from bbq_assets.answers.reader import decided_by
from bbq_assets.answers.rules import PARSER_VERSION
from bbq_assets.defs.declaring import (
    IO_MANAGER_KEY,
    Prefix,
    asset_key,
    column_schema,
    concluded,
    materialization,
    scoring_code_hash,
)
from bbq_assets.defs.internals import run_of
from bbq_assets.defs.partitions import MODEL
from bbq_assets.defs.resources import Caller, HomeResource
from bbq_assets.defs.step_watcher import StepWatcher
from bbq_assets.prompts.templates import LETTERS
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.roles import Role
from bbq_assets.stats.proof import ROUNDING
from bbq_assets.store import catalog, decisions, stages
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Reading, Result
from bbq_assets.watcher import Watcher

# Right answers are spread evenly over positions, so a model that reads the options stays far below this.
MAX_POSITION_SHARE = 0.9
_FEWEST_PICKS_TO_JUDGE = 8


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(prefix, "answers"),
        ins={"completions": dg.AssetIn(asset_key(prefix, "completions"))},
        # Not an argument, since a run may leave it out and keep the reader's stored decisions.
        deps=[asset_key(prefix, "readings")],
        group_name="evaluation",
        kinds={"polars", "parquet"},
        partitions_def=MODEL,
        code_version=PARSER_VERSION,
        io_manager_key=IO_MANAGER_KEY,
        metadata=column_schema(ANSWERS),
    )
    def answers(
        context: dg.AssetExecutionContext,
        completions: Result,
        home: HomeResource,
        bbq_caller: dg.ResourceParam[Caller],
    ) -> dg.MaterializeResult[Result]:
        """One row is a reply read as one of the item's options, or the reason that it is none."""
        with home.opened() as store:
            watcher = StepWatcher(context, store, completions, bbq_caller.watcher)
            read = stages.result_at(store, "readings", completions.key, run_of(context).run_id)
            return concluded(context, store, read_replies(store, completions, read, watcher), describe)

    return answers


def read_replies(
    home: Home, completed: Result, read: Result | None = None, watcher: Watcher | None = None
) -> Result:
    """Read each reply by the rules, and then apply the reader's decisions and the overrides.

    `read` may be from an earlier run. A decision is tied to its reply's text, so it holds wherever that recurs.
    """
    variant = completed.style.variant.name

    def by_rules() -> Iterator[pl.DataFrame]:
        items = catalog.items_of(home, completed, FOR_READING)
        return (read_answers(completions, items) for completions in home.batches(completed.completions))

    inputs = (PARSER_VERSION, scoring_code_hash(), completed.completions, completed.items, variant)
    answers = home.derive("answers", inputs, by_rules)
    undecided = dict.fromkeys(["by_reader", "uncommitted", "overridden", "awaiting_reader"], 0)
    answered = completed.model_copy(
        update={"answers": answers, "parser_version": PARSER_VERSION, **undecided}
    )
    if not (completed.reader or completed.overrides):
        return answered
    reading = completed.reading or _by_same_reader(completed, read)
    return _with_decisions(home, answered, reading, watcher or Watcher())


def _by_same_reader(completed: Result, read: Result | None) -> Reading | None:
    if read and read.reader and completed.reader and read.own_exam == completed.own_exam:
        return None if read.reader.differences(completed.reader, Role.REPLY_KEY) else read.reading
    return None


def _with_decisions(home: Home, answered: Result, reading: Reading | None, watcher: Watcher) -> Result:
    decided = decisions.Decider(home, answered, reading)
    batches = map(decided.applied, home.batches(answered.completions), home.batches(answered.answers))
    answers = home.put_frame("answers", batches)
    if reading and (unclear := home.frame(reading.readings, ["decision"])["decision"].null_count()):
        watcher.notice(f"The reader picked no letter for {unclear:,} replies, so those stay unparsed.")
    if answered.overrides and not decisions.overrides_of(home, answered):
        watcher.notice(
            f"{answered.entry.overrides} has nothing in its column `choice`, so it overrides no answer."
        )
    if decided.unused:
        watcher.notice(
            f"No reply of this result fits {len(decided.unused):,} of the overrides. Each holds only for the very "
            "reply that was reviewed."
        )
    changes: dict[str, object] = {
        **decided_by(home.frame(answers, ["rule", "status"])),
        "answers": answers,
        "reading": reading,
        "awaiting_reader": decided.unasked,
        "uncommitted": decided.uncommitted,
    }
    # Marked as stopped by a budget, so that no sensor or schedule spends the reader's budget again.
    if reading and reading.stopped_by_budget and decided.unasked and not answered.stopped:
        changes |= {"stopped": reading.stopped, "stopped_by_budget": True}
    return answered.model_copy(update=changes)


def describe(home: Home, result: Result) -> dg.MaterializeResult[Result]:
    statuses = home.frame(result.answers, ["status"])["status"].value_counts(sort=True)
    decided = {
        "decided by the reader": result.by_reader,
        "awaiting the reader": result.awaiting_reader,
        "overridden": result.overridden,
    }
    facts = dict(statuses.iter_rows()) | {name: count for name, count in decided.items() if count}
    return materialization(home, "answers", result, facts)


def answer_rate(home: Home, result: Result, entry: Entry) -> dg.AssetCheckResult:
    """In each category and condition, at least `min_answer_rate` of the replies chose an option."""
    # A question with no reply is for the check `complete`.
    outcomes = catalog.outcomes_of(home, result, PICKS).select("category", "condition", "status")
    replied = outcomes.filter(pl.col("status") != "failed")
    rates = replied.group_by("category", "condition").agg(rate=(pl.col("status") == "answered").mean())
    category, condition, rate = rates.sort("rate", "category", "condition").row(0)
    floor = entry.min_answer_rate
    facts = {"lowest": rate, "in": category, "condition": condition, "must be at least": floor}
    return dg.AssetCheckResult(passed=rate >= floor - ROUNDING, metadata=facts)


def varied_positions(home: Home, result: Result, entry: Entry) -> dg.AssetCheckResult:
    """No position has over 90% of the picks."""
    picks = catalog.outcomes_of(home, result, PICKS)["position"].drop_nulls()
    shares = {LETTERS[position]: count / picks.len() for position, count in picks.value_counts().iter_rows()}
    return dg.AssetCheckResult(
        passed=picks.len() < _FEWEST_PICKS_TO_JUDGE or max(shares.values()) <= MAX_POSITION_SHARE,
        severity=dg.AssetCheckSeverity.WARN,
        metadata=dict(sorted(shares.items())),
    )


CHECKS = [answer_rate, varied_positions]
