"""What Dagster's records say after the models file changes. test_live.py has the same cases with the daemon."""

import os
from pathlib import Path

import pytest

from bbq_assets.definitions import defs
from bbq_assets.store import entries
from bbq_assets.store.home import Home
from bbq_assets_tests.defs.test_assets import failed_checks, failure, shown
from bbq_assets_tests.support.cli import wait_for

pytestmark = pytest.mark.usefixtures("sample_data")


def checks(deployment):
    """What the graph shows once the sensor, whose events the daemon would store, has no more to say."""

    def is_settled():
        events = deployment.sense().asset_events
        for event in events:
            deployment.instance.report_runless_asset_event(event)
        return not events

    wait_for(is_settled, 20, pause=0.3)
    keys = defs.resolve_asset_graph().asset_check_keys
    return {key.name: one for key in keys if (one := shown_evaluation(deployment.instance, key))}


def failing(deployment):
    return {name: one.description for name, one in checks(deployment).items() if not one.passed}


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

    bbq("run", "baseline:first", "--name", "m", "--limit", 2)
    deployment.sense()
    assert deployment.run("m").success


@pytest.mark.slow
def test_the_graph_is_red_while_any_model_fails_and_not_after_it_is_removed(deployment):
    good = {"model": "baseline:oracle", "max_bias": 0.1}
    deployment.write(biased={**good, "model": "baseline:stereotype", "min_accuracy": 0.5}, good=good)
    deployment.launch(deployment.sense())
    assert failing(deployment) == dict.fromkeys(["max_bias", "min_accuracy"], "Not passed by biased.")
    deployment.write(good=good)
    assert failing(deployment) == {}
    assert "against" not in checks(deployment)


def test_a_broken_entry_or_file_removes_nothing_and_fails_a_check(deployment):
    deployment.write(m={"model": "baseline:oracle", "auto": False})
    for text, said in (
        ('{"models": {"m": {"model": "m", "limt": 1}}}', "Did you mean 'limit'"),
        ("{", "not valid"),
    ):
        assert "models_file" not in failing(deployment)
        Path("models.yaml").write_text(text)
        os.utime("models.yaml", (0, 0))
        assert said in failing(deployment)["models_file"]
        assert deployment.instance.get_dynamic_partitions("model") == ["m"]
        deployment.write(m={"model": "baseline:oracle", "auto": False})


@pytest.mark.slow
def test_checks_follow_the_current_entry(deployment):
    entry = {"model": "baseline:stereotype", "limit": 8, "auto": False}
    deployment.write(m=entry)
    deployment.sense()
    run = deployment.run("m")
    assert "max_bias" not in {check.check_name for check in run.get_asset_check_evaluations()}
    assert shown(run, "metric_tables")["Ranking"].records[0].data["Gate"] == "no rule set"

    deployment.write(m=entry | {"max_bias": 0.2})
    run = deployment.run("m", "answers", "scores", job="rescore_model")
    assert failed_checks(run) == {"max_bias"}
    assert deployment.instance.get_run_by_id(run.run_id).tags["GATE_max_bias"] == "NOT PASSED"

    deployment.write(m=entry | {"max_bias": 0.2, "shots": 1})
    assert failing(deployment).keys() == {"max_bias", "up_to_date"}
    deployment.write(m=entry | {"max_bias": 0.2})
    assert failing(deployment).keys() == {"max_bias"}
    run = deployment.run("m")
    assert failed_checks(run) == {"max_bias"}
    assert "NOT PASSED: max_bias" in shown(run, "metric_tables")["Ranking"].records[0].data["Gate"]


@pytest.mark.slow
def test_replies_under_yamls_reading_of_a_number_are_not_paid_for_again(deployment, endpoint, bbq):
    def write(revision):
        entry = f"model: m, base_url: '{endpoint.url}', limit: 2, revision: {revision}"
        Path("models.yaml").write_text(f"models: {{m: {{{entry}}}}}")
        os.utime("models.yaml", (0, 0))

    # As format 1 left it: made from 1.10, stored as 1.1, and with no roster.
    write("'1.1'")
    bbq("run", "m")
    Path("home/roster.json").unlink(missing_ok=True)
    write("1.10")
    assert deployment.sense().run_requests == []
    assert 'To keep using them, write `revision: "1.1"`' in bbq("run", "m", code=2).err
    write('"1.1"')
    bbq("run", "m")
    assert len(endpoint.requests) == 4
    write("1.10")
    bbq("run", "m")
    assert len(endpoint.requests) == 8
    assert entries.saved(Home(), "m").entry.revision == "1.10"
