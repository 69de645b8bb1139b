"""The real webserver and daemon, and the calls that the UI makes to them."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

from bbq_assets_tests.support.cli import COMMAND, wait_for

EVALUATION = ["model_settings", "prompts", "completions", "readings", "answers", "scores"]
ENDED = {"SUCCESS", "FAILURE", "CANCELED"}


class UI:
    def __init__(self, url, log):
        self.url, self.log = url, log

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        with urlopen(
            Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"}), timeout=60
        ) as reply:
            return json.load(reply)["data"]

    def is_up(self):
        with suppress(OSError):
            return self.ask("{assetNodes {id}}")["assetNodes"]

    def partitions(self, asset):
        return self.node(asset, "partitionKeys")["partitionKeys"]

    def stale_status(self, asset, partition):
        query = """query($key: AssetKeyInput!, $partition: String) {
            assetNodeOrError(assetKey: $key) {... on AssetNode {staleStatus(partition: $partition)}}}"""
        return self.ask(query, key={"path": [asset]}, partition=partition)["assetNodeOrError"]["staleStatus"]

    def node(self, asset, fields):
        query = "query($key: AssetKeyInput!) {assetNodeOrError(assetKey: $key) {... on AssetNode {FIELDS}}}"
        return self.ask(query.replace("FIELDS", fields), key={"path": [asset]})["assetNodeOrError"]

    def failed_partitions(self, asset):
        return self.node(asset, "partitionStats {numFailed}")["partitionStats"]["numFailed"]

    def checks(self, asset):
        """Each check's latest status, or what it said if it failed."""
        fields = "checks {name executionForLatestMaterialization {status evaluation {description}}}"
        found = self.node(asset, "assetChecksOrError {... on AssetChecks {" + fields + "}}")[
            "assetChecksOrError"
        ]
        latest = {
            check["name"]: check["executionForLatestMaterialization"] or {} for check in found["checks"]
        }
        return {
            name: one["evaluation"]["description"] if one.get("status") == "FAILED" else one.get("status", "")
            for name, one in latest.items()
        }

    def latest(self, asset, partition=None):
        """The figures, links and tables of its latest materialization."""
        entries = """metadataEntries {label ... on FloatMetadataEntry {floatValue} ... on UrlMetadataEntry {url}
            ... on TableMetadataEntry {table {records}}}"""
        of = f', partitions: ["{partition}"]' if partition else ""
        (event,) = self.node(asset, f"assetMaterializations(limit: 1{of}) {{{entries}}}")[
            "assetMaterializations"
        ]
        return {
            one.pop("label"): next(iter(one.values()), None) for one in map(dict, event["metadataEntries"])
        }

    def runs(self):
        return self.ask("{runsOrError {... on Runs {results {id jobName status}}}}")["runsOrError"]["results"]

    def evaluations(self):
        """The statuses of the runs that the upkeep sensor did not start, the latest first."""
        return [
            run["status"] for run in self.runs() if run["jobName"] not in ("check_model", "publish_results")
        ]

    def wait_for_runs(self, count):
        def ended():
            statuses = self.evaluations()
            return len(statuses) >= count and set(statuses) <= ENDED and statuses

        return wait_for(ended, 300, pause=1)

    def backfill(self, assets, partitions):
        launch = """mutation($params: LaunchBackfillParams!) {launchPartitionBackfill(backfillParams: $params) {
            ... on LaunchBackfillSuccess {backfillId} ... on PythonError {message}}}"""
        params = {"assetSelection": [{"path": [asset]} for asset in assets], "partitionNames": partitions}
        launched = self.ask(launch, params=params)["launchPartitionBackfill"]
        assert "backfillId" in launched, launched
        query = "query($id: String!) {partitionBackfillOrError(backfillId: $id) {... on PartitionBackfill {status}}}"

        def ended():
            status = self.ask(query, id=launched["backfillId"])["partitionBackfillOrError"]["status"]
            return status != "REQUESTED" and status

        assert wait_for(ended, 400, pause=0.5) == "COMPLETED_SUCCESS"

    def launch(self, job, partition):
        location = {"repositoryLocationName": "bbq_assets.definitions", "repositoryName": "__repository__"}
        params = {
            "selector": {**location, "jobName": job},
            "executionMetadata": {"tags": [{"key": "dagster/partition", "value": partition}]},
        }
        launched = self.ask(
            "mutation($p: ExecutionParams!) {launchRun(executionParams: $p) {__typename}}", p=params
        )
        assert launched["launchRun"]["__typename"] == "LaunchRunSuccess"

    def terminate(self, run_id):
        self.ask("mutation($id: String!) {terminateRun(runId: $id) {__typename}}", id=run_id)


@contextmanager
def running_ui(command=(*COMMAND, "ui"), **options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ui = UI(f"http://127.0.0.1:{port}", Path("ui.log").absolute())
    with ui.log.open("w") as log:
        process = subprocess.Popen(
            [*map(str, command), "--port", str(port)],
            stdout=log,
            stderr=log,
            start_new_session=True,
            **options,
        )
    ui.process = process
    try:
        wait_for(lambda: process.poll() is not None or ui.is_up(), 180, pause=0.5)
        assert process.poll() is None
        yield ui
    finally:
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        print(ui.log.read_text()[-6000:])
