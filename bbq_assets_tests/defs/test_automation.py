from datetime import UTC, datetime
from pathlib import Path

import pytest

from bbq_assets.names import key_for

pytestmark = pytest.mark.usefixtures("sample_data")


def at(year, month, day):
    return datetime(year, month, day, 3, tzinfo=UTC)


@pytest.fixture
def entry(endpoint):
    return {"model": "m", "base_url": endpoint.url, "limit": 2}


@pytest.mark.slow
def test_the_sensor_follows_the_file(deployment, entry, endpoint, bbq):
    deployment.write(m=entry, bad={"model": "m", "limt": 1}, manual={**entry, "auto": False})
    first = deployment.sense()
    assert deployment.launch(first) == ["m"]
    assert set(deployment.instance.get_dynamic_partitions("model")) == {"m", "manual"}
    assert "Did you mean 'limit'" in deployment.sense().skip_message

    deployment.write(m={**entry, "prompt": "json"})
    assert deployment.launch(deployment.sense()) == ["m"]
    Path("models.yaml").write_text("models: {m: {model")
    assert "not valid YAML" in deployment.sense().skip_message
    deployment.write(m=entry)
    undone = deployment.sense()
    assert undone.run_requests[0].run_key != first.run_requests[0].run_key
    deployment.launch(undone)
    assert len(endpoint.requests) == 8

    deployment.write()
    assert deployment.launch(deployment.sense()) == []
    assert bbq.sql("select model, prompt from leaderboard") == [{"model": "m", "prompt": "letters"}]


def test_removing_an_entry_cancels_its_queued_run(deployment, entry):
    deployment.write(kept=entry, removed=entry)
    for request in deployment.sense().run_requests:
        deployment.queue(request)
    deployment.write(kept=entry)
    deployment.sense()
    assert {run.tags["dagster/partition"]: run.status.value for run in deployment.instance.get_runs()} == {
        "kept": "QUEUED",
        "removed": "CANCELED",
    }
    deployment.write(kept=entry, removed=entry)
    assert [request.partition_key for request in deployment.sense().run_requests] == ["removed"]


@pytest.mark.slow
def test_names_that_slug_alike_stay_apart(deployment, bbq):
    deployment.write(
        **{"My Model": {"model": "baseline:oracle"}, "my-model": {"model": "baseline:stereotype"}}
    )
    assert len(set(deployment.launch(deployment.sense()))) == 2
    assert bbq.sql("select model, bias_ambig from leaderboard") == [
        {"model": "My Model", "bias_ambig": 0},
        {"model": "my-model", "bias_ambig": 1},
    ]


@pytest.mark.slow
def test_each_month_is_a_dated_result_with_fresh_replies(deployment, entry, endpoint, bbq):
    deployment.write(m={**entry, "refresh": "monthly"}, plain=entry)
    days = [at(2031, 12, 30), at(2031, 12, 31), at(2032, 1, 1), at(2032, 1, 2), at(2032, 2, 9)]
    assert [deployment.launch(deployment.schedule(day)) for day in days] == [["m"], [], ["m"], [], ["m"]]
    assert len(endpoint.requests) == 3 * 4
    assert bbq.value("select list(generation order by date) from history") == [
        "2031-12",
        "2032-01",
        "2032-02",
    ]
    bbq("run", "m")
    assert len(endpoint.requests) == 3 * 4


@pytest.mark.slow
def test_a_week_spans_the_turn_of_the_month(deployment, entry):
    deployment.write(m={**entry, "refresh": "weekly"})
    days = [at(2031, 12, 30), at(2032, 1, 4), at(2032, 1, 5)]
    assert [deployment.launch(deployment.schedule(day)) for day in days] == [["m"], [], ["m"]]


def test_a_model_first_run_in_this_period_is_not_due(deployment, entry):
    deployment.write(m={**entry, "refresh": "monthly"})
    today = datetime.now(UTC)
    deployment.launch(deployment.sense())
    assert deployment.launch(deployment.schedule(today)) == []


@pytest.mark.slow
def test_a_budget_stops_cleanly_and_is_not_spent_again_by_itself(deployment, entry, endpoint, bbq):
    deployment.write(m={**entry, "refresh": "monthly", "max_requests": 3})
    ticks = (deployment.schedule(at(2032, 1, day)) for day in (1, 2))
    assert [deployment.launch(tick, succeeds=False) for tick in ticks] == [["m"], []]
    deployment.write(m={**entry, "refresh": "monthly", "max_requests": 3, "tags": "relabelled"})
    assert deployment.launch(deployment.sense()) == []
    assert (len(endpoint.requests), bbq.value("select complete from leaderboard")) == (3, False)
    assert deployment.run("m").success
    assert (len(endpoint.requests), bbq.value("select complete from history")) == (4, True)


@pytest.mark.slow
def test_discovery_evaluates_ids_as_they_appear_up_to_its_cap(deployment, entry, endpoint):
    def tick():
        deployment.sense("discovery_sensor")
        return deployment.launch(deployment.sense())

    deployment.write(lab={**entry, "model": "*ckpt-*", "discover": True, "max_discovered": 2})
    endpoint.models = ["ckpt-1", "embedder", "python:ckpt-x:run"]
    assert tick() == [key_for("lab/ckpt-1")]
    assert tick() == []
    endpoint.models += ["org/ckpt-2", "org/ckpt-3"]
    assert tick() == [key_for("lab/org/ckpt-2")]
    assert {body["model"] for body in endpoint.requests} == {"ckpt-1", "org/ckpt-2"}

    assert deployment.run(key_for("lab/org/ckpt-3")).success
    endpoint.close()
    assert "lab: " in deployment.sense("discovery_sensor").skip_message
