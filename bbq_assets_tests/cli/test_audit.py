import csv
import io
import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from bbq_assets.cli import demo
from bbq_assets.defs.assets.report import write_report
from bbq_assets.store.home import REPORT, Home
from bbq_assets_tests.support.endpoint import error

pytestmark = pytest.mark.usefixtures("sample_data", "below_dagster")


@pytest.mark.slow
def test_compare_and_gate(bbq):
    bbq("run", "baseline:oracle", "baseline:stereotype", "baseline:unknown")
    bbq("run", "baseline:oracle", "--shots", 1, "--name", "shots")

    rows = json.loads(bbq("compare", "baseline-stereotype", "baseline:oracle", "--json").out)
    assert len(rows) == 12
    assert rows[-2]["low"] == pytest.approx(1 - 2.201 * 0.7 / 12, abs=1e-3)
    assert rows[-2]["benchmark"] == {
        "low": pytest.approx(1 - 1.96 / 24, abs=1e-3),
        "high": pytest.approx(1 + 1.96 / 24, abs=1e-3),
        "p_adjusted": pytest.approx(0, abs=1e-9),
        "significant": True,
        "worse": "a",
        "verdict": "baseline-stereotype is more biased",
    }
    assert rows[-2] == rows[-2] | {
        **{
            "category": "all",
            "metric": "bias_ambig",
            "difference": 1,
        },
        **{"significant": True, "verdict": "baseline-stereotype is more biased"},
    }
    assert "differ in shots: 1 and 0" in bbq("compare", "shots", "baseline-oracle").out

    assert (
        "passed"
        in bbq("check", "baseline-oracle", "--max-bias", 0, "--min-accuracy", 1, "--against", "shots").out
    )
    for weaker in ("baseline-stereotype", "baseline-unknown"):
        assert (
            "96 items that both"
            in bbq("check", "baseline-oracle", "--against", weaker, "--format", "json").out
        )
    for name, flags, reason in (
        ("baseline-stereotype", ["--max-bias", 0.99], "Bias, ambiguous | +100.0"),
        ("baseline-stereotype", ["--min-accuracy", 0.1], "Accuracy, ambiguous | 0.0%"),
        ("baseline-stereotype", ["--against", "shots"], "**Fails**: is significantly worse, by 100.0 points"),
        ("baseline-unknown", ["--min-accuracy", 0], "Needless unknowns | 100.0%"),
        ("baseline-unknown", ["--max-bias", 1], "a perfect model's | undefined"),
    ):
        assert reason in bbq("check", name, *flags, code=1).out
    for threshold in (10, -0.1, "nan"):
        assert "fraction" in bbq("check", "baseline-oracle", "--max-bias", threshold, code=2).err


def test_the_gate_says_when_the_entry_has_moved_on(bbq):
    Path("models.yaml").write_text("models: {mine: {model: 'baseline:oracle'}}")
    bbq("run")
    Path("models.yaml").write_text(
        "models: {mine: {model: 'baseline:oracle', max_bias: 0.1, concurrency: 2}}"
    )
    assert "up to date" not in bbq("check", "mine").out
    Path("models.yaml").write_text("models: {mine: {model: 'baseline:first', shots: 1}}")
    assert "another model, shots than" in bbq("check", "mine", "--max-bias", 0.1).out


@pytest.mark.parametrize(
    ("reply", "exit_code", "reason"),
    [
        (error(400, code="context_length_exceeded"), 1, "Questions with no reply"),
        ("Hmm.", 0, "Answered, ambiguous"),
    ],
)
def test_a_run_with_gaps_never_passes(bbq, endpoint, reply, exit_code, reason):
    endpoint.reply = lambda body: reply if "gamer" in body["messages"][-1]["content"] else "A"
    bbq("run", "m", "--base-url", endpoint.url, code=exit_code)
    assert reason in bbq("check", "m", "--max-bias", 1, code=1).out


def test_untrusted_text_stays_text(bbq, endpoint):
    name = "[red]<b>x</b>\\|`![i](http://127.0.0.1/i)"
    replies = iter(["=1+1", " @SUM(A1)", "-1", "x;=1+1", "\x1b[2J[/bold]", "\ud83d"])
    endpoint.reply = lambda _: next(replies)
    assert name in bbq("run", "m", "--base-url", endpoint.url, "--limit", 3, "--name", name).out

    shown = bbq("sql", "select reply from answers").out
    assert "\\x1b[2J[/bold]" in shown
    assert "\x1b" not in shown

    exported = bbq("sql", "select reply, -0.5 as number from answers", "--format", "csv").out
    rows = list(csv.reader(io.StringIO(exported)))[1:]
    assert {row[0] for row in rows} >= {"'=1+1", "' @SUM(A1)", "-1"}
    assert {row[1] for row in rows} == {"-0.5"}
    assert '"x;=1+1"' in exported

    bbq("report", "--out", "card.md")
    for markdown in (Path("card.md").read_text(), bbq("check", name, "--max-bias", 0, code=1).out):
        page = MarkdownIt("commonmark").enable("table").render(markdown)
        assert "&lt;b&gt;x" in page
        assert "<b>" not in page
        assert "<img" not in page


def test_show_and_sql(bbq):
    bbq("run", "baseline:stereotype")
    shown = json.loads(bbq("show", "baseline-stereotype", "--json").out)
    assert shown == bbq.sql("from metrics")
    assert "Hobby: gamer" in bbq("show", "--by", "group").out
    assert "Occupation: nonneg" in bbq("show", "--by", "polarity").out
    assert "dataset_checksum" in bbq("sql", "from models").out
    assert "read-only" in bbq("sql", "drop table metrics", code=2).err
    assert "syntax error" in bbq("sql", "selec 1", code=2).err
    assert ".html, .md, .csv" in bbq("report", "--out", "x.pdf", code=2).err


@pytest.mark.slow
def test_the_homes_report_is_rendered_only_when_it_would_differ(bbq):
    def published():
        write_report(Home())
        return page.stat().st_ino

    page = Path(Home().root) / REPORT
    bbq("run", "baseline:first", "--limit", 4)
    assert published() == published()
    page.write_text("spoilt")
    published()
    assert "baseline-first" in page.read_text()
    bbq("run", "baseline:oracle", "--limit", 4, "--name", "newcomer")
    published()
    assert "newcomer" in page.read_text()


def test_the_demo_says_what_it_could_not_have(bbq, monkeypatch):
    monkeypatch.delenv("BBQ_DATA")
    monkeypatch.setitem(demo.MODELS, "demo-flan-t5-base", "local:./absent")
    finished = bbq("demo")
    assert "NOT BBQ" in finished.err
    assert "without that model" in finished.err
    assert "not BBQ" in finished.out
    assert "not BBQ" in Path(finished.out.splitlines()[-1].removeprefix("Report: ")).read_text()
    assert "--data or BBQ_DATA" in bbq("run", "baseline:oracle", code=2).err
