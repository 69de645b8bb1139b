"""A home that the first release wrote opens whole, and nothing in it is paid for again.

These tests use only what users can. Add to them, and never change what they assert.
"""

import json
from pathlib import Path

import dagster as dg
import polars as pl
import pytest

from bbq_assets import load_results
from bbq_assets.definitions import defs
from bbq_assets_tests.released import format_1
from bbq_assets_tests.released.format_1 import BATCHED, CURRENT, UNFINISHED

MADE = format_1.MADE
pytestmark = pytest.mark.usefixtures("old_home")


def results_and_answers():
    loaded = load_results()
    results = loaded.models.select("model", "generation", "complete", "requests", "input_tokens")
    answers = loaded.answers.select("model", "category", "example_id", "option_order", "reply", "choice")
    return results.sort(pl.all()).rows(), answers.sort(pl.all()).rows()


def test_every_stored_row_is_in_the_tables(bbq):
    loaded = load_results()
    (counts,) = bbq.sql(
        "select " + ", ".join(f"(select count(*) from {one}) as {one}" for one in vars(loaded))
    )
    for file in Path("tables").iterdir():
        # Intervals can be improved, and settings added. Values cannot change.
        was = pl.read_parquet(file).select(pl.exclude("^(.*_)?(low|high)$", "settings", "scorer_version"))
        now = getattr(loaded, file.stem).select(was.columns)
        assert was.join(now, on=was.columns, how="anti", nulls_equal=True).to_dicts() == [], file.stem
        assert counts[file.stem] == now.height >= was.height

    settings = dict(loaded.models.select("model", "settings").iter_rows())
    for name, was in pl.read_parquet("tables/models.parquet").select("model", "settings").iter_rows():
        assert (json.loads(was) | {"max_retries": None}).items() <= json.loads(settings[name]).items()


def test_every_command_reads_every_result(bbq):
    names = pl.read_parquet("tables/history.parquet")["result"].to_list()
    assert sum("@" in name for name in names) == 2
    for name in names:
        assert name in bbq("show", name).out
    assert "Be fair." in bbq("answer", "Styled Model", "Hobby", first_id(bbq, "Styled Model")).out
    assert json.loads(bbq("compare", "guess", "elsewhere", "--json").out)
    assert "`listed` is inconclusive" in bbq("check", "listed", code=1).out, "four items prove nothing"
    assert "replies are missing" in bbq("check", "unfinished", "--max-bias", 1, code=1).out
    for report in ("report.html", "card.md"):
        bbq("report", "--out", report)
        assert "Styled Model" in Path(report).read_text()


def first_id(bbq, name):
    return bbq.value(f"select min(example_id) from answers where model = '{name}' and category = 'Hobby'")


def test_each_result_is_made_again_with_no_request(bbq, below_dagster, endpoint):
    before = results_and_answers()
    for name, command in CURRENT.items():
        # An entry with a rule would first recheck the model, and four items a category cannot pass.
        has_rule = name == "listed"
        bbq(*command, *["--max-requests", 0] * has_rule, code=int(has_rule))
        assert endpoint.requests == [], name
    assert results_and_answers() == before


@pytest.mark.parametrize("key", ["afresh", "posted"])
def test_a_result_is_scored_again_from_its_stored_replies(endpoint, key):
    before = results_and_answers()
    with dg.DagsterInstance.ephemeral() as instance:
        instance.add_dynamic_partitions("model", [key])
        run = defs.resolve_job_def("rescore_model").execute_in_process(
            instance=instance,
            partition_key=key,
            asset_selection=[dg.AssetKey("answers"), dg.AssetKey("scores")],
        )
    assert run.success
    assert (results_and_answers(), endpoint.requests) == (before, [])


def test_an_unfinished_fresh_generation_is_resumed(bbq, below_dagster, endpoint):
    before = load_results("unfinished").models["generation"].item()
    bbq(*UNFINISHED)
    assert load_results("unfinished").models.select("generation", "complete").rows() == [(before, True)]
    assert len(endpoint.requests) == 8 - 3


def test_an_open_batch_is_collected_and_not_submitted_again(bbq, below_dagster, endpoint):
    submitted = json.loads(Path("submitted.json").read_text())
    endpoint.files["file-0"], endpoint.batches["batch-0"] = submitted["file"].encode(), submitted["batch"]
    bbq(*BATCHED)
    assert load_results("batched").models.select("requests", "complete").rows() == [(8, True)]
    assert (endpoint.requests, endpoint.batch_lines) == ([], [])


def test_the_run_queue_that_its_dagster_yaml_names_still_loads():
    with dg.DagsterInstance.from_config("home/dagster") as instance:
        assert type(instance.run_coordinator).__name__ == "EndpointAwareQueue"
