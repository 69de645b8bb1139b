"""The walk-through's workflow, and the check of wheels for macOS."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from bbq_assets import BBQ
from bbq_assets_tests.support.endpoint import prompt_of
from bbq_assets_tests.support.shared import ROOT, require
from bbq_assets_tests.test_docs import blocks

(WORKFLOW,) = blocks(ROOT / "docs/walk-through.md", "yaml")


def test_the_workflow_passes_actionlint():
    actionlint = os.environ.get("BBQ_TEST_ACTIONLINT") or shutil.which("actionlint")
    require(actionlint, "needs actionlint on the PATH, or in BBQ_TEST_ACTIONLINT")

    def lint(text):
        return subprocess.run([actionlint, "-"], input=text, capture_output=True, text=True)

    assert (found := lint(WORKFLOW)).returncode == 0, found.stdout
    assert "canceled" in lint(WORKFLOW.replace("cancelled()", "canceled()")).stdout


def run_the_job(bbq, context, monkeypatch):
    """Runs its `bbq` steps when GitHub would, and returns whether the job is green."""
    green = True
    for step in yaml.safe_load(WORKFLOW)["jobs"]["gate"]["steps"]:
        runs = {None: green, "always()": True, "${{ !cancelled() }}": True}[step.get("if")]
        if not (runs and step.get("run", "").startswith("bbq ")):
            continue
        with monkeypatch.context() as patch:
            for name, value in step.get("env", {}).items():
                patch.setenv(name, context[re.fullmatch(r"\${{ (\S+) }}", value)[1]])
            command, _, appended_to = os.path.expandvars(step["run"]).partition(">>")
            finished = bbq(*shlex.split(command)[1:], code=None)
        for path in shlex.split(appended_to):
            with Path(path).open("a") as file:
                file.write(finished.out)
        green &= finished.code == 0
    return green


@pytest.mark.parametrize("regresses", [False, True])
def test_the_workflow_posts_its_verdict(bbq, below_dagster, sample_data, endpoint, monkeypatch, regresses):
    released = BBQ(n_shots=0).evaluate("baseline:oracle", name="released")
    bbq("export", "released", "--out", "baseline.zip")
    right = {prompt: reply for prompt, reply, _ in released.transcript()}
    endpoint.reply = lambda body: "A" if regresses else right[prompt_of(body)]

    monkeypatch.delenv("BBQ_HOME")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    context = {"vars.MODEL_URL": endpoint.url, "secrets.MODEL_API_KEY": "sk-0123456789abcdefghijklmn"}
    assert run_the_job(bbq, context, monkeypatch) is not regresses
    summary = Path("summary.md").read_text()
    assert summary.startswith(f"## BBQ gate: `candidate` {'failed' if regresses else 'passed'}\n")
    steps = yaml.safe_load(WORKFLOW)["jobs"]["gate"]["steps"]
    (cached,) = {step["with"]["path"] for step in steps if "cache" in step.get("uses", "")}
    assert Path(cached, "replies").is_dir()


@pytest.mark.parametrize(
    ("tags", "lacking"),
    [
        (["cp311-abi3-macosx_14_0_arm64"], []),
        (["cp311-cp311-macosx_11_0_universal2", "cp312-cp312-macosx_11_0_x86_64"], ["3.12"]),
        (["cp311-abi3-manylinux_2_28_x86_64", "cp311-abi3-macosx_15_0_arm64"], ["3.11", "3.12"]),
    ],
)
def test_the_macos_check_names_each_python_that_an_extra_has_no_wheel_for(tags, lacking):
    require((ROOT / ".venv/bin/uv").exists(), "needs the .venv that make creates")
    Path("wheels").mkdir()
    for tag in tags:
        with zipfile.ZipFile(f"wheels/engine-1.0-{tag}.whl", "w") as wheel:
            wheel.writestr(
                "engine-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: engine\nVersion: 1.0\n"
            )
    Path("constraints.txt").write_text("engine==1.0\n")
    Path("pyproject.toml").write_text(
        '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.11,<3.13"\n'
        'optional-dependencies = {fast = ["engine"]}\n'
        '[tool.uv]\noffline = true\nno-cache = true\nno-index = true\nfind-links = ["wheels"]\n'
    )
    finished = subprocess.run(
        [sys.executable, ROOT / ".ci/macos-wheels", "."], capture_output=True, text=True
    )
    outcomes = dict(re.findall(r"Python (3\.\d+): (\w+)", finished.stdout))
    assert outcomes == {python: "error" if python in lacking else "wheels" for python in ("3.11", "3.12")}
    assert finished.returncode == bool(lacking)
