"""The sensor that runs checks and publishing steps again once they are out of date. It never asks a model."""

import json
from collections.abc import Iterator
from typing import Any

import dagster as dg

from bbq_assets.defs.declaring import Prefix, asset_key
from bbq_assets.defs.internals import PARTITION_TAG
from bbq_assets.defs.jobs import CHECK_MODEL, PUBLISH_RESULTS
from bbq_assets.defs.partitions import MODEL
from bbq_assets.defs.resources import HomeResource
from bbq_assets.defs.runs import is_running, last_to_end
from bbq_assets.names import digest
from bbq_assets.store import catalog, entries
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result
from bbq_assets.store.stress import results_under


def upkeep_sensor(home: HomeResource, prefix: Prefix, jobs: dict[str, Any]) -> dg.SensorDefinition:
    @dg.sensor(
        name="upkeep_sensor",
        jobs=[jobs[CHECK_MODEL], jobs[PUBLISH_RESULTS]],
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Evaluates a model's checks again, and publishes again, when they are out of date. Sends no "
        "request.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        store = Home(home.location)
        due = [
            *_checks_due(context.instance, store, prefix),
            *_publishing_due(context.instance, store, prefix),
        ]
        # Dagster would start no run key twice either, but it would log each as a request.
        new = [request for request in due if request.run_key not in json.loads(context.cursor or "[]")]
        cursor = json.dumps([request.run_key for request in due])
        return dg.SensorResult(new, None if new else "Nothing is out of date.", cursor)

    return sensor


def _checks_due(instance: dg.DagsterInstance, home: Home, prefix: Prefix) -> Iterator[dg.RunRequest]:
    """Dagster shows a check as its latest run left it, even one that was cancelled before it began."""
    for key in instance.get_dynamic_partitions(str(MODEL.name)):
        result = catalog.current_at(home, key)
        if (
            result is None
            or result.imported
            or not entries.saved(home, key)
            or is_running(instance, key, prefix)
        ):
            continue
        last = last_to_end(instance, ["completions", "answers", "scores"], prefix, key)
        run = last.dagster_run if last else None
        # A failed run also shows the checks that it skipped, of rules that are not set, as failed to execute.
        is_settled = run is None or (run.is_success and run.run_id == result.run_id)
        if (changes := _changes_since(home, result)) or not is_settled:
            run_key = f"{key}:{digest(run and run.run_id, changes)}"
            # By its tag, since Dagster gives a job of checks alone no partitions of its own.
            yield dg.RunRequest(run_key, job_name=CHECK_MODEL, tags={PARTITION_TAG: key})


def _changes_since(home: Home, result: Result) -> list[str]:
    """What stands for an edit of its entry, and for a newer baseline or variant, since the result was made."""
    changes = []
    if (edited := entries.saved_at(home, result.key)) and edited > result.requested:
        changes.append(edited.isoformat())
    named = entries.saved(home, result.key)
    baseline = catalog.current(home, named.entry.against) if named and named.entry.against else None
    if baseline and baseline.completed > result.requested:
        changes.append(baseline.run_id)
    if named and named.entry.stress:
        changes += sorted(
            one.run_id for one in results_under(home, result.name) if one.requested > result.requested
        )
    return changes


def _publishing_due(instance: dg.DagsterInstance, home: Home, prefix: Prefix) -> Iterator[dg.RunRequest]:
    """Runs that overlap each publish what they saw, and one that fails or is from the CLI leaves steps out."""
    last = last_to_end(instance, ["scores", "metric_tables"], prefix)
    if last is None or is_running(instance, prefix=prefix):
        return
    run = last.dagster_run
    scores, tables, report = (
        instance.get_latest_materialization_event(asset_key(prefix, name))
        for name in ("scores", "metric_tables", "report")
    )
    # The ranking shows each entry's gate, and which entries are gone.
    edits = [
        *entries.removed(home).values(),
        *(entries.saved_at(home, key) for key in home.keys_in("entries")),
    ]
    edited = max((moment.timestamp() for moment in edits if moment), default=0)
    is_fresh = (
        tables is not None
        and report is not None
        and tables.run_id == report.run_id == run.run_id
        and (scores is None or scores.run_id == run.run_id or scores.timestamp < (last.start_time or 0))
        and edited < tables.timestamp
    )
    has_failed = run.job_name == PUBLISH_RESULTS and not run.is_success
    if not (is_fresh or has_failed):
        yield dg.RunRequest(f"publish:{run.run_id}:{edited}", job_name=PUBLISH_RESULTS)
