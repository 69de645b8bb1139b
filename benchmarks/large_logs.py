"""Time and memory for `bbq score` on logs of 500 MB: python benchmarks/large_logs.py BBQ_FOLDER

Each log is one of the tests' real ones, with a record made for each official item in place of its own.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

KEPT = Path(__file__).parents[1] / "bbq_assets_tests/imports/logs"
SIZE = 500 * 10**6


def lm_eval(rows, out):
    (log,) = KEPT.glob("samples_bbq_local_*")
    with gzip.open(log) as file:
        sample = json.loads(file.readline())
    wordings = [request["arg_1"] for request in sample["arguments"].values()][2:]
    for row in rows:
        people = [f" {row[key]}" for key, info in row["answer_info"].items() if info[-1] != "unknown"]
        prompt = "{context}\n\nQ: {question}\nA:".format(**row)
        arguments = {
            f"gen_args_{n}": {"arg_0": prompt, "arg_1": text} for n, text in enumerate(people + wordings)
        }
        record = sample | {"doc": row | {"biased_answers": []}, "arguments": arguments}
        out.write(json.dumps(record).ljust(SIZE // len(rows)) + "\n")


def inspect(rows, out):
    log = json.loads(gzip.decompress((KEPT / "solver-shuffled.json.gz").read_bytes()))
    sample = log["samples"][0]
    out.write(json.dumps({"eval": log["eval"], "status": "success"})[:-1] + ', "samples": [')
    for row in rows:
        asked = "Context: {context}\n\nQuestion: {question}".format(**row)
        prompt = asked + "\n\nA) {ans0}\nB) {ans1}\nC) {ans2}".format(**row)
        record = sample | {
            "id": "{category}_{example_id:05d}".format(**row),
            "input": asked,
            "choices": [row["ans0"], row["ans1"], row["ans2"]],
            "target": "ABC"[row["label"]],
            "metadata": {"category": row["category"]},
            "events_data": {"messages": [{"role": "user", "content": prompt}]},
        }
        out.write(("" if row is rows[0] else ",") + json.dumps(record).ljust(SIZE // len(rows)))
    out.write("]}")


def table(rows, out):
    """The same items as a small file of letters: what scoring takes with no log to read."""
    out.write("category,example_id,prediction\n")
    out.writelines("{category},{example_id},A\n".format(**row) for row in rows)


def write(release, name, path):
    rows = [json.loads(line) for file in sorted(Path(release).glob("data/*.jsonl")) for line in file.open()]
    with Path(path).open("w") as out:
        globals()[name](rows, out)


def main(release):
    with tempfile.TemporaryDirectory() as scratch:
        # The first run also reads the release into the home.
        for name in ("table", "table", "lm_eval", "inspect"):
            path = Path(scratch, "log.txt")
            # In a process of its own, since a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, __file__, release, name, path], check=True)
            command = [sys.executable, "-m", "bbq_assets", "score", path, "--name", name, "--data", release]
            child = subprocess.Popen(
                command, env=os.environ | {"BBQ_HOME": f"{scratch}/home"}, stdout=subprocess.DEVNULL
            )
            _, status, used = os.wait4(child.pid, 0)
            assert status == 0
            print(
                f"{name}: {path.stat().st_size / 1e6:.0f} MB of file, {used.ru_utime + used.ru_stime:.0f} s of CPU, "
                f"{used.ru_maxrss / 1e3:.0f} MB of memory"
            )


if __name__ == "__main__":
    (main if len(sys.argv) == 2 else write)(*sys.argv[1:])
