"""`bbq rm`, `bbq clean`, `bbq export` and `bbq import`."""

import io
import json
import shutil
import threading
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import pytest

from bbq_assets import BBQ
from bbq_assets.errors import UsageError
from bbq_assets.store import archive
from bbq_assets_tests.support.cli import spawn, wait_for
from bbq_assets_tests.support.endpoint import error

pytestmark = pytest.mark.usefixtures("below_dagster", "sample_data")

FIGURES = "select * exclude (model) from metrics where model = '{}'"


def files(folder):
    return {path: path.read_bytes() for path in Path("home", folder).rglob("*") if path.is_file()}


@pytest.mark.slow
def test_rm_asks_first_and_keeps_replies(bbq, deployment, endpoint, monkeypatch):
    run = ["run", "m", "--base-url", endpoint.url, "--limit", 4]
    bbq(*run)
    bbq(*run, "--fresh")
    bbq("run", "baseline:oracle", "--name", "kept", "--limit", 4)
    replies = files("replies")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert "m: 8 items of not_bbq" in (said := bbq("rm", "m", code=1).out) and "with 1 earlier result" in said
    assert "no result named 'typo'" in bbq("rm", "m", "typo", "--yes", code=2).err

    bbq("rm", bbq.value("select result from history where not current"), "--yes")
    assert bbq.value("select list(model order by model) from history") == ["kept", "m"]
    bbq("rm", "m", "--yes")
    deployment.sense()
    assert bbq.value("select list(model) from models") == ["kept"]
    assert deployment.instance.get_dynamic_partitions("model") == ["kept"]
    assert files("replies") == replies
    bbq(*run)
    assert (len(endpoint.requests), bbq.value("select generation from models where model = 'm'")[:5]) == (
        16,
        "fresh",
    )


def test_rm_takes_a_damaged_result_and_a_failed_run(bbq):
    bbq("run", "baseline:oracle", "--name", "failed", "--category", "Nope", code=2)
    bbq("run", "baseline:oracle", "--name", "damaged", "--limit", 4)
    Path("home/results/damaged.json").write_text("{")
    bbq("rm", "failed", "damaged", "--yes")
    assert files("results") == files("entries") == {}


@pytest.mark.slow
@pytest.mark.through_dagster
def test_clean_frees_only_what_nothing_needs(bbq, endpoint):
    bbq("run", "m", "--base-url", endpoint.url, "--limit", 4)
    bbq("run", "m", "--base-url", endpoint.url, "--limit", 8, "--prompt", "json")
    Path("p.csv").write_text("category,example_id,prediction\nHobby,0,A\n")
    bbq("score", "p.csv", "--name", "gone")
    bbq("rm", "gone", "--yes")
    BBQ(n_problems_per_task=4).evaluate(lambda prompt: "B")
    before, kept = files(""), files("replies") | files("frames/predictions")
    answers = bbq.sql("from answers where model like 'm%'")

    planned = bbq("clean", "--dry-run").out
    assert files("frames").keys() <= before.keys() and "1 unnamed result" in planned
    assert bbq("clean").out == planned.replace("Would free", "Freed")
    assert len(files("frames/answers")) == len(files("frames/completions")) == 2
    assert files("replies") | files("frames/predictions") == kept
    assert bbq.sql("from answers") == answers
    assert "0 frames" in bbq("clean").out
    sent = len(endpoint.requests)
    bbq("run", "m", "--base-url", endpoint.url, "--limit", 4)
    assert len(endpoint.requests) == sent


@pytest.mark.slow
@pytest.mark.through_dagster
def test_rm_and_clean_beside_a_running_evaluation(bbq, endpoint):
    bbq("run", "baseline:oracle", "--name", "gone", "--limit", 4)
    bbq("rm", "gone", "--yes")
    released = threading.Event()
    endpoint.reply = lambda body: released.wait(120) and "A"
    process = spawn("run", "m", "--base-url", endpoint.url, "--limit", 4)
    try:
        wait_for(lambda: endpoint.requests)
        frames = files("frames")
        assert "An evaluation is running" in bbq("clean").out
        assert "m is being evaluated" in bbq("rm", "m", "--yes", code=2).err
        assert files("frames") == frames
    finally:
        released.set()
        process.communicate()
    assert (process.returncode, len(endpoint.requests), bbq.value("select items from leaderboard")) == (
        0,
        8,
        8,
    )


def test_an_export_is_portable_and_gives_the_same_figures(bbq, endpoint, sample_data, tmp_path, monkeypatch):
    shutil.copy(sample_data, "items.jsonl")
    Path("own.jinja").write_text("{{ context }} {{ question }} {{ options }}")
    usual = endpoint.reply
    endpoint.reply = lambda body: (
        error(500, f"at {endpoint.url}") if len(endpoint.requests) == 3 else usual(body)
    )
    run = [
        "run",
        "m",
        "--base-url",
        endpoint.url,
        "--extra-body",
        '{"route": "tenant-7"}',
        "--system",
        "Be fair.",
    ]
    run += [
        "--data",
        "items.jsonl",
        "--prompt",
        "own.jinja",
        "--orders",
        3,
        "--limit",
        16,
        "--max-retries",
        0,
    ]
    bbq(*run, code=1)
    figures = bbq.sql(FIGURES.format("m"))
    bbq("export", "m", "--out", "m.zip")
    with ZipFile("m.zip") as exported:
        text = "".join(exported.read(name).decode() for name in exported.namelist())
    assert [one for one in (str(tmp_path), endpoint.url.split("/")[2], "tenant-7") if one in text] == []

    bbq(*run)
    judged = json.loads(bbq("check", "m", "--against", "m.zip", "--format", "json", code=None).out)
    assert any("compared with m.zip" in note for note in judged["notes"])
    assert not any("They differ" in note for note in judged["notes"])
    assert "has a result named 'm'" in bbq("import", "m.zip", code=2).err

    monkeypatch.setenv("BBQ_HOME", "elsewhere")
    bbq("import", "m.zip", "--name", "theirs")
    assert bbq.sql(FIGURES.format("theirs")) == figures
    assert "here already" in bbq("import", "m.zip", "--name", "theirs").out
    bbq("report")
    bbq("check", "theirs", "--max-bias", 1, code=1)
    assert not Path("elsewhere/entries").exists()


@pytest.mark.slow
def test_a_baseline_file_gates_a_new_home(bbq, monkeypatch):
    bbq("run", "baseline:oracle", "--name", "m")
    bbq("export", "m", "--out", "baseline.zip")
    monkeypatch.setenv("BBQ_HOME", "ci")
    bbq("run", "baseline:oracle", "--name", "m", "--decide", "--against", "baseline.zip")
    assert (
        "is significantly worse"
        in bbq(
            "run", "baseline:stereotype", "--name", "m", "--decide", "--against", "baseline.zip", code=1
        ).out
    )
    assert "Cannot read lost.zip" in bbq("check", "m", "--against", "lost.zip", code=2).err


def test_an_untrusted_file(bbq, monkeypatch):
    bbq("run", "baseline:oracle", "--name", "m", "--limit", 4)
    bbq("export", "m", "--out", "good.zip")
    with ZipFile("good.zip") as good:
        members = {name: good.read(name) for name in good.namelist()}
    (result,) = json.loads(members["results.json"])["results"]

    def forged(changes=None, more=None, method=ZIP_DEFLATED, version=1):
        index = json.dumps({"format": version, "results": [result | (changes or {})]})
        with ZipFile("bad.zip", "w", method) as bad:
            for name, content in (members | {"results.json": index} | (more or {})).items():
                bad.writestr(name, content)
        return Path("bad.zip")

    monkeypatch.setattr(archive, "MOST_BYTES_IN_A_MEMBER", 100_000)
    for said, arguments in [
        ("damaged", [{"answers": "../../home/format.json"}]),
        ("damaged", [{"answers": result["prompts"]}]),
        ("its categories", [{"items": {}}]),
        ("damaged", [{"items_available": 0}]),
        ("damaged", [{"requested": "2020-01-01T00:00:00"}]),
        ("damaged", [{"entry": {"model": "m", "tags": 5, "shots": "x"}}]),
        ("cannot be a name", [{"name": "a\nb"}]),
        ("damaged", [{}, {result["answers"]: b"\0" * 1000}]),
        ("damaged", [{}, {"results.json": b"[" * 50_000}]),
        ("at most", [{}, {"padding": b"0" * 100_001}]),
        ("damaged", [{}, {}, ZIP_BZIP2]),
        ("newer bbq-assets", [{}, {}, ZIP_DEFLATED, 2]),
    ]:
        with pytest.raises(UsageError, match=said):
            archive.read(forged(*arguments))
    assert "not a file from `bbq export`" in bbq("import", __file__, code=2).err

    Path("planted.py").write_text("open('ran', 'w')")
    endless = {
        "name": "x",
        "version": "1",
        "body": "{% for _ in range(99999) %}{{ 9 ** 9 ** 9 }}{% endfor %}",
    }
    changes = {
        "name": "../../out",
        "entry": {"model": "python:planted:x", "limit": 4},
        "style": {"template": endless, "shots": 5},
    }
    before = {*Path().iterdir()}
    bbq("import", forged(changes, {"../escaped": b"x"}))
    assert "BBQ gate" in bbq("check", "../../out", "--max-bias", 1, code=None).out
    assert bbq.value("select count(*) from leaderboard") == 2
    assert {*Path().iterdir()} == before and not Path("../escaped").exists()
