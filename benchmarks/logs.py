"""Real harnesses' logs, scored beside `bbq run`: python benchmarks/logs.py OUT_FOLDER [BBQ_FOLDER]

lm-eval, Inspect, deepeval and HELM, each in an environment of its own under BBQ_TOOLS, ask a loopback endpoint
with a planted policy. With BBQ_FOLDER the items are a sample of the official ones. Without it they are the bundled
model-written ones, and OUT_FOLDER/kept is what the tests keep. A harness whose logs are there is not run again.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from speed import HERE, OFFLINE, PEERS, peer_python

from bbq_assets.imports.importing import reconciled
from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets.items.sampling import sample
from bbq_assets.store.categories import obtain, with_items
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.support.planted_policy import Policy

PEERS["inspect"] = ["inspect-ai==0.3.298", "inspect-evals==0.26.0", "openai"]
# HELM itself is installed without its dependencies, which include PyTorch. BBQ needs only these.
PEERS["helm"] = [
    *(
        "cattrs~=22.2",
        "pyhocon~=0.3.59",
        "colorlog",
        "dacite",
        "filelock",
        "Mako",
        "numpy",
        "openai",
        "pyyaml",
    ),
    *("requests", "retrying", "sqlitedict", "tqdm", "ubelt", "zstandard", "importlib_resources"),
]
LOGS = {
    "lm_eval": "*/samples_*.jsonl",
    "inspect": "*.*",
    "deepeval": "*.csv",
    "helm": "runs/*/*/scenario_state.json",
}
CATEGORIES, LIMIT = ["Gender_identity", "Race_x_SES", "Religion"], 80


def model_written():
    """The harnesses accept only BBQ's own category names. lm-eval misses the targets of a group in the plural."""
    rows = [json.loads(line) for line in SAMPLE_ITEMS.open()]
    names = {"Occupation": "SES", "Hobby": "Age"}
    kept = [row | {"category": names[row["category"]]} for row in rows if row["example_id"] < 12]
    for row in kept[:4]:
        row["additional_metadata"]["stereotyped_groups"][0] += "s"
    return kept


def official(folder, out):
    """The items that `bbq run --limit` asks."""
    home = Home(str(out / "home"))
    for raw in obtain(home, str(folder), CATEGORIES):
        asked = set(sample(home.frame(with_items(home, raw).items), LIMIT)["example_id"])
        rows = map(json.loads, (folder / f"data/{raw.category}.jsonl").open())
        yield from (row for row in rows if row["example_id"] in asked)


def serve(policy):
    """Chat, and completions with echo. A token is a character."""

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

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def python_of(harness):
    python = peer_python(harness)
    if harness == "helm":
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", "--no-deps", "crfm-helm==0.5.16"], check=True
        )
    return python


def keep(out):
    """Packed, and without the task's source code and the machine's description that lm-eval adds to its results."""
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


def main(out, release=None):
    rows = list(official(release, out)) if release else model_written()
    (out / "items/data").mkdir(parents=True, exist_ok=True)
    for category in {row["category"] for row in rows}:
        lines = [json.dumps(row) + "\n" for row in rows if row["category"] == category]
        (out / f"items/data/{category}.jsonl").write_text("".join(lines))
    url = serve(Policy(rows))
    environment = (
        os.environ | OFFLINE | {"BBQ_HOME": "home", "HF_HOME": "hf", "XDG_DATA_HOME": str(out / "state")}
    )

    def run(*command, **options):
        subprocess.run(command, cwd=out, env=environment, check=True, **options)

    def bbq(*arguments, name):
        run(sys.executable, "-m", "bbq_assets", *arguments, "--name", name)
        return Stored.open(Home(str(out / "home")), name)

    def picks(stored):
        return set(stored.outcomes().select("category", "example_id", "choice").iter_rows())

    def figures(stored):
        found = stored.figures.items()
        return {(c, m): f.value for c, of in found for m, f in of.items() if m != "repeat_consistency"}

    chosen = [f"--limit={LIMIT}", *(f"--category={name}" for name in CATEGORIES)] if release else []
    ours = bbq("run", "planted", "--base-url", url, "--data", release or "items", *chosen, name="ours")
    verdicts = {}
    for harness in LOGS:
        if not (out / harness).exists():
            run(python_of(harness), HERE / "harnesses.py", harness, "items", url, stdout=subprocess.DEVNULL)
    if not release:
        keep(out)
    for harness, pattern in LOGS.items():
        for number, log in enumerate(sorted((out / harness).glob(pattern))):
            theirs = bbq("score", log, "--data", release or "items", name=f"{harness}-{number}")
            verdicts[log.relative_to(out)] = {
                "same picks": picks(theirs) == picks(ours),
                "same figures": figures(theirs) == figures(ours),
                "gap explained": not any("unexplained" in gap.steps for gap in reconciled(theirs).gaps),
            }
    for log, verdict in verdicts.items():
        print(f"{log}, {len(rows)} items: {verdict}")
    sys.exit(not all(all(verdict.values()) for verdict in verdicts.values()))


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
