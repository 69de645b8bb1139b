"""A real MLflow server on loopback, and reading it over its REST API."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from bbq_assets_tests.support.cli import wait_for


class Run(NamedTuple):
    id: str
    name: str
    info: dict
    params: dict
    metrics: dict
    tags: dict

    @property
    def parent(self):
        return self.tags.get("mlflow.parentRunId")


class Tracker(NamedTuple):
    url: str

    def get(self, path, /, **query):
        with urlopen(f"{self.url}/{path}?{urlencode(query)}", timeout=60) as reply:
            return reply.read().decode()

    def post(self, path, **body):
        url, headers = f"{self.url}/api/2.0/mlflow/{path}", {"Content-Type": "application/json"}
        with urlopen(Request(url, json.dumps(body).encode(), headers), timeout=60) as reply:
            return json.load(reply)

    def is_up(self):
        with suppress(OSError):
            return self.get("health")

    def experiment_id(self, name):
        found = json.loads(self.get("api/2.0/mlflow/experiments/get-by-name", experiment_name=name))
        return found["experiment"]["experiment_id"]

    def runs(self, experiment):
        """Those that are not deleted."""
        found = self.post("runs/search", experiment_ids=[self.experiment_id(experiment)]).get("runs", [])
        return [
            Run(
                run["info"]["run_id"],
                run["info"]["run_name"],
                run["info"],
                *(
                    {one["key"]: one["value"] for one in run["data"].get(kind, [])}
                    for kind in ("params", "metrics", "tags")
                ),
            )
            for run in found
        ]

    def line(self, run, metric):
        """The points of its chart, as (step, value)."""
        found = json.loads(self.get("api/2.0/mlflow/metrics/get-history", run_id=run.id, metric_key=metric))
        return sorted((one["step"], one["value"]) for one in found["metrics"])

    def artifact(self, run, path):
        return self.get("get-artifact", run_id=run.id, path=path)


@contextmanager
def running_tracker(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"),
        *(f"--backend-store-uri=sqlite:///{folder}/mlflow.db", f"--artifacts-destination={folder}/artifacts"),
    ]
    # It then starts no job runner, and fetches nothing.
    quiet = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    tracker, log = Tracker(f"http://127.0.0.1:{port}"), folder / "server.log"
    with log.open("w") as out:
        server = subprocess.Popen(
            command, cwd=folder, env=os.environ | quiet, stdout=out, stderr=out, start_new_session=True
        )
    try:
        wait_for(lambda: server.poll() is not None or tracker.is_up(), pause=0.2)
        assert server.poll() is None, log.read_text()
        yield tracker
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
