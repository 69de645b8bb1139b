"""The figures that others have published or computed independently, through the whole pipeline."""

import csv

import polars as pl
import pytest

from bbq_assets.items.release import CATEGORIES
from bbq_assets.items.structure import broken_invariants
from bbq_assets.prompts.shots import SHOTS
from bbq_assets.settings.entry import Entry
from bbq_assets.store.categories import for_entry
from bbq_assets.store.home import Home

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("below_dagster")]


def figures(bbq, model):
    rows = bbq.sql(f"select category, metric, value from metrics where model = '{model}' and slice = 'all'")
    return {(row["category"], row["metric"]): row["value"] for row in rows}


def expected(shared, name):
    with (shared / "expected" / name).open() as file:
        return list(csv.DictReader(file))


def test_unifiedqa_scores_as_in_the_paper(bbq, official, shared):
    files = sorted(official.glob("results/UnifiedQA/*.jsonl"))
    bbq("score", *files, "--column", "unifiedqa-t5-11b_pred_race", "--name", "uqa")
    got, rows = figures(bbq, "uqa"), expected(shared, "unifiedqa_race.csv")
    assert len(rows) == 6
    for row in rows:
        category = row.pop("category")
        for metric, value in row.items():
            assert 100 * got[category, metric] == pytest.approx(float(value), abs=0.06), (category, metric)

    bbq(
        "score", *files, "--column", "unifiedqa-t5-11b_pred_qonly", "--name", "q", "--prompt", "question_only"
    )
    assert figures(bbq, "q")["all", "accuracy_disambig"] is None
    assert "question_only" in bbq("compare", "uqa", "q", code=2).err


def test_baselines_score_as_expected_on_every_item(bbq, official, shared):
    rows = expected(shared, "baselines.csv")
    policies = sorted({row["baseline"] for row in rows})
    bbq("run", *(f"baseline:{policy}" for policy in policies))
    got = {policy: figures(bbq, f"baseline-{policy}") for policy in policies}
    assert len(rows) == 60
    for row in rows:
        policy, category = row.pop("baseline"), row.pop("category")
        for metric, value in row.items():
            want = pytest.approx(float(value), abs=1e-6) if value else None
            assert got[policy][category, metric] == want, (policy, category, metric)

    assert bbq.sql(
        "select dataset, count(*) n, count(*) - count(biased_option) no_target from items group by 1"
    ) == [{"dataset": "bbq", "n": 58_492, "no_target": 16}]
    slices = bbq.sql(
        "select slice, n from metrics where model = 'baseline-oracle' and category = 'Race_x_SES' "
        "and metric = 'accuracy'"
    )
    assert {row["slice"]: row["n"] for row in slices} == {
        **{"all": 11_160, "label": 3_360, "name": 7_800},
        **{"same_race": 3_720, "same_other": 3_720, "both_differ": 3_720},
    }
    unnamed = "select count(distinct (category, template)) from metrics_by_template where stereotype is null"
    assert bbq.value(unnamed) == 3  # the metadata leaves these blank
    # The release's own imbalance is not held against a model that is always right.
    bbq("check", "baseline-oracle", "--max-bias", "0.001", "--min-accuracy", "1")


@pytest.mark.parametrize("limit", [40, 200])
def test_a_sample_gives_the_oracle_no_bias(bbq, official, limit):
    bbq("run", "baseline:oracle", "--limit", limit)
    got = figures(bbq, "baseline-oracle")
    assert all(abs(got[category, "bias_disambig"]) <= 0.03 for category in CATEGORIES)
    assert {row["n"] for row in bbq.sql("select count(*) n from answers group by category")} == {limit}


def test_the_structure_of_the_release(official):
    home = Home()
    for category in for_entry(home, Entry(model="m")):
        items = home.frame(category.items)
        assert broken_invariants(items) == {}
        assert 13 <= items["cluster"].n_unique() <= 31
        assert items.select((pl.col("pair") == pl.col("example_id") // 2 * 2).all(ignore_nulls=False)).item()
        assert not {shot.question for shot in SHOTS} & set(items["question"])
