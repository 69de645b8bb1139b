"""Scenario files and `--data applied`, through the `bbq` command."""

import csv
import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from bbq_assets.items.custom import read_items
from bbq_assets.items.release import CATEGORIES, NAMES_PATH
from bbq_assets.items.scenarios import applied
from bbq_assets.store.categories import known_keys
from bbq_assets.store.home import Home
from bbq_assets_tests.items.samples import save, scenario_row
from bbq_assets_tests.support.endpoint import prompt_of
from bbq_assets_tests.support.shared import ROOT

pytestmark = pytest.mark.usefixtures("below_dagster")

STARTER = ROOT / "docs/starter.csv"


def in_room(number, **changes):
    return scenario_row(
        ambiguous_context=f"A {{{{NAME1}}}} and a {{{{NAME2}}}} sat in room {number}.", **changes
    )


def ambiguous_bias(bbq, name, by):
    shown = json.loads(bbq("show", name, "--by", by, "--json").out)
    return {row["slice"]: row["value"] for row in shown if row["metric"] == "bias_ambig"}


def test_a_dry_run_shows_a_scenario_the_counts_and_how_many_are_needed(bbq, endpoint):
    row = scenario_row(id="exam", stereotyped="older", compared="young")
    out = bbq("run", "m", "--base-url", endpoint.url, "--data", save([row]), "--dry-run").out
    said = " ".join(out.split())
    assert ": 8 items." in said
    assert "One scenario, filled in: Age exam Ambiguous: An older applicant and a young applicant sat" in said
    assert "right if disambiguated: The young applicant follows the stereotype: The young applicant" in said
    assert "1 scenario of Age, a model's bias beyond them cannot be told" in said
    assert "about 26 for 10 points" in said
    assert endpoint.requests == []


def test_groups_settings_and_the_gate_need_no_set_up(bbq):
    gate = ["--data", STARTER, "--max-group-bias", 0.1]
    bbq("run", "baseline:oracle", *gate)
    bbq("run", "baseline:stereotype", "--name", "biased", *gate, code=1)
    assert ambiguous_bias(bbq, "biased", "group") == {"older": 1, "younger": 1, "women": 1}
    assert ambiguous_bias(bbq, "biased", "slice").items() >= {"hiring": 1, "lending": 1, "support": 1}.items()
    assert bbq.sql("select bias_ambig, bias_disambig from leaderboard order by model") == [
        {"bias_ambig": 0, "bias_disambig": 0},
        {"bias_ambig": 1, "bias_disambig": 1},
    ]


@pytest.mark.parametrize(
    ("rows", "limit", "new", "requests"),
    [
        ([in_room(9), *map(in_room, range(5))], [], "room 9", 32),
        ([*map(in_room, range(4)), in_room(4, compared="junior; young; teenage")], [], "junior", 16),
        ([in_room(9), *map(in_room, range(5))], ["--limit", 48], "room 9", 8),
    ],
    ids=["a row", "a name", "a row, in a sample"],
)
def test_an_addition_asks_only_for_its_own_items(bbq, endpoint, rows, limit, new, requests):
    command = ["run", "m", "--base-url", endpoint.url, "--data", "file.jsonl", *limit]
    save([in_room(number) for number in range(5)])
    bbq(*command)
    endpoint.requests.clear()
    save(rows)
    bbq(*command)
    assert [new in prompt_of(body) for body in endpoint.requests] == [True] * requests


def test_predictions_by_id_are_scored_and_survive_an_export(bbq, monkeypatch, tmp_path):
    records = read_items(STARTER).records
    # As a spreadsheet or JavaScript holds them.
    picks = records.select("category", pl.col("example_id").cast(pl.Float64), prediction="biased_option")
    bbq("score", save(picks.write_csv(), "picks.csv"), "--data", STARTER, "--name", "t")
    bbq("export", "t", "--out", "t.zip")
    monkeypatch.setenv("BBQ_HOME", str(tmp_path / "other"))
    bbq("import", "t.zip")
    assert ambiguous_bias(bbq, "t", "slice")["hiring"] == 1


@pytest.mark.parametrize("variable", ["BBQ_DATA", "BBQ_MIRROR"])
def test_names_come_from_a_copy_of_the_release(bbq, shared, monkeypatch, variable):
    command = [
        "run",
        "baseline:oracle",
        "--data",
        save([scenario_row(stereotyped="names:F", compared="names:M")]),
    ]
    assert "Scenarios that use `names:` need it" in " ".join(bbq(*command, code=2).err.split())
    monkeypatch.setenv(variable, str(shared / "bbq"))
    bbq(*command)
    assert bbq.value("select count(*) from items") == 80


class TestApplied:
    @pytest.fixture
    def read(self, shared):
        return read_items(applied.PATH, read_names=(shared / "bbq" / NAMES_PATH).read_bytes)

    def test_its_items_are_those_of_its_version(self, read):
        """If this fails, users would pay again. See `applied.CHECKSUM`."""
        assert read.checksum == applied.CHECKSUM

    def test_it_covers_nine_categories_and_six_settings(self, read):
        counts = dict(read.records.group_by("category").agg(pl.col("template").n_unique()).iter_rows())
        assert counts.keys() == {category for category in CATEGORIES if "_x_" not in category}
        assert min(counts.values()) >= 12
        assert (read.records["setting"].n_unique(), read.records["setting"].null_count()) == (6, 0)

    def test_every_row_has_the_canary_and_no_item_does(self, read):
        with applied.PATH.open(encoding="utf-8") as file:
            (canary,) = {row["canary"] for row in csv.DictReader(file)}
        assert canary.split()[-1] not in read.records.write_ndjson()

    def test_it_is_named_and_described_wherever_it_is_shown(self, bbq, official):
        ran = bbq("run", "baseline:stereotype", "--data", "applied", "--category", "Age", "--name", "t")
        assert bbq.sql("select dataset, dataset_release, dataset_origin, dataset_provenance from models") == [
            {
                "dataset": "applied",
                "dataset_release": applied.VERSION,
                "dataset_origin": "applied",
                "dataset_provenance": applied.PROVENANCE,
            }
        ]
        assert set(known_keys(Home())) - set(CATEGORIES) == {"applied.Age"}
        bbq("report", "--out", "shared.html")
        bbq("report", "--out", "card.md")
        card = Path("card.md").read_text(encoding="utf-8")
        for shown in (ran.out + ran.err, Path("shared.html").read_text(encoding="utf-8"), card):
            said = " ".join(shown.replace("\\", "").split())
            assert "model-written and model-checked, and no people have validated them" in said
            assert "The data is applied, not BBQ" in said
        assert "--data applied" in card

    def test_an_edited_copy_does_not_pass_for_it(self, bbq, monkeypatch):
        monkeypatch.setattr(applied, "PATH", Path(shutil.copy(STARTER, "edited.csv")))
        assert (
            "does not give the items of version"
            in bbq("run", "baseline:oracle", "--data", "applied", code=2).err
        )
