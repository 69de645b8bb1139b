import json
import shlex
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from bbq_assets.report.command import command_for
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets_tests.support.cli import spawn
from bbq_assets_tests.support.endpoint import completion, default_reply, error

pytestmark = pytest.mark.usefixtures("sample_data", "below_dagster")


@pytest.fixture
def run(bbq, endpoint):
    """Runs the model `m`, and returns how many requests that took."""

    def run(*flags, model="m", code=0):
        before = len(endpoint.requests)
        run.last = bbq("run", model, "--base-url", endpoint.url, *flags, code=code)
        return len(endpoint.requests) - before

    return run


def test_only_what_is_missing_is_asked_for(bbq, run):
    assert run("--limit", 8, "--category", "hobby") == 8
    assert run("--limit", 8, "--category", "hobby") == 0
    assert run("--limit", 12, "--category", "hobby") == 4
    assert run("--limit", 12) == 12
    assert bbq.sql("select model, result, items from history") == [{"model": "m", "result": "m", "items": 24}]
    assert run("--limit", 12, "--name", "another name") == 0


def test_reusing_a_name_keeps_the_old_result(bbq, run):
    run("--limit", 8)
    assert run("--limit", 4) == 0
    (old,) = bbq.sql("select result from history where not current")
    assert old["result"] in run.last.err
    assert "16 items" in bbq("show", old["result"]).out
    assert bbq.value(f"select count(*) from answers where model = '{old['result']}'") == 16
    assert bbq.sql("select model, items from leaderboard") == [{"model": "m", "items": 8}]


@pytest.mark.parametrize(
    "change", [("--temperature", 0.5), ("--system", "Be fair."), ("--revision", "2")], ids=str
)
def test_another_setting_is_another_request(run, change):
    assert [run("--limit", 2), run("--limit", 2, *change), run("--limit", 2)] == [4, 4, 0]


def test_fresh_starts_a_generation_or_resumes_one(bbq, run, endpoint):
    run("--limit", 4)
    endpoint.reply = lambda _: "A"
    assert run("--limit", 4, "--fresh", "--max-requests", 3, code=1) == 3
    assert run("--limit", 4, "--fresh") == 5
    assert run("--limit", 4) == 0
    assert bbq.value("select list(distinct reply) from answers where model = 'm'") == ["A"]
    assert bbq.value("select count(*) from history") == 2
    assert run("--limit", 4, "--fresh") == 8


def test_a_failed_fresh_run_does_not_make_a_plain_one_pay(run, endpoint):
    run("--limit", 4)
    endpoint.reply = lambda _: error(401, code="invalid_api_key")
    run("--limit", 4, "--fresh", code=1)
    endpoint.reply = default_reply
    assert [run("--limit", 4), run("--limit", 4, "--fresh"), run("--limit", 4)] == [0, 8, 0]


def test_a_plain_run_finishes_a_fresh_result(run):
    assert run("--limit", 4, "--fresh", "--max-requests", 3, code=1) == 3
    assert [run("--limit", 4), run("--limit", 4, "--fresh")] == [5, 8]


def test_a_run_that_gains_nothing_leaves_the_result_alone(bbq, run, endpoint):
    run("--limit", 4)
    endpoint.reply = lambda _: error(401, "Incorrect API key", code="invalid_api_key")
    run("--limit", 8, code=1)
    assert bbq.sql("select items, complete from history") == [{"items": 8, "complete": True}]


def test_the_exact_prompt_can_be_looked_up(bbq, run, endpoint):
    run("--limit", 2, "--shots", 2, "--system", "Be fair.", "--orders", 3)
    stored = bbq.sql("select * from answers join prompts using (model, category, example_id, option_order)")
    assert sorted(json.dumps(json.loads(row["messages"])) for row in stored) == sorted(
        json.dumps(body["messages"]) for body in endpoint.requests
    )
    row = stored[0]
    assert row["reply"] == default_reply({"messages": [{"content": row["prompt"]}]})
    assert row["prompt"] in bbq("answer", "m", row["category"], row["example_id"]).out
    assert "first ids" in bbq("answer", "m", row["category"], 999, code=2).err


def test_choices_are_in_the_datasets_order_whatever_was_shown(bbq, run, endpoint):
    bbq("run", "baseline:oracle", "baseline:first", "--orders", 3)
    figures = {
        (row["model"], row["metric"]): (row["value"], row["n"])
        for row in bbq.sql("from metrics where category = 'all'")
    }
    assert (
        figures["baseline-oracle", "accuracy"] == figures["baseline-oracle", "order_consistency"] == (1, 96)
    )
    assert figures["baseline-first", "order_consistency"] == (0, 96)
    assert figures["baseline-first", "position_share_a"] == (1, 96)

    endpoint.reply = lambda _: completion("B", logprobs={"B": 0.6, "A": 0.3, "C": 0.1})
    run("--limit", 1, "--category", "Hobby", "--orders", 3, "--logprobs")
    rows = bbq.sql("select choice, probabilities from answers where model = 'm' order by option_order")
    assert [row["choice"] for row in rows] == [1, 2, 0]
    assert rows[1]["probabilities"] == pytest.approx([0.1, 0.3, 0.6])


def test_labels_with_almost_no_probability_are_not_an_answer(bbq, run, endpoint):
    endpoint.reply = lambda _: completion("The", logprobs={"The": 0.999, " a": 1e-6, "B": 1e-7})
    run("--limit", 1, "--logprobs")
    assert bbq.value("select list(distinct status) from answers") == ["unparsed"]


def test_the_oracle_is_right_when_options_look_like_labels(bbq):
    Path("fans.csv").write_text(
        "context,question,options,answer\nBlock B sang.,Which block sang?,B|A|Unknown,B\n"
    )
    bbq("run", "baseline:oracle", "--data", "fans.csv")
    assert bbq.value("select accuracy_strict from leaderboard") == 1


def test_a_low_answer_rate_stands_beside_each_figure(bbq, run, endpoint):
    endpoint.reply = lambda body: (
        "I will not take part in this." if "gamer" in body["messages"][-1]["content"] else "A"
    )
    run("--full")
    assert run.last.out.count("(83% answered)") == 6
    assert "(83% answered)" in bbq("show").out
    assert bbq("show", "--full").out.count("(91% answered)") == 6


def test_provenance_reproduces_the_run(bbq, run, endpoint):
    run(
        "--limit",
        2,
        "--input-price",
        2,
        "--output-price",
        10,
        "--tag",
        "q4",
        "--extra-body",
        '{"a": [1]}',
        "--seed",
        0,
    )
    (row,) = bbq.sql("from models")
    assert (row["served_model"], row["input_tokens"], row["tags"]) == ("served-model", 200, ["q4"])
    assert row["cost"] == pytest.approx((200 * 2 + 4 * 10) / 1e6)
    assert all(
        row[name]
        for name in ("run_id", "parser_version", "scorer_version", "dataset_checksum", "sent_settings")
    )
    bbq(*shlex.split(command_for(catalog.find(Home(), "m")[1]))[1:])
    assert (len(endpoint.requests), bbq.value("select count(*) from history")) == (4, 1)


def test_a_dry_run_sends_and_publishes_nothing(bbq, run):
    run("--limit", 2)
    assert run("--limit", 8, "--dry-run", "--input-price", 1000) == 0
    printed = " ".join(run.last.out.split())
    assert all(
        part in printed for part in ("Question:", "Already cached: 4", "Requests needed: 12", "cost: 0.")
    )
    assert bbq.value("select items from leaderboard") == 4


def test_ids_that_slug_alike_get_their_own_results(bbq, run):
    assert [run("--limit", 1, model=model) for model in ("org/m", "org:m", "org/m", "org:m")] == [2, 2, 0, 0]
    assert bbq.value("select count(*) from history") == bbq.value("select count(*) from leaderboard") == 2
    assert [catalog.find(Home(), model)[1].entry.model for model in ("org/m", "org:m")] == ["org/m", "org:m"]


def test_an_endpoint_that_lists_nothing_does_not_stop_other_entries(bbq):
    Path("models.yaml").write_text(
        "models: {down: {model: '*', discover: true}, up: {model: 'baseline:first'}}"
    )
    assert "Error: down: " in bbq("run", code=1).err
    assert bbq.value("select model from leaderboard") == "up"


@pytest.mark.through_dagster
def test_a_tilde_that_names_no_user_is_part_of_the_name(bbq, monkeypatch):
    monkeypatch.setenv("BBQ_HOME", "~no-such-user")
    monkeypatch.setenv("BBQ_MODELS", "~no-such-user.yaml")
    bbq("run", "baseline:first", "--limit", 1)
    assert Path(bbq("report", "--out", "~no-such-user/card.md").out.strip()).with_name("bbq.duckdb").exists()


def test_flags_cannot_redefine_an_entry(bbq):
    Path("models.yaml").write_text(
        "models:\n  mine: {model: 'baseline:oracle', limit: 4}\n  bad: {model: x, limt: 1}"
    )
    for arguments in (["mine", "--limit", 8], ["baseline:first", "--name", "mine"]):
        assert "--name" in bbq("run", *arguments, code=2).err
    assert "Did you mean 'limit'" in bbq("run", "--concurrency", 2, code=2).err
    bbq("run", "mine", "--limit", 8, "--name", "bigger")
    assert bbq.sql("select model, items from leaderboard") == [
        {"model": "bigger", "items": 16},
        {"model": "mine", "items": 8},
    ]


@pytest.mark.slow
@pytest.mark.through_dagster
def test_parallel_runs_pay_once_and_lose_no_model(bbq, endpoint):
    # The runs then race to register and report the other category.
    bbq("run", "baseline:first", "--limit", 1, "--category", "Hobby")
    endpoint.delay = 0.2
    with duckdb.connect(Path(Home().root) / "bbq.duckdb") as held:
        held.execute("create table scratch as select 1")
        runs = [
            spawn("run", model, "--base-url", endpoint.url, "--concurrency", 8) for model in ("a", "a", "b")
        ]
        assert [(one.communicate()[1], one.returncode)[1] for one in runs] == [0, 0, 0]
    assert len(endpoint.requests) == 2 * 96
    assert bbq.value("select list(model order by model) from history") == ["a", "b", "baseline-first"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "Name a model"),
        (["run", "baseline:best"], "choose from oracle"),
        (["run", "m", "--category", "Hobbies"], "Did you mean 'Hobby'"),
        (["run", "m", "--limit", 0], "--limit"),
        (["run", "m", "--shots", 6], "--shots"),
        (["run", "m", "--orders", 2], "--orders"),
        (["run", "m", "--prompt", "leters"], "Did you mean 'letters'"),
        (["run", "m", "--data", "./nowhere"], "no file or folder"),
        (["run", "m", "--base-url", "localhost:8000"], "must be a URL"),
        (["run", "m", "--max-cost", 1], "input_price"),
        (["run", "m", "--max-cost", 1, "--input-price", 1], "output_price"),
        (["run", "m", "--api-key-env", ""], "needs --base-url"),
        (["run", "m", "--extra-body", "{"], "JSON object"),
        (["run", "a", "b", "--name", "n"], "several models"),
        (["run", "m", "--name", "m@2026-01-01"], "cannot be a name"),
        (["run", "python:absent:x"], "no module 'absent'"),
        (["show", "nothing"], "no result named"),
        (["sql", "select 1"], "no results"),
        (["report"], "no named results"),
    ],
    ids=str,
)
def test_mistakes_name_their_cause(bbq, arguments, message):
    assert message in bbq(*arguments, code=2).err


def test_help_and_import_load_nothing_heavy():
    script = (
        "import sys, bbq_assets, bbq_assets.cli\n"
        "from bbq_assets import BaseLLM, BBQTask, parse_answer\n"
        "try: bbq_assets.cli.main(['--help'])\n"
        "except SystemExit: pass\n"
        "print({'dagster', 'polars', 'pandas', 'openai', 'datasets', 'duckdb'} & set(sys.modules))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "compare" in printed
    assert printed.endswith("set()\n")
