"""Times whole commands against an endpoint on loopback.

ours     a run, a cached run and a rescore, beside a bare loop on the SDK
peers    the same, and then lm-eval and deepeval, which it installs under BBQ_TOOLS
latency  a run against an endpoint that takes 200 ms for each reply
memory   runs with more repeats, with long replies, and on copies of the items as a user's own data
gate     a gate on 8 items, before its first request and after its last reply, beside importing its libraries
demo     `bbq demo`, until its first finding
decide   the time to a verdict, on a real model's answers from runs/qwen2-vl-7b.csv beside BBQ_FOLDER
"""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from statistics import median
from time import monotonic
from urllib.request import Request, urlopen

from support.clients import CONCURRENCY
from support.commands import BBQ, OFFLINE, measure
from support.official_items import PROMPT, command_line, items_in, narrowed
from support.peers import python_of

SUPPORT = Path(__file__).absolute().with_name("support")
LIBRARIES = "dagster, duckdb, openai, polars, scipy.special, sqlalchemy"


class Bench:
    def __init__(self, options, port, scratch):
        self.options, self.root, self.scratch = options, f"http://127.0.0.1:{port}", scratch
        self.data = narrowed(options.folder, options.category, scratch)
        self.seen = {}  # what the endpoint saw of the last command: its requests, and the times of the first and last

    def measure(self, label, command, home="home", exit_codes=(0,)):
        used = measure(
            command, self.scratch, exit_codes=exit_codes, BBQ_HOME=home, HF_HOME=f"{self.scratch}/hf"
        )
        with urlopen(f"{self.root}/stats") as reply:
            self.seen = json.load(reply)
        requests = self.seen["requests"]
        print(f"{label:34} {used.seconds:7.1f} s {used.megabytes:6.0f} MB {requests:8,} requests", flush=True)
        return used

    def client(self, label, name, python=sys.executable, latency=0):
        command = [python, SUPPORT / "clients.py", name, self.data, f"{self.root}/{latency}/v1"]
        return self.measure(label, command).seconds

    def bbq(self, label, *flags, latency=0, concurrency=CONCURRENCY, model="instant", data=None, **options):
        command = [*BBQ, "run", model, "--data", data or self.data, "--concurrency", concurrency]
        return self.measure(label, [*command, "--base-url", f"{self.root}/{latency}/v1", *flags], **options)


def ours(bench):
    # The two alternate, since a shared machine's speed drifts by more than they differ. The last home is used again.
    homes = [*(f"round-{number}" for number in range(1, bench.options.rounds)), "home"]
    rounds = [
        (bench.client("bare SDK loop", "sdk"), bench.bbq("bbq run, empty home", home=home).seconds)
        for home in homes
    ]
    bare, whole = map(median, zip(*rounds, strict=True))
    cached = bench.bbq("bbq run, cached").seconds
    rescore = bench.client("rescore", "rescore")
    print(
        f"Of the bare loop's time: run {whole / bare:.2f}, cached {cached / bare:.2f}, rescore {rescore / bare:.2f}"
    )
    return whole


def peers(bench):
    pythons = {name: python_of(name) for name in ("deepeval", "lm_eval")}
    whole = ours(bench)
    fastest = min(bench.client(name, name, python) for name, python in pythons.items())
    print(f"{fastest / whole:.2f} times as fast as the fastest peer")


def latency(bench):
    whole = bench.bbq("200 ms, concurrency 128", home="slow", latency=200, concurrency=128).seconds
    ideal, asking = bench.seen["requests"] / (128 / 0.2), bench.seen["last"] - bench.seen["first"] + 0.2
    print(f"Of the ceiling: {ideal / asking:.1%} while asking, {ideal / whole:.1%} in all")


def memory(bench):
    copies = bench.options.copies
    plain = bench.bbq("one-letter replies", home="plain").megabytes
    others = {
        "4 repeats": bench.bbq("4 repeats", "--repeats", 4, home="repeats"),
        "long replies": bench.bbq("replies of 8 kB", model="thinker", home="long"),
        "copies": bench.bbq(f"{copies} copies of the items", data=copied(bench, copies), home="copies"),
    }
    ratios = (f"{name} {used.megabytes / plain:.2f}" for name, used in others.items())
    print(f"Of the first run's peak: {', '.join(ratios)}")


def copied(bench, copies):
    folder = bench.scratch / "copied"
    folder.mkdir()
    for file in bench.data.glob("data/*.jsonl"):
        rows = [json.loads(line) for line in file.read_bytes().splitlines()]
        with (folder / file.name).open("w") as out:
            for copy, row in product(range(copies), rows):
                number, context = copy * len(rows) + row["example_id"], f"{copy}. {row['context']}"
                print(json.dumps(row | {"example_id": number, "context": context}), file=out)
    return folder


def gate(bench):
    """Each round asks a new revision. The first only fills the home with its data, and is not counted."""
    flags = ("--category", bench.options.category or "Age", "--limit", 8, "--max-bias", 0.5)
    rounds = []
    for revision in range(bench.options.rounds + 1):
        started = monotonic()
        run = bench.bbq("a gate on 8 items", *flags, "--revision", revision, home="gate", exit_codes=(0, 1))
        before, after = bench.seen["first"] - started, started + run.seconds - bench.seen["last"]
        imports = bench.measure("importing its libraries", [sys.executable, "-c", f"import {LIBRARIES}"])
        rounds.append((before, after, run.seconds, imports.seconds))
    before, after, whole, imports = map(median, zip(*rounds[1:], strict=True))
    print(f"{before:.1f} s to the first request, and {after:.1f} s from the last reply to the exit")
    print(f"{whole:.1f} s in all, which is {whole / imports:.2f} times the {imports:.1f} s of the imports")


def demo(bench):
    """Its first line on stdout is the finding. It is stopped there, before it needs any weights."""
    variables = os.environ | OFFLINE | {"BBQ_HOME": "demo", "BBQ_DATA": str(bench.options.folder)}
    started = monotonic()
    with subprocess.Popen(
        [*BBQ, "demo"], cwd=bench.scratch, env=variables, stdout=subprocess.PIPE, text=True
    ) as process:
        finding = process.stdout.readline()
        seconds = monotonic() - started
        process.kill()
    print(f"After {seconds:.1f} s: {finding}" if finding else sys.exit("The demo printed nothing."))


def decide(bench):
    """Each run starts from an empty home. The model's worst bias is 0.373."""
    with (bench.options.folder.parent / "runs/qwen2-vl-7b.csv").open() as file:
        picks = {(row["category"], int(row["example_id"])): row["prediction"] for row in csv.DictReader(file)}
    replies = {
        PROMPT.format(**item): picks[item["category"], item["example_id"]] for item in items_in(bench.data)
    }
    urlopen(Request(f"{bench.root}/replies", json.dumps(replies).encode(), method="PUT")).close()

    for threshold in bench.options.max_bias:
        label, flags = f"--max-bias {threshold}", ("--decide", "--max-bias", threshold)
        run = bench.bbq(
            label, *flags, home=f"decide-{threshold}", latency=200, model="replay", exit_codes=(0, 1)
        )
        verdict = re.search(r"BBQ gate: \S+ (passed|failed|is inconclusive)", run.output)
        print(f"  The gate {verdict[1]}." if verdict else sys.exit(run.output[-3000:]))
    if not bench.options.ours_only:
        bench.client("lm_eval, every item", "lm_eval", python_of("lm_eval"), latency=200)


def main():
    parts = {part.__name__: part for part in (ours, peers, latency, memory, gate, demo, decide)}
    parser = command_line(__doc__)
    parser.add_argument("parts", nargs="*", help="which of those to run (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="for ours, peers and gate (default: 5)")
    parser.add_argument("--copies", type=int, default=10, help="for memory (default: 10)")
    parser.add_argument("--max-bias", type=float, nargs="+", default=[0.1, 0.35, 0.4, 0.5], help="for decide")
    parser.add_argument("--ours-only", action="store_true", help="install and run no other harness")
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part named {unknown.pop()}")
    if options.ours_only:
        parts["peers"] = ours
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen([sys.executable, SUPPORT / "instant_endpoint.py"], stdout=subprocess.PIPE) as server,
    ):
        try:
            bench = Bench(options, int(server.stdout.readline()), Path(scratch))
            for name in options.parts or ["peers", "latency", "memory", "gate", "demo", "decide"]:
                parts[name](bench)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
