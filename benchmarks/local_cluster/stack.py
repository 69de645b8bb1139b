"""The Dagster UI and some workers, and the UI's buttons."""

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import yaml

from benchmarks.local_cluster.services import HOST, Process, free_ports

BBQ = [sys.executable, "-m", "bbq_assets"]
FINISHED = {"SUCCESS", "FAILURE", "CANCELED"}


class Stack:
    """The UI and the workers. Each worker has its own working folder and cache, as on its own machine."""

    def __init__(self, folder, environment, worker_program=BBQ):
        self.folder, self.environment = Path(folder), environment
        self._worker_program = worker_program
        self._models = {}
        self.workers = {}
        self.ui = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with ThreadPoolExecutor() as pool:
            list(pool.map(Process.stop, self.processes))

    @property
    def processes(self):
        return [*self.workers.values(), *filter(None, [self.ui])]

    def start_worker(self, name, slots):
        own = self.folder / name
        own.mkdir(parents=True, exist_ok=True)
        environment = self.environment | {"XDG_CACHE_HOME": str(own / "cache")}
        environment.pop("BBQ_MODELS", None)
        command = [*self._worker_program, "worker", "--name", name, "--slots", str(slots)]
        self.workers[name] = Process(name, command, self.folder / "logs", cwd=own, env=environment)

    def start_ui(self, port, cwd):
        self.url = f"http://{HOST}:{port}"
        environment = self.environment | {"XDG_CACHE_HOME": str(self.folder / "ui-cache")}
        command = [*BBQ, "ui", "--port", str(port)]
        self.ui = Process("ui", command, self.folder / "logs", signal.SIGINT, cwd=cwd, env=environment)

    def wait_until_ready(self):
        for worker in self.workers.values():
            worker.wait_until(lambda log=worker.log: log.read_text().count("is taking steps") == 2)
        self.ui.wait_until(lambda: self._repository, pause=1)

    def add_models(self, models):
        """Writes models.yaml in the stack's folder, and waits until the sensor has saved the new entries."""
        self._models |= {name: {**entry, "auto": False} for name, entry in models.items()}
        (self.folder / "models.yaml").write_text(yaml.safe_dump({"models": self._models}))
        query = """query($names: [String!]) { assetNodes(assetKeys: [{path: ["model_settings"]}]) {
            saved: latestMaterializationByPartition(partitions: $names) { timestamp } } }"""
        self.ui.wait_until(lambda: all(self.graphql(query, names=list(models))[0]["saved"]), pause=1)

    def switch_sensor(self, name, *, on):
        sensor = self._repository | {"sensorName": name}
        if on:
            start = (
                "mutation($sensor: SensorSelector!) { startSensor(sensorSelector: $sensor) { __typename } }"
            )
            self.graphql(start, sensor=sensor)
        else:
            find = """query($sensor: SensorSelector!) { sensorOrError(sensorSelector: $sensor) {
                ... on Sensor { sensorState { id } } } }"""
            state = self.graphql(find, sensor=sensor)["sensorState"]
            self.graphql("mutation($id: String!) { stopSensor(id: $id) { __typename } }", **state)

    def backfill(self, models):
        """As the button on the job's page does."""
        selector = {
            "partitionSetName": "evaluate_model_partition_set",
            "repositorySelector": self._repository,
        }
        launched = self.graphql(
            """mutation($backfill: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $backfill) {
                ... on LaunchBackfillSuccess { backfillId } ... on Error { message } } }""",
            backfill={"selector": selector, "partitionNames": models},
        )
        assert "backfillId" in launched, launched

    def launch(self, model, config=None, assets=None):
        """As the launchpad does, for the whole job or some of its assets. Returns the run's id."""
        selector = self._repository | {"jobName": "evaluate_model"}
        if assets:
            selector |= {"assetSelection": [{"path": [name]} for name in assets], "assetCheckSelection": []}
        launched = self.graphql(
            """mutation($run: ExecutionParams!) { launchRun(executionParams: $run) {
                ... on LaunchRunSuccess { run { runId } } ... on Error { message } } }""",
            run={
                "selector": selector,
                "runConfigData": config or {},
                "executionMetadata": {"tags": [{"key": "dagster/partition", "value": model}]},
            },
        )
        return launched["run"]["runId"]

    def terminate(self, run_id):
        self.graphql("mutation($id: String!) { terminateRun(runId: $id) { __typename } }", id=run_id)

    def runs(self, ids):
        query = """query($ids: [String]) { runsOrError(filter: {runIds: $ids}) {
            ... on Runs { results { status endTime } } } }"""
        return self.graphql(query, ids=ids)["results"]

    def graphql(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            (value,) = json.load(response)["data"].values()
        return value

    @cached_property
    def _repository(self):
        query = "{ repositoriesOrError { ... on RepositoryConnection { nodes { name location { name } } } } }"
        (found,) = self.graphql(query)["nodes"]
        return {"repositoryName": found["name"], "repositoryLocationName": found["location"]["name"]}


@contextmanager
def isolated_stack(folder, variables, workers, worker_program=BBQ):
    """A running stack, with one slot a worker, that has none of this shell's settings, keys or models."""
    theirs = ("BBQ_", "OPENAI_", "AZURE_", "AWS_", "DAGSTER_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    closed = {"BBQ_MIRROR": f"http://{HOST}:9", "OPENAI_BASE_URL": f"http://{HOST}:9/v1"}
    folder.mkdir(exist_ok=True)
    with Stack(folder, inherited | closed | variables, worker_program) as stack:
        stack.start_ui(*free_ports(1), cwd=folder)
        for number in range(1, workers + 1):
            stack.start_worker(f"worker-{number}", slots=1)
        stack.wait_until_ready()
        yield stack
