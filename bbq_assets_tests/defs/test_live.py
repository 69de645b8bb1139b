"""The real webserver and daemon, started by `bbq ui` in an empty folder."""

import json
import re
import sys
import time
from pathlib import Path
from urllib.request import urlopen

import dagster as dg
import pytest

from bbq_assets.defs.instance import open_instance
from bbq_assets.store.home import Home
from bbq_assets_tests.support.browser import open_page
from bbq_assets_tests.support.cli import wait_for
from bbq_assets_tests.support.dagster_ui import EVALUATION, running_ui
from bbq_assets_tests.support.shared import ROOT

pytestmark = pytest.mark.slow


def write_models(endpoint, limit, **models):
    defaults = {"base_url": endpoint.url, "limit": limit}
    Path("models.yaml").write_text(json.dumps({"defaults": defaults, "models": models}))


def choose_partitions(page, ui):
    page.set_default_timeout(120_000)
    page.goto(f"{ui.url}/locations/bbq_assets.definitions/jobs/evaluate_model")
    page.get_by_role("button", name=re.compile("Materialize all")).click()
    # Dagster warns that `items` has not been materialized in full. Each run fetches what it needs.
    page.get_by_role("button", name="Confirm").click()


def test_a_backfill_of_three_models_ends_with_a_fresh_graph(sample_data, endpoint, bbq, monkeypatch):
    Path(".env").write_text(f"BBQ_HOME=elsewhere\nBBQ_DATA={sample_data}\n")
    monkeypatch.delenv("BBQ_DATA")
    manual = {name: {"model": name, "auto": False} for name in "abc"}
    write_models(endpoint, 8, **manual)
    with running_ui() as ui:
        wait_for(lambda: ui.checks("model_settings") == {"models_file": "SUCCEEDED"}, pause=1)
        with open_page(viewport={"width": 3000, "height": 1000}) as page:
            choose_partitions(page, ui)
            page.get_by_role("button", name="All", exact=True).click()
            page.get_by_role("button", name="Launch backfill").click()
            page.get_by_text(re.compile("Created.*backfill|Backfill.*created", re.I)).wait_for()
            page.goto("about:blank")  # an open page polls the server, which slows the runs
            assert ui.wait_for_runs(3) == ["SUCCESS"] * 3
            assert len(endpoint.requests) == 3 * 16
            assert bbq.value("select list(model order by model) from leaderboard") == ["a", "b", "c"]

            def statuses():
                published = {ui.stale_status(asset, None) for asset in ("metric_tables", "report")}
                return published | {ui.stale_status(asset, name) for asset in EVALUATION for name in "abc"}

            wait_for(
                lambda: {run["status"] for run in ui.runs()} == {"SUCCESS"} and statuses() == {"FRESH"},
                pause=3,
            )
            page.goto(f"{ui.url}/locations/bbq_assets.definitions/asset-groups/published/lineage")
            page.get_by_text("Materialized", exact=True).nth(1).wait_for()
            assert page.get_by_text("Unsynced").count() == 0

        shown = ui.latest("report")
        assert list(shown)[:2] == ["Open the report", "Ranking"]
        with urlopen(shown["Open the report"]) as report:
            assert "<html" in report.read().decode()

        # The sensor starts a new entry by itself, and the run ends with its UI.
        endpoint.delay = 1
        write_models(endpoint, 48, slow={"model": "slow", "concurrency": 1})
        wait_for(lambda: len(endpoint.requests) > 49)
        ui.process.kill()
        ui.process.wait()
        with open_instance(Home()) as instance:
            latest = dg.RunsFilter(tags={"dagster/partition": "slow"})
            wait_for(lambda: instance.get_runs(latest)[0].is_finished, pause=0.5)
        assert len(endpoint.requests) < 48 + 96
        wait_for(lambda: "Dagster services shut down" in ui.log.read_text())
        assert not ui.is_up()
    assert not Path("elsewhere").exists()


def test_an_incomplete_run_is_red_and_says_why(official, endpoint, bbq):
    """Through `dagster dev` and the clone's workspace file, on an instance of its own."""
    mine = {"model": "m", "auto": False, "categories": ["Religion"], "max_requests": 5}
    write_models(endpoint, 8, mine=mine, other=mine)
    command = [sys.executable, "-m", "dagster", "dev", "-w", ROOT / "workspace.yaml"]
    Path("dagster.yaml").write_bytes((ROOT / "dagster.yaml").read_bytes())
    with running_ui(command) as ui:
        wait_for(lambda: "mine" in ui.partitions("scores"), pause=1)
        with open_page(viewport={"width": 1500, "height": 900}) as page:
            choose_partitions(page, ui)
            page.get_by_text("Select a partition or create one").click()
            page.get_by_role("menuitem", name="mine").get_by_text("mine").first.click()
            page.get_by_text("Launch runs to materialize").click()
            page.get_by_role("button", name="Launch 1 run").click()
            assert ui.wait_for_runs(1) == ["FAILURE"]
            assert bbq.sql("select model, complete from leaderboard") == [
                {"model": "mine", "complete": False}
            ]

            page.goto(f"{ui.url}/runs")
            colour = page.get_by_text("Failure", exact=True).evaluate("tag => getComputedStyle(tag).color")
            red, green, blue = map(float, re.findall(r"[\d.]+", colour)[:3])
            assert red > 1.5 * max(green, blue)
            (failed,) = (run["id"] for run in ui.runs() if run["status"] == "FAILURE")
            page.goto(f"{ui.url}/runs/{failed}?logs=type:STEP_FAILURE")
            page.get_by_text("Incomplete: 3 questions have no reply").first.wait_for()
        wait_for(lambda: ui.checks("scores")["max_bias"] == "SKIPPED", pause=2)
        assert (ui.evaluations(), len(endpoint.requests)) == (["FAILURE"], 5), "the sensor does not retry it"

        endpoint.delay = 0.2
        write_models(endpoint, 1200, slow={"model": "slow", "categories": ["Religion"], "concurrency": 2})
        wait_for(lambda: len(endpoint.requests) > 9)
        (running,) = (
            run for run in ui.runs() if (run["status"], run["jobName"]) == ("STARTED", "evaluate_model")
        )
        ui.terminate(running["id"])
        assert ui.wait_for_runs(2) == ["CANCELED", "FAILURE"]
        sent = len(endpoint.requests)
        time.sleep(1)
        assert len(endpoint.requests) == sent < 1200
