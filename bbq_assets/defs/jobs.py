"""The jobs. The dataset has its own, since a backfill of it with its downstream would target every model."""

from typing import Any, NamedTuple

import dagster as dg

from bbq_assets.defs.declaring import Prefix, asset_key

EVALUATE_MODEL, CHECK_MODEL, PUBLISH_RESULTS = "evaluate_model", "check_model", "publish_results"
CHECKS_STEP = "model_checks"
LOGGING = "mlflow_run"
# In a caller's run the first failure ends it. So the tracker comes after publishing, and the checks last of all.
LOGGING_PRIORITY, CHECKS_PRIORITY = {"dagster/priority": "-1"}, {"dagster/priority": "-2"}
_PUBLISHING = ["metric_tables", "report"]
_RESCORING = ["answers", "scores", *_PUBLISHING, LOGGING]


class Job(NamedTuple):
    assets: list[str]
    description: str


JOBS = {
    "prepare_dataset": Job(
        ["raw_dataset", "items"],
        "Fetch and verify a category, and build its items. Sends no request to any model.",
    ),
    EVALUATE_MODEL: Job(
        ["model_settings", "prompts", "completions", "readings", *_RESCORING],
        "Take a model from its settings to the tables and the report, asking only for missing replies.",
    ),
    "rescore_model": Job(
        _RESCORING,
        "Read a model's stored replies again and score them, keeping its reader's decisions. Sends no request.",
    ),
    PUBLISH_RESULTS: Job(_PUBLISHING, "Bring the tables and the report up to date. Sends no request."),
}


def jobs(prefix: Prefix, *, with_tracker: bool) -> dict[str, Any]:
    def keys(*assets: str) -> list[dg.AssetKey]:
        return [asset_key(prefix, asset) for asset in assets if with_tracker or asset != LOGGING]

    # The sensor checks the models file. A worker may have another, or none.
    of_the_file = dg.AssetSelection.checks_for_assets(*keys("model_settings"))
    defined = {
        # By key: a group or "everything downstream" would take in the assets of a project that merges these.
        name: dg.define_asset_job(
            name, dg.AssetSelection.assets(*keys(*assets)) - of_the_file, description=about
        )
        for name, (assets, about) in JOBS.items()
    }
    defined[CHECK_MODEL] = dg.define_asset_job(
        CHECK_MODEL,
        dg.AssetSelection.checks_for_assets(*keys("completions", "answers", "scores")),
        description="Started by upkeep_sensor: evaluate the checks of a model's stored result again. Sends no "
        "request, and succeeds whatever the checks find.",
    )
    return defined
