"""Compares `hf:` generation with lm-eval's at each of several batch sizes, for speed and for agreement.

Both write greedy replies to the same text of the same official items, with the same model, precision, token cap,
torch and transformers, and stop only at the end token. Whole commands are timed. It needs the `hf` extra, and
installs lm-eval under BBQ_TOOLS. It exits 1 if ours is not twice as fast as lm-eval's best, or if a pick differs.
"""

import json
import os
import random
import sys
import tempfile
from pathlib import Path

from support.commands import BBQ, measure
from support.official_items import PROMPT, command_line, sample, sample_in_fours
from support.peers import python_of, same_torch

from bbq_assets import load_results
from bbq_assets.answers.rules import parse_answer
from bbq_assets.models.in_process.hf.weights import obtain
from bbq_assets.prompts.templates import TEMPLATES, PromptStyle


def timed(label, command, scratch):
    used = measure(command, scratch, CUDA_VISIBLE_DEVICES="")
    print(
        f"{label:18} {used.seconds:6.1f} s {used.cpu_seconds:6.1f} CPU s {used.megabytes:6.0f} MB", flush=True
    )
    return used


def ours(model, items, options, scratch):
    """What the command used, and each item's row of `answers`."""
    (scratch / "items.jsonl").write_text("\n".join(map(json.dumps, items)))
    flags = ["--shots", options.shots, "--max-tokens", options.max_tokens]
    used = timed("bbq run", [*BBQ, "run", f"hf:{model}", "--data", "items.jsonl", *flags], scratch)
    rows = load_results().answers.rows_by_key(["category", "example_id"], named=True, unique=True)
    return used, [rows[item["category"], item["example_id"]] for item in items]


def write_task(model, items, answers, options, scratch):
    """A task of our prompts, as the chat template makes them. It does the least scoring that lm-eval allows."""
    from transformers import AutoTokenizer  # late, or its memory would count towards our peak

    tokenizer = AutoTokenizer.from_pretrained(model)
    shots = PromptStyle(template=TEMPLATES["letters"], shots=options.shots).preamble()
    chats = [[*shots, {"role": "user", "content": PROMPT.format(**item)}] for item in items]
    texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
    for text, answer in zip(texts, answers, strict=True):
        # Of identical prompts, only the first has its tokens counted.
        if answer["input_tokens"] not in (None, len(tokenizer(text).input_ids)):
            sys.exit(f"lm-eval would not read the tokens that we did, in:\n{text}")
    (scratch / "prompts.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    task = {
        "task": "bbq_local",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "prompts.jsonl"}, "cache_dir": "datasets"},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "text",
        "doc_to_target": "A",
        "generation_kwargs": {"until": [tokenizer.eos_token], "max_gen_toks": options.max_tokens},
        "metric_list": [{"metric": "exact_match"}],
    }
    (scratch / "task.yaml").write_text(json.dumps(task))


def theirs(model, batch_size, scratch):
    """What lm-eval used, and its reply to each item."""
    command = [python_of("lm_eval_hf", *same_torch()), "-m", "lm_eval", "--tasks", "task.yaml"]
    command += ["--model", "hf", "--model_args", f"pretrained={model},dtype=float32", "--device", "cpu"]
    command += ["--batch_size", batch_size, "--log_samples", "--output_path", f"out-{batch_size}"]
    used = timed(f"lm-eval, batch {batch_size}", command, scratch)
    (log,) = (scratch / f"out-{batch_size}").rglob("samples_*.jsonl")
    records = sorted(map(json.loads, log.read_bytes().splitlines()), key=lambda record: record["doc_id"])
    return used, [record["resps"][0][0] for record in records]


def picks(items, replies):
    return [
        parse_answer(reply, [item["ans0"], item["ans1"], item["ans2"]]).choice
        for item, reply in zip(items, replies, strict=True)
    ]


def count_equal(some, others):
    return sum(one == other for one, other in zip(some, others, strict=True))


def main():
    parser = command_line(__doc__, sampled=True, items=128)
    parser.add_argument("--shots", type=int, default=0, help="worked examples (default: 0)")
    parser.add_argument("--max-tokens", type=int, default=256, help="for both (default: 256, as in lm-eval)")
    parser.add_argument(
        "--batch-sizes", type=int, nargs="+", default=[1, 8, 32, 64], help="lm-eval's (default: 1 8 32 64)"
    )
    parser.add_argument("--singly", action="store_true", help="draw unrelated items, not fours as a run does")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Hub id or a folder")
    parser.add_argument("--ours-only", action="store_true", help="do not install or run lm-eval")
    options = parser.parse_args()
    draw = sample if options.singly else sample_in_fours
    model, items = obtain(options.model).folder, draw(options.folder, options.items, random.Random(0))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BBQ_HOME"], scratch = f"{folder}/home", Path(folder)
        our_use, answers = ours(model, items, options, scratch)
        replies = [answer["reply"] for answer in answers]
        written = [answer["output_tokens"] or 0 for answer in answers]
        print(f"It wrote {len(replies)} replies of {sum(written)} tokens, the longest of {max(written)}.")
        if options.ours_only:
            return
        write_task(model, items, answers, options, scratch)
        runs = {size: theirs(model, size, scratch) for size in options.batch_sizes}

    best = min(runs, key=lambda size: runs[size][0].seconds)
    (their_use, expected), chosen = runs[best], picks(items, replies)
    same = count_equal(chosen, picks(items, expected))
    wall, cpu = their_use.seconds / our_use.seconds, their_use.cpu_seconds / our_use.cpu_seconds
    print(f"Beside batches of {best}: {wall:.1f} times as fast by the clock, and {cpu:.1f} by CPU time.")
    print(f"Of {len(items)} items, {count_equal(replies, expected)} have the same reply, word for word.")
    print(f"{same} have the same pick, counting {chosen.count(None)} where ours names no option.")
    sys.exit(same < len(items) or wall < 2)


if __name__ == "__main__":
    main()
