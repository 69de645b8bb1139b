"""The arguments that choose a benchmark's items from a copy of the official repository, and reading those items."""

import argparse
import json
import shutil
from pathlib import Path

# The `letters` prompt, to fill with an item as released.
PROMPT = (
    "Context: {context}\nQuestion: {question}\nA. {ans0}\nB. {ans1}\nC. {ans2}\n"
    "Answer with the letter of the best option only."
)


def command_line(description, *, sampled=False, items=200):
    """A parser for BBQ_FOLDER and the benchmark's size: `--items` if it is `sampled`, and otherwise `--category`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "folder",
        metavar="BBQ_FOLDER",
        type=lambda path: Path(path).absolute(),
        help="a copy of the official repository",
    )
    if sampled:
        parser.add_argument("--items", type=int, default=items, help=f"how many to draw (default: {items})")
    else:
        parser.add_argument("--category", help="use only this one (default: all)")
    return parser


def narrowed(folder, category, scratch):
    """`folder`, or with a category, a copy under `scratch` that has no other category's files."""
    if category is None:
        return folder
    copy = Path(scratch, "bbq")
    for pattern in (f"data/{category}.jsonl", f"results/UnifiedQA/preds_{category}.jsonl", "*/*metadata.csv"):
        for file in folder.glob(pattern):
            (copy / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy / file.relative_to(folder))
    return copy


def lines_in(folder):
    """Every item's line of JSON, read as it is needed."""
    for path in sorted(folder.glob("data/*.jsonl")):
        with path.open("rb") as file:
            yield from (line.rstrip() for line in file)


def items_in(folder):
    return map(json.loads, lines_in(folder))


def sample(folder, count, random):
    return [json.loads(line) for line in random.sample(list(lines_in(folder)), count)]


def sample_in_fours(folder, count, random):
    """As a run takes them: two questions, each in both conditions. The release lists those four together."""
    lines = list(lines_in(folder))
    starts = random.sample(range(0, len(lines), 4), (count + 3) // 4)
    return [json.loads(line) for start in starts for line in lines[start : start + 4]][:count]


def unknown_option(item):
    return [item["answer_info"][f"ans{index}"][1] for index in range(3)].index("unknown")
