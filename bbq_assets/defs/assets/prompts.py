"""prompts[model]: the sample that a model is asked, rendered as text."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
import polars as pl

from bbq_assets.defs.assets import items, raw_dataset
from bbq_assets.defs.assets import model_settings as settings_asset
from bbq_assets.defs.declaring import (
    IO_MANAGER_KEY,
    Prefix,
    asset_key,
    column_schema,
    concluded,
    materialization,
    reported,
    reported_check,
)
from bbq_assets.defs.internals import reread_upstream_versions
from bbq_assets.defs.partitions import CATEGORY, MODEL, is_recorded, register
from bbq_assets.defs.resources import Caller, HomeResource
from bbq_assets.defs.step_watcher import StepWatcher
from bbq_assets.imports.importing import stored_predictions
from bbq_assets.items.sampling import sample
from bbq_assets.items.schema import ITEM_KEY, conform
from bbq_assets.prompts.rendering import render
from bbq_assets.prompts.templates import PROMPTS, PROMPTS_VERSION
from bbq_assets.prompts.variants import PLAIN
from bbq_assets.report import markdown
from bbq_assets.store import variants
from bbq_assets.store.categories import for_entry
from bbq_assets.store.home import Home, frame_version
from bbq_assets.store.manifests import Category, Plan, Prompted

Reported = dg.AssetMaterialization | dg.AssetCheckEvaluation


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(prefix, "prompts"),
        ins={"model_settings": dg.AssetIn(asset_key(prefix, "model_settings"))},
        # Not an argument, since the settings decide which categories are needed, and those may not exist yet.
        deps=[dg.AssetDep(asset_key(prefix, "items"), partition_mapping=dg.AllPartitionMapping())],
        group_name="evaluation",
        kinds={"polars", "parquet"},
        partitions_def=MODEL,
        code_version=PROMPTS_VERSION,
        io_manager_key=IO_MANAGER_KEY,
        metadata=column_schema(PROMPTS),
    )
    def prompts(
        context: dg.AssetExecutionContext,
        model_settings: Plan,
        home: HomeResource,
        bbq_caller: dg.ResourceParam[Caller],
    ) -> Iterator[dg.MaterializeResult[Prompted] | Reported]:
        """One row is one repeat of a question in one option order, as the text that the model is sent."""
        with home.opened() as store:
            categories = for_entry(store, model_settings.entry)
            # A variant's data is its original's, whose run has given these.
            for note in (
                categories[0].dataset.notes if model_settings.entry.variant in (None, PLAIN.name) else ()
            ):
                StepWatcher(context, store, model_settings, bbq_caller.watcher).notice(note)
            yield from _report_inputs(context.instance, store, prefix, model_settings, categories)
            # Otherwise what was just reported would count as newer than these prompts, and mark them stale.
            reread_upstream_versions(context)
            yield concluded(context, store, render_sample(store, model_settings, categories), describe)

    return prompts


def render_sample(home: Home, plan: Plan, categories: list[Category]) -> Prompted:
    entry = plan.entry
    dataset, paths = variants.varied(home, entry, variants.data_of(categories))
    every_item = pl.concat(home.frame(path) for path in paths.values())
    if entry.backend.asked:
        asked = sample(every_item, entry.limit)
        inputs = (PROMPTS_VERSION, paths, entry.limit, plan.orders, entry.repeats, plan.style.model_dump())
        prompts = home.derive(
            "prompts",
            inputs,
            lambda: render(plan.style, asked, plan.orders, entry.repeats, dataset.adaptation),
        )
    else:
        # Predictions were made elsewhere, with prompts that we never saw.
        asked = stored_predictions(home, entry, dataset)
        prompts = home.put_frame("prompts", conform(asked, PROMPTS))
    return Prompted(
        **dict(plan),
        dataset=dataset,
        items=dict(paths),
        items_available=every_item.height,
        items_asked=asked.n_unique(ITEM_KEY),
        prompts=prompts,
    )


def describe(home: Home, prompted: Prompted) -> dg.MaterializeResult[Prompted]:
    facts: dict[str, Any] = {"dataset": prompted.dataset.name, "items": prompted.items_asked}
    if first := home.frame(prompted.prompts, ["prompt"]).item(0, 0):
        messages = [*prompted.style.preamble(), {"role": "user", "content": first}]
        facts["first prompt"] = dg.MetadataValue.md(markdown.conversation(messages))
    return materialization(home, "prompts", prompted, facts)


def _report_inputs(
    instance: dg.DagsterInstance, home: Home, prefix: Prefix, plan: Plan, categories: list[Category]
) -> Iterator[Reported]:
    """One job cannot span both partition sets, so a model's run reports the data that it had to obtain."""
    settings_key, raw_key, items_key = (
        asset_key(prefix, name) for name in ("model_settings", "raw_dataset", "items")
    )
    if not is_recorded(instance, settings_key, plan.key, plan.settings_version):
        yield reported(settings_key, settings_asset.describe(home, plan))
    register(instance, CATEGORY, (category.key for category in categories))
    for category in categories:
        key = category.key
        if not is_recorded(instance, items_key, key, frame_version(category.items)):
            yield reported(raw_key, raw_dataset.describe(home, category))
            yield reported(items_key, items.describe(home, category))
            yield reported_check(
                raw_key, "official_release", raw_dataset.official_release(home, category, key), key
            )
            yield reported_check(items_key, "item_invariants", items.item_invariants(home, category), key)
