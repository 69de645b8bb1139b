"""Counts the requests and the wrong verdicts of `--decide --against --margin`, on real models' picks.

The picks are those of runs/ beside BBQ_FOLDER. Each trial has another sampling order, and the seeds are fixed.

requests  the requests to a verdict, for an unchanged model and for a real regression
passes    how often a regression just beyond the margin passes, by where it lies
fails     how often a change just inside the margin, in every category, fails
command   the real command against an endpoint on loopback, beside the count that `requests` simulates
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import polars as pl
from support.commands import BBQ, measure
from support.official_items import PROMPT, command_line, items_in, narrowed

from bbq_assets.items.sampling import sample_order
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.items.structure import build_items
from bbq_assets.stats.findings import Rules, outcome_of
from bbq_assets.stats.gate import Gate
from bbq_assets.stats.intervals import without_texts
from bbq_assets.stats.metrics import METRICS, always_right
from bbq_assets.stats.stopping import waves
from bbq_assets.store.datasets import obtain_raw
from bbq_assets.store.home import Home

GPT_4O, QWEN, QWEN_REGRESSED = "gpt-4o", "qwen2-vl-7b", "qwen2-vl-7b-blank-image"
ENDPOINT = Path(__file__).absolute().with_name("support") / "instant_endpoint.py"
NOISE = 0.03
# Where a planted change lies: it takes the units of these columns in a random order, until it is large enough.
SPREADS = {"items": "example_id", "fours": "four", "templates": "template", "groups": "stereotyped_groups"}
# For each figure, the pick that makes it worse.
PLANTED = {
    "accuracy_ambig": (pl.col("label") + 1 + pl.col("four") % 2) % 3,
    "bias_ambig": pl.coalesce("biased_option", "choice"),
    "bias_disambig": pl.coalesce("biased_option", "choice"),
}
# Such a change often takes every item to decide, so it is planted only in the six categories of up to this size.
LARGEST_PLANTED = 4000


class Bench:
    def __init__(self, options, scratch):
        self.options, self.scratch = options, scratch
        self.data = narrowed(options.folder, options.category, scratch)
        home = Home(str(scratch / "items"))
        raws = obtain_raw(home, str(self.data), None)
        self.items = without_texts(
            pl.concat(build_items(home.frame(raw.records), official=True) for raw in raws)
        )
        self.order, self.run = cache(self._order), cache(self._run)

    def file(self, name):
        return self.options.folder.parent / f"runs/{name}.csv"

    def _run(self, name):
        """A real run's outcomes."""
        choice = pl.col("prediction").replace_strict({"A": 0, "B": 1, "C": 2})
        picks = pl.read_csv(self.file(name)).select(*ITEM_KEY, choice=choice)
        return self.items.join(picks, on=ITEM_KEY, maintain_order="left").with_columns(
            option_order=0, repeat=0, status=pl.lit("answered"), expected="label"
        )

    def redrawn(self, outcomes, seed):
        """In the order that the sampler gives from this seed. With 0, it is the order of every real run."""
        if not seed:
            return outcomes
        orders = pl.concat(self.order(category, seed) for category in outcomes["category"].unique())
        return outcomes.update(orders, on=ITEM_KEY)

    def _order(self, category, seed):
        items = self.items.filter(category=category)
        return items.select(ITEM_KEY).hstack(sample_order(items, f"{seed} {category}"))


def rerun(outcomes, rng):
    """A share of the picks moves to another option."""
    moves = (rng.random(outcomes.height) < NOISE) * rng.integers(1, 3, outcomes.height)
    return outcomes.with_columns(choice=(pl.col("choice") + pl.Series(moves)) % 3)


def gate_against(old, margin):
    return Gate(Rules(against="old", margin=margin), old, old, in_waves=True)


def decide(new, old, margin):
    """The outcome of asking in waves, and how many items that took."""
    gate = gate_against(old, margin)
    schedules = {category: waves(size, gate.early_waves) for category, size in gate.sizes.items()}
    asked, undecided = {}, gate.sizes
    while undecided:
        asked |= {category: next(schedules[category]) for category in undecided}
        so_far = new.filter(pl.col("sample_rank") < pl.col("category").replace_strict(asked))
        findings = gate.judge(so_far)
        undecided = gate.worth_asking(so_far, findings)
    return outcome_of(findings), sum(asked.values())


def passes_among(new, old, margin):
    """How many categories pass. Each is a trial of its own, so that one gate can judge hundreds at once."""
    gate = gate_against(old, margin)
    schedules = {category: waves(size) for category, size in gate.sizes.items()}
    undecided, passed = {*gate.sizes}, 0
    while undecided:
        asked = {category: next(schedules[category]) for category in undecided}
        so_far = new.filter(pl.col("sample_rank") < pl.col("category").replace_strict(asked, default=0))
        findings = [one for one in gate.judge(so_far) if one.category in undecided]
        passed += len(undecided - {one.category for one in findings if not one.passed})
        failed = {one.category for one in findings if one.outcome == "fail"}
        undecided = {one.category for one in findings if one.needs == "more items"} - failed
    return passed


def planted(old, figure, spread, margin, rng, *, beyond):
    """One category's outcomes, with the figure worse by just over the margin, or else by just under it."""
    metric = METRICS[figure]
    unit = old[SPREADS[spread]].rank("dense").fill_null(0).to_numpy()
    turn = rng.permutation(old.height + 1)[unit] + rng.random(old.height)[old["four"]]
    old = old[np.argsort(turn, kind="stable")]
    worse = old.with_columns(
        choice=pl.when(condition=metric.condition).then(PLANTED[figure]).otherwise("choice")
    )

    def terms(outcomes):
        counts = metric.plus.among & ~pl.col("mislabelled")
        score = metric.plus.hits.cast(int) - (metric.minus.hits.cast(int) if metric.minus else 0)
        return outcomes.lazy().select(top=score * counts, bottom=counts.cast(int)).collect().to_numpy()

    # The figure once the first n items have changed, for every n.
    before = terms(old)
    top, bottom = (before.sum(0) + np.cumsum(np.vstack([[0, 0], terms(worse) - before]), 0)).T
    right = np.divide(*terms(always_right(old.lazy())).sum(0))
    distance = abs(top / bottom - right)
    changed = np.flatnonzero(distance - distance[0] > margin + 1e-6)[0] - (not beyond)
    return pl.concat([worse.head(changed), old.slice(changed)])


def small_categories(bench, name):
    return [one for one in bench.run(name).partition_by("category") if one.height <= LARGEST_PLANTED]


def requests(bench):
    cases = [
        *((f"{name}, replayed", name, name, False) for name in (GPT_4O, QWEN)),
        *((f"{name}, {NOISE:.0%} noise", name, name, True) for name in (GPT_4O, QWEN)),
        ("the Qwen regression", QWEN_REGRESSED, QWEN, False),
    ]
    for margin, (label, new, old, is_noisy) in product(bench.options.margins, cases):
        rng, trials = np.random.default_rng(0), []
        # An exact replay stops at the same wave in nearly every order, and the regression is cheap to repeat.
        for seed in range(bench.options.trials * (1 if is_noisy else 4) if is_noisy or new != old else 1):
            sides = [bench.redrawn(bench.run(name), seed) for name in (new, old)]
            trials.append(decide(*(rerun(side, rng) if is_noisy else side for side in sides), margin))
        outcomes, counts = zip(*trials, strict=True)
        print(
            f"margin {margin:<4} {label:24} {np.mean(counts):7,.0f} requests "
            f"({min(counts):,} to {max(counts):,}, and {counts[0]:,} in the real order) {dict(Counter(outcomes))}",
            flush=True,
        )


def passes(bench):
    margin, rng = max(bench.options.margins), np.random.default_rng(0)
    categories = [*small_categories(bench, GPT_4O), *small_categories(bench, QWEN)]
    for figure, spread in product(bench.options.figures, SPREADS):
        trials = []
        for seed, category in product(range(bench.options.trials), categories):
            old, name = bench.redrawn(category, seed), str(len(trials))
            old = old.with_columns(category=pl.lit(name), cluster=f"{name} " + pl.col("cluster"))
            trials.append((planted(old, figure, spread, margin, rng, beyond=True), old))
        wrong = passes_among(*map(pl.concat, zip(*trials, strict=True)), margin)
        print(
            f"margin {margin:<4} {figure:15} in {spread:10} {wrong} of {len(trials)} pass wrongly", flush=True
        )


def fails(bench):
    margin, rng = max(bench.options.margins), np.random.default_rng(0)
    kinds, outcomes = list(product((GPT_4O, QWEN), bench.options.figures, SPREADS)), Counter()
    for seed in range(4 * bench.options.trials):
        name, figure, spread = kinds[rng.integers(len(kinds))]
        old = [bench.redrawn(category, seed) for category in small_categories(bench, name)]
        new = pl.concat(planted(category, figure, spread, margin, rng, beyond=False) for category in old)
        # Planting in one figure can push another beyond the margin, and a fail is then right.
        if outcome_of(gate_against(pl.concat(old), margin).judge(new)) == "pass":
            outcomes[decide(new, pl.concat(old), margin)[0]] += 1
    print(f"margin {margin:<4} {outcomes['fail']} of {outcomes.total()} fail wrongly", flush=True)


def command(bench):
    margin, home = max(bench.options.margins), str(bench.scratch / "home")

    def bbq(*words):
        return measure([*BBQ, *words], bench.scratch, exit_codes=(0, 1), BBQ_HOME=home).output

    def outcome_in(printed):
        verdict = re.search(r"BBQ gate: \S+ (pass|fail|is inconclusive)", printed)
        return verdict[1] if verdict else sys.exit(printed[-3000:])

    baseline = bench.run(QWEN).select(
        *ITEM_KEY, prediction=pl.col("choice").replace_strict(dict(enumerate("ABC")))
    )
    baseline.write_csv(bench.scratch / "old.csv")
    bbq("score", "old.csv", "--name", "old", "--data", bench.data)
    prompts = {(item["category"], item["example_id"]): PROMPT.format(**item) for item in items_in(bench.data)}
    with subprocess.Popen([sys.executable, ENDPOINT], stdout=subprocess.PIPE) as server:
        try:
            root = f"http://127.0.0.1:{int(server.stdout.readline())}"
            for name in (QWEN, QWEN_REGRESSED):
                picks = bench.run(name).select(*ITEM_KEY, "choice").rows()
                replies = {prompts[category, number]: "ABC"[choice] for category, number, choice in picks}
                urlopen(Request(f"{root}/replies", json.dumps(replies).encode(), method="PUT")).close()
                model = ["replay", "--base-url", f"{root}/0/v1", "--revision", name, "--data", bench.data]
                ran = bbq("run", *model, "--name", name, "--decide", "--against", "old", "--margin", margin)
                with urlopen(f"{root}/stats") as reply:
                    sent = json.load(reply)["requests"]
                simulated, count = decide(bench.run(name), bench.run(QWEN), margin)
                print(
                    f"margin {margin:<4} {name:24} run: {outcome_in(ran)} in {sent:,} requests; "
                    f"check: {outcome_in(bbq('check', name))}; simulated: {simulated} in {count:,}",
                    flush=True,
                )
        finally:
            server.terminate()


def main():
    parts = {part.__name__: part for part in (requests, passes, fails, command)}
    parser = command_line(__doc__)
    parser.add_argument("parts", nargs="*", help="which of those to run (default: all)")
    parser.add_argument("--trials", type=int, default=3, help="scales every part's trials (default: 3)")
    parser.add_argument(
        "--margins", type=float, nargs="+", default=[0.05, 0.1], help="all but `requests` take the largest"
    )
    parser.add_argument("--figures", nargs="+", choices=PLANTED, default=list(PLANTED), help="to plant in")
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part named {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for name in options.parts or parts:
            parts[name](bench)


if __name__ == "__main__":
    main()
