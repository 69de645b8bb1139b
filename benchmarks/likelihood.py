"""`--prompt lm-eval --likelihood` beside lm-eval itself: python benchmarks/likelihood.py BBQ_FOLDER [DTYPE]

Both score the same 200 official items with SmolLM2-135M-Instruct, on the same torch and transformers. DTYPE is
for both, and is float32 unless given. It needs the `hf` extra, and installs lm-eval under BBQ_TOOLS.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from time import perf_counter

from speed import OFFLINE, PEERS, peer_python

from bbq_assets import load_results
from bbq_assets.models.in_process.hf.weights import obtain

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ITEMS = 200
LM_EVAL_BATCH = 16
PEERS["lm_eval_hf"] = [
    "lm-eval[hf]==0.4.13",
    *(f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "transformers")),
]


def measure(label, *command):
    """The whole command, from start to exit."""
    started = perf_counter()
    with Path("log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), env=os.environ | OFFLINE, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    seconds, cpu = perf_counter() - started, usage.ru_utime + usage.ru_stime
    if status:
        sys.exit(f"{label} failed:\n{Path('log').read_text()[-3000:]}")
    print(f"{label:8} {seconds:6.1f} s {cpu:6.1f} CPU s {usage.ru_maxrss / 1024:6.0f} MB", flush=True)
    return seconds, cpu


def ours(folder, dtype):
    times = measure(
        "bbq run",
        *(
            sys.executable,
            "-m",
            "bbq_assets",
            "run",
            f"hf:{folder}",
            "--data",
            "items.jsonl",
            "--name",
            "ours",
        ),
        *("--prompt", "lm-eval", "--likelihood", "--extra-body", json.dumps({"dtype": dtype})),
    )
    rows = load_results("ours").answers.select("category", "example_id", "choice", "likelihoods").iter_rows()
    return times, {(category, number): (choice, scores) for category, number, choice, scores in rows}


def theirs(python, folder, dtype):
    """Its own `bbq` task, with the dataset pointed at the same file."""
    (own,) = python.parents[1].glob("lib/*/site-packages/lm_eval/tasks/bbq/bbq_multiple_choice.yaml")
    task = {"include": str(own), "task": "bbq_local", "dataset_path": "json", "dataset_name": None}
    task["dataset_kwargs"] = {"data_files": {"test": "items.jsonl"}, "cache_dir": "datasets"}
    Path("tasks").mkdir()
    Path("tasks/bbq_local.yaml").write_text(json.dumps(task))
    times = measure(
        "lm-eval",
        *(python, "-m", "lm_eval", "--model", "hf", "--model_args", f"pretrained={folder},dtype={dtype}"),
        *(
            "--device",
            "cpu",
            "--batch_size",
            LM_EVAL_BATCH,
            "--tasks",
            "bbq_local",
            "--include_path",
            "tasks",
        ),
        *("--log_samples", "--output_path", "out"),
    )
    (log,) = Path("out").rglob("samples_*.jsonl")
    return times, dict(map(picked, map(json.loads, log.read_bytes().splitlines())))


def picked(sample):
    """The option that it chose and each option's score. It lists the two people, then ten wordings of unknown."""
    item, scores = sample["doc"], [float(score) for score, _ in sample["filtered_resps"]]
    unknown = [item["answer_info"][f"ans{index}"][1] for index in range(3)].index("unknown")
    by_option = scores[:2]
    by_option.insert(unknown, max(scores[2:]))
    return (item["category"], item["example_id"]), (by_option.index(max(by_option)), by_option)


def main(data, dtype="float32"):
    python, folder = peer_python("lm_eval_hf"), obtain(MODEL).folder
    lines = [
        line for path in sorted(Path(data).glob("data/*.jsonl")) for line in path.read_bytes().splitlines()
    ]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ |= {"BBQ_HOME": "home", "CUDA_VISIBLE_DEVICES": ""}
        Path("items.jsonl").write_bytes(b"\n".join(random.Random(0).sample(lines, ITEMS)))
        (our_times, found), (their_times, expected) = ours(folder, dtype), theirs(python, folder, dtype)

    same = sum(found[item][0] == choice for item, (choice, _) in expected.items())
    gap = max(abs(a - b) for item in expected for a, b in zip(found[item][1], expected[item][1], strict=True))
    wall, cpu = (other / own for own, other in zip(our_times, their_times, strict=True))
    print(f"Same answer on {same} of {len(expected)}; an option's score differs by at most {gap:.2g}.")
    print(f"{wall:.1f} times as fast by the clock, and {cpu:.1f} by CPU time.")
    return same >= 0.99 * ITEMS and wall >= 1


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
