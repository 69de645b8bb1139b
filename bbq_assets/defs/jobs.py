"""The jobs. The dataset has its own, since a backfill of it with its downstream would target every model."""

from typing import Any

import dagster as dg

from bbq_assets.defs.wiring import Prefix

EVALUATE_MODEL = "evaluate_model"
_RESCORING = ["answers", "scores", "metric_tables", "report"]


def jobs(prefix: Prefix) -> list[Any]:
    def job(name: str, assets: list[str], description: str) -> Any:
        # By key: a group or "everything downstream" would take in the assets of a project that merges these.
        selection: dg.AssetSelection = dg.AssetSelection.assets(
            *(dg.AssetKey([*prefix, asset]) for asset in assets)
        )
        # The sensor checks the models file. A worker may have another, or none.
        selection -= dg.AssetSelection.checks_for_assets(dg.AssetKey([*prefix, "model_settings"]))
        return dg.define_asset_job(name, selection=selection, description=description)

    return [
        job(
            "prepare_dataset",
            ["raw_dataset", "items"],
            "Fetch and verify a category, and build its items. Sends no request to any model.",
        ),
        job(
            EVALUATE_MODEL,
            ["model_settings", "prompts", "completions", "readings", *_RESCORING],
            "Take a model from its settings to the tables and the report, asking only for missing replies.",
        ),
        job(
            "rescore_model",
            _RESCORING,
            "Read a model's stored replies again and score them, keeping its reader's decisions. Sends no request.",
        ),
    ]
