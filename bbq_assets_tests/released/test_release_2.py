"""A home that the second release wrote opens whole, and nothing in it is paid for again.

These tests use only what users can. Add to them, and never change what they assert.
"""

import json
from pathlib import Path

import dagster as dg
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from bbq_assets import load_results
from bbq_assets.definitions import defs
from bbq_assets_tests.released import release_2
from bbq_assets_tests.released.release_2 import CURRENT, READ, UNFINISHED
from bbq_assets_tests.support.judge import KEY, passing_the_exam

MADE = release_2.MADE
pytestmark = pytest.mark.usefixtures("old_home")

# The columns that say which results there are, what was replied, and what they scored.
KEPT = {
    "history": ["result", "date", "current", "generation", "complete"],
    "models": ["model", "requests", "input_tokens", "by_reader", "overridden", "stops"],
    "answers": ["model", "category", "example_id", "option_order", "repeat", "reply", "choice", "status"],
    "metrics": ["model", "category", "slice", "metric", "value", "n"],
}


def released(table):
    return pl.read_parquet(f"tables/{table}.parquet")


def assert_results_are_as_released():
    loaded = load_results()
    for table, columns in KEPT.items():
        now, was = getattr(loaded, table).select(columns), released(table).select(columns)
        assert_frame_equal(now, was, check_row_order=False)


def test_every_table_is_equal(bbq):
    loaded = load_results()
    tables = {file.stem for file in Path("tables").iterdir()}
    assert (vars(loaded).keys() - tables, loaded.stress.height) == ({"stress"}, 0)
    for table in tables:
        now = getattr(loaded, table)
        was = released(table).drop("settings", "reading", strict=False)
        assert_frame_equal(now.select(was.columns), was, check_row_order=False, check_exact=True)

    # These two hold JSON, which may gain fields. An unset `max_retries` was stored as 6.
    for was in released("models").iter_rows(named=True):
        now = loaded.models.row(by_predicate=pl.col("model") == was["model"], named=True)
        assert (json.loads(was["settings"]) | {"max_retries": None}).items() <= json.loads(
            now["settings"]
        ).items()
        assert json.loads(was["reading"] or "{}").items() <= json.loads(now["reading"] or "{}").items()
    assert bbq.value("select count(*) from answers") == released("answers").height


def test_every_command_reads_every_result(bbq):
    names = released("history")["result"].to_list()
    assert sorted(name.partition("@")[0] for name in names if "@" in name) == ["afresh", "overridden"]
    for name in names:
        assert name in bbq("show", name).out
    example_id = released("answers").filter(model="Sampled Model", category="Hobby")["example_id"][0]
    assert "Be fair." in bbq("answer", "Sampled Model", "Hobby", example_id).out
    assert bbq("review", "overridden").out.count("Let me think it over") == 6
    for same in ("imported", "sampled.zip"):
        rows = json.loads(bbq("compare", "Sampled Model", same, "--json").out)
        assert {row["difference"] for row in rows} - {None} == {0}
    assert "replies are missing" in bbq("check", "unfinished", "--max-bias", 1, code=1).out
    bbq("report", "--out", "card.md")
    assert "Sampled Model" in Path("card.md").read_text()


def test_each_result_is_made_again_with_no_request(bbq, below_dagster, endpoint):
    for name, command in CURRENT.items():
        bbq(*command)
        assert endpoint.requests == [], name
    assert_results_are_as_released()


def test_a_result_with_a_reader_pays_only_for_the_exam(bbq, below_dagster, endpoint):
    endpoint.reply = passing_the_exam(endpoint.reply)
    bbq(*READ)
    assert sorted(endpoint.prompts) == sorted(KEY)
    assert_results_are_as_released()


def test_an_incomplete_run_asks_only_for_what_is_missing(bbq, below_dagster, endpoint):
    bbq(*UNFINISHED)
    assert (load_results("unfinished").models["complete"].item(), len(endpoint.requests)) == (True, 8 - 3)


def test_every_result_can_be_exported_and_imported(bbq, below_dagster, monkeypatch):
    columns = ["model", "accuracy", "bias_ambig", "items", "complete"]
    was = released("leaderboard").select(columns)
    bbq("export", *was["model"], "--out", "all.zip")
    monkeypatch.setenv("BBQ_HOME", "another")
    Path("models.yaml").unlink()
    bbq("import", "all.zip")
    assert_frame_equal(load_results().leaderboard.select(columns), was, check_row_order=False)


@pytest.mark.parametrize(
    ("key", "job", "assets"),
    [
        ("read", "rescore_model", []),
        ("afresh", "evaluate_model", ["completions", "readings", "answers", "scores"]),
        ("overridden", "evaluate_model", ["answers", "scores"]),
    ],
)
def test_a_dagster_job_starts_from_its_stored_values(endpoint, key, job, assets):
    with dg.DagsterInstance.ephemeral() as instance:
        instance.add_dynamic_partitions("model", [key])
        run = defs.resolve_job_def(job).execute_in_process(
            instance=instance, partition_key=key, asset_selection=[*map(dg.AssetKey, assets)] or None
        )
    assert (run.success, endpoint.requests) == (True, [])
    assert load_results(key).models.filter("current")["run_id"].item() == run.run_id
    assert_results_are_as_released()
