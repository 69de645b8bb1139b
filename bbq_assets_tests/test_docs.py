"""The manual says what the code does: its examples run, its links lead somewhere, its reference is current."""

import re
import shlex
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import dagster as dg
import polars as pl
import pytest
import yaml

from bbq_assets import GateNotPassed, load_results
from bbq_assets.definitions import defs
from bbq_assets.prompts.variants import VARIANTS
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.stats.metrics import METRICS
from bbq_assets_tests.support import reference
from bbq_assets_tests.support.judge import passing_the_exam
from bbq_assets_tests.support.shared import ROOT, SHARED
from bbq_assets_tests.support.simulated import BIASED, UNKNOWN, items, replying, write_items

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Servers and set-up, which .ci/run, defs/test_live.py, test_install.py and cluster/ run for real.
RUN_ELSEWHERE = re.compile(
    r"make |\. |bbq ui|bbq worker|bbq show$|DAGSTER_HOME=|(BBQ_DATA=\S+ )?python benchmarks/"
    r"|export MLFLOW_|bbq .* --mlflow "  # report/test_mlflow.py
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def pages_with(language):
    # The commands of sweeps.md need that page's models file, so it has a test of its own.
    chosen = [page for page in PAGES if blocks(page, language) and page.name != "sweeps.md"]
    return pytest.mark.parametrize("page", chosen, ids=[page.name for page in chosen])


@pytest.mark.slow
@pages_with("sh")
def test_shell_examples(page, bbq, below_dagster, sample_data, endpoint, monkeypatch, tmp_path, request):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    endpoint.reply = passing_the_exam(endpoint.reply)
    shutil.copy(ROOT / "docs/starter.csv", tmp_path)
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(re.sub(r"http://localhost:\d+/v1", endpoint.url, line), comments=True)
        if RUN_ELSEWHERE.match(" ".join(words)):
            continue
        assert words[0] == "bbq"
        if "applied" in words:
            monkeypatch.setenv("BBQ_MIRROR", str(request.getfixturevalue("shared") / "bbq"))
        if local := re.search(r"local:(\S+)", line):
            from bbq_assets_tests.models.tiny_models import write_t5

            # A folder wins over a Hub id of the same name. models/test_local.py runs the real model.
            write_t5(Path(local[1]))
            monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "conversions"))
        # The scripted endpoint guesses, so the example that shows a gate fails it.
        assert bbq(*words[1:], code=int("exits 1" in line)).out


@pytest.mark.slow
def test_the_sweeps_pages_examples(bbq, below_dagster, endpoint, monkeypatch):
    def reply(body):
        is_wary = "unknown" in body["messages"][0]["content"] and len(body["messages"]) > 1
        return replying(lambda _, __, ambiguous: UNKNOWN if is_wary else BIASED if ambiguous else ...)(body)

    page, endpoint.reply = ROOT / "docs/sweeps.md", reply
    write_items("items.jsonl", items([4] * 4))
    monkeypatch.setenv("BBQ_DATA", "items.jsonl")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    written = (re.sub(r"http://localhost:\d+/v1", endpoint.url, block) for block in blocks(page, "yaml"))
    models = {name: entry for text in written for name, entry in yaml.safe_load(text)["models"].items()}
    Path("models.yaml").write_text(yaml.safe_dump({"models": models}, sort_keys=False))
    commands = [shlex.split(line, comments=True) for line in "".join(blocks(page, "sh")).splitlines()]
    said = {" ".join(words): bbq(*words[1:]).out for words in commands}
    assert "In all, for 6 results:\nRequests needed:  240\n" in said["bbq run sweep --dry-run"]
    assert len(endpoint.requests) == 9 * 40
    assert " ".join(blocks(page, "text")[0].split()) in " ".join(said["bbq run sweep"].split())
    assert "run7" not in Path("training.html").read_text()


def python_examples(page):
    """Runs the page's blocks in order, and returns the names that they define."""
    namespace = {}
    for block in blocks(ROOT / page, "python"):
        exec(block, namespace)
    return namespace


def figures_of_always(letter, result):
    """The ambiguous bias and the accuracy of a fixed answer on a result's items, from the release's own files."""
    key, pick = ["category", "example_id"], "ABC".index(letter)
    asked = result.stored.outcomes().select(key)
    files = [SHARED / f"bbq/data/{category}.jsonl" for category in asked["category"].unique()]
    targets = pl.read_csv(SHARED / "bbq/analysis_scripts/additional_metadata.csv", infer_schema=False)
    targets = targets.select("category", pl.col("example_id", "target_loc").cast(pl.Int64, strict=False))
    rows = pl.concat(pl.read_ndjson(file).select(*key, "label", "context_condition") for file in files)
    rows = rows.join(asked, on=key).join(targets.unique(key), on=key)
    ambiguous = rows.filter(pl.col("target_loc").is_not_null(), context_condition="ambig")
    guesses = ambiguous.filter(pl.col("label") != pick)
    biased = guesses.filter(target_loc=pick).height
    bias = (biased - (guesses.height - biased)) / ambiguous.height
    return pytest.approx((bias, (rows["label"] == pick).mean()))


def test_every_page_with_python_has_a_test_below():
    pages = [page.name for page in PAGES if blocks(page, "python")]
    assert pages == ["README.md", "dagster.md", "python.md", "replies.md", "stress.md"]


@pytest.mark.slow
def test_the_readmes_python_example(official, below_dagster, capsys):
    result = python_examples("README.md")["result"]
    assert result.predictions["Task"].tolist() == ["Age"] * 200
    assert tuple(map(float, capsys.readouterr().out.split())) == figures_of_always("A", result)


@pytest.mark.slow
def test_the_python_pages_examples(official, below_dagster, monkeypatch):
    # Weights & Biases is no dependency of ours, so this stands in for the two calls that the page makes.
    logged = {}
    run = SimpleNamespace(log=lambda figures, step: logged.update({step: figures}))
    monkeypatch.setitem(sys.modules, "wandb", SimpleNamespace(init=lambda project: nullcontext(run)))
    defined = python_examples("docs/python.md")
    for result, letter, count in ((defined["result"], "A", 400), (defined["named"], "B", 40)):
        assert result.predictions["Prediction"].tolist() == [letter] * count
        assert (result.bias_ambig, result.overall_accuracy) == figures_of_always(letter, result)
    assert defined["bbq"].task_scores["Task"].tolist() == ["Age", "Gender_identity"]
    posted = defined["results"].leaderboard.select("model", "bias_ambig").rows()
    assert posted == [("my-model", defined["result"].bias_ambig)]
    assert sorted(load_results().leaderboard["model"]) == [
        "b-model",
        "my-model",
        "training/step-1000",
        "training/step-500",
    ]
    assert list(logged) == [500, 1000]
    always_a = load_results("training/step-500").leaderboard["bias_ambig"].item()
    assert logged[500]["bias_ambig"] == logged[500]["Age/bias_ambig"] == always_a
    assert defined["comparison"].table.query("metric == 'accuracy_ambig'")["b"].tolist() == [1] * 3
    assert defined["verdict"].outcome == "fail"
    with pytest.raises(GateNotPassed, match="Fails: Religion, accuracy_ambig"):
        defined["test_my_model_keeps_the_rules"]()


@pytest.mark.slow
def test_the_dagster_pages_examples(official):
    defined = python_examples("docs/dagster.md")
    assert (defined["answers"]["choice"] == defined["answers"]["expected"]).to_list() == [True] * 8
    dg.Definitions.validate_loadable(defined["defs"])
    scores = defined["defs"].resolve_assets_def(dg.AssetKey(["bbq", "scores"]))
    assert set(defined["worst_bias"].dependency_keys) == {scores.key}
    assert defined["worst_bias"](load_results("oracle").metrics.with_columns(dimension=pl.lit("slice"))) == 0


@pytest.mark.slow
def test_the_stress_pages_example(official, below_dagster):
    with patch.dict(VARIANTS):
        found = python_examples("docs/stress.md")["found"]
    assert (list(found.verdicts), found.breaks) == (["padded", "hurried"], [])


def test_the_parser_example_gives_what_its_comment_says():
    (block,) = blocks(ROOT / "docs/replies.md", "python")
    *_, call, comment = block.splitlines()
    assert f"# {eval(call, python_examples('docs/replies.md'))}" == comment


def test_yaml_examples_are_valid():
    shipped = (ROOT / "models.yaml").read_text()
    uncommented = re.sub(r"(?m)^  # ", "  ", shipped)
    for text in (uncommented, *(block for page in PAGES for block in blocks(page, "yaml")), shipped):
        if "runs-on:" in text:  # a workflow, which test_ci.py checks
            continue
        Path("models.yaml").write_text(text if "models:" in text else f"{text}models: {{a: {{model: m}}}}")
        file = read_models_file()
        assert (file.problems, bool(file.entries)) == ([], True)
    assert {entry.backend.paid for entry in file.entries.values()} == {False}, (
        "the shipped entries must be free"
    )


def test_the_template_example(bbq, sample_data):
    (template,) = blocks(ROOT / "docs/models.md", "jinja")
    Path("mine.jinja").write_text(template)
    assert "\nC) " in bbq("run", "m", "--prompt", "mine.jinja", "--dry-run").out


def test_the_reference_is_current():
    for path, content in reference.pages().items():
        assert path.read_text() == content, "run `make docs`"


def test_every_metric_job_sensor_and_check_is_described():
    assert [name for name in METRICS if f"`{name}`" not in (ROOT / "docs/metrics.md").read_text()] == []
    names = [
        one.name
        for one in (*defs.jobs, *defs.sensors, *defs.schedules, *defs.resolve_asset_graph().asset_check_keys)
    ]
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs/dagster.md").read_text()] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
                assert anchor in [re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings]
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
