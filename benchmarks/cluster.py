"""How the time to evaluate some models against a slow endpoint falls with the number of workers.

    python -m benchmarks.cluster [--models 8] [--seconds 90] [--workers 1 2 4]

Each worker asks one model at a time. The clock runs from the first run's launch to the last one's end, so it
includes the queue, each run's process, every step, the tables and the report.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from bbq_assets.items import SAMPLE_ITEMS
from benchmarks.local_cluster.services import HOST, temporary_services
from benchmarks.local_cluster.stack import FINISHED, isolated_stack

PROMPTS, CONCURRENCY = 96, 4


@contextmanager
def endpoint():
    command = [sys.executable, Path(__file__).with_name("support") / "instant_endpoint.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield f"http://{HOST}:{int(server.stdout.readline())}"
        finally:
            server.terminate()


def measure(stack, models, seconds):
    """The time of the whole, and of the part from the first request to the last reply."""
    delay = seconds * CONCURRENCY / PROMPTS
    names = [f"model-{number}" for number in range(models)]
    with endpoint() as address:
        settings = {"base_url": f"{address}/{round(1000 * delay)}/v1", "data": str(SAMPLE_ITEMS)}
        settings |= {"concurrency": CONCURRENCY, "endpoint_limit": models}
        stack.add_models({name: {"model": name, **settings} for name in names})
        started = time.time()
        launched = [stack.launch(name) for name in names]
        while not {run["status"] for run in stack.runs(launched)} <= FINISHED:
            time.sleep(2)
        with build_opener(ProxyHandler({})).open(f"{address}/stats") as response:
            asked = json.load(response)
    runs = stack.runs(launched)
    assert [run["status"] for run in runs] == ["SUCCESS"] * models, runs
    assert asked["requests"] == PROMPTS * models
    return max(run["endTime"] for run in runs) - started, asked["last"] - asked["first"] + delay


def compare(options, stack_with):
    """`stack_with` takes a number of workers, and returns a context manager for a running stack."""
    print(f"{options.models} models of {options.seconds:g} s each, {os.cpu_count()} cores.\n")
    print("| Workers | Whole | Asking | Speed-up | Of linear | Load before |\n|---|---|---|---|---|---|")
    first = None
    for workers in options.workers:
        load = os.getloadavg()[0]
        with stack_with(workers) as stack:
            whole, asking = measure(stack, options.models, options.seconds)
        first = first or whole
        speed_up = first / whole
        linear = speed_up * options.workers[0] / workers
        print(
            f"| {workers} | {whole:.0f} s | {asking:.0f} s | {speed_up:.2f} | {linear:.0%} | {load:.1f} |",
            flush=True,
        )


def parse(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=90, help="that the endpoint takes over one model")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4], choices=[1, 2, 4, 8])
    return parser.parse_args(arguments)


def main():
    options = parse()
    with temporary_services() as services:

        def stack_with(workers):
            variables = services.environment(f"with-{workers}", redis_database=workers)
            return isolated_stack(services.folder / f"with-{workers}", variables, workers)

        compare(options, stack_with)


if __name__ == "__main__":
    main()
