"""Measures the time and memory that a home with many results costs."""

import os
import resource
import tempfile
from time import perf_counter

from support.official_items import command_line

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


def each_model(home, count, settings):
    """The time for one more model, when it is the home's second and when it is its last."""
    for number in range(1, count + 1):
        started = perf_counter()
        stored = evaluate(home, f"model-{number}", "baseline:random", seed=number, limit=200, **settings)
        seconds = perf_counter() - started
        if number in (2, count):
            with open_instance(home) as instance:
                (step,) = instance.get_run_step_stats(stored.result.run_id, ["metric_tables"])
            publishing = step.end_time - step.start_time
            print(
                f"Model {number}, {stored.result.items_asked:,} items: {seconds - publishing:.1f} s, "
                f"and {publishing:.1f} s to publish"
            )


def full_results(home, count, settings):
    """The cost of the database and the report. The results are copies of a baseline that gives the most examples."""
    result = evaluate(home, "model-0", "baseline:stereotype", **settings).result
    as_model = result.entry.model_copy(update={"model": "model"})
    for number in range(count):
        catalog.add(home, result.model_copy(update={"name": f"model-{number}", "entry": as_model}))
        if number + 1 in (2, 10, count):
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


def main():
    parser = command_line(__doc__)
    parser.add_argument("--models", type=int, default=50, help="how many results a home gets (default: 50)")
    options = parser.parse_args()
    settings = {"data": str(options.folder), "categories": [options.category] if options.category else None}
    for part in (full_results, each_model):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["BBQ_HOME"] = folder
            part(Home(), options.models, settings)


if __name__ == "__main__":
    main()
