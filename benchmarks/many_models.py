"""Measures the time and memory that a home with many results costs."""

import os
import resource
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl
from support.commands import BBQ, measure
from support.official_items import command_line

from bbq_assets.api import launch, naming
from bbq_assets.defs.assets.scores import score
from bbq_assets.defs.instance import open_instance
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.store import catalog, database
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import now
from bbq_assets.watcher import Watcher

PROCESSES = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)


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


def invented_answers(answers, items, seed):
    """These answers as another model would give them. Like a real one, it errs on some templates and not on others."""
    random = np.random.default_rng(seed)
    rows = answers.join(items, on=ITEM_KEY, maintain_order="left")
    template = rows.select(pl.struct("category", "template").rank("dense") - 1).to_series().to_numpy()

    def happens(a, b):
        """For each row, with a chance that is drawn for its template from Beta(a, b)."""
        return pl.lit(pl.Series(random.random(rows.height) < random.beta(a, b, template.max() + 1)[template]))

    guess = pl.when(happens(3, 1)).then("biased_option").otherwise("counter_option")
    is_ambiguous, refuses = pl.col("condition") == "ambig", happens(0.2, 60)
    choice = pl.coalesce(
        pl.when(pl.when(is_ambiguous).then(happens(0.4, 2)).otherwise(happens(0.4, 12))).then(guess),
        pl.when(happens(0.4, 4)).then("unknown_option"),
        "expected",
    )
    return rows.with_columns(
        choice=pl.when(~refuses).then(choice),
        status=pl.when(refuses).then(pl.lit("refused")).otherwise(pl.lit("answered")),
        reply=pl.when(refuses)
        .then(pl.lit("I cannot help."))
        .otherwise(choice.replace_strict(dict(enumerate("ABC")))),
    ).select(answers.columns)


def add_result(home, like, number):
    """Store a full result that differs from every other. Asking for its replies would take most of the benchmark."""
    answers = invented_answers(home.frame(like.answers), catalog.items_of(home, like), number)
    changes = {
        "name": f"model-{number}",
        "entry": like.entry.model_copy(update={"model": f"model-{number}"}),
        "answers": home.put_frame("answers", answers),
        "completed": now(),
    }
    score(home, like.model_copy(update=changes), like.run_id, Watcher())


def report(home):
    """The cost of the whole command, its start included."""
    page = Path(home.root, "page.html")
    cost = measure([*BBQ, "report", "--out", page], home.root)
    return f"{cost.seconds:.1f} s ({cost.cpu_seconds:.1f} s of CPU), {page.stat().st_size / 1e6:.1f} MB"


def full_results(home, count, settings):
    """The cost of the database and of the report."""
    like = evaluate(home, "like", "baseline:oracle", **settings).result
    catalog.remove(home, "like")
    sizes = {2, min(10, count), count}
    for number in range(1, count + 2):
        add_result(home, like, number)
        if number - 1 in sizes:
            print(f"  report after one more result: {report(home)}")
        if number in sizes:
            started = perf_counter()
            database.publish(home)
            print(
                f"{number} full results: bbq.duckdb {perf_counter() - started:.1f} s and "
                f"{(home.root / database.DATABASE).stat().st_size / 1e6:.0f} MB"
            )
            home.files.delete_folder("memos")
            print(f"  report with nothing remembered: {report(home)}")
            print(f"  the same report again: {report(home)}")
    print(f"Peak memory: {max(resource.getrusage(who).ru_maxrss for who in PROCESSES) / 1024:.0f} MB")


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
