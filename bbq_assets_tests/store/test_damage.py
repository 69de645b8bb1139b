"""A home that its owner has edited, backed up, broken or put somewhere odd."""

import errno
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bbq_assets import load_results
from bbq_assets.defs import instance
from bbq_assets.store.files import Files
from bbq_assets.store.home import Home
from bbq_assets.store.locks import FileLocks
from bbq_assets.store.stored import Stored
from bbq_assets_tests.support.below_dagster import without_runs

HOME = Path("home")
REAL_DAGSTER_HOME = instance.dagster_home  # conftest.py swaps in one that brings ready-made tables


@pytest.fixture
def two(bbq, sample_data, below_dagster):
    for name, model in (("a", "oracle"), ("b", "stereotype")):
        bbq("run", f"baseline:{model}", "--name", name, "--limit", 4)


def leaderboard(bbq):
    return {row["model"]: row["bias_ambig"] for row in bbq.sql("from leaderboard")}


def test_a_name_that_is_not_a_slug_is_listed(bbq, sample_data, below_dagster):
    bbq("run", "baseline:oracle", "--name", "steps 1 .. 5", "--limit", 4)
    assert leaderboard(bbq) == {"steps 1 .. 5": 0}


def test_backups_are_not_results(bbq, two):
    older = (HOME / "results/a.json").read_bytes()
    bbq("run", "baseline:counter", "--name", "a", "--limit", 4)
    for name in ("a.json.bak", "a.json~", "a copy.json", "z-old.json", "a.JSON"):
        (HOME / "results" / name).write_bytes(older)
    (HOME / "results/notes.txt").write_text("Mine.")
    assert leaderboard(bbq) == {"a": -1, "b": 1}
    assert bbq("show").err == ""


@pytest.mark.parametrize("lost", ["result", "answers"])
@pytest.mark.slow
@pytest.mark.through_dagster
def test_one_damaged_result_stops_no_other(bbq, two, lost):
    bbq("run", "baseline:oracle", "--name", "a", "--limit", 8)
    path = HOME / ("results/a.json" if lost == "result" else getattr(Stored.open(Home(), "a").result, lost))
    content = path.read_bytes()
    path.write_bytes(content[:40])
    for command in (
        ["run", "baseline:counter", "--name", "c", "--limit", 4],
        ["show"],
        ["sql", "from metrics"],
    ):
        assert bbq(*command).err.count(f"{path.name} is") == 1
    assert leaderboard(bbq).keys() == {"b", "c"}
    path.write_bytes(content)
    assert leaderboard(bbq).keys() == {"a", "b", "c"}

    path.write_bytes(b"")
    bbq("run", "baseline:oracle", "--name", "a", "--limit", 8)
    assert (bbq("show").err, leaderboard(bbq).keys()) == ("", {"a", "b", "c"})


def test_what_is_derived_is_made_again(bbq, sample_data, below_dagster, endpoint):
    run = ["run", "m", "--base-url", endpoint.url, "--limit", 4]
    bbq(*run)
    bbq(*run, "--fresh")
    before = leaderboard(bbq)
    garbage = itertools.cycle([b"\xff" * 9000, b"", b'{"x": [', b"[1]"])
    for folder in ("memos", "partitions", "entries", "categories", "runs"):
        for path in filter(Path.is_file, (HOME / folder).rglob("*")):
            path.write_bytes(next(garbage))
    for name in ("bbq.duckdb", "published.json", "roster.json"):
        (HOME / name).write_bytes(next(garbage))
    assert leaderboard(bbq) == before
    bbq(*run)
    assert (len(endpoint.requests), leaderboard(bbq)) == (16, before)


def test_losing_partitions_keeps_a_name_on_its_fresh_replies(bbq, sample_data, below_dagster, endpoint):
    run = ["run", "m", "--base-url", endpoint.url, "--limit", 4]
    endpoint.reply = lambda _: "A" if len(endpoint.requests) <= 8 else "B"
    bbq(*run)
    bbq(*run, "--fresh")
    shutil.rmtree(HOME / "partitions")
    bbq(*run)
    assert (
        bbq.value("select list(distinct reply) from answers where model = 'm'"),
        len(endpoint.requests),
    ) == (["B"], 16)


@pytest.mark.parametrize("name", ["what? #1", "my%20home", "a[1]"])
@pytest.mark.slow
def test_a_home_with_an_odd_path(bbq, sample_data, tmp_path_factory, monkeypatch, name):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("BBQ_HOME", f"{name}/home")
    bbq("run", "baseline:oracle", "--limit", 4)
    assert leaderboard(bbq) == {"baseline-oracle": 0}
    assert [path.name for path in Path().iterdir()] == [name]
    with instance.open_instance(Home()) as opened:
        assert (opened.get_runs_count(), opened.telemetry_enabled) == (1, False)


def test_sql_on_a_read_only_home(bbq, two, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    (HOME / "bbq.duckdb").unlink(missing_ok=True)
    # Permissions would not stop root, which CI is.
    monkeypatch.setattr(FileLocks, "try_acquire", refuse)
    monkeypatch.setattr(Files, "write", refuse)
    assert leaderboard(bbq) == {"a": 0, "b": 1}
    assert not (HOME / "bbq.duckdb").exists()


def test_sql_shows_values_that_python_cannot_hold(bbq, two):
    values = {
        "date '12000-01-01'": "12000-01-01",
        "timestamp '2020-01-02 03:04:05'": "2020-01-02T03:04:05",
        "interval 100000000 years": "100000000 years",
        "[interval 100000000 years]": "[100000000 years]",
    }
    assert {sql: bbq.value(f"select {sql}") for sql in values} == values
    for output in ("table", "csv", "json"):
        assert "20" in bbq("sql", f"select now(), now(), {', '.join(values)}", "--format", output).out


@pytest.mark.parametrize(
    "name", ["history/runs/index.db", "history/runs.db", "schedules/schedules.db", "dagster.yaml"]
)
@pytest.mark.slow
def test_a_damaged_dagster_file_is_named_with_its_fix(bbq, sample_data, name):
    instance.open_instance(Home()).dispose()
    (HOME / "dagster" / name).write_bytes(b"not: [what it was" * 100)
    said = bbq("run", "baseline:oracle", "--limit", 4, code=2).err
    assert f"dagster/{name} is" in said
    aside = HOME / "dagster" / name.partition("/")[0]
    assert f"Move {aside.absolute()} aside" in said or "delete it" in said
    aside.rename("aside")
    bbq("run", "baseline:oracle", "--limit", 4)


def distinct_moments(moments):
    """Each snapshot with its new files, less those whose every risk the next snapshot has too."""
    new = []
    for (home, added), following in itertools.zip_longest(moments.items(), list(moments.values())[1:]):
        new += added
        # The next is the same home with a stray file more, or with more in the folder where Dagster's tables
        # are built, which a run deletes before it builds them again.
        if not following or not all(re.search(r"\.(tmp|lock)$|^dagster/\.new/", file) for file in following):
            yield home, new
            new = []


@pytest.mark.slow
def test_a_run_recovers_from_a_kill_at_each_moment_that_a_file_first_appears(bbq, sample_data, monkeypatch):
    run = ["run", "baseline:oracle", "--limit", "4", "--category", "Hobby"]
    subprocess.run([sys.executable, Path(__file__).with_name("snapshots.py"), *run], check=True)
    moments = json.loads(Path("snapshots.json").read_text())
    files = [file for new in moments.values() for file in new]
    assert {"dagster/history/runs/index.db", "results/.*.tmp", "bbq.duckdb"} <= {*files} and len(moments) > 25

    monkeypatch.setattr(instance, "dagster_home", REAL_DAGSTER_HOME)
    for home, new in distinct_moments(moments):
        monkeypatch.setenv("BBQ_HOME", home)
        # Only a real run meets Dagster's files, the killed run's marker and the database.
        if any(file.startswith("dagster/") or file == "runs/*.json" or "duckdb" in file for file in new):
            bbq(*run)
            assert leaderboard(bbq) == {"baseline-oracle": 0}, new
        else:
            with without_runs():
                bbq(*run)
            assert load_results().leaderboard.select("model", "bias_ambig").rows() == [
                ("baseline-oracle", 0)
            ], new
