"""What Dagster's records say after the models file changes. test_live.py has the same cases with the daemon."""

import os
from pathlib import Path

import dagster as dg
import pytest

from bbq_assets.defs.internals import latest_check
from bbq_assets.pipeline import entries
from bbq_assets.store.home import Home
from bbq_assets_tests.defs.test_assets import failed_checks, failure, shown

pytestmark = pytest.mark.usefixtures("sample_data")


def checks(tick):
    evaluations = (event for event in tick.asset_events if isinstance(event, dg.AssetCheckEvaluation))
    return {one.check_name: one for one in evaluations}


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


def test_the_checks_of_a_removed_entry_do_not_stay_red(deployment):
    good = {"model": "baseline:oracle", "limit": 8}
    deployment.write(good=good, biased={**good, "model": "baseline:stereotype", "max_bias": 0.1})
    deployment.launch(deployment.sense())
    deployment.write(good=good)
    deployment.sense()
    names = [("completions", "complete"), ("answers", "answer_rate"), ("scores", "max_bias")]
    last = [
        latest_check(deployment.instance, dg.AssetCheckKey(dg.AssetKey(asset), name)) for asset, name in names
    ]
    assert [(one.partition, one.passed) for one in last] == [("good", True), ("good", True), ("biased", True)]


def test_a_broken_entry_or_file_removes_nothing_and_fails_a_check(deployment):
    deployment.write(m={"model": "baseline:oracle", "auto": False})
    assert checks(deployment.sense())["models_file"].passed
    for text, said in (
        ('{"models": {"m": {"model": "m", "limt": 1}}}', "Did you mean 'limit'"),
        ("{", "not valid"),
    ):
        Path("models.yaml").write_text(text)
        os.utime("models.yaml", (0, 0))
        check = checks(deployment.sense())["models_file"]
        assert (check.passed, said in check.description) == (False, True)
        assert deployment.instance.get_dynamic_partitions("model") == ["m"]
    deployment.instance.report_runless_asset_event(check)
    assert checks(deployment.sense()) == {}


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
    found = checks(deployment.sense())
    assert [(found[name].passed, found[name].partition) for name in ("max_bias", "up_to_date")] == [
        (False, "m")
    ] * 2
    assert "another shots" in found["up_to_date"].description
    run = deployment.run("m")
    assert failed_checks(run) == {"max_bias"}
    assert "FAILED" in shown(run, "metric_tables")["Ranking"].records[0].data["Gate"]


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
