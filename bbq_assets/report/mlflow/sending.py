"""Bringing an experiment up to date with a result.

Runs are found again by their tags, so the tracker alone knows what has been sent, and any attempt that was cut
short is finished by the next.
"""

from typing import NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from bbq_assets.errors import UsageError
from bbq_assets.names import digest
from bbq_assets.report import result_notes
from bbq_assets.report.html import render_report
from bbq_assets.report.mlflow.records import DESCRIPTION, GATE, NO_RULE, Record, Series, metrics_of
from bbq_assets.store.stored import Stored

_RESULT, _NAME, _SENT = "bbq.result", "bbq.name", "bbq.sent"
_MEMBER_OF, _SERIES, _STEP = "bbq.member_of", "bbq.series", "bbq.step."
_PARENT = "mlflow.parentRunId"
_ABOUT_A_SERIES = (
    "Each step is one result, and its tag says which. Figures are fractions, each on its result's own items. "
    "The runs under this one have the settings, verdicts and reports."
)


class Experiment(NamedTuple):
    client: MlflowClient
    id: str

    def runs_tagged(self, tag: str, value: str) -> list[Run]:
        """The oldest first. `value` is a hash, so it needs no escaping."""
        runs: list[Run] = []
        token = None
        while True:
            page = self.client.search_runs([self.id], f"tags.`{tag}` = '{value}'", page_token=token)
            runs += page
            if not (token := page.token):
                return runs[::-1]


def experiment_named(client: MlflowClient, name: str) -> Experiment:
    found = client.get_experiment_by_name(name)
    if found is None:
        try:
            return Experiment(client, client.create_experiment(name))
        except MlflowException:
            if (found := client.get_experiment_by_name(name)) is None:  # or another machine has just made it
                raise
    if found.lifecycle_stage != "active":
        raise UsageError("The experiment has been deleted. Restore it in MLflow, or name another.")
    return Experiment(client, found.experiment_id)


def send_result(experiment: Experiment, record: Record, series: Series) -> str:
    """Returns its run's id."""
    client, result = experiment.client, record.shown.result
    identity = {_RESULT: record.key, **({_NAME: record.name} if record.name else {})}
    title = record.name or result.entry.model
    by_name = {run.data.tags.get(_NAME): run for run in experiment.runs_tagged(_RESULT, record.key)}
    # A result that is posted under a name takes over the run that it had without one.
    run = by_name.get(record.name) or by_name.get(None)
    run = run or client.create_run(experiment.id, _milliseconds(record.shown), identity, title)
    run_id: str = run.info.run_id

    tags = identity | record.tags | {_MEMBER_OF: series.key}
    sent = digest(tags, record.verdict)
    # A verdict may have decided a release, so a later run with no rule leaves it as it is.
    would_erase_verdict = tags[GATE] == NO_RULE != run.data.tags.get(GATE, NO_RULE) and _SENT in run.data.tags
    if run.data.tags.get(_SENT) != sent and not (
        would_erase_verdict and run.data.tags.get(_NAME) == record.name
    ):
        # With the same timestamp, a server keeps one copy of a metric that is sent again.
        metrics = _metrics(record.metrics, run.info.start_time, 0)
        client.log_batch(run_id, metrics, [Param(*pair) for pair in record.params.items()], _tags(tags))
        client.log_text(run_id, record.verdict, "gate.md")
        client.log_text(run_id, render_report([record.shown]), "report.html")
        # Not `set_terminated`, which prints the address to stdout, with any password in it.
        client.update_run(run_id, "FINISHED" if result.complete else "FAILED", title)
        client.log_batch(run_id, tags=_tags({_SENT: sent}))
    return run_id


def send_series(experiment: Experiment, series: Series) -> str | None:
    """Returns its run's id, or None if it has no steps.

    MLflow can add a step to a run, but cannot change or remove one. Where that is needed, the run is replaced.
    """
    if not series.steps:
        return None
    client = experiment.client
    wanted = {step: _step_tag(step, *labelled) for step, labelled in series.steps.items()}

    def held(run: Run) -> set[tuple[str, str]]:
        return {(tag, value) for tag, value in run.data.tags.items() if tag.startswith(_STEP)}

    earlier = experiment.runs_tagged(_SERIES, series.key)
    # One that is not finished may hold part of a step.
    usable = (run for run in earlier if run.info.status == "FINISHED" and held(run) <= {*wanted.values()})
    run = next(usable, None) or client.create_run(
        experiment.id, tags={_SERIES: series.key, DESCRIPTION: _ABOUT_A_SERIES}, run_name=series.name
    )
    run_id: str = run.info.run_id

    if lacking := [step for step, tag in wanted.items() if tag not in held(run)]:
        client.update_run(run_id, "RUNNING")
        for step in lacking:
            _, shown = series.steps[step]
            metrics = _metrics(metrics_of(shown), _milliseconds(shown), step)
            client.log_batch(run_id, metrics, tags=[RunTag(*wanted[step])])
        client.update_run(run_id, "FINISHED")
    for member in experiment.runs_tagged(_MEMBER_OF, series.key):
        if member.data.tags.get(_PARENT) != run_id:
            client.log_batch(member.info.run_id, tags=_tags({_PARENT: run_id}))
    for replaced in earlier:
        if replaced.info.run_id != run_id:
            client.delete_run(replaced.info.run_id)
    return run_id


def _step_tag(step: int, label: str, shown: Stored) -> tuple[str, str]:
    """It names the step's result, and ends with a hash of its figures."""
    figures = digest(shown.result.scores, length=8)
    return f"{_STEP}{step}", f"{label}: {result_notes.scope(shown.result)} [{figures}]"


def _milliseconds(shown: Stored) -> int:
    return int(shown.result.completed.timestamp() * 1000)


def _metrics(values: dict[str, float], timestamp: int, step: int) -> list[Metric]:
    return [Metric(name, value, timestamp, step) for name, value in values.items()]


def _tags(tags: dict[str, str]) -> list[RunTag]:
    return [RunTag(*pair) for pair in tags.items()]
