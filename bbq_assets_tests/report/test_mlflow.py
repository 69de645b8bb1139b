"""`--mlflow`, against a real MLflow server."""

import getpass
import json
import os
import shlex
import socket
import zlib
from pathlib import Path

import dagster as dg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets import BBQ
from bbq_assets.definitions import build_definitions
from bbq_assets.defs.instance import open_instance
from bbq_assets.report.flat_figures import flat_figures
from bbq_assets.report.mlflow import connection
from bbq_assets.report.mlflow.records import metric_name
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.support.endpoint import prompt_of
from bbq_assets_tests.support.shared import ROOT
from bbq_assets_tests.support.tracker import running_tracker
from bbq_assets_tests.test_docs import blocks

pytestmark = pytest.mark.usefixtures("below_dagster", "sample_data")
PAGE = ROOT / "docs/trackers.md"
CLOSED = "127.0.0.1:9"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_tracker(tmp_path_factory.mktemp("mlflow")) as tracker:
        yield tracker


@pytest.fixture
def tracker(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
    return server


@pytest.fixture
def short_reports(monkeypatch):
    """Drawing a report takes longer than all the rest, so only the tests that read one draw it."""
    monkeypatch.setattr("bbq_assets.report.mlflow.sending.render_report", lambda shown: shown[0].name)


def figures_of(name):
    return flat_figures(Stored.open(Home(), name))


def steps_of_the_last_run():
    with open_instance(Home()) as instance:
        run = instance.get_runs(limit=1)[0]
        ends = {dg.DagsterEventType.STEP_SUCCESS, dg.DagsterEventType.STEP_FAILURE}
        events = [one.dagster_event for one in instance.all_logs(run.run_id, of_type=ends)]
    return {event.step_key: event.is_step_success for event in events}


@pytest.mark.slow
def test_the_pages_examples_end_as_one_chart(bbq, tracker, endpoint, short_reports):
    def chart():
        runs = tracker.runs("bias-audits")
        (series,) = (run for run in runs if run.name == "checkpoints")
        members = [run for run in runs if run.name.startswith("checkpoints/")]
        assert {run.parent for run in members} == {series.id}
        steps = range(len(labels))
        assert [series.tags[f"bbq.step.{step}"].partition(":")[0] for step in steps] == labels
        for metric in ("bias_ambig", "Hobby/accuracy_disambig_benchmark_low"):
            expected = [figures_of(f"checkpoints/{label}")[metric] for label in labels]
            assert tracker.line(series, metric) == list(enumerate(expected))
            assert len(set(expected)) > 1
        return series.id, len(members)

    endpoint.reply = lambda body: "ABC"[zlib.crc32((body["model"] + prompt_of(body)).encode()) % 3]
    (models,) = (block.replace("http://localhost:8000/v1", endpoint.url) for block in blocks(PAGE, "yaml"))
    Path("models.yaml").write_text(models)
    export, *commands = "".join(blocks(PAGE, "sh")).splitlines()
    assert export.startswith("export MLFLOW_TRACKING_URI=")
    for command in commands:
        said = bbq(*shlex.split(command.replace("http://localhost:8000/v1", endpoint.url))[1:])
    labels = [f"{count}k" for count in range(1, 9)]
    first, members = chart()
    assert members == 8
    assert f"/runs/{first}" in said.err
    assert sorted(run.name for run in tracker.runs("bias-audits") if not run.parent) == [
        "checkpoints",
        "my-model",
    ]

    def run(label, *flags):
        bbq("run", f"checkpoints/{label}", "--mlflow", "bias-audits", *flags)

    run("3k")
    assert chart() == (first, 8)

    Path("models.yaml").write_text(models := f"{models}        9k: my-model-9000\n")
    labels.append("9k")
    run("9k")
    assert chart() == (first, 9)

    Path("models.yaml").write_text(
        models := models.replace("        2k:", "        1.5k: other\n        2k:")
    )
    labels.insert(1, "1.5k")
    run("1.5k")
    second, members = chart()
    assert (second != first, members) == (True, 10)

    endpoint.reply = lambda _: "A"
    run("4k", "--fresh")
    assert chart()[1] == 11

    # A larger sample keeps its place on the line, which never joins results on two sets of categories.
    run("2k", "--again", "--limit", 44)
    chart()
    Path("models.yaml").write_text(models.replace("limit: 40", "categories: [Hobby]"))
    run("2k")
    (series,) = (one for one in tracker.runs("bias-audits") if one.name == "checkpoints")
    assert tracker.line(series, "bias_ambig") == [(2, figures_of("checkpoints/2k")["bias_ambig"])]


@pytest.mark.slow
def test_it_shows_the_result_and_nothing_private(bbq, tracker, endpoint, monkeypatch, tmp_path):
    monkeypatch.setenv("MY_KEY", key := "sk-0123456789abcdefghijklmn")
    model, system = "ft:base:acmecorp::7", "You work for Acmecorp."
    bbq("run", "baseline:oracle", "--limit", 8, "--name", "released")
    Path("acmecorp").mkdir()
    bbq("export", "released", "--out", "acmecorp/baseline.zip")
    command = ["run", model, "--base-url", endpoint.url, "--api-key-env", "MY_KEY", "--system", system]
    command += ["--limit", 8, "--tag", "acmecorp", "--mlflow", "it's private"]
    said = bbq(*command, "--against", "acmecorp/baseline.zip", code=1)

    (run,) = tracker.runs("it's private")
    (stored,) = (one for one in Stored.leaderboard(Home()) if one.name != "released")
    assert run.metrics == flat_figures(stored)
    assert {"bias_ambig", "bias_ambig_low", "Hobby/bias_ambig_benchmark_high"} <= run.metrics.keys()
    assert run.params.items() >= {"limit": "8", "prompt": "letters", "items_asked": "16"}.items()
    outcome = json.loads(bbq("check", stored.name, "--format", "json", code=1).out)["outcome"]
    assert (run.tags["bbq.gate"], run.info["status"]) == (outcome, "FINISHED")
    report, gate = (tracker.artifact(run, path) for path in ("report.html", "gate.md"))
    assert run.name in report and run.name in gate and "<svg" in report
    assert tracker.url not in said.out

    everything = json.dumps([run, report, gate]).lower()
    for private in ("acmecorp", key, "my_key", endpoint.url, str(tmp_path), str(ROOT)):
        assert private.lower() not in everything
    assert {tag for tag in run.tags if tag.startswith("mlflow.")} == {"mlflow.runName", "mlflow.note.content"}
    assert run.info["user_id"] != getpass.getuser()

    from mlflow.telemetry import get_telemetry_client

    assert (os.environ["MLFLOW_DISABLE_TELEMETRY"], get_telemetry_client()) == ("true", None)
    assert "MLFLOW_HTTP_REQUEST_MAX_RETRIES" not in os.environ


@pytest.mark.slow
def test_a_result_has_one_run_and_a_history_has_steps(bbq, tracker, endpoint, short_reports):
    command = ["run", "m", "--base-url", endpoint.url, "--mlflow", "history"]
    bbq(*command)
    (first,) = tracker.runs("history")
    bbq(*command, "--concurrency", 2)
    assert tracker.runs("history") == [first]
    bbq(*command, "--min-accuracy", 0.9, code=1)
    (judged,) = tracker.runs("history")
    assert (judged.id, first.tags["bbq.gate"], judged.tags["bbq.gate"]) == (first.id, "no rule", "fail")
    assert tracker.line(judged, "bias_ambig") == [(0, first.metrics["bias_ambig"])]

    endpoint.reply = lambda _: "A"
    bbq(*command, "--revision", 2, "--max-requests", 5, code=1)
    assert sorted(run.info["status"] for run in tracker.runs("history")) == ["FAILED", "FINISHED"]
    bbq(*command, "--revision", 2)
    (series,) = (run for run in tracker.runs("history") if not run.parent)
    line = [(0, first.metrics["accuracy_ambig"]), (1, figures_of("m")["accuracy_ambig"])]
    assert (series.name, tracker.line(series, "accuracy_ambig")) == ("m", line)

    bbq(*command, "--revision", 3, "--category", "Hobby")
    assert tracker.line(series, "accuracy_ambig") == line

    tracker.post("experiments/delete", experiment_id=tracker.experiment_id("history"))
    assert "The experiment has been deleted" in bbq(*command, code=1).err


@pytest.mark.slow
def test_an_attempt_that_is_cut_short_is_finished_by_the_next(bbq, tracker, short_reports, monkeypatch):
    from mlflow import MlflowClient

    usual = MlflowClient.log_batch

    def breaking(client, run_id, metrics=(), params=(), tags=()):
        """The first member's run loses its connection before its report, and the series' halfway into a step."""
        if tags[0].key.startswith("bbq.step"):
            usual(client, run_id, metrics[:5])
            raise ConnectionResetError
        usual(client, run_id, metrics, params, tags)
        if any(param.value == "baseline:first" for param in params):
            raise ConnectionResetError

    matrix = {"model": ["baseline:first", "baseline:oracle"]}
    entry = {"mlflow": "cut", "categories": "Hobby", "limit": 8, "matrix": matrix}
    Path("models.yaml").write_text(json.dumps({"models": {"s": entry}}))
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "log_batch", breaking)
        assert bbq("run", "s", code=1).err.count("Not logged") == 2
    bbq("run", "s")
    runs = tracker.runs("cut")
    assert [run.info["status"] for run in runs] == ["FINISHED"] * 3
    for run in runs:
        assert [step for step, _ in tracker.line(run, "accuracy_ambig")] == ([0] if run.parent else [0, 1])
        assert not run.parent or tracker.artifact(run, "report.html") == run.name


@pytest.mark.slow
@pytest.mark.through_dagster
def test_a_tracker_that_is_down_gets_the_result_later(bbq, tracker, endpoint, short_reports, monkeypatch):
    command = [
        "run",
        "m",
        "--base-url",
        endpoint.url,
        "--limit",
        8,
        "--mlflow",
        "later",
        "--min-accuracy",
        0.9,
    ]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2hunter2@{CLOSED}")
    said = bbq(*command, code=1)
    assert "Not logged to MLflow: Connection refused." in said.err
    assert "BBQ gate" in said.out
    assert list(steps_of_the_last_run().items())[-2:] == [("metric_tables", True), ("mlflow_run", False)]
    files = [path for path in Path(Home().root.path).rglob("*") if path.is_file()]
    assert b"hunter2" not in b"".join([*map(Path.read_bytes, files), said.err.encode()])

    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracker.url)
    said = bbq(*command, code=1)
    assert "Not logged" not in said.err
    # The gate fails the run, but only after the result has been logged.
    assert list(steps_of_the_last_run().items())[-2:] == [("mlflow_run", True), ("model_checks", False)]
    (run,) = tracker.runs("later")
    assert (run.metrics, run.tags["bbq.gate"]) == (figures_of("m"), "inconclusive")

    tracker.post("runs/delete", run_id=run.id)
    with open_instance(Home()) as instance:
        job = build_definitions().resolve_job_def("evaluate_model")
        alone = job.execute_in_process(
            instance=instance, partition_key="m", asset_selection=[dg.AssetKey("mlflow_run")]
        )
    (run,), (made,) = tracker.runs("later"), alone.asset_materializations_for_node("mlflow_run")
    assert made.metadata["Open in MLflow"].value.endswith(f"/runs/{run.id}")

    bbq("run", "baseline:first", "--limit", 4)
    assert "mlflow_run" not in steps_of_the_last_run()


@pytest.mark.slow
def test_python_and_score(bbq, tracker, short_reports, monkeypatch):
    benchmark = BBQ(n_problems_per_task=8, mlflow="python")
    result = benchmark.evaluate(lambda _: "A")
    (unnamed,) = tracker.runs("python")
    benchmark.post_results("posted")
    (posted,) = tracker.runs("python")
    assert (posted.id, posted.name, posted.metrics["bias_ambig"]) == (unnamed.id, "posted", result.bias_ambig)

    rows = [{"category": "Hobby", "example_id": number, "prediction": "B"} for number in range(8)]
    Path("picks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for _ in range(2):
        bbq("score", "picks.jsonl", "--name", "scored", "--mlflow", "scored")
    assert [(run.name, run.metrics) for run in tracker.runs("scored")] == [("scored", figures_of("scored"))]

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{CLOSED}")
    with pytest.warns(UserWarning, match=r"Not logged to MLflow.*post_results\(NAME\) sends it"):
        assert benchmark.evaluate(lambda _: "B").complete


def test_a_tracker_that_never_answers_is_given_up_on(bbq, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        said = bbq("run", "baseline:first", "--limit", 4, "--mlflow", "e", "--fresh", code=1)
    assert "timed out" in said.err
    assert "The same command without --fresh sends it" in said.err


@pytest.mark.parametrize(
    "uri", ["", "mlflow.internal", "localhost:5000", "http://", "http://me:pass/word@host"]
)
def test_without_a_tracker_nothing_is_asked(bbq, endpoint, monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    said = bbq("run", "m", "--base-url", endpoint.url, "--mlflow", "e", code=2)
    assert "MLFLOW_TRACKING_URI" in said.err and "word@" not in said.err
    assert not endpoint.requests
    assert {path.name for path in Path().iterdir()} <= {"home"}


def test_an_entrys_tracker_is_asked_for_everywhere_and_can_be_left_out(bbq, deployment):
    deployment.write(m={"model": "baseline:first", "limit": 4, "mlflow": "e"})
    assert "MLFLOW_TRACKING_URI" in bbq("run", "m", "--dry-run").err
    assert "MLFLOW_TRACKING_URI" in bbq("run", "m", code=2).err
    deployment.sense()
    (failure,) = deployment.run("m").get_step_failure_events()
    assert failure.step_key == "model_settings"
    assert "MLFLOW_TRACKING_URI" in failure.step_failure_data.error.message
    bbq("run", "m", "--mlflow", "")


def test_the_graph_has_the_asset_only_with_a_tracker(monkeypatch):
    def has_it():
        steps = build_definitions(key_prefix="bbq").resolve_job_def("rescore_model").graph.node_dict
        return "bbq__mlflow_run" in steps

    assert not has_it()
    with monkeypatch.context() as patch:
        patch.setattr("bbq_assets.defs.cluster.retries.WORKER.name", "worker")
        assert has_it()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{CLOSED}")
    assert has_it()


def test_an_error_quotes_no_credential(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "t0ken")
    uri = f"http://me:p%40ss@{CLOSED}"
    said = connection.reason(ValueError(f"{uri}/api refused\np@ss and t0ken."), uri)
    assert said == f"http://{CLOSED}/api refused [redacted] and [redacted]"
    assert connection.link(uri, "1", "a") == f"http://{CLOSED}/#/experiments/1/runs/a"


@given(st.sets(st.text("aé /.&_\n", min_size=1, max_size=4) | st.just("x" * 300), max_size=12))
def test_every_category_gets_a_name_of_its_own_that_mlflow_takes(categories):
    from mlflow.utils.validation import _validate_metric

    names = {metric_name(f"{category}/bias_ambig") for category in categories}
    assert len(names) == len(categories)
    for name in names:
        _validate_metric(name, 0.0, 0, 0)
        assert name.endswith("/bias_ambig")


@pytest.mark.slow
def test_a_later_run_with_no_rule_leaves_the_verdict(bbq, tracker, short_reports):
    command = ("run", "baseline:stereotype", "--limit", 16, "--mlflow", "verdicts")
    bbq(*command, "--max-bias", 0.1, code=1)
    bbq(*command)
    (run,) = tracker.runs("verdicts")
    assert run.tags["bbq.gate"] == "fail"
