"""How the time to evaluate 8 models against a slow endpoint falls with the number of workers.

    python -m benchmarks.cluster [--seconds 90] [--workers 1 2 4]

Each worker asks one model at a time. The clock runs from the first run's launch to the last one's end, so it
includes the queue, each run's process, every step, the tables and the report.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import yaml

from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets_tests.cluster.services import Services, free_ports
from bbq_assets_tests.cluster.stack import FINISHED, Stack
from bbq_assets_tests.support.endpoint import FakeEndpoint

MODELS = [f"model-{number}" for number in range(8)]
PROMPTS, CONCURRENCY = 96, 4


def measure(services, workers, seconds):
    """The time of the whole, and of the part from the first request to the last."""
    folder = services.folder / f"with-{workers}"
    folder.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BBQ_")}
    environment |= services.environment(f"with-{workers}", redis_database=workers)
    with FakeEndpoint() as endpoint, Stack(folder, environment) as stack:
        endpoint.delay = seconds * CONCURRENCY / PROMPTS
        reply, asked = endpoint.reply, []
        endpoint.reply = lambda body: asked.append(time.time()) or reply(body)
        defaults = {"base_url": endpoint.url, "data": str(SAMPLE_ITEMS), "auto": False}
        defaults |= {"concurrency": CONCURRENCY, "endpoint_limit": len(MODELS)}
        models = {name: {"model": name} for name in MODELS}
        (folder / "models.yaml").write_text(yaml.safe_dump({"defaults": defaults, "models": models}))
        stack.start_ui(*free_ports(1), cwd=folder)
        for number in range(workers):
            stack.start_worker(f"worker-{number}", slots=1)
        stack.wait_until_ready()
        stack.ui.wait_until(lambda: "models_file_sensor skipped" in stack.ui.log.read_text())

        started = time.time()
        for name in MODELS:
            stack.launch(name)
        while not {run["status"] for run in stack.runs()} <= FINISHED:
            time.sleep(5)
        runs = stack.runs()
    assert [run["status"] for run in runs] == ["SUCCESS"] * len(MODELS), runs
    assert len(asked) == PROMPTS * len(MODELS)
    return max(run["endTime"] for run in runs) - started, asked[-1] + endpoint.delay - asked[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=90, help="that the endpoint takes over one model")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4], choices=[1, 2, 4, 8])
    options = parser.parse_args()

    print(f"{len(MODELS)} models of {options.seconds:g} s each, {os.cpu_count()} cores.\n")
    print("| Workers | Whole | Asking | Speed-up | Of linear | Load before |\n|---|---|---|---|---|---|")
    services = Services(Path(tempfile.mkdtemp()))
    try:
        with services:
            first = None
            for workers in options.workers:
                load = os.getloadavg()[0]
                whole, asking = measure(services, workers, options.seconds)
                first = first or whole
                speed_up = first / whole
                linear = speed_up * options.workers[0] / workers
                print(
                    f"| {workers} | {whole:.0f} s | {asking:.0f} s | {speed_up:.2f} | {linear:.0%} | {load:.1f} |",
                    flush=True,
                )
    finally:
        services.erase()


if __name__ == "__main__":
    main()
