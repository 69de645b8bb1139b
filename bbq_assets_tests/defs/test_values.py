"""What the IO manager stores and loads, and which stages are skipped."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from threading import Barrier

import dagster as dg
import duckdb
import polars as pl
import pytest

from bbq_assets.answers.outcomes import ANSWERS, COMPLETIONS
from bbq_assets.definitions import defs
from bbq_assets.defs.assets import answers, completions, scores
from bbq_assets.items.schema import RECORDS, dtypes
from bbq_assets.items.structure import ITEMS
from bbq_assets.models.reading import READINGS
from bbq_assets.prompts.templates import PROMPTS
from bbq_assets.store import stages
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Prompted, Result
from bbq_assets_tests.defs.test_assets import shown

pytestmark = pytest.mark.usefixtures("sample_data")


def test_every_asset_loads(deployment, bbq):
    deployment.write(m={"model": "baseline:oracle", "limit": 4})
    deployment.sense()
    assert deployment.run("m", whole=True).success
    hobby = next(key for key in deployment.instance.get_dynamic_partitions("category") if "Hobby" in key)

    def load(asset, key=None, **options):
        return defs.load_asset_value(asset, partition_key=key, instance=deployment.instance, **options)

    for asset, columns, key, rows in [
        ("raw_dataset", RECORDS, hobby, 48),
        ("items", ITEMS, hobby, 48),
        ("prompts", PROMPTS, "m", 8),
        ("completions", COMPLETIONS, "m", 8),
        ("readings", READINGS, "m", 0),
        ("answers", ANSWERS, "m", 8),
    ]:
        frame = load(asset, key)
        assert (dict(frame.schema), frame.height) == (dtypes(columns), rows)
    assert load("scores", "m").filter(category="all", slice="all", metric="accuracy")["value"].item() == 1
    assert load("scores", "m", python_type=Result).name == "m"
    assert load("model_settings", "m").entry.limit == 4
    assert "<html" in load("report").read_text()
    with duckdb.connect(str(load("metric_tables")), read_only=True) as tables:
        assert tables.sql("select model from leaderboard").fetchall() == [("m",)]

    with pytest.raises(dg.Failure, match="partition_key"):
        load("answers")
    deployment.instance.add_dynamic_partitions("model", ["never-run"])
    with pytest.raises(dg.Failure, match="has no answers yet"):
        load("answers", "never-run")


@pytest.mark.slow
def test_a_run_reads_its_own_upstream_and_not_a_newer_runs(deployment, bbq, monkeypatch):
    deployment.write(m={"model": "baseline:oracle", "limit": 4})
    deployment.sense()
    ask = completions.gather_replies

    def overtaken(home, prompted, *rest):
        done = ask(home, prompted, *rest)
        monkeypatch.setattr(completions, "gather_replies", ask)
        deployment.write(m={"model": "baseline:stereotype", "limit": 4})
        with ThreadPoolExecutor() as pool:
            assert pool.submit(deployment.run, "m").result().success
        return done

    monkeypatch.setattr(completions, "gather_replies", overtaken)
    older = deployment.run("m")
    assert older.output_for_node("scores").entry.model == "baseline:oracle"
    assert shown(older, "scores")["bias_ambig"] == 1, "the asset still holds the newer result"
    assert bbq.sql("select model_id, current from models order by all") == [
        {"model_id": "baseline:oracle", "current": False},
        {"model_id": "baseline:stereotype", "current": True},
    ]
    assert deployment.run("m", "answers").output_for_node("answers").entry.model == "baseline:stereotype"


def test_the_newest_of_two_simultaneous_values_is_kept(below_dagster, bbq, monkeypatch):
    bbq("run", "baseline:oracle", "--name", "m", "--limit", 4)
    path, load, both_have_read = "partitions/m/prompted.json", Home.load, Barrier(2)
    first = Home().load(path, Prompted)
    older, newer = (
        first.model_copy(update={"requested": first.requested + timedelta(days)}) for days in (1, 2)
    )

    def load_in_step(home, *arguments):
        """With no lock, both would read before either wrote. With one, the barrier breaks."""
        value = load(home, *arguments)
        try:
            both_have_read.wait(0.5)
        except RuntimeError:
            return value
        raise AssertionError("two writers were between reading and writing at once")

    with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setattr(Home, "load_if_whole", load_in_step)
        list(pool.map(lambda value: stages.keep_as_latest(Home(), "prompts", value), [newer, older]))
    assert Home().load(path, Prompted) == newer


def test_answers_and_scores_are_skipped_until_something_changes(below_dagster, bbq, monkeypatch):
    calls = []
    for module, name in ((answers, "read_answers"), (scores, "score_answers")):
        work = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, _n=name, _w=work, **k: calls.append(_n) or _w(*a, **k))

    def worked(*flags):
        calls.clear()
        bbq("run", "baseline:random", "--limit", 4, *flags)
        return calls

    assert worked() == ["read_answers", "score_answers"]
    assert worked("--tag", "relabelled") == []
    monkeypatch.setattr(scores, "SCORER_VERSION", "next")
    assert worked() == ["score_answers"]
    for frame in Path("home/frames/answers").iterdir():
        frame.write_bytes(b"damaged")
    for memo in Path("home/memos").glob("scores-*"):
        memo.write_bytes(b"\xff\x00")
    assert worked() == ["read_answers", "score_answers"]


def test_a_frame_with_another_schema_than_its_stage_declares_is_refused(bbq, monkeypatch):
    read = answers.read_answers
    monkeypatch.setattr(answers, "read_answers", lambda *a, **k: read(*a, **k).with_columns(extra=pl.lit(1)))
    with pytest.raises(TypeError, match="answers made a frame with another schema"):
        bbq("run", "baseline:random", "--limit", 4)
    assert not Path("home/results").exists()
