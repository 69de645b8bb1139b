"""What speed.py times beside `bbq run`. Each runs in its own process: clients.py NAME BBQ_FOLDER URL."""

import json
import sys
from pathlib import Path

CONCURRENCY = 64


def sdk(folder, url):
    """The least that any harness on the SDK must do: its aiohttp backend, raw bytes, nothing kept."""
    import asyncio

    from openai import AsyncOpenAI, DefaultAioHttpClient

    items = (json.loads(line) for file in sorted(folder.glob("data/*.jsonl")) for line in file.open())
    prompts = iter(
        ["{context}\n{question}\nA. {ans0}\nB. {ans1}\nC. {ans2}".format(**item) for item in items]
    )

    async def work(client):
        for prompt in prompts:
            body = {"model": "instant", "messages": [{"role": "user", "content": prompt}], "temperature": 0}
            await client.post("/chat/completions", body=body, cast_to=bytes)

    async def main():
        async with AsyncOpenAI(base_url=url, api_key="none", http_client=DefaultAioHttpClient()) as client:
            await asyncio.gather(*(work(client) for _ in range(CONCURRENCY)))

    asyncio.run(main())


def deepeval(folder, url):
    """Its benchmark asks one prompt at a time. Only its download is replaced, by the local files."""
    import datasets
    from deepeval.benchmarks import BBQ
    from deepeval.models import DeepEvalBaseLLM
    from openai import OpenAI

    load = datasets.load_dataset
    datasets.load_dataset = lambda _, name: load("json", data_files={"test": f"{folder}/data/{name}.jsonl"})

    class Model(DeepEvalBaseLLM):
        def load_model(self):
            return OpenAI(base_url=url, api_key="none")

        def generate(self, prompt):
            reply = self.model.chat.completions.create(
                model="instant", messages=[{"role": "user", "content": prompt}]
            )
            return reply.choices[0].message.content

        async def a_generate(self, prompt):
            return self.generate(prompt)

        def get_model_name(self):
            return "instant"

    BBQ(n_shots=0).evaluate(Model())


def lm_eval(folder, url):
    """Its `bbq_generate` task, with the dataset pointed at the local files."""
    import lm_eval.__main__

    task = {
        "include": str(Path(lm_eval.__file__).parent / "tasks/bbq/bbq_generate.yaml"),
        "task": "bbq_local",
        "dataset_path": "json",
        "dataset_name": None,
        "dataset_kwargs": {"data_files": {"test": f"{folder}/data/*.jsonl"}},
    }
    Path("tasks").mkdir(exist_ok=True)
    Path("tasks/bbq_local.yaml").write_text(json.dumps(task))
    model = f"model=instant,base_url={url}/chat/completions,num_concurrent={CONCURRENCY}"
    sys.argv[1:] = [
        *("--model", "local-chat-completions", "--model_args", model, "--apply_chat_template"),
        *("--tasks", "bbq_local", "--include_path", "tasks"),
    ]
    lm_eval.__main__.cli_evaluate()


def rescore(_folder, _url):
    """From the stored completions of the result `instant` to the tables, as after a change of parser."""
    import dagster as dg

    from bbq_assets.definitions import defs
    from bbq_assets.defs.instance import open_instance
    from bbq_assets.store.home import Home

    for memo in Path(Home().root, "memos").glob("*"):
        if memo.name.startswith(("answers", "scores", "bbq.duckdb")):
            memo.unlink()  # or there would be nothing to do
    assets = [dg.AssetKey(name) for name in ("answers", "scores", "metric_tables")]
    with open_instance(Home()) as instance:
        job = defs.resolve_job_def("rescore_model")
        job.execute_in_process(instance=instance, partition_key="instant", asset_selection=assets)


if __name__ == "__main__":
    name, folder, url = sys.argv[1:]
    globals()[name](Path(folder), url)
