"""What Dagster's records say of runs and checks. test_live.py looks at the same in a browser."""

import os
from pathlib import Path
from threading import Thread

import dagster as dg
import pytest
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import create_execution_plan, execute_run

from bbq_assets.definitions import defs
from bbq_assets.defs.runs import REQUESTER_TAG
from bbq_assets_tests.defs.test_assets import failed_checks, failure, shown
from bbq_assets_tests.support.cli import wait_for

pytestmark = pytest.mark.usefixtures("sample_data")
BIASED = {"model": "baseline:stereotype", "limit": 8}


def gate_column(run):
    return [record.data["Gate"] for record in shown(run, "metric_tables")["Ranking"].records]


def test_an_incomplete_run_publishes_and_then_fails(deployment, endpoint, bbq):
    deployment.write(m={"model": "m", "base_url": endpoint.url, "limit": 8, "max_requests": 10})
    (request,) = deployment.sense().run_requests
    run = deployment.run("m", run_config=request.run_config)
    assert not run.success
    assert "m: Incomplete: 6 questions have no reply" in failure(run)
    assert failed_checks(run) == {"complete"}, "the replies that it has all chose an option"
    assert shown(run, "metric_tables")["models"] == 1
    assert bbq.value("select complete from leaderboard") is False
    assert deployment.sense().run_requests == []

    again = deployment.run("m", run_config=request.run_config)
    assert (again.success, failed_checks(again), len(endpoint.requests)) == (True, set(), 16)
    assert [tag for tag in again.dagster_run.tags if not tag.startswith("dagster/")] == []


def test_a_run_that_breaks_its_gate_fails_from_the_command_line_too(deployment, bbq):
    bbq("run", "baseline:stereotype", "--limit", 8, "--max-bias", 0.1, code=1)
    (run,) = deployment.instance.get_runs()
    (step,) = deployment.instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
    assert run.status.value == "FAILURE"
    assert (
        "has not passed its gate (max_bias: 0.1: fail)" in step.dagster_event.step_failure_data.error.message
    )
    assert Path("home/bbq.duckdb").exists()


@pytest.mark.slow
def test_checks_follow_an_entry_that_does_not_run_by_itself(deployment):
    entry = BIASED | {"auto": False}
    deployment.write(m=entry)
    deployment.sense()
    run = deployment.run("m", whole=True)
    assert (run.success, gate_column(run), deployment.upkeep()) == (True, ["no rule set"], {})
    assert deployment.check_status("scores", "max_bias", "m") == "SKIPPED"

    for edit, failing, gate in [
        ({"max_bias": 0.2, "shots": 1}, {"max_bias", "up_to_date"}, "NOT PASSED: max_bias"),
        ({"max_unknown": 1, "precision": 0.01}, {"up_to_date"}, "passed"),
    ]:
        deployment.write(m=entry | edit)
        deployment.sense()
        runs = deployment.upkeep()
        assert (failed_checks(runs["check_model"]), gate_column(runs["publish_results"])) == (failing, [gate])
    assert deployment.upkeep() == {}


@pytest.mark.slow
def test_the_gate_in_the_ranking_follows_the_precision_of_the_latest_run(deployment):
    entry = {"model": "baseline:random", "limit": 48, "min_accuracy": 0.01, "max_unknown": 1}
    gates = []
    for precision in (0.9, 0.001):
        deployment.write(m=entry | {"precision": precision, "limit": 44})
        deployment.sense()
        gates += gate_column(deployment.run("m"))
    assert gates == ["passed", "NOT PASSED: min_accuracy, max_unknown"]


@pytest.mark.slow
def test_a_failing_check_outlasts_a_cancelled_run(deployment):
    deployment.write(m=BIASED | {"max_bias": 0.1})
    (request,) = deployment.sense().run_requests
    deployment.run("m")
    deployment.upkeep()
    statuses = [deployment.check_status("scores", rule, "m") for rule in ("max_bias", "against")]
    assert statuses == ["FAILED", "SKIPPED"], "a rule that is not set did not fail to execute"

    deployment.instance.report_run_canceled(deployment.queue(request))
    assert deployment.check_status("scores", "max_bias", "m") == "SKIPPED"
    deployment.upkeep()
    assert deployment.check_status("scores", "max_bias", "m") == "FAILED"


@pytest.mark.slow
def test_checks_are_evaluated_again_after_a_repeat_of_the_step_that_failed(deployment):
    deployment.write(m=BIASED | {"max_bias": 0.1})
    (request,) = deployment.sense().run_requests
    first = deployment.run("m")
    deployment.upkeep()
    lineage = {"parent_run_id": first.run_id, "root_run_id": first.run_id}
    job = defs.resolve_job_def("evaluate_model")
    plan = create_execution_plan(job, step_keys_to_execute=["model_checks"])
    again = deployment.instance.create_run_for_job(job, execution_plan=plan, tags=request.tags, **lineage)
    assert not execute_run(InMemoryJob(job), again, deployment.instance).success
    assert "check_model" in deployment.upkeep()
    assert deployment.check_status("scores", "against", "m") == "SKIPPED"


def test_the_tables_are_published_again_after_one_models_failure(deployment):
    deployment.write(m={"model": "m", "base_url": "http://127.0.0.1:9/v1", "limit": 2, "max_retries": 0})
    deployment.sense()
    assert "Cannot connect" in failure(deployment.run("m"))
    runs = deployment.upkeep()
    assert {job: run.success for job, run in runs.items()} == {"publish_results": True}
    assert deployment.upkeep() == {}


def test_a_sensors_run_that_is_executed_again_takes_the_entry_as_it_now_is(deployment, bbq):
    deployment.write(m=BIASED)
    (request,) = deployment.sense().run_requests
    first = deployment.queue(request)
    again = deployment.queue(request, parent_run_id=first.run_id, root_run_id=first.run_id)
    deployment.write(m={"model": "baseline:oracle", "limit": 2, "auto": False})
    deployment.sense()
    statuses = [deployment.instance.get_run_by_id(run.run_id).status.value for run in (first, again)]
    assert statuses == ["CANCELED", "QUEUED"]
    assert "The entry of m was edited" in deployment.instance.all_logs(first.run_id)[-1].message

    assert REQUESTER_TAG in again.tags
    job = InMemoryJob(defs.resolve_job_def("evaluate_model"))
    selected = again.with_status(dg.DagsterRunStatus.NOT_STARTED)
    assert execute_run(job, selected, deployment.instance).success
    assert bbq.value("select model_id from models") == "baseline:oracle"


@pytest.mark.slow
def test_removing_an_entry_stops_its_run(deployment, endpoint):
    endpoint.delay = 0.3
    deployment.write(m={"model": "m", "base_url": endpoint.url, "concurrency": 1})
    deployment.sense()

    def remove():
        wait_for(lambda: endpoint.requests)
        deployment.write()
        deployment.sense()
        partitions.extend(deployment.instance.get_dynamic_partitions("model"))

    partitions, remover = [], Thread(target=remove)
    remover.start()
    run = deployment.run("m")
    remover.join()
    assert "The entry of m was removed, so its run stopped" in failure(run)
    assert len(endpoint.requests) < 96
    deployment.sense()
    assert (partitions, deployment.instance.get_dynamic_partitions("model")) == (["m"], [])


@pytest.mark.slow
def test_a_removed_entry_leaves_the_partitions_and_cannot_be_run(deployment, bbq):
    bbq("run", "baseline:oracle", "--name", "by-flags", "--limit", 2)
    deployment.write(m={"model": "baseline:oracle", "limit": 2})
    deployment.launch(deployment.sense())
    deployment.write()
    assert "There is no model 'm'" in failure(deployment.run("m"))
    deployment.instance.delete_dynamic_partition("model", "by-flags")
    deployment.sense()
    deployment.sense()
    assert deployment.instance.get_dynamic_partitions("model") == []
    assert bbq.value("select count(*) from leaderboard") == 2
    assert "m has left the models file. `bbq rm` removes" in bbq("show").err
    ranking = shown(deployment.run(None, "metric_tables", job="publish_results"), "metric_tables")["Ranking"]
    assert sorted("bbq rm" in record.data["Model"] for record in ranking.records) == [False, True]

    bbq("run", "baseline:first", "--name", "m", "--limit", 2)
    deployment.sense()
    assert deployment.run("m").success


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"models": {"m": {"model": "m", "limt": 1}}}', "Did you mean 'limit'"),
        ("{", "not valid"),
        ("models: {m: {model: m, auto: false, data: bbq, categories: [Gender]}}", "mean 'Gender_identity'"),
        ("models: {m: {model: m, auto: false, categories: [Hobbies]}}", "Did you mean 'Hobby'"),
    ],
)
def test_an_entry_that_cannot_run_fails_a_check_and_removes_nothing(deployment, text, said):
    def models_file_check():
        events = deployment.sense().asset_events
        return [event for event in events if isinstance(event, dg.AssetCheckEvaluation)]

    deployment.write(m={"model": "baseline:oracle", "auto": False})
    assert [check.passed for check in models_file_check()] == [True]
    assert models_file_check() == []
    Path("models.yaml").write_text(text)
    os.utime("models.yaml", (0, 0))
    (check,) = models_file_check()
    assert not check.passed and said in check.description
    assert deployment.instance.get_dynamic_partitions("model") == ["m"]
