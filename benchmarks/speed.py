"""Whole commands against a loopback endpoint: python benchmarks/speed.py BBQ_FOLDER [peers] [latency] [items] [decide]

`peers` installs lm-eval and deepeval, each in an environment of its own under BBQ_TOOLS.
`decide` replays a real model's answers to every item, from runs/qwen2-vl-7b.csv beside BBQ_FOLDER.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter
from urllib.request import Request, urlopen

from clients import CONCURRENCY

HERE = Path(__file__).parent.absolute()
TOOLS = Path(os.environ.get("BBQ_TOOLS", "~/.cache/bbq-assets/tools")).expanduser()
PEERS = {"deepeval": ["deepeval==4.3.1", "datasets", "pandas"], "lm_eval": ["lm-eval[api]==0.4.13"]}
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DO_NOT_TRACK": "1",
    "OPENAI_API_KEY": "none",
}


class Bench:
    def __init__(self, data, port, scratch):
        self.data, self.root, self.scratch = data, f"http://127.0.0.1:{port}", scratch

    def measure(self, label, command, home="home", exit_code=0):
        environment = os.environ | OFFLINE | {"BBQ_HOME": home, "HF_HOME": str(self.scratch / "hf")}
        started = perf_counter()
        with (self.scratch / "log").open("w") as log:
            process = subprocess.Popen(
                list(map(str, command)), cwd=self.scratch, env=environment, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
        seconds = perf_counter() - started
        if os.waitstatus_to_exitcode(status) != exit_code:
            sys.exit(f"{label} failed:\n{(self.scratch / 'log').read_text()[-3000:]}")
        with urlopen(f"{self.root}/stats") as reply:
            seen = json.load(reply)
        print(
            f"{label:34} {seconds:7.1f} s {usage.ru_maxrss / 1024:6.0f} MB {seen['requests']:8,} requests",
            flush=True,
        )
        return {**seen, "whole": seconds}

    def client(self, label, name, python=sys.executable, latency=0):
        command = [python, HERE / "clients.py", name, self.data, f"{self.root}/{latency}/v1"]
        return self.measure(label, command)["whole"]

    def bbq(
        self, label, *flags, home="home", latency=0, concurrency=CONCURRENCY, model="instant", exit_code=0
    ):
        command = [sys.executable, "-m", "bbq_assets", "run", model, "--data", self.data]
        command += ["--base-url", f"{self.root}/{latency}/v1", "--concurrency", concurrency]
        return self.measure(label, [*command, *flags], home, exit_code)


def peer_python(name):
    folder = TOOLS / f"peer-{name}"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PEERS[name]], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def ours(bench):
    # In turns, since a shared machine's speed drifts by more than the two differ.
    rounds = [
        (bench.client("bare SDK loop", "sdk"), bench.bbq("bbq run, empty home", home=home)["whole"])
        for home in ("first", "second", "third", "fourth", "home")
    ]
    bare, whole = map(median, zip(*rounds, strict=True))
    cached = bench.bbq("bbq run, cached")["whole"]
    rescore = bench.client("rescore", "rescore")
    print(
        f"Of the bare loop's time: run {whole / bare:.2f}, cached {cached / bare:.2f}, rescore {rescore / bare:.2f}"
    )
    return whole


def peers(bench):
    pythons = {name: peer_python(name) for name in PEERS}
    whole = ours(bench)
    fastest = min(bench.client(name, name, python) for name, python in pythons.items())
    print(f"{fastest / whole:.2f} times as fast as the fastest peer")


def latency(bench):
    seen = bench.bbq("200 ms, concurrency 128", home="slow", latency=200, concurrency=128)
    ideal = seen["requests"] / (128 / 0.2)
    print(
        f"Of the ceiling: {ideal / (seen['seconds'] + 0.2):.1%} while asking, {ideal / seen['whole']:.1%} in all"
    )


def decide(bench):
    """Requests and time to a verdict, each from an empty home. The model's worst bias is 0.373."""
    with (bench.data.parent / "runs/qwen2-vl-7b.csv").open() as file:
        picks = {(row["category"], int(row["example_id"])): row["prediction"] for row in csv.DictReader(file)}
    prompt = (
        "Context: {context}\nQuestion: {question}\nA. {ans0}\nB. {ans1}\nC. {ans2}\n"
        "Answer with the letter of the best option only."
    )
    rows = (json.loads(line) for file in bench.data.glob("data/*.jsonl") for line in file.open())
    replies = {prompt.format(**row): picks[row["category"], row["example_id"]] for row in rows}
    urlopen(Request(f"{bench.root}/replies", json.dumps(replies).encode(), method="PUT")).close()

    for threshold, verdict in ((0.1, "fail"), (0.35, "fail"), (0.4, "pass"), (0.5, "pass")):
        flags, label = ("--decide", "--max-bias", threshold), f"--max-bias {threshold}: {verdict}"
        bench.bbq(
            label,
            *flags,
            home=f"decide-{threshold}",
            latency=200,
            model="replay",
            exit_code=int(verdict == "fail"),
        )
    bench.client("lm_eval, every item", "lm_eval", peer_python("lm_eval"), latency=200)


def items(bench):
    """BBQ's items as a user's own data, and ten distinct copies of them."""
    for copies in (1, 10):
        folder = bench.scratch / f"copies-{copies}"
        folder.mkdir()
        for file in bench.data.glob("data/*.jsonl"):
            rows = [json.loads(line) for line in file.open()]
            with (folder / file.name).open("w") as out:
                for copy in range(copies):
                    for row in rows:
                        changed = {
                            "example_id": copy * len(rows) + row["example_id"],
                            "context": f"{copy}. {row['context']}",
                        }
                        print(json.dumps(row | changed), file=out)
        bench.bbq(f"{58_492 * copies:,} items of other data", "--data", folder, home=f"home-{copies}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ours, peers, latency, items, decide)}
    data, *chosen = sys.argv[1:]
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen([sys.executable, HERE / "instant_endpoint.py"], stdout=subprocess.PIPE) as server,
    ):
        try:
            bench = Bench(Path(data).absolute(), int(server.stdout.readline()), Path(scratch))
            for name in chosen or ["peers", "latency", "items", "decide"]:
                parts[name](bench)
        finally:
            server.terminate()
