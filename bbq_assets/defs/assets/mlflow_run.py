"""mlflow_run[model]: a result's run in MLflow, and its step in its series."""

from typing import Any, NamedTuple

import dagster as dg

from bbq_assets.defs.declaring import IO_MANAGER_KEY, Prefix, asset_key
from bbq_assets.defs.jobs import LOGGING, LOGGING_PRIORITY
from bbq_assets.defs.partitions import MODEL
from bbq_assets.defs.resources import Caller, HomeResource
from bbq_assets.errors import RunStopped
from bbq_assets.names import digest
from bbq_assets.report.mlflow import connection, records
from bbq_assets.report.mlflow.attempts import note_logging
from bbq_assets.settings.tracker import VARIABLE, tracking_uri
from bbq_assets.stats.drift import RECHECKED
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Stored
from bbq_assets.watcher import Watcher


class NotLogged(RunStopped):
    """The tracker did not take the result, which is stored and published all the same."""


class Logged(NamedTuple):
    run_id: str
    link: str | None  # to its series, if it is in one


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(prefix, LOGGING),
        ins={"scores": dg.AssetIn(asset_key(prefix, "scores"))},
        group_name="published",
        kinds={"mlflow"},
        partitions_def=MODEL,
        code_version="1",
        io_manager_key=IO_MANAGER_KEY,
        op_tags=LOGGING_PRIORITY,
    )
    def mlflow_run(
        scores: Result, home: HomeResource, bbq_caller: dg.ResourceParam[Caller]
    ) -> dg.MaterializeResult[Any]:
        """One partition is a model's run in MLflow. It sends nothing for an entry without `mlflow`."""
        facts: dict[str, Any] = {"experiment": scores.entry.mlflow or "none, so nothing was sent"}
        if scores.entry.mlflow:
            with home.opened() as store:
                run_id, link = log(store, scores, bbq_caller.watcher)
            facts |= {"run_id": run_id, **({"Open in MLflow": dg.MetadataValue.url(link)} if link else {})}
        return dg.MaterializeResult(metadata=facts)

    return mlflow_run


def log(home: Home, result: Result, watcher: Watcher) -> Logged:
    uri = tracking_uri()
    try:
        logged = _send(Stored(home, result.name, result), uri)
    except dg.RetryRequested:  # a cluster's worker hands back a step that is kept waiting for the lock
        raise
    # MLflow passes on the errors of whichever database or artifact store it is pointed at.
    except Exception as error:
        why = connection.reason(error, uri)
    else:
        note_logging(home, result, "")
        watcher.notice(f"{result.name} is in MLflow: {logged.link or f'run {logged.run_id}'}")
        return logged
    is_rechecked = result.entry.rules.are_set and result.entry.may_change_unseen
    rechecks = f", though its gate asks up to {RECHECKED} prompts again" if is_rechecked else ""
    problem = (
        f"Not logged to MLflow: {why}. Check {VARIABLE}, and that the tracker is up. The result is kept. "
        f"{_how_to_send(result)} sends it, and reuses the replies{rechecks}."
    )
    note_logging(home, result, problem)
    # Raised out here, so that it is not chained to an error that quotes the address with its password.
    raise NotLogged(problem)


def _how_to_send(result: Result) -> str:
    if records.is_unnamed(result):  # evaluating an object with no name asks it everything again
        return "post_results(NAME)"
    return "The same command without --fresh" if result.fresh else "The same command"


def _send(stored: Stored, uri: str) -> Logged:
    name = str(stored.result.entry.mlflow)
    record = records.record_of(stored)
    # The members of a series can end together, and each must find the others' steps.
    with stored.home.lock(f"mlflow-{digest(name)}"), connection.connected(uri) as client:
        from bbq_assets.report.mlflow import sending  # only now, since it imports MLflow

        experiment, series = sending.experiment_named(client, name), records.series_around(stored)
        run_id = sending.send_result(experiment, record, series)
        series_id = sending.send_series(experiment, series)
    return Logged(run_id, connection.link(uri, experiment.id, series_id or run_id))
