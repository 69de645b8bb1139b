"""An installed copy, used from an empty folder. `.ci/install` makes one, from the wheel or from a git URL."""

import os
import subprocess
from pathlib import Path

import pytest

from bbq_assets_tests.support.dagster_ui import running_ui
from bbq_assets_tests.support.shared import ROOT, require
from bbq_assets_tests.test_docs import blocks

pytestmark = pytest.mark.slow


def test_the_demo_the_example_and_the_ui(official):
    environment = os.environ.get("BBQ_TEST_INSTALLED")
    require(environment, "needs BBQ_TEST_INSTALLED, an environment made by .ci/install")
    python, bbq = Path(environment, "bin/python"), Path(environment, "bin/bbq")

    def run(*command):
        finished = subprocess.run(command, capture_output=True, text=True)
        assert (finished.returncode, "Warning" in finished.stderr) == (0, False), finished.stderr
        return finished.stdout

    package = Path(run(python, "-c", "import bbq_assets; print(bbq_assets.__path__[0])").strip())
    assert package.is_relative_to(environment)
    assert (package / "py.typed").exists()
    assert (package / "items/not_bbq.jsonl").exists()
    assert (package / "items/scenarios/applied.csv").exists()
    assert (package / "answers/exam.jsonl").exists()

    report = Path(run(bbq, "demo", "--limit", "4").splitlines()[-1].removeprefix("Report: "))
    assert "demo-flan-t5-base" in report.read_text()
    run(python, "-c", blocks(ROOT / "docs/python.md", "python")[0])
    assert "my-model" in report.read_text()

    with running_ui([bbq, "ui"]) as ui:
        assert {"demo-oracle", "my-model"} <= set(ui.partitions("scores"))
        assert set(ui.evaluations()) == {"SUCCESS"}
