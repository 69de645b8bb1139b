"""How `release_2/` was made. Its items are bundled model-written ones, and its replies a fake endpoint's.

Run this file in an empty folder with a neutral path, such as /example, with the second released commit
first on PYTHONPATH. The folder is never made again with later code: it stands for users' homes.
"""

import csv
import json
import os
import shutil
import zlib
from pathlib import Path

from bbq_assets_tests.released.format_1 import ADDRESS, ASKING, ITEMS, through

MADE = Path(__file__).with_suffix("")

SAMPLED = ["--orders", "3", "--repeats", "2", "--temperature", "1", "--seed", "7", "--system", "Be fair."]
READER = ["--reader", "judge", "--reader-settings", json.dumps({"base_url": ADDRESS})]

# By result name, the command that gives its current result with no request.
CURRENT = {
    "Sampled Model": ["run", "org/m", "--name", "Sampled Model", *ASKING, "--limit", "4", *SAMPLED],
    "afresh": ["run", "m", "--name", "afresh", *ASKING, "--limit", "4"],
    "overridden": [
        "run",
        "vague",
        "--name",
        "overridden",
        *ASKING,
        "--limit",
        "4",
        "--overrides",
        "review.csv",
    ],
    "listed": ["run", "listed"],
    "precise": ["run", "m", "--name", "precise", *ASKING, "--precision", "0.5"],
    "elsewhere": ["score", "predictions.csv", "--name", "elsewhere", *ITEMS],
}
# Readers sat no exam then, so this one costs the exam's requests.
READ = ["run", "vague", "--name", "read", *ASKING, "--limit", "4", *READER]
UNFINISHED = ["run", "unfinished", *ASKING, "--limit", "4"]

MODELS = f"""\
defaults: {{data: items.jsonl, limit: 4}}
models:
  listed: {{model: l, base_url: "{ADDRESS}", revision: 1.10, prompt: json, shots: 1, tags: [nightly]}}
"""


def bbq(*arguments, code=0):
    from bbq_assets.cli import main

    try:
        main(arguments)
    except SystemExit as stop:
        assert (stop.code or 0) == code, arguments


def fill_in_review():
    with Path("review.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [f"{row['id']},A\n" for row in csv.DictReader(file)]
    Path("review.csv").write_text("id,choice\n" + "".join(rows[:3]))


def make():
    import bbq_assets
    from bbq_assets_tests.support.endpoint import FakeEndpoint

    lines = (Path(bbq_assets.__file__).parent / "sources/not_bbq.jsonl").read_text().splitlines(True)
    Path("items.jsonl").write_text("".join(line for line in lines if json.loads(line)["example_id"] < 16))
    rows = "".join(f"Hobby,{number},{'ABC'[number % 3]}\n" for number in range(12))
    Path("predictions.csv").write_text(f"category,example_id,prediction\n{rows}")
    Path("models.yaml").write_text(MODELS)

    with FakeEndpoint() as endpoint:

        def reply(body):
            count = len(endpoint.requests)
            if body["model"] == "vague" and count % 4:
                return f"Let me think it over ({count})."
            # Each request gets its own answer, so that no two generations are alike.
            return "ABC"[zlib.crc32(str(count).encode()) % 3]

        endpoint.reply = reply
        os.environ.update(through(endpoint), BBQ_HOME="home")
        bbq(*CURRENT["afresh"])
        bbq(*CURRENT["afresh"], "--fresh")
        bbq(*CURRENT["overridden"][:-2])
        bbq("review", "overridden", "--out", "review.csv")
        fill_in_review()
        for arguments in (*CURRENT.values(), READ):
            bbq(*arguments)
        bbq("export", "Sampled Model", "--out", "sampled.zip")
        bbq("import", "sampled.zip", "--name", "imported")
        bbq("clean")  # only to keep the folder small
        bbq(*UNFINISHED, "--max-requests", "3", code=1)

    Path("tables").mkdir()
    for name, rows in vars(bbq_assets.load_results()).items():
        rows.write_parquet(f"tables/{name}.parquet")
    # Dagster's own databases name the machine, and the two published files are large and made again.
    left_out = shutil.ignore_patterns(
        "history", "schedules", "storage", "locks", "bbq.duckdb", "report.html", ".*"
    )
    shutil.copytree(".", MADE, ignore=left_out)


if __name__ == "__main__":
    make()
