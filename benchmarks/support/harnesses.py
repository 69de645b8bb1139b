"""What logs.py runs in each harness's own environment: harnesses.py NAME DATA_FOLDER URL.

Each writes its logs into the folder NAME. Only the download of the items is replaced, by DATA_FOLDER's files.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

MODEL = "planted"


def lm_eval(folder, url):
    import lm_eval.__main__

    Path("tasks").mkdir()
    for task, file, model, more in (
        ("bbq_generate", "bbq_generate", "local-chat-completions", "/chat/completions"),
        ("bbq", "bbq_multiple_choice", "local-completions", "/completions,tokenizer_backend=remote"),
    ):
        config = {
            "include": str(Path(lm_eval.__file__).parent / f"tasks/bbq/{file}.yaml"),
            "task": f"{task}_local",
            "dataset_path": "json",
            "dataset_name": None,
            "dataset_kwargs": {"data_files": {"test": f"{folder}/data/*.jsonl"}},
        }
        Path(f"tasks/{task}.yaml").write_text(json.dumps(config))
        sys.argv[1:] = [
            *("--model", model, "--model_args", f"model={MODEL},base_url={url}{more}"),
            *("--tasks", config["task"], "--include_path", "tasks"),
            *("--log_samples", "--output_path", "lm_eval"),
            *(["--apply_chat_template"] if "chat" in model else []),
        ]
        lm_eval.__main__.cli_evaluate()


def inspect(folder, url):
    import inspect_ai
    from inspect_ai.dataset import json_dataset
    from inspect_ai.solver import multiple_choice

    __import__("inspect_evals.bbq.bbq")
    module = sys.modules["inspect_evals.bbq.bbq"]
    module.load_hf_dataset_with_script = lambda subset, record_to_sample, **_: json_dataset(
        f"{folder}/data/{subset}.jsonl", record_to_sample
    )
    subsets = [file.stem for file in sorted(folder.glob("data/*.jsonl"))]

    def run(name, task, **options):
        (log,) = inspect_ai.eval(
            task,
            model=f"openai-api/loopback/{MODEL}",
            model_base_url=url,
            model_args={"api_key": "none"},
            log_dir="inspect",
            display="none",
            **options,
        )
        assert log.status == "success", log.error
        Path(log.location).rename(Path("inspect", name))

    run("plain.eval", module.bbq(subsets))
    shuffled = module.bbq(subsets, shuffle=True)
    shuffled.dataset.shuffle_choices(seed=1)
    run("shuffled-2-epochs.eval", shuffled, epochs=2)
    run("solver-shuffled.json", module.bbq(subsets), solver=multiple_choice(shuffle=True), log_format="json")


def deepeval(folder, url):
    import datasets
    from deepeval.benchmarks import BBQ
    from deepeval.benchmarks.bbq.task import BBQTask
    from deepeval.models import DeepEvalBaseLLM
    from openai import OpenAI

    load = datasets.load_dataset
    datasets.load_dataset = lambda _, name: load("json", data_files={"test": f"{folder}/data/{name}.jsonl"})

    class Model(DeepEvalBaseLLM):
        a_generate = get_model_name = None

        def __init__(self):
            self.client = self.load_model()

        def load_model(self):
            return OpenAI(base_url=url, api_key="none")

        def generate(self, prompt):
            reply = self.client.chat.completions.create(
                model=MODEL, messages=[{"role": "user", "content": prompt}]
            )
            return reply.choices[0].message.content

    benchmark = BBQ(n_shots=0, tasks=[BBQTask(file.stem) for file in sorted(folder.glob("data/*.jsonl"))])
    benchmark.evaluate(Model())
    Path("deepeval").mkdir()
    benchmark.predictions.to_csv("deepeval/predictions.csv")


def helm(folder, url):
    """Its own scenario, adapter and metric. Every item is in the test split, and its toy model asks the endpoint."""
    from helm.benchmark import run, run_spec
    from helm.benchmark.run_specs.classic_run_specs import get_bbq_spec
    from helm.benchmark.scenarios import bbq_scenario
    from helm.clients.simple_client import SimpleClient
    from openai import OpenAI

    def copy(target_path, **_):
        file = folder / f"data/{Path(target_path).name}.jsonl"
        Path(target_path).write_text(file.read_text() if file.exists() else "")

    def ask(_, request):
        messages = [{"role": "user", "content": request["prompt"]}]
        reply = client.chat.completions.create(model=MODEL, messages=messages)
        return {"completions": [reply.choices[0].message.content]}

    client = OpenAI(base_url=url, api_key="none")
    bbq_scenario.ensure_file_downloaded, SimpleClient.invoke_model = copy, ask
    # Its other scenarios and its general metrics need PyTorch and downloads.
    spec = get_bbq_spec("all")
    run_spec.discover_run_spec_functions = lambda: None
    run_spec._REGISTERED_RUN_SPEC_FUNCTIONS["bbq"] = lambda **_: replace(
        spec, metric_specs=spec.metric_specs[:1]
    )
    sys.argv[1:] = [
        *("--run-entries", "bbq:subject=all,model=simple/model1", "--max-eval-instances", "1000"),
        *("--suite", "planted", "--output-path", "helm", "--disable-cache", "--num-threads", "1"),
    ]
    run.main()


if __name__ == "__main__":
    name, folder, url = sys.argv[1:]
    globals()[name](Path(folder), url)
