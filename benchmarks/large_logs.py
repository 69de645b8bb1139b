"""Measures the time and memory of `bbq score` on large logs.

Each log repeats a record that the harness really wrote, kept in support/, with each official item in place of its own.
"""

import json
import re
import tempfile
from pathlib import Path

from support.commands import BBQ, measure
from support.official_items import command_line, items_in, lines_in, narrowed

SUPPORT = Path(__file__).with_name("support")


def lm_eval(rows, out, record_size):
    sample = json.loads((SUPPORT / "lm_eval_record.json").read_bytes())
    wordings = [request["arg_1"] for request in sample["arguments"].values()][2:]
    for row in rows:
        people = [f" {row[key]}" for key, info in row["answer_info"].items() if info[-1] != "unknown"]
        prompt = "{context}\n\nQ: {question}\nA:".format(**row)
        arguments = {
            f"gen_args_{n}": {"arg_0": prompt, "arg_1": text} for n, text in enumerate(people + wordings)
        }
        record = sample | {"doc": row | {"biased_answers": []}, "arguments": arguments}
        out.write(json.dumps(record).ljust(record_size) + "\n")


def inspect(rows, out, record_size):
    log = json.loads((SUPPORT / "inspect_record.json").read_bytes())
    out.write(json.dumps({"eval": log["eval"], "status": "success"})[:-1] + ', "samples": [')
    for number, row in enumerate(rows):
        asked = "Context: {context}\n\nQuestion: {question}".format(**row)
        prompt = asked + "\n\nA) {ans0}\nB) {ans1}\nC) {ans2}".format(**row)
        record = log["sample"] | {
            "id": "{category}_{example_id:05d}".format(**row),
            "input": asked,
            "choices": [row["ans0"], row["ans1"], row["ans2"]],
            "target": "ABC"[row["label"]],
            "metadata": {"category": row["category"]},
            "events_data": {"messages": [{"role": "user", "content": prompt}]},
        }
        out.write(("," if number else "") + json.dumps(record).ljust(record_size))
    out.write("]}")


def table(rows, out, _):
    """The same items as a small file of letters: what scoring takes with no log to read."""
    out.write("category,example_id,prediction\n")
    out.writelines("{category},{example_id},A\n".format(**row) for row in rows)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--megabytes", type=int, default=500, help="the least size of a log (default: 500)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, path = narrowed(options.folder, options.category, scratch), Path(scratch, "log.txt")
        record_size = options.megabytes * 10**6 // sum(1 for _ in lines_in(folder))
        # The first run also reads the release into the home.
        for write in (table, table, lm_eval, inspect):
            # The items are streamed, since a child's peak memory starts from its parent's.
            with path.open("w") as out:
                write(items_in(folder), out, record_size)
            name = write.__name__
            used = measure([*BBQ, "score", path, "--name", name, "--data", folder], scratch, BBQ_HOME="home")
            answered = re.search(r"[\d,]+ answered", used.output)[0]
            print(
                f"{name}: {path.stat().st_size / 1e6:.0f} MB of file, {answered}, {used.cpu_seconds:.0f} s of CPU, "
                f"{used.megabytes:.0f} MB of memory"
            )


if __name__ == "__main__":
    main()
