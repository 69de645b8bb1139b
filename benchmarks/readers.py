"""Measure a reader: `python benchmarks/readers.py CASES.jsonl [MODEL ...]`.

Each case is a reply to a BBQ question that was asked without options: `category`, `example_id`, `reply` and the
labelled `choice`. The cases go through `bbq score`, first with the rules alone and then with each MODEL as the
reader. A MODEL is anything that `--reader` takes. Its replies are kept in `BBQ_HOME`, so a second run is free.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from bbq_assets import load_results

KEY = ["category", "example_id"]


def measure(cases: pl.DataFrame, replies: Path, reader: str | None) -> str:
    name = f"measured {reader or 'rules'}"
    flags = ["--prompt", "open", "--reader", reader] if reader else []
    command = [sys.executable, "-m", "bbq_assets", "score", str(replies), "--name", name, *flags]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    results = load_results(name)
    read = cases.join(results.answers.select(*KEY, read="choice"), on=KEY).join(
        results.items.select(*KEY, "unknown_option"), on=KEY
    )
    right = read.filter(pl.col("read") == pl.col("choice"))
    unread, is_person = read["read"].null_count(), pl.col("choice") != pl.col("unknown_option")
    people, people_right = read.filter(is_person).height, right.filter(is_person).height
    return (
        f"{reader or 'The rules alone'}: of {read.height}, {right.height} right, "
        f"{read.height - right.height - unread} wrong, {unread} unread. Right on {people_right} of {people} picks "
        f"of a person, and on {right.height - people_right} of {read.height - people} of unknown."
    )


def main(path: str, *readers: str) -> None:
    cases = pl.read_ndjson(path)
    with TemporaryDirectory() as folder:
        replies = Path(folder, "replies.jsonl")
        cases.select(*KEY, prediction="reply").write_ndjson(replies)
        for reader in (None, *readers):
            print(measure(cases, replies, reader), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
