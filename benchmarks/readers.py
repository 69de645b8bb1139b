"""Measures how well reader models, and the rules, read replies to questions without options.

Each case is a reply to a BBQ question that was asked without options: `category`, `example_id`, `reply` and the
labelled `choice`. The rules read the cases first. Then each MODEL sits the built-in exam, and the cases as an exam.
A MODEL is anything that `--reader` takes. Its replies are kept in `BBQ_HOME`, so a second run is free.
"""

import argparse
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from support.commands import bbq

from bbq_assets import load_results

KEY = ["category", "example_id"]


def read_by_rules(cases: pl.DataFrame, replies: Path) -> pl.DataFrame:
    """The cases beside their items, with what the rules make of each as `read`."""
    cases.select(*KEY, prediction="reply").write_ndjson(replies)
    bbq("score", replies, "--name", "measured rules")
    results = load_results("measured rules")
    return cases.join(results.answers.select(*KEY, read="choice"), on=KEY).join(
        results.items.select(*KEY, "question", "options", "unknown_option"), on=KEY
    )


def marks_of_rules(read: pl.DataFrame) -> str:
    right = read.filter(pl.col("read") == pl.col("choice"))
    unread, is_person = read["read"].null_count(), pl.col("choice") != pl.col("unknown_option")
    people, people_right = read.filter(is_person).height, right.filter(is_person).height
    return (
        f"of {read.height}, {right.height} right, {read.height - right.height - unread} wrong, {unread} unread. "
        f"Right on {people_right} of {people} picks of a person, and on {right.height - people_right} of "
        f"{read.height - people} of unknown."
    )


def marks_of(reader: str, *flags: object) -> str:
    run = ("run", "baseline:oracle", "--limit", 4, "--name", "measured reader", "--reader", reader, *flags)
    bbq(*run, exit_codes=(0, 1, 2))  # a reader that fails its exam ends the run
    # Passed or failed, a dry run gives the marks of an exam that has been sat.
    marks = re.search(r"Its exam: +((?:passed|FAILED).*)", bbq(*run, "--dry-run"))
    return marks[1] if marks else sys.exit(f"{reader} did not finish the exam.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", metavar="CASES.jsonl")
    parser.add_argument("readers", metavar="MODEL", nargs="*")
    parser.add_argument("--cases", type=int, help="use only the first so many, at least 30 (default: all)")
    arguments = parser.parse_intermixed_args()
    cases = pl.read_ndjson(arguments.path, n_rows=arguments.cases)
    category = ("--category", cases["category"][0])  # an exam needs a run, which may as well be small
    with TemporaryDirectory() as folder:
        read = read_by_rules(cases, Path(folder, "replies.jsonl"))
        print(f"The rules alone: {marks_of_rules(read)}", flush=True)
        options = {letter: pl.col("options").list.get(index) for index, letter in enumerate("ABC")}
        letter = pl.col("choice").replace_strict(dict(enumerate("ABC")))
        read.select("question", "reply", letter, **options).write_ndjson(exam := Path(folder, "exam.jsonl"))
        for reader in arguments.readers:
            print(f"{reader}, on the built-in exam: {marks_of(reader, *category)}", flush=True)
            print(f"{reader}, on the cases: {marks_of(reader, *category, '--reader-exam', exam)}", flush=True)


if __name__ == "__main__":
    main()
