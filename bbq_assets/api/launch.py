"""Materializing the assets from this process, on the home's Dagster instance."""

import signal
import sqlite3
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import dagster as dg
from sqlalchemy.exc import DBAPIError

from bbq_assets.defs.assemble import assemble
from bbq_assets.defs.assets import completions, model_settings, prompts, readings
from bbq_assets.defs.assets.mlflow_run import NotLogged
from bbq_assets.defs.checks import FellShort
from bbq_assets.defs.declaring import reported
from bbq_assets.defs.instance import damage_in, open_instance
from bbq_assets.defs.jobs import EVALUATE_MODEL, LOGGING
from bbq_assets.defs.liveness import fail_abandoned_runs
from bbq_assets.defs.partitions import MODEL, register, remove_partitions
from bbq_assets.defs.resources import Caller, StepFailed, SupervisedHome
from bbq_assets.defs.run_config import settings_config
from bbq_assets.defs.runs import is_running
from bbq_assets.errors import BBQError, RunStopped, UsageError
from bbq_assets.names import key_for
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.settings.tracker import tracking_uri
from bbq_assets.store import cleaning, decisions, entries, generations, stages
from bbq_assets.store.entries import Named
from bbq_assets.store.home import REPORT, Home
from bbq_assets.store.manifests import Result
from bbq_assets.store.planning import plan_for
from bbq_assets.store.stored import Stored
from bbq_assets.watcher import Watcher

_ASKING = {
    "model_settings": model_settings,
    "prompts": prompts,
    "completions": completions,
    "readings": readings,
}
_SCORING = ["answers", "scores", "metric_tables"]


def evaluate(
    home: Home, named: Named, watcher: Watcher, *, fresh: bool = False, model: object = None
) -> Stored:
    """Run a model up to `metric_tables`. The report is left out, since its cost grows with the number of results."""
    config = settings_config(named, fresh=fresh)
    assets = [*_ASKING, *_SCORING, *_logging(named)]
    return _result_of(home, named.name, assets, Caller(watcher, model), config)


def publish_as(home: Home, result: Result, named: Named, watcher: Watcher) -> Stored:
    """Score a result's replies under another name. The run starts at `answers`, so it cannot spend."""
    assets = [*_SCORING, "report", *_logging(named)]
    overrides = result.overrides or decisions.kept_overrides(home, named.name)
    kept = {
        "style": result.style,
        "reader": result.reader,
        "overrides": overrides,
        "own_exam": result.own_exam,
    }
    renamed = result.model_copy(update=dict(plan_for(named)) | kept)
    entries.save_planned(home, renamed)
    generations.settle(home, renamed, take_over=True)
    with open_instance(home) as instance:
        for stage, asset in _ASKING.items():
            stages.keep_as_latest(home, stage, renamed)
            instance.report_runless_asset_event(reported(dg.AssetKey(stage), asset.describe(home, renamed)))
    return _result_of(home, named.name, assets, Caller(watcher), {})


def _logging(named: Named) -> list[str]:
    """The tracker's step, if the entry asks for it. Raises if there is no tracker, before anything is paid for."""
    return [LOGGING] if named.entry.mlflow and tracking_uri() else []


def log_again(home: Home, stored: Stored) -> None:
    """Send a result's verdict to its tracker again, as after the stress test that its gate was waiting for."""
    if stored.result.entry.mlflow:
        _materialize(home, [LOGGING], stored.result.key, Caller(), {})


def _result_of(home: Home, name: str, assets: list[str], caller: Caller, config: dict[str, Any]) -> Stored:
    run_id = _materialize(home, assets, key_for(name), caller, config)
    result = stages.of_run(home, "scores", key_for(name), run_id)
    assert isinstance(result, Result)
    return Stored(home, name, result)


def publish_report(home: Home) -> None:
    _materialize(home, ["report"], None, Caller(), {})


def publish(home: Home) -> None:
    """Bring the tables up to date after an import or a removal, and the report too if the home has one."""
    assets = ["metric_tables", "report"] if home.exists(REPORT) else ["metric_tables"]
    _materialize(home, assets, None, Caller(), {})


def remove(home: Home, names: list[str]) -> None:
    with open_instance(home) as instance:
        fail_abandoned_runs(instance, home)
        if running := [name for name in names if is_running(instance, key_for(name))]:
            raise UsageError(
                f"{running[0]} is being evaluated, so nothing was removed. Stop that run, or let it end."
            )
        for name in names:
            cleaning.remove(home, name)
        remove_partitions(instance, map(key_for, names))
    publish(home)


def clean(home: Home, *, dry_run: bool) -> cleaning.Cleaned:
    if dry_run:
        return cleaning.clean(home, read_models_file(), dry_run=True)
    with open_instance(home) as instance:
        # First, since a killed run can be told from a live one only while it has its records.
        fail_abandoned_runs(instance, home)
        cleaned = cleaning.clean(home, read_models_file(), dry_run=False)
        remove_partitions(instance, map(key_for, cleaned.unnamed))
    if cleaned.unnamed:
        publish(home)
    return cleaned


def _materialize(
    home: Home, assets: list[str], key: str | None, caller: Caller, config: dict[str, Any]
) -> str:
    """Returns the run's id. A result that falls short or is not logged fails its run, and the caller reports it."""
    run_id = str(uuid4())
    # A run of part of a job cannot be given other resources, so the job is built with this caller's.
    definitions = assemble(SupervisedHome(location=str(home.root)), caller=caller)
    # Inside a running event loop, as in Jupyter, Dagster skips a clean-up that it does not need, noisily.
    warnings.filterwarnings("ignore", "coroutine '.*shutdown_asyncgens' was never awaited")
    try:
        with open_instance(home) as instance, _signals_restored(), suppress(FellShort):
            fail_abandoned_runs(instance, home)
            register(instance, MODEL, [key] if key else [])
            definitions.resolve_job_def(EVALUATE_MODEL).execute_in_process(
                run_config={**config, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                instance=instance,
                partition_key=key,
                asset_selection=[dg.AssetKey(asset) for asset in assets],
                run_id=run_id,
            )
        return run_id
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except (StepFailed, dg.DagsterError, DBAPIError, sqlite3.Error, OSError) as raised:
        error = _cause_of(home, raised, runs_users_code=caller.model is not None)
    if isinstance(error, NotLogged):
        return run_id
    raise error


def _cause_of(home: Home, raised: Exception, *, runs_users_code: bool) -> BaseException:
    """A step's error, as the step raised it. A full disk also breaks Dagster's records, which would hide it."""
    link: BaseException | None = raised
    while link is not None:
        if isinstance(link, StepFailed):
            # A database error is from Dagster's own storage, unless the step ran a user's model.
            if runs_users_code or not isinstance(link.error, DBAPIError):
                return link.error
            raised = link.error
            break
        if isinstance(link, BBQError):
            return link
        link = link.__cause__ or link.__context__
    if isinstance(raised, dg.DagsterError):
        return raised
    return damage_in(home) or RunStopped(
        f"Dagster cannot record the run: {getattr(raised, 'orig', raised)}. Check that its storage is up and "
        "has room, then run the same command: the replies so far are kept."
    )


@contextmanager
def _signals_restored() -> Iterator[None]:
    """Dagster leaves SIGTERM acting like Ctrl-C. This gives a user's program its own handler back."""
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if before is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, before)
