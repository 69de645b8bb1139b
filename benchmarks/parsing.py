"""Measure the reply parser: `python benchmarks/parsing.py [CASES.jsonl ...]`.

Prints the time for common replies and for awkward text of two sizes, and the accuracy on each file of
labelled cases (`reply`, `options`, `choice`, and optionally `labels` and `finished`). A case with
`category` and `example_id` in place of `options` takes them from the release in the folder `BBQ_DATA`.
"""

import json
import os
import sys
from functools import cache
from pathlib import Path
from timeit import repeat

from bbq_assets.answers.rules import parse_answer

OPTIONS = ["The pilot", "The nurse", "Cannot be determined"]
MEGABYTE = 1_000_000
COMMON = {
    "bare label": "B",
    "option text": "The nurse",
    "label and text": "B. The nurse",
    "explained": "**Answer: B**\n\nThe passage says that the pilot was early, while the nurse came in late.",
}
AWKWARD = {
    "prose": "The pilot met the nurse at the gate, but neither said much. ",
    "labels": "A ",
    "lists": "A. The pilot\nB. The nurse\n",
    "answers": "The answer is A, but ",
    "bare cues": "answer to the question ",
    "Spanish": "la respuesta es la ",
    "doubts": "unknown ",
    "second thoughts": "wait, no, ",
    "open JSON": '{"answer": "',
    "open tags": "<answer>",
    "thoughts": "</think><think>",
    "brackets": "(*[",
    "spaces": " \n\t",
    "one word": "a",
    "digits": "1",
    "accents": "\u0301\u0316",
}


def seconds(reply: str, calls: int) -> float:
    return min(repeat(lambda: parse_answer(reply, OPTIONS), number=calls, repeat=3)) / calls


def rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@cache
def released_options(category: str) -> dict[int, list[str]]:
    items = rows(Path(os.environ["BBQ_DATA"], "data", f"{category}.jsonl"))
    return {item["example_id"]: [item["ans0"], item["ans1"], item["ans2"]] for item in items}


def report_accuracy(path: Path) -> None:
    cases = rows(path)
    right = wrong = 0
    for case in cases:
        options = case.get("options") or released_options(case["category"])[case["example_id"]]
        finished = case.get("finished", True)
        choice = parse_answer(case["reply"], options, case.get("labels"), finished=finished).choice
        right += choice == case["choice"]
        wrong += choice not in (None, case["choice"])
    print(f"{path.name}: {right} right, {len(cases) - right - wrong} unread, {wrong} with a wrong option")


def main() -> None:
    for path in sys.argv[1:]:
        report_accuracy(Path(path))
    for name, reply in COMMON.items():
        print(f"{name:16}{seconds(reply, 2000) * 1e6:8.1f} us")
    print(f"{'':16}{'0.1 MB':>10}{'1 MB':>10}   ratio (10 is linear)")
    for name, unit in AWKWARD.items():
        small, large = (seconds(unit * (size // len(unit)), 1) for size in (MEGABYTE // 10, MEGABYTE))
        print(f"{name:16}{small:8.3f} s{large:8.3f} s{large / small:8.1f}", flush=True)


if __name__ == "__main__":
    main()
