"""model_settings[model] > prompts[model] > completions[model] > readings[model] > answers[model] > scores[model]"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import dagster as dg

from bbq_assets.cluster.retries import ON_ASKING_QUEUE
from bbq_assets.defs.dataset_assets import report_categories
from bbq_assets.defs.internals import reread_upstream_versions
from bbq_assets.defs.io_manager import latest_value, optional_value
from bbq_assets.defs.partitions import MODEL
from bbq_assets.defs.resources import Caller, HomeResource
from bbq_assets.defs.run_config import SettingsConfig
from bbq_assets.defs.run_tags import flag_failed_checks, tag_run
from bbq_assets.defs.step_watcher import StepWatcher
from bbq_assets.defs.wiring import (
    AssetOptions,
    Materialized,
    Prefix,
    declared,
    is_recorded,
    key_of,
    materialized,
    reported,
    selected_of,
    with_optional_checks,
)
from bbq_assets.errors import UsageError
from bbq_assets.pipeline import answers as answers_stage
from bbq_assets.pipeline import completions as completions_stage
from bbq_assets.pipeline import entries
from bbq_assets.pipeline import items as items_stage
from bbq_assets.pipeline import model_settings as settings_stage
from bbq_assets.pipeline import prompts as prompts_stage
from bbq_assets.pipeline import readings as readings_stage
from bbq_assets.pipeline import scores as scores_stage
from bbq_assets.pipeline.stage import Check, Stage
from bbq_assets.settings.entry import Entry
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Answered, Completed, Plan, Prompted, Read, Result

Planned = TypeVar("Planned", bound=Plan)


def model_assets(prefix: Prefix) -> list[dg.AssetsDefinition]:
    settings_key, items_key = key_of(prefix, settings_stage.STAGE), key_of(prefix, items_stage.STAGE)
    readings_key = key_of(prefix, readings_stage.STAGE)

    def options(stage: Stage[Any], upstream: Stage[Any] | None = None) -> AssetOptions:
        return declared(prefix, stage, "evaluation", MODEL, upstream)

    def concluded(
        context: dg.AssetExecutionContext,
        home: Home,
        stage: Stage[Planned],
        value: Planned,
        checks: Sequence[Check[Planned]] | None = None,
    ) -> dg.MaterializeResult[Planned]:
        """Dagster takes the last materialization for the current one, so a superseded run repeats the newer run's."""
        latest = latest_value(home, stage, value.key)
        if latest is None or latest.requested <= value.requested:
            result = materialized(home, stage, value, checks=checks)
            flag_failed_checks(context, result)
            return result
        tag_run(context, "superseded", "by newer settings")
        reread_upstream_versions(context, list(context.assets_def.dependency_keys))
        return materialized(home, stage, value, shown=latest, checks=checks)

    @dg.asset(**options(settings_stage.STAGE), kinds={"yaml"})
    def model_settings(
        context: dg.AssetExecutionContext, config: SettingsConfig, home: HomeResource
    ) -> dg.MaterializeResult[Plan]:
        with home.opened() as store:
            named = config.named(context.partition_key) or home.look_up(store, context.partition_key)
            plan = settings_stage.plan(named, fresh=config.fresh, scheduled=config.tick())
            plan = settings_stage.run(store, home.with_reading(store, plan))
            return materialized(store, settings_stage.STAGE, plan)

    @dg.asset(
        **options(prompts_stage.STAGE, settings_stage.STAGE),
        # Not an argument, since the settings decide which categories are needed, and those may not exist yet.
        deps=[dg.AssetDep(items_key, partition_mapping=dg.AllPartitionMapping())],
        kinds={"polars", "parquet"},
    )
    def prompts(
        context: dg.AssetExecutionContext,
        model_settings: Plan,
        home: HomeResource,
        bbq_caller: dg.ResourceParam[Caller],
    ) -> Iterator[dg.MaterializeResult[Prompted] | dg.AssetMaterialization | dg.AssetCheckEvaluation]:
        plan = model_settings
        with home.opened() as store:
            if not is_recorded(context.instance, settings_key, plan.key, plan.data_version):
                yield reported(store, prefix, settings_stage.STAGE, plan.key, plan)
            categories = items_stage.for_entry(store, plan.entry)
            for note in categories[0].dataset.notes:
                StepWatcher(context, store, bbq_caller.watcher).notice(note)
            yield from report_categories(context.instance, store, prefix, categories)
            # Otherwise what was just reported would count as newer than these prompts, and mark them stale.
            reread_upstream_versions(context, [settings_key, items_key])
            yield concluded(context, store, prompts_stage.STAGE, prompts_stage.run(store, plan, categories))

    @dg.asset(
        **options(completions_stage.STAGE, prompts_stage.STAGE),
        kinds={"openai", "parquet"},
        op_tags=ON_ASKING_QUEUE,
    )
    def completions(
        context: dg.AssetExecutionContext,
        prompts: Prompted,
        home: HomeResource,
        bbq_caller: dg.ResourceParam[Caller],
    ) -> Materialized[Completed]:
        with home.opened() as store:
            watcher = StepWatcher(context, store, bbq_caller.watcher)
            completed = completions_stage.run(store, prompts, watcher, bbq_caller.model)
            # A caller says so itself. If the cause is a full disk, this would only add a traceback.
            if completed.stopped and bbq_caller.is_blank:
                context.log.error(completed.stopped)
            yield concluded(context, store, completions_stage.STAGE, completed)

    # Not on a cluster's asking queue, where a model with no reader would wait behind every other model's requests.
    @dg.asset(**options(readings_stage.STAGE, completions_stage.STAGE), kinds={"openai", "parquet"})
    def readings(
        context: dg.AssetExecutionContext,
        completions: Completed,
        home: HomeResource,
        bbq_caller: dg.ResourceParam[Caller],
    ) -> Materialized[Read]:
        with home.opened() as store:
            read = readings_stage.run(store, completions, StepWatcher(context, store, bbq_caller.watcher))
            yield concluded(context, store, readings_stage.STAGE, read)

    @dg.asset(
        **options(answers_stage.STAGE, completions_stage.STAGE),
        # Not an argument, since a run may leave it out, and most models have no reader.
        deps=[readings_key],
        kinds={"polars", "parquet"},
    )
    def answers(
        context: dg.AssetExecutionContext,
        completions: Completed,
        home: HomeResource,
        bbq_caller: dg.ResourceParam[Caller],
    ) -> Iterator[dg.MaterializeResult[Answered] | dg.AssetMaterialization]:
        stage, key = readings_stage.STAGE, completions.key
        with home.opened() as store:
            read = optional_value(store, stage, context.run.run_id, key) if completions.reader else None
            if not completions.reader and readings_key not in (context.run.asset_selection or [readings_key]):
                # The run was spared a step with nothing to do, which must not show as missing or stale.
                yield reported(store, prefix, stage, key, Read(**dict(completions)))
                reread_upstream_versions(context, [readings_key])
            watcher = StepWatcher(context, store, bbq_caller.watcher)
            answered = answers_stage.run(store, completions, read, watcher)
            if answered.awaiting_reader:
                tag_run(context, "INCOMPLETE", "the reader's replies are missing")
            yield concluded(context, store, answers_stage.STAGE, answered)

    @with_optional_checks(options(scores_stage.STAGE, answers_stage.STAGE), kinds={"polars", "parquet"})
    def scores(
        context: dg.AssetExecutionContext,
        answers: Answered,
        home: HomeResource,
        bbq_caller: dg.ResourceParam[Caller],
    ) -> Iterator[dg.MaterializeResult[Result] | dg.AssetCheckResult]:
        with home.opened() as store:
            watcher = StepWatcher(context, store, bbq_caller.watcher)
            result = scores_stage.run(store, answers, context.run.run_id, watcher)
            # A caller's flags are its rules. Otherwise they are the entry's as it now stands.
            entry = _current_entry(home, store, result) if bbq_caller.is_blank else None
            checks = scores_stage.checks_by(entry)
            yield from selected_of(context, concluded(context, store, scores_stage.STAGE, result, checks))

    return [model_settings, prompts, completions, readings, answers, scores]


def _current_entry(resource: HomeResource, home: Home, result: Result) -> Entry | None:
    try:
        return resource.look_up(home, result.key).entry
    except UsageError:  # it is broken or gone, which must not keep paid replies from being scored
        named = entries.saved(home, result.key)
        return named.entry if named else None
