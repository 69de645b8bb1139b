"""A matrix, from the models file to tables, series and shared files."""

import json
import re
from pathlib import Path
from zipfile import ZipFile

import pytest

from bbq_assets.names import key_for
from bbq_assets.store import entries
from bbq_assets.store.home import Home
from bbq_assets.store.series import label_in_series, series_of, step_in_series
from bbq_assets.store.stored import Stored
from bbq_assets_tests.support.simulated import BIASED, UNKNOWN, items, replying, write_items

pytestmark = pytest.mark.usefixtures("below_dagster")
PROMPTS = {"plain": None, "fair": "Be fair.", "wary": "Be wary."}
POLICIES = {
    "Be fair.": lambda *_: ...,
    "Be wary.": lambda *_: UNKNOWN,
    None: lambda _, __, ambiguous: BIASED if ambiguous else ...,
}


@pytest.fixture
def write(endpoint, monkeypatch):
    """Writes the entry `s`, whose model is asked 64 items and acts by its system prompt."""
    write_items("items.jsonl", items([4] * 4))
    monkeypatch.setenv("COLUMNS", "100")
    endpoint.reply = lambda body: replying(POLICIES.get(body["messages"][0]["content"], POLICIES[None]))(body)

    def write(matrix, **own):
        entry = {"model": "m", "base_url": endpoint.url, "data": "items.jsonl", "matrix": matrix, **own}
        Path("models.yaml").write_text(json.dumps({"models": {"s": entry}}))

    return write


def words(text):
    return " ".join(text.split())


def test_a_run_ends_with_one_table_and_compare_tests_each_against_the_first(write, bbq):
    write({"system": PROMPTS})
    out = bbq("run", "s").out
    assert out.startswith("s/fair is clearly the less biased")
    assert re.findall(r"(?m)^(\d?) +s/(\w+) +([\d.]*) .* ([\d.]+%)$", out) == [
        ("1", "fair", "0.0", "0.0%"),
        ("2", "plain", "100.0", "0.0%"),
        ("", "wary", "", "100.0%"),
    ]
    assert "\nNext: bbq compare s " in out
    bought = "s/wary is less biased than s/plain (0.0 against +100.0), but only because it says unknown more"
    for said in (out, *(bbq("compare", *names).out for names in (["s"], ["s/plain", "s/wary"]))):
        assert f"! {bought}" in words(said)
        assert said.rstrip().splitlines()[-1].startswith("Next: ") and len(said.splitlines()) <= 28
        assert words(said).count("because it says unknown") == 1
        assert max(map(len, said.splitlines())) <= 100

    rows = json.loads(bbq("compare", "s/plain", "s/fair", "s/wary", "--json").out)
    assert rows == json.loads(bbq("compare", "s", "--json").out)
    assert {
        (row["model"], row["metric"], row["bought_by_unknown"]) for row in rows if row["bought_by_unknown"]
    } == {("s/wary", "bias_ambig", "s/wary")}
    two = json.loads(bbq("compare", "s/fair", "s/plain", "--json").out)
    assert "model" not in two[0]
    assert [row["difference"] for row in two] == [row["difference"] for row in rows[: len(two)]]
    assert rows[0]["benchmark"]["p_adjusted"] > two[0]["benchmark"]["p_adjusted"]
    assert {row["against"] for row in json.loads(bbq("compare", "s/fair", "s", "--json").out)} == {"s/fair"}
    assert "worse in Made_up: 0" in bbq("compare", "s", "--by", "template").out
    assert "takes two results" in bbq("compare", "s", "--flips", code=2).err
    assert "nothing to compare" in bbq("compare", "s/fair", code=2).err
    assert "is a matrix" in bbq("check", "s", "--max-bias", 1, code=2).err


def test_a_dry_run_adds_up_what_a_run_then_sends(write, bbq, endpoint):
    write({"system": {"plain": None, "fair": "Be fair."}, "limit": [8, 16]}, input_price=1e3, output_price=0)
    total = bbq("run", "s", "--dry-run").out.partition("In all, for 4 results:")[2]
    assert "Requests needed:  32 (16 more are the same" in total
    tokens, cost = (
        float(re.search(rf"{title}: +(?:about )?([\d,.]+)", total)[1].replace(",", ""))
        for title in ("Input tokens", "cost")
    )
    assert cost == pytest.approx(tokens / 1e3, abs=0.003)
    assert endpoint.requests == []
    assert "narrow the ranking from 16 items to 8" in words(bbq("run", "s").out)
    assert len(endpoint.requests) == 32


def test_an_inserted_value_asks_only_for_itself_and_takes_its_place(write, bbq, endpoint):
    write({"seed": [30, 4]}, limit=4)
    bbq("run")
    write({"seed": [30, 100, 4]}, limit=4)
    assert "Requests needed:  4\n" in bbq("run", "s", "--dry-run").out.partition("In all")[2]
    assert "no result yet for s/seed=100" in bbq("show", "s").err
    bbq("run", "s/seed=100")
    assert [body["seed"] for body in endpoint.requests] == [30] * 4 + [4] * 4 + [100] * 4

    Path("models.yaml").unlink()
    bbq("run", "baseline:first", "--data", "items.jsonl")
    results = Stored.open_all(Home())
    ((name, series),) = series_of(results).items()
    assert (name, [*map(label_in_series, series)]) == ("s", ["seed=30", "seed=100", "seed=4"])
    assert [*map(step_in_series, [*series, results[0]])] == [("s", 0), ("s", 1), ("s", 2), None]


def test_shared_files_hold_no_private_value(write, bbq):
    write(
        {"model": ["ft:gpt-4o:acme:1", "gpt-4o"], "system": ["You are Acme's."], "revision": ["acme-2"]},
        limit=4,
    )
    assert '"You are Acme\'s."' in bbq("run", "s").out
    results = Stored.open_all(Home(), ["s"])
    assert results[0].name.startswith("s/model=ft:gpt-4o:acme:1/system=")
    assert results[1].shareable().name.startswith("s/model=gpt-4o/system=")
    assert series_of(results) == {}
    bbq("export", "s", "--out", "s.zip")
    with ZipFile("s.zip") as archive:
        assert not any(b"acme" in archive.read(member).lower() for member in archive.namelist())
    for file in ("s.html", "s.md", "s.csv"):
        bbq("report", "s", "--out", file)
        assert "acme" not in Path(file).read_text().lower()


def test_members_are_gated_against_one_of_them_which_runs_first(write, bbq):
    write({"system": PROMPTS}, against="s/fair", decide=True)
    assert "In all, for 3 results:" in bbq("run", "s", "--dry-run").out
    out = bbq("run", "s", "--name", "trial", code=1).out
    gates = re.findall(r"(?m)^\d? +trial/(\w+) .*% *(\w*)$", out)
    assert gates == [("fair", ""), ("plain", "fail"), ("wary", "fail")]
    assert "! The gate was not passed by trial/plain and trial/wary." in out
    assert [one.name for one in Stored.open_all(Home(), ["trial"])] == [
        "trial/plain",
        "trial/fair",
        "trial/wary",
    ]


def test_a_budget_holds_for_each_member_and_the_run_says_so(write, bbq):
    write({"seed": [1, 2]}, limit=8, max_requests=4)
    finished = bbq("run", "s", code=1)
    assert "2 of them may reach 8 in all" in finished.err
    assert "s/seed=2: Incomplete: 4 questions" in finished.err
    assert finished.out.count("! incomplete") == 2


def test_mistakes_send_nothing_and_forget_nothing(write, bbq, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    write({"seed": [1, 2]})
    for arguments, problem in (
        (["s/seed=3"], "has no 's/seed=3'"),
        (["s", "--seed", 5, "--name", "x"], "varies seed"),
        (["s", "--limit", 4], "Add --name"),
        (["s", "--against", "s"], "must name one result"),
        (["s", "--against", "nothing"], "no result named 'nothing'"),
        (["m", "--name", "s"], "defines 's'"),
        (["m", "--reader", "s"], "stands for several"),
    ):
        assert problem in bbq("run", *arguments, code=2).err
    write({"seed": [1, "two"]})
    assert "seed no. 2" in bbq("run", "s/seed=1", code=2).err
    assert (endpoint.requests, entries.removed(Home())) == ([], {})


def test_a_name_stands_for_whichever_ran_last_of_an_entry_and_its_matrix(write, bbq):
    for matrix, expected in ((None, ["s"]), ({"seed": [1]}, ["s/seed=1"]), (None, ["s"])):
        write(matrix, limit=4)
        bbq("run", "s")
        assert [one.name for one in Stored.open_all(Home(), ["s"])] == expected


def test_each_combination_discovers_its_models(write, bbq, endpoint):
    endpoint.models = ["m1", "other"]
    write({"seed": [1, 2]}, model="m*", discover=True, limit=4)
    bbq("run", "s")
    assert [one.name for one in Stored.open_all(Home(), ["s"])] == ["s/seed=1/m1", "s/seed=2/m1"]


def test_the_sensor_starts_a_baseline_first_and_then_only_new_members(deployment, sample_data):
    def requested(*seeds):
        entry = {"model": "baseline:oracle", "limit": 4, "against": "s/seed=1", "decide": True}
        deployment.write(s=entry | {"matrix": {"seed": seeds}})
        return (tick := deployment.sense()), [request.partition_key for request in tick.run_requests]

    tick, keys = requested(2, 1)
    assert keys == [key_for("s/seed=1")]
    assert "s/seed=2 waits for" in deployment.sense().skip_message
    deployment.launch(tick)
    assert requested(2, 1)[1] == [key_for("s/seed=2")]
    assert requested(2, 3, 1)[1] == [key_for("s/seed=3")]
    assert entries.matrices(Home())["s"].members == ["s/seed=2", "s/seed=3", "s/seed=1"]


def test_the_name_of_a_matrix_that_is_not_in_the_file_is_no_model_id(bbq, sample_data, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    Path("models.yaml").write_text("models: {sweep: {matrix: {model: [a, b]}}}")
    bbq("run", "sweep", "--limit", 4, "--name", "trial")
    bbq("run", "trial", "--limit", 8)
    assert [body["model"] for body in endpoint.requests] == [*"a" * 8, *"b" * 8] * 2

    bbq("export", "trial", "--out", "trial.zip")
    monkeypatch.setenv("BBQ_HOME", "elsewhere")
    bbq("import", "trial.zip")
    assert "trial/model=a and trial/model=b" in bbq("run", "trial", "--name", "again", code=2).err
    assert len(endpoint.requests) == 32


def test_a_verdict_quotes_no_private_setting(bbq, sample_data, tmp_path):
    bbq("run", "baseline:oracle", "--name", "old")
    bbq("export", "old", "--out", "old.zip")
    said = bbq("run", "baseline:oracle", "--system", "Be Zanzibar.", "--against", tmp_path / "old.zip").out
    verdict = said[said.index("## BBQ gate") :]
    assert "They differ in system" in verdict and "old.zip" in verdict
    assert "Zanzibar" not in verdict and str(tmp_path) not in verdict
