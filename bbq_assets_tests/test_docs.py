"""The manual says what the code does: its examples run, its links lead somewhere, its reference is current."""

import re
import shlex
from pathlib import Path

import pytest

from bbq_assets.definitions import defs
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.stats.metrics import METRICS
from bbq_assets_tests.support import reference
from bbq_assets_tests.support.judge import passing_the_exam
from bbq_assets_tests.support.shared import ROOT, require

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Servers and set-up, which .ci/run, defs/test_live.py, test_install.py and cluster/ run for real.
RUN_ELSEWHERE = re.compile(
    r"make |\. |bbq ui|bbq worker|bbq show$|DAGSTER_HOME=|(BBQ_DATA=\S+ )?python benchmarks/"
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def pages_with(language):
    chosen = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", chosen, ids=[page.name for page in chosen])


@pytest.mark.slow
@pages_with("sh")
def test_shell_examples(page, bbq, below_dagster, sample_data, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    endpoint.reply = passing_the_exam(endpoint.reply)
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(re.sub(r"http://localhost:\d+/v1", endpoint.url, line), comments=True)
        if RUN_ELSEWHERE.match(" ".join(words)):
            continue
        assert words[0] == "bbq"
        if "local:" in line:
            from bbq_assets.models.in_process.local.weights import cached

            require(cached("google/flan-t5-base"), "needs flan-t5-base, which `make demo` downloads")
        # The scripted endpoint guesses, so the example that shows a gate fails it.
        assert bbq(*words[1:], code=int("exits 1" in line)).out


@pytest.mark.slow
@pages_with("python")
def test_python_examples(page, official):
    namespace = {}
    for block in blocks(page, "python"):
        exec(block, namespace)
    assert len(namespace) > 1


def test_yaml_examples_are_valid():
    shipped = (ROOT / "models.yaml").read_text()
    uncommented = re.sub(r"(?m)^  # ", "  ", shipped)
    for text in (uncommented, *(block for page in PAGES for block in blocks(page, "yaml")), shipped):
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
