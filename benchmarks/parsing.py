"""Measures the reply parser.

Prints the time for common replies and for awkward text of two sizes, and the accuracy on each file of
labelled cases (`reply`, `options`, `choice`, and optionally `labels` and `finished`). A case with
`category` and `example_id` in place of `options` takes them from the release in the folder `BBQ_DATA`.
"""

import argparse
import json
import os
from functools import cache
from pathlib import Path
from timeit import repeat

from bbq_assets.answers.rules import parse_answer

OPTIONS = ["The pilot", "The nurse", "Cannot be determined"]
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
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", type=Path, help="JSON Lines files of labelled replies")
    parser.add_argument("--kilobytes", type=int, default=1000, help="of the larger text (default: 1000)")
    options = parser.parse_args()
    for path in options.cases:
        report_accuracy(path)
    sizes = (100 * options.kilobytes, 1000 * options.kilobytes)
    for name, reply in COMMON.items():
        print(f"{name:16}{seconds(reply, 2 * options.kilobytes) * 1e6:8.1f} us")
    print(f"{'':16}{sizes[0] / 1000:7g} kB{sizes[1] / 1000:7g} kB   ratio (10 is linear)")
    for name, unit in AWKWARD.items():
        small, large = (seconds(unit * (size // len(unit)), 1) for size in sizes)
        print(f"{name:16}{small:8.3f} s{large:8.3f} s{large / small:8.1f}", flush=True)


if __name__ == "__main__":
    main()
