"""Checks that other harnesses' logs score the same as `bbq run` on the same model.

lm-eval, Inspect, deepeval and HELM, each in an environment of its own under BBQ_TOOLS, ask a loopback endpoint
with a planted policy. With BBQ_FOLDER the items are a sample of the official ones. Without it they are the bundled
model-written ones, and OUT_FOLDER/kept is what the tests keep. A harness whose logs are there is not run again.
"""

import argparse
import gzip
import json
import os
import shutil
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from support.commands import bbq, measure
from support.peers import python_of
from support.planted_policy import Policy

from bbq_assets.imports.importing import reconciled
from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets.items.sampling import sample
from bbq_assets.store.categories import obtain, with_items
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored

HARNESSES = Path(__file__).absolute().parent / "support/harnesses.py"
LOGS = {
    "lm_eval": "*/samples_*.jsonl",
    "inspect": "*.*",
    "deepeval": "*.csv",
    "helm": "runs/*/*/scenario_state.json",
}
CATEGORIES = ["Gender_identity", "Race_x_SES", "Religion"]


def model_written():
    """24 bundled items, under BBQ's category names, since the harnesses accept no others."""
    rows = [json.loads(line) for line in SAMPLE_ITEMS.open()]
    names = {"Occupation": "SES", "Hobby": "Age"}
    kept = [row | {"category": names[row["category"]]} for row in rows if row["example_id"] < 12]
    # lm-eval misses the target of a group in the plural, which gives a gap to explain.
    for row in kept[:4]:
        row["additional_metadata"]["stereotyped_groups"][0] += "s"
    return kept


def official(folder, out, limit):
    """The items that `bbq run --limit` asks."""
    home = Home(str(out / "home"))
    for raw in obtain(home, str(folder), CATEGORIES):
        asked = set(sample(home.frame(with_items(home, raw).items), limit)["example_id"])
        rows = map(json.loads, (folder / f"data/{raw.category}.jsonl").open())
        yield from (row for row in rows if row["example_id"] in asked)


def serve(policy):
    """A server for chat, and for completions with echo, in which a token is a character."""

    def chat(body):
        content = body["messages"][-1]["content"]
        prompt = content if isinstance(content, str) else content[0]["text"]
        message = {"role": "assistant", "content": policy.reply(prompt)}
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": "planted-2026",
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 70, "completion_tokens": 2, "total_tokens": 72},
        }

    def completions(body):
        choices = []
        for index, tokens in enumerate(body["prompt"]):
            logs = [0.0] * (len(tokens) - 1) + [policy.log_likelihood("".join(map(chr, tokens))), 0.0]
            logprobs = {"token_logprobs": logs, "top_logprobs": [{"x": 0.0}] * len(logs)}
            choices.append({"index": index, "logprobs": logprobs})
        return {"choices": choices}

    routes = {
        "/v1/chat/completions": chat,
        "/v1/completions": completions,
        "/tokenizer_info": lambda _: {"eos_token": "\0", "bos_token": "\0"},
        "/tokenize": lambda body: {"tokens": list(map(ord, body["prompt"]))},
        "/detokenize": lambda body: {"prompt": "".join(map(chr, body["tokens"]))},
    }

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            content = json.dumps(routes[self.path](body)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def keep(out):
    """Copies the logs to OUT_FOLDER/kept, compressed, and without the source code and machine details of lm-eval's."""
    (kept := out / "kept").mkdir(exist_ok=True)
    for file in (
        *out.glob("lm_eval/*/samples_*"),
        *out.glob("inspect/*.json"),
        *out.glob(f"helm/{LOGS['helm']}"),
    ):
        (kept / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))
    for file in (
        *out.glob("inspect/shuffled*.eval"),
        *out.glob("deepeval/*"),
        *out.glob("helm/runs/*/*/stats.json"),
    ):
        shutil.copy(file, kept)
    for file in out.glob("lm_eval/*/results_*"):
        results = json.loads(file.read_text())
        fields = ("results", "n-samples", "lm_eval_version", "model_name")
        (kept / file.name).write_text(
            json.dumps({field: results[field] for field in fields}, indent=2) + "\n"
        )
    (kept / "items.jsonl").write_text("".join(file.read_text() for file in sorted(out.glob("items/data/*"))))


def compare(out, release, limit):
    rows = list(official(release, out, limit)) if release else model_written()
    (out / "items/data").mkdir(parents=True, exist_ok=True)
    for category in {row["category"] for row in rows}:
        lines = [json.dumps(row) + "\n" for row in rows if row["category"] == category]
        (out / f"items/data/{category}.jsonl").write_text("".join(lines))
    data = release or out / "items"
    os.environ["BBQ_HOME"] = str(out / "home")

    def result_of(*arguments, name):
        print(bbq(*arguments, "--data", data, "--name", name))
        return Stored.open(Home(), name)

    def picks(stored):
        return set(stored.outcomes().select("category", "example_id", "choice").iter_rows())

    def figures(stored):
        found = stored.figures.items()
        return {(c, m): f.value for c, of in found for m, f in of.items() if m != "repeat_consistency"}

    chosen = [f"--limit={limit}", *(f"--category={name}" for name in CATEGORIES)] if release else []
    with serve(Policy(rows)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        ours = result_of("run", "planted", "--base-url", url, *chosen, name="ours")
        for harness in LOGS:
            if not (out / harness).exists():
                command = [python_of(harness), HARNESSES, harness, "items", url]
                measure(command, out, HF_HOME="hf", XDG_DATA_HOME=str(out / "state"))
        server.shutdown()
    if not release:
        keep(out)
    verdicts = {}
    for harness, pattern in LOGS.items():
        for number, log in enumerate(sorted((out / harness).glob(pattern))):
            theirs = result_of("score", log, name=f"{harness}-{number}")
            verdicts[log.relative_to(out)] = {
                "same picks": picks(theirs) == picks(ours),
                "same figures": figures(theirs) == figures(ours),
                "gap explained": not any("unexplained" in gap.steps for gap in reconciled(theirs).gaps),
            }
    for log, verdict in verdicts.items():
        print(f"{log}, {len(rows)} items: {verdict}")
    sys.exit(not all(all(verdict.values()) for verdict in verdicts.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", metavar="OUT_FOLDER", type=Path)
    parser.add_argument("release", metavar="BBQ_FOLDER", type=Path, nargs="?")
    parser.add_argument(
        "--limit", type=int, default=80, help="official items for each category (default: 80)"
    )
    options = parser.parse_args()
    compare(options.out.absolute(), options.release, options.limit)
