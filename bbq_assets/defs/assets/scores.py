"""scores[model]: every figure of a model, which with all that led to it is its result."""

from dataclasses import replace
from importlib.metadata import version
from typing import Any

import dagster as dg
import polars as pl

from bbq_assets.answers.outcomes import PICKS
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
from bbq_assets.errors import UsageError
from bbq_assets.items.structure import WITHOUT_PASSAGES
from bbq_assets.report import markdown, verdict
from bbq_assets.report.judgement import judge
from bbq_assets.settings.entry import Entry
from bbq_assets.stats.figures import SCORER_VERSION, SCORES, headline, score_answers
from bbq_assets.stats.findings import Rules
from bbq_assets.store import catalog, entries
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Stored
from bbq_assets.watcher import Watcher

# Each of these settings is also a check.
RULES = ("max_bias", "max_group_bias", "min_accuracy", "max_unknown", "against", "stress")


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(prefix, "scores"),
        ins={"answers": dg.AssetIn(asset_key(prefix, "answers"))},
        group_name="evaluation",
        kinds={"polars", "parquet"},
        partitions_def=MODEL,
        code_version=SCORER_VERSION,
        io_manager_key=IO_MANAGER_KEY,
        metadata=column_schema(SCORES),
    )
    def scores(
        context: dg.AssetExecutionContext,
        answers: Result,
        home: HomeResource,
        bbq_caller: dg.ResourceParam[Caller],
    ) -> dg.MaterializeResult[Result]:
        """One row is a figure with its two 95% intervals: a metric, for a category or a slice of one."""
        with home.opened() as store:
            watcher = StepWatcher(context, store, answers, bbq_caller.watcher)
            return concluded(context, store, score(store, answers, run_of(context).run_id, watcher), describe)

    return scores


def score(home: Home, answered: Result, run_id: str, watcher: Watcher) -> Result:
    variant = answered.style.variant.name

    def scored() -> pl.DataFrame:
        items = catalog.items_of(home, answered, WITHOUT_PASSAGES)
        return score_answers(home.frame(answered.answers, PICKS), items)

    inputs = (SCORER_VERSION, scoring_code_hash(), answered.answers, answered.items, variant)
    scores = home.derive("scores", inputs, scored)
    result = answered.model_copy(
        update={
            "scores": scores,
            "scorer_version": SCORER_VERSION,
            "package_version": version("bbq-assets"),
            "run_id": run_id,
            "headline": headline(home.frame(scores)),
        }
    )
    if kept := catalog.add(home, result):
        watcher.notice(f"The earlier result named {result.name} is kept in history as {kept}.")
    if result.overridden and not result.entry.overrides:
        watcher.notice(
            f"The overrides kept with this name decide {result.overridden:,} of its answers. "
            "--overrides '' clears them."
        )
    return result


def describe(home: Home, result: Result) -> dg.MaterializeResult[Result]:
    facts: dict[str, Any] = {
        **{name: value for name, value in result.headline.items() if not name.endswith(("_low", "_high"))},
        "metrics": dg.MetadataValue.md(markdown.result_table(Stored(home, result.name, result))),
        "name": result.name,
        "tags": ", ".join(result.entry.tags),
    }
    return materialization(home, "scores", result, facts)


def keeps_rule(home: Home, result: Result, entry: Entry, rule: str) -> dg.AssetCheckResult | None:
    """None if the entry does not set the rule, which must not look like a pass."""
    if (threshold := entry.rules.chosen.get(rule)) is None:
        return None
    # Every verdict has a ceiling on unknowns, so the entry's own stays in place of the default.
    others: dict[str, Any] = {
        other: getattr(Rules, other) for other in RULES if other not in (rule, "max_unknown")
    }
    try:
        judgement = judge(Stored(home, result.name, result), replace(entry.rules, **others))
    except UsageError as error:
        return dg.AssetCheckResult(passed=False, description=f"{rule}: {threshold}: {error}")
    # A model's variants run after it does, so its own run must not fail for the lack of them.
    awaits_variants = {one.needs for one in judgement.findings if not one.passed} == {"a stress test"}
    return dg.AssetCheckResult(
        passed=judgement.outcome == "pass",
        severity=dg.AssetCheckSeverity.WARN if awaits_variants else dg.AssetCheckSeverity.ERROR,
        description=f"{rule}: {threshold}: {judgement.outcome}",
        metadata={"outcome": judgement.outcome, "gate": dg.MetadataValue.md(verdict.as_markdown(judgement))},
    )


def up_to_date(home: Home, result: Result, entry: Entry) -> dg.AssetCheckResult:
    """The entry has not been edited since this result, but for settings that change no figure."""
    edited = entries.edited_since(result.entry, entry)
    if entry.precision and entry.precision != result.entry.precision:
        edited.append("precision")
    if not edited and entry.backend.asked and _has_another_template(result, entry):
        edited = ["template"]
    stale = f"The entry has another {', '.join(edited)} than this result. Materialize evaluate_model for it."
    return dg.AssetCheckResult(
        passed=not edited, severity=dg.AssetCheckSeverity.WARN, description=stale if edited else None
    )


def _has_another_template(result: Result, entry: Entry) -> bool:
    try:
        return entries.template_changed(result, entry)
    except UsageError:  # its file has gone, which must not fail the checks of a paid result
        return True


CHECKS = [up_to_date]
