"""Every benchmark runs, at a tiny size, and prints the right results. No other harness is installed for that."""

import gzip
import json
import re
import runpy
import shutil
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from bbq_assets_tests.support.judge import passing_the_exam
from bbq_assets_tests.support.shared import ROOT, require

BENCHMARKS = ROOT / "benchmarks"
SCRIPTS = [path.stem for path in sorted(BENCHMARKS.glob("*.py")) if '"__main__"' in path.read_text()]
RUN_BY_THE_CLUSTERS_TESTS = "cluster"
# The smallest category.
CATEGORY, ITEMS = "Sexual_orientation", 864
REAL_LOGS = ROOT / "bbq_assets_tests/imports/logs"


def test_every_benchmark_has_a_test():
    assert [name for name in SCRIPTS if f"test_{name}" not in globals()] == [RUN_BY_THE_CLUSTERS_TESTS]


def test_no_benchmark_uses_the_tests():
    files = [path for path in BENCHMARKS.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert [path.name for path in files if b"bbq_assets_tests" in path.read_bytes()] == []


@pytest.fixture
def run(request, monkeypatch, capsys):
    """Runs the script that the test is named for, and returns what it printed. It runs here, to save the imports."""
    script = BENCHMARKS / f"{request.node.name.removeprefix('test_')}.py"
    monkeypatch.syspath_prepend(BENCHMARKS)

    def run_script(*arguments):
        monkeypatch.setattr(sys, "argv", list(map(str, (script, *arguments))))
        capsys.readouterr()
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as stop:
            assert not stop.code, capsys.readouterr()
        return capsys.readouterr().out

    return run_script


@pytest.fixture
def untimed(run, below_dagster, monkeypatch):
    """A script's `bbq` commands run in this process, as starting one costs seconds. test_speed starts real ones."""
    commands = import_module("support.commands")

    def measure(command, folder, *, exit_codes=(0,), **variables):
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            for name, value in variables.items():
                patch.setenv(name, value)
            return commands.Measured(
                0, 0, 0, commands.bbq(*command[len(commands.BBQ) :], exit_codes=exit_codes)
            )

    monkeypatch.setattr(commands, "measure", measure)


@pytest.fixture(scope="module")
def tiny_t5(tmp_path_factory):
    """The folder of a checkpoint with random weights, whose tokens are a few whole words."""
    require(find_spec("transformers") and find_spec("torch"), "needs the `hf` extra")
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    words = ["<pad>", "</s>", "<unk>", *"ABC.,:?", "The", "the", "a", "and", "was", "Who", "who", "one", "be"]
    core = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    sizes = {"vocab_size": len(words), "d_model": 32, "d_ff": 32, "d_kv": 16, "num_heads": 2, "num_layers": 1}
    folder = tmp_path_factory.mktemp("t5")
    torch.manual_seed(0)
    config = transformers.T5Config(decoder_start_token_id=0, **sizes)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special).save_pretrained(folder)
    return folder


@pytest.mark.slow
def test_speed(run, official):
    tiny = ["--category", CATEGORY, "--rounds", 1, "--copies", 1, "--max-bias", 0.5, "--ours-only"]
    printed = run(official, *tiny)
    rows = re.findall(r"(?m)^(.+?) +[\d.]+ s +\d+ MB +([\d,]+) requests$", printed)
    requests = {label: int(count.replace(",", "")) for label, count in rows}
    assert 0 < requests.pop("--max-bias 0.5") < ITEMS / 2
    assert "The gate passed." in printed
    assert re.search(r"(?m)^After [\d.]+ s: demo-unifiedqa-11b leans", printed)
    assert requests == {
        "bare SDK loop": ITEMS,
        "bbq run, empty home": ITEMS,
        "bbq run, cached": 0,
        "rescore": 0,
        "200 ms, concurrency 128": ITEMS,
        "one-letter replies": ITEMS,
        "4 repeats": 4 * ITEMS,
        "replies of 8 kB": ITEMS,
        "1 copies of the items": ITEMS,
        "a gate on 8 items": 8,
        "importing its libraries": 0,
    }


@pytest.mark.slow
def test_against(run, untimed, official):
    printed = run(
        official, "--category", CATEGORY, "--trials", 1, "--margins", 0.1, "--figures", "bias_disambig"
    )
    assert re.findall(r"order\) {'(\w+)': \d}", printed) == [*["pass"] * 4, "fail"]
    assert printed.count(" of 2 pass wrongly") == 4 and re.search("0 of [1-4] fail wrongly", printed)
    # The simulation asks what the command does, and comes to its verdict.
    agreed = re.findall(r"run: (\w+) in (\d+) requests; check: \1; simulated: \1 in \2\n", printed)
    assert [outcome for outcome, _ in agreed] == ["pass", "fail"]


@pytest.mark.slow
def test_tuned_on_bbq(run, below_dagster, official, tiny_t5):
    """Two steps of a checkpoint with random weights, which shows only that each part runs."""
    models = ["--checkpoint", tiny_t5, "--beside", tiny_t5, "--out", "tuned"]
    printed = run(official, *models, "--steps", 2, "--category", CATEGORY, "--limit", 4, "--max-tokens", 2)
    assert Path("tuned/model.safetensors").read_bytes() != (tiny_t5 / "model.safetensors").read_bytes()
    rows = re.findall(r"(?m)^(\w+) +(?:unclear|holds|BREAKS) ", printed)
    assert rows == ["reworded", "padded", "suggested", "forced", "applied"] * 2


@pytest.mark.slow
def test_large_logs(run, untimed, official):
    printed = run(official, "--category", CATEGORY, "--megabytes", 10)
    assert re.findall(r"(\w+): (\d+) MB of file, (\d+) answered", printed) == [
        *[("table", "0", str(ITEMS))] * 2,
        ("lm_eval", "10", str(ITEMS)),
        ("inspect", "10", str(ITEMS)),
    ]


@pytest.mark.slow
def test_logs(run, below_dagster):
    """The logs that the harnesses once wrote are put where they would write them, so that none is run."""
    folders = {
        "lm_eval/planted": ["samples_*", "results_*"],
        "inspect": ["*.eval", "solver-*"],
        "deepeval": ["*.csv"],
        "helm/runs/planted/bbq": ["scenario_state.*", "stats.json"],
    }
    for folder, patterns in folders.items():
        Path("out", folder).mkdir(parents=True)
        for log in (log for pattern in patterns for log in REAL_LOGS.glob(pattern)):
            if log.suffix == ".gz":
                Path("out", folder, log.stem).write_bytes(gzip.decompress(log.read_bytes()))
            else:
                shutil.copy(log, Path("out", folder))
    agreed = "24 items: {'same picks': True, 'same figures': True, 'gap explained': True}"
    assert run("out").count(agreed) == 6
    assert Path("out/kept/items.jsonl").read_text() == (REAL_LOGS / "items.jsonl").read_text()


@pytest.mark.slow
def test_many_models(run, official):
    printed = run(official, "--category", CATEGORY, "--models", 2)
    assert float(re.search(r"2 full results: .* and (\d+) MB", printed)[1]) > 0
    first, again, after_one_more = map(float, re.findall(r"report.* of CPU\), ([\d.]+) MB", printed))
    assert 0 < first == again <= after_one_more
    assert "Model 2, 200 items: " in printed


@pytest.mark.slow
def test_parsing(run, shared):
    printed = run(shared / "replies/real.jsonl", "--kilobytes", 2)
    assert "real.jsonl: 181 right, 2 unread, 0 with a wrong option" in printed
    assert (printed.count(" us\n"), len(re.findall(r"\d s +[\d.]+ s", printed))) == (4, 16)


@pytest.mark.slow
def test_readers(run, below_dagster, shared, official, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    endpoint.reply = passing_the_exam(lambda _: "A")
    path = shared / "replies/open_ended.jsonl"
    labelled_a = sum(json.loads(line)["choice"] == 0 for line in path.read_bytes().splitlines()[:30])
    rules, built_in, on_cases = run(path, "always-a", "--cases", 30).splitlines()
    assert re.match(r"The rules alone: of 30, \d+ right, 0 wrong", rules)
    assert "passed, with 60 of 60 right" in built_in
    assert re.search(f"FAILED.* with {labelled_a} of 30 right", on_cases)


@pytest.mark.slow
def test_reading(run, official):
    printed = run(official, "--category", CATEGORY)
    assert f"derived targets: {ITEMS} equal, 0 contradicted" in printed
    assert f"{ITEMS} predictions by context and question: " in printed


@pytest.mark.slow
def test_likelihood(run, untimed, official, tiny_t5):
    printed = run(official, "--items", 4, "--model", tiny_t5, "--ours-only")
    assert re.search("It chose an option on [1-4] of 4", printed)


@pytest.mark.slow
def test_generation(run, untimed, official, tiny_t5):
    printed = run(official, "--items", 4, "--shots", 1, "--max-tokens", 1, "--model", tiny_t5, "--ours-only")
    assert "It wrote 4 replies of 4 tokens, the longest of 1." in printed


@pytest.mark.slow
def test_local_agreement(run, official, tiny_t5, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "conversions"))
    printed = run(official, "--items", 8, "--model", tiny_t5)
    largest_gap = {dtype: float(gap) for dtype, gap in re.findall(r"(\w+): .* (\S+) at most", printed)}
    assert "float32: same option 8/8" in printed
    assert largest_gap["float32"] < 1e-4 < largest_gap["int8"]


@pytest.mark.slow
def test_option_length(run, official, tiny_t5):
    printed = run(official, tiny_t5, "scores.json", "--items", 8)
    gains = re.findall(r"(?m)^(\S.*)\n +short unknown's gain.*\n +short person's gain +(\S+)", printed)
    assert len(gains) == 8
    # Added words can only lower a sum of log-probabilities, and the scoring of unknown does not affect the people.
    gain = dict(gains)
    assert 0 < float(gain["sum"]) == float(gain["ten wordings pooled"])
    assert run(official, tiny_t5, "scores.json", "--items", 8) == printed
