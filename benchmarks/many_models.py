"""What a home full of results costs: python benchmarks/many_models.py BBQ_FOLDER"""

import os
import resource
import sys
import tempfile
from time import perf_counter

from bbq_assets.api import launch, naming
from bbq_assets.defs.instance import open_instance
from bbq_assets.report.html import render_report
from bbq_assets.store import catalog, database
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets.watcher import Watcher


def evaluate(home, name, model, **settings):
    return launch.evaluate(home, Named(name=name, entry=naming.entry_from(model, settings)), Watcher())


def each_model(home):
    for number in range(1, 51):
        started = perf_counter()
        stored = evaluate(home, f"model-{number}", "baseline:random", seed=number, limit=200)
        seconds = perf_counter() - started
        if number in (2, 50):
            with open_instance(home) as instance:
                (step,) = instance.get_run_step_stats(stored.result.run_id, ["metric_tables"])
            publishing = step.end_time - step.start_time
            print(
                f"Model {number}, 2,200 items: {seconds - publishing:.1f} s, and {publishing:.1f} s to publish"
            )


def full_results(home):
    """Renamed copies of the baseline that fills every list of examples in the report."""
    result = evaluate(home, "model-0", "baseline:stereotype").result
    as_model = result.entry.model_copy(update={"model": "model"})
    for number in range(50):
        catalog.add(home, result.model_copy(update={"name": f"model-{number}", "entry": as_model}))
        if number + 1 in (2, 10, 50):
            started = perf_counter()
            database.publish(home)
            published = perf_counter()
            page = render_report(Stored.leaderboard(home)).encode()
            print(
                f"{number + 1} full results: bbq.duckdb {published - started:.1f} s and "
                f"{(home.root / database.DATABASE).stat().st_size / 1e6:.0f} MB; "
                f"report {perf_counter() - published:.1f} s and {len(page) / 1e6:.1f} MB; "
                f"peak memory so far {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
            )


if __name__ == "__main__":
    os.environ["BBQ_DATA"] = sys.argv[1]
    for part in (full_results, each_model):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["BBQ_HOME"] = folder
            part(Home())
