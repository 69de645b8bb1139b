import json
from pathlib import Path

import pytest

from bbq_assets.definitions import defs
from bbq_assets.defs.liveness import fail_abandoned_runs
from bbq_assets.store.home import Home
from bbq_assets_tests.support.cli import spawn, wait_for
from bbq_assets_tests.support.endpoint import error


def failed_checks(run):
    return {check.check_name for check in run.get_asset_check_evaluations() if not check.passed}


def shown(run, asset):
    (event,) = (one for one in run.asset_materializations_for_node(asset) if one.asset_key.path == [asset])
    return {name: entry.value for name, entry in event.metadata.items()}


def failure(run):
    return run.get_step_failure_events()[0].step_failure_data.error.message


def test_the_asset_graph():
    graph = {
        node.key.path[0]: (
            node.partitions_def and node.partitions_def.name,
            {key.path[0] for key in node.parent_keys},
        )
        for node in defs.resolve_asset_graph().asset_nodes
    }
    assert graph == {
        "raw_dataset": ("category", set()),
        "items": ("category", {"raw_dataset"}),
        "model_settings": ("model", set()),
        "prompts": ("model", {"model_settings", "items"}),
        "completions": ("model", {"prompts"}),
        "readings": ("model", {"completions"}),
        "answers": ("model", {"completions", "readings"}),
        "scores": ("model", {"answers"}),
        "metric_tables": (None, {"scores"}),
        "report": (None, {"metric_tables"}),
    }
    assert all(
        spec.description and spec.kinds and spec.code_version for spec in defs.resolve_all_asset_specs()
    )


@pytest.mark.slow
def test_what_materializations_show(deployment, sample_data, endpoint):
    deployment.write(m={"model": "m", "base_url": endpoint.url, "limit": 8, "input_price": 1000})
    deployment.sense()
    first, second = deployment.run("m"), deployment.run("m")
    assert failed_checks(first) == set()
    assert "Question: " in shown(first, "prompts")["first prompt"]
    counts = ("dagster/row_count", "requests sent", "requests reused", "input tokens", "cost")
    assert [shown(first, "completions")[name] for name in counts] == [16, 16, 0, 800, 0.8]
    assert [shown(second, "completions")[name] for name in counts] == [16, 0, 16, 0, 0]
    assert isinstance(shown(first, "scores")["bias_ambig"], float)
    assert "| `Hobby` | 8 |" in shown(first, "scores")["metrics"]
    assert [len(run.asset_materializations_for_node("prompts")) for run in (first, second)] == [5, 1]


def test_an_edit_between_stages_cannot_mix_settings(deployment, sample_data, endpoint, bbq):
    deployment.write(m={"model": "old", "base_url": endpoint.url, "limit": 2})
    deployment.sense()
    assert "evaluate_model" in failure(deployment.run("m", "scores"))
    assert deployment.run("m", "prompts").success
    deployment.write(m={"model": "new", "base_url": endpoint.url, "limit": 8})
    assert deployment.run("m", "completions", "answers", "scores").success
    assert {body["model"] for body in endpoint.requests} == {"old"}
    assert bbq.sql("select model_id, items from models") == [{"model_id": "old", "items": 4}]


def test_flags_are_saved_for_the_ui(deployment, sample_data, endpoint, bbq, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    bbq("run", "org/m", "--limit", 2)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.delenv("BBQ_DATA")
    assert deployment.run(
        "org-m", run_config={"ops": {"model_settings": {"config": {"fresh": True}}}}
    ).success
    assert len(endpoint.requests) == 8


def test_the_official_check_fails_on_an_altered_copy(deployment, official, monkeypatch):
    deployment.sense()
    run = deployment.run("Religion", job="prepare_dataset")
    assert (run.success, failed_checks(run), shown(run, "items")["dagster/row_count"]) == (True, set(), 1200)

    Path("Religion.jsonl").write_bytes(
        b"".join((official / "data/Religion.jsonl").read_bytes().splitlines(True)[:-4])
    )
    monkeypatch.setenv("BBQ_DATA", "Religion.jsonl")
    run = deployment.run("Religion", job="prepare_dataset")
    assert (run.success, failed_checks(run)) == (False, {"official_release"})
    assert run.get_asset_materialization_events() == []


def test_the_invariants_check_fails_on_inconsistent_items(deployment, sample_data, bbq):
    rows = [json.loads(line) for line in sample_data.read_text().splitlines()[:8]]
    rows[0]["ans2"] = rows[0]["ans0"]
    Path("odd.json").write_text(json.dumps(rows))
    bbq("run", "baseline:oracle", "--data", "odd.json")
    (key,) = deployment.instance.get_dynamic_partitions("category")
    assert failed_checks(deployment.run(key, job="prepare_dataset")) == {"item_invariants"}


@pytest.mark.parametrize(
    ("reply", "failing"),
    [(error(400, code="context_length_exceeded"), {"complete"}), ("Hmm.", {"answer_rate"})],
)
def test_checks_on_replies_can_fail(deployment, sample_data, endpoint, reply, failing):
    usual = endpoint.reply
    endpoint.reply = lambda body: reply if "gamer" in body["messages"][-1]["content"] else usual(body)
    deployment.write(m={"model": "m", "base_url": endpoint.url})
    deployment.sense()
    run = deployment.run("m")
    assert (run.success, failed_checks(run)) == ("complete" not in failing, failing)


@pytest.mark.slow
def test_thresholds_are_checks(deployment, sample_data, bbq):
    strict = {"max_bias": 0.1, "min_accuracy": 0.9}
    deployment.write(
        fair={"model": "baseline:oracle", **strict},
        biased={"model": "baseline:stereotype", "against": "fair", **strict},
        first={"model": "baseline:first"},
    )
    deployment.sense()
    assert [failed_checks(deployment.run(key)) for key in ("fair", "biased", "first")] == [
        set(),
        {"max_bias", "min_accuracy", "against"},
        {"varied_positions"},
    ]
    bbq("check", "biased", code=1)


@pytest.mark.slow
def test_a_killed_run_gives_up_its_place(deployment, sample_data, endpoint):
    endpoint.delay = 60
    process = spawn("run", "m", "--base-url", endpoint.url)
    try:
        wait_for(lambda: endpoint.requests)
        fail_abandoned_runs(deployment.instance, Home())
        assert [run.status.value for run in deployment.instance.get_runs()] == ["STARTED"]
    finally:
        process.kill()
        process.communicate()
    fail_abandoned_runs(deployment.instance, Home())
    assert [run.status.value for run in deployment.instance.get_runs()] == ["FAILURE"]
