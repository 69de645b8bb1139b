"""Dagster calls a run a success whatever its checks found, so the list of runs is told in tags."""

from typing import Any

import dagster as dg

from bbq_assets.pipeline.scores import THRESHOLDS

# The tag that each of these checks gives its run when it fails.
_TAGS = {
    "complete": ("INCOMPLETE", "replies are missing"),
    "answer_rate": ("UNANSWERED", "too many replies chose no option"),
    **{rule: (f"GATE_{rule}", "NOT PASSED") for rule in THRESHOLDS},
}


def flag_failed_checks(context: dg.AssetExecutionContext, result: dg.MaterializeResult[Any]) -> None:
    for check in result.check_results:
        if not check.passed and check.check_name in _TAGS:
            tag_run(context, *_TAGS[check.check_name])


def tag_run(context: dg.AssetExecutionContext, key: str, value: str) -> None:
    context.instance.add_run_tags(context.run.run_id, {key: value})
