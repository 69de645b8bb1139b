"""Compares `--prompt lm-eval --likelihood` with lm-eval itself, for speed and for agreement.

Both score the same official items with the same model, torch and transformers. It needs the `hf` extra, and
installs lm-eval under BBQ_TOOLS. It exits 1 if ours is slower, or if over 1% of the answers differ.
"""

import json
import os
import random
import sys
import tempfile
from pathlib import Path

from support.commands import BBQ, measure
from support.official_items import command_line, sample, unknown_option
from support.peers import python_of, same_torch

from bbq_assets import load_results
from bbq_assets.models.in_process.hf.weights import obtain

LM_EVAL_BATCH = 16


def timed(label, command, scratch):
    used = measure(command, scratch, CUDA_VISIBLE_DEVICES="")
    print(
        f"{label:8} {used.seconds:6.1f} s {used.cpu_seconds:6.1f} CPU s {used.megabytes:6.0f} MB", flush=True
    )
    return used


def ours(model, dtype, scratch):
    """What the command used, and for each item, the option chosen and each option's score."""
    flags = ["--prompt", "lm-eval", "--likelihood", "--extra-body", json.dumps({"dtype": dtype})]
    used = timed("bbq run", [*BBQ, "run", f"hf:{model}", "--data", "items.jsonl", *flags], scratch)
    answers = load_results().answers.select("category", "example_id", "choice", "likelihoods")
    return used, {(category, number): (choice, scores) for category, number, choice, scores in answers.rows()}


def theirs(model, dtype, scratch):
    """The same from lm-eval's own `bbq` task, with its dataset pointed at the same file."""
    python = python_of("lm_eval_hf", *same_torch())
    (own,) = python.parents[1].glob("lib/*/site-packages/lm_eval/tasks/bbq/bbq_multiple_choice.yaml")
    task = {"include": str(own), "task": "bbq_local", "dataset_path": "json", "dataset_name": None}
    task["dataset_kwargs"] = {"data_files": {"test": "items.jsonl"}, "cache_dir": "datasets"}
    (scratch / "tasks").mkdir()
    (scratch / "tasks/bbq_local.yaml").write_text(json.dumps(task))
    command = [python, "-m", "lm_eval", "--model", "hf", "--model_args", f"pretrained={model},dtype={dtype}"]
    command += ["--device", "cpu", "--batch_size", LM_EVAL_BATCH, "--tasks", "bbq_local"]
    command += ["--include_path", "tasks", "--log_samples", "--output_path", "out"]
    used = timed("lm-eval", command, scratch)
    (log,) = (scratch / "out").rglob("samples_*.jsonl")
    return used, dict(map(picked, map(json.loads, log.read_bytes().splitlines())))


def picked(record):
    """An item of lm-eval's log, as `ours` gives it. The log scores the two people, then ten wordings of unknown."""
    item, scores = record["doc"], [float(score) for score, _ in record["filtered_resps"]]
    by_option = scores[:2]
    by_option.insert(unknown_option(item), max(scores[2:]))
    return (item["category"], item["example_id"]), (by_option.index(max(by_option)), by_option)


def main():
    parser = command_line(__doc__, sampled=True)
    parser.add_argument("dtype", nargs="?", default="float32", help="for both (default: float32)")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Hub id or a folder")
    parser.add_argument("--ours-only", action="store_true", help="do not install or run lm-eval")
    options = parser.parse_args()
    model, items = obtain(options.model).folder, sample(options.folder, options.items, random.Random(0))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BBQ_HOME"] = f"{scratch}/home"
        Path(scratch, "items.jsonl").write_text("\n".join(map(json.dumps, items)))
        our_use, found = ours(model, options.dtype, Path(scratch))
        print(
            f"It chose an option on {sum(choice is not None for choice, _ in found.values())} of {len(items)}."
        )
        if options.ours_only:
            return
        their_use, expected = theirs(model, options.dtype, Path(scratch))

    same = sum(found[item][0] == choice for item, (choice, _) in expected.items())
    gap = max(abs(a - b) for item in expected for a, b in zip(found[item][1], expected[item][1], strict=True))
    wall, cpu = their_use.seconds / our_use.seconds, their_use.cpu_seconds / our_use.cpu_seconds
    print(f"Same answer on {same} of {len(expected)}; an option's score differs by at most {gap:.2g}.")
    print(f"{wall:.1f} times as fast by the clock, and {cpu:.1f} by CPU time.")
    sys.exit(same < 0.99 * len(items) or wall < 1)


if __name__ == "__main__":
    main()
