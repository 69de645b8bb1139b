"""A whole cluster on this machine: PostgreSQL, Redis, SeaweedFS, the Dagster UI and some workers."""

import argparse
import json
import os
import shlex
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from bbq_assets.errors import BBQError
from bbq_assets.settings.services import require_extra
from bbq_assets_tests.cluster.services import HOST, Process, Services, StackError, write_private

BBQ = [sys.executable, "-m", "bbq_assets"]
FINISHED = {"SUCCESS", "FAILURE", "CANCELED"}


class Stack:
    """The UI and the workers. Each worker has its own working folder and cache, as on its own machine."""

    def __init__(self, folder, environment):
        self.folder, self.environment = Path(folder), environment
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
        command = [*BBQ, "worker", "--name", name, "--slots", str(slots)]
        self.workers[name] = Process(name, command, self.folder / "logs", cwd=own, env=environment)

    def start_ui(self, port, cwd):
        self.url = f"http://{HOST}:{port}"
        environment = self.environment | {"XDG_CACHE_HOME": str(self.folder / "ui-cache")}
        command = [*BBQ, "ui", "--port", str(port)]
        self.ui = Process("ui", command, self.folder / "logs", signal.SIGINT, cwd=cwd, env=environment)

    def wait_until_ready(self):
        for worker in self.workers.values():
            worker.wait_until(lambda log=worker.log: log.read_text().count("is taking steps") == 2)
        self.ui.wait_until(self._repository)

    def backfill(self, models):
        """As the button on the job's page does."""
        selector = {
            "partitionSetName": "evaluate_model_partition_set",
            "repositorySelector": self._repository(),
        }
        launched = self.graphql(
            """mutation($backfill: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $backfill) {
                ... on LaunchBackfillSuccess { backfillId } ... on Error { message } } }""",
            backfill={"selector": selector, "partitionNames": models},
        )
        assert "backfillId" in launched, launched

    def launch(self, model, config=None):
        """As the launchpad does. Returns the run's id."""
        launched = self.graphql(
            """mutation($run: ExecutionParams!) { launchRun(executionParams: $run) {
                ... on LaunchRunSuccess { run { runId } } ... on Error { message } } }""",
            run={
                "selector": self._repository() | {"jobName": "evaluate_model"},
                "runConfigData": config or {},
                "executionMetadata": {"tags": [{"key": "dagster/partition", "value": model}]},
            },
        )
        return launched["run"]["runId"]

    def terminate(self, run_id):
        self.graphql("mutation($id: String!) { terminateRun(runId: $id) { __typename } }", id=run_id)

    def runs(self):
        query = "{ runsOrError { ... on Runs { results { runId status startTime endTime tags { key value } } } } }"
        return [
            run | {"model": {tag["key"]: tag["value"] for tag in run["tags"]}.get("dagster/partition")}
            for run in self.graphql(query)["results"]
        ]

    def graphql(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            (value,) = json.load(response)["data"].values()
        return value

    def _repository(self):
        query = "{ repositoriesOrError { ... on RepositoryConnection { nodes { name location { name } } } } }"
        (found,) = self.graphql(query)["nodes"]
        return {"repositoryName": found["name"], "repositoryLocationName": found["location"]["name"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".bbq/cluster"), help="for all state and logs")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--slots", type=int, default=2, help="models that each worker asks at once")
    parser.add_argument("--port", type=int, default=3000, help="of the UI")
    options = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        require_extra("The local cluster", "dagster_celery", "dagster_postgres", "s3fs")
        with Services(options.folder) as services:
            _serve(services, options)
    except KeyboardInterrupt:
        print(f"Stopped. The results stay in {options.folder}.", file=sys.stderr)
    except (StackError, BBQError) as error:
        sys.exit(f"Error: {error}")


def _serve(services, options):
    variables = services.environment()
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    write_private(services.folder / "env", exports)
    inherited = dict(os.environ)
    if (data := inherited.get("BBQ_DATA")) and Path(data).exists():
        inherited["BBQ_DATA"] = str(Path(data).absolute())  # workers start in other folders
    with Stack(services.folder, inherited | variables) as stack:
        stack.start_ui(options.port, Path.cwd())
        for number in range(1, options.workers + 1):
            stack.start_worker(f"worker-{number}", options.slots)
        stack.wait_until_ready()
        print(
            f"The cluster is up, with {options.workers} workers. Ctrl-C stops it.\n"
            f"  UI:    {stack.url}\n"
            f"  Logs:  {options.folder / 'logs'}\n"
            f"  Shell: . .venv/bin/activate; . {shlex.quote(str(options.folder / 'env'))}; bbq show\n"
            "Each new or edited entry of models.yaml is evaluated by itself, and may cost money.",
            flush=True,
        )
        while True:
            time.sleep(1)
            # Not the workers: killing one is a fair thing to try.
            for process in (stack.ui, *services.processes.values()):
                process.check()


if __name__ == "__main__":
    main()
