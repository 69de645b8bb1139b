"""What a name opens, keeps and pays for."""

import json
from pathlib import Path

import polars as pl
import pytest

from bbq_assets import BBQ, BBQError
from bbq_assets.answers import outcomes as reading
from bbq_assets.answers.rules import parse_answer
from bbq_assets.defs.assets import answers, scores
from bbq_assets.models import cache_keys
from bbq_assets_tests.support.endpoint import default_reply, error

pytestmark = pytest.mark.usefixtures("sample_data", "below_dagster")

RESCORING = ("answers", "scores", "metric_tables")


@pytest.fixture
def run(bbq, endpoint):
    return lambda *flags, code=0: bbq("run", "m", "--base-url", endpoint.url, "--limit", 4, *flags, code=code)


def history(bbq, column):
    return bbq.value(f"select list({column} order by current) from history")


@pytest.mark.slow
def test_a_new_parser_costs_no_request_and_keeps_the_old_figures(run, deployment, endpoint, bbq, monkeypatch):
    endpoint.reply = lambda _: "zwei"
    run()
    monkeypatch.setattr(answers, "PARSER_VERSION", "same readings")
    assert deployment.run("m", *RESCORING).success
    assert history(bbq, "answer_rate") == [0]

    monkeypatch.setattr(answers, "PARSER_VERSION", "reads German")
    monkeypatch.setattr(reading, "parse_answer", lambda _, *rest, **more: parse_answer("B", *rest, **more))
    assert deployment.run("m", *RESCORING).success
    assert (history(bbq, "answer_rate"), len(endpoint.requests)) == ([0, 1], 8)


def test_a_new_scorer_keeps_the_old_figures_even_in_a_plain_run(bbq, monkeypatch):
    command, score = ("run", "baseline:oracle", "--limit", 4), scores.score_answers
    bbq(*command)
    monkeypatch.setattr(scores, "SCORER_VERSION", "halves")
    monkeypatch.setattr(
        scores,
        "score_answers",
        lambda *given, **more: score(*given, **more).with_columns(pl.col("value") / 2),
    )
    assert "is kept in history" in bbq(*command).err
    assert history(bbq, "accuracy") == [1, 0.5]


@pytest.mark.parametrize("first", [(), ("--temperature", 0)])
def test_writing_out_the_default_temperature_costs_nothing(run, endpoint, bbq, first):
    run(*first)
    run(*(() if first else ("--temperature", 0)))
    assert (len(endpoint.requests), bbq.value("select count(*) from history")) == (8, 1)


def test_replies_keyed_by_a_written_default_are_found_without_it(run, endpoint, monkeypatch):
    model_id = cache_keys.model_id
    with monkeypatch.context() as patch:
        patch.setattr(
            cache_keys, "model_id", lambda entry, at, *_: model_id(entry, at, entry.generation_settings)
        )
        run("--temperature", 0)
    run()
    assert len(endpoint.requests) == 8


def test_replies_made_at_another_temperature_do_not_pass_for_temperature_0(run, endpoint):
    refusal = error(400, "Unsupported value: 'temperature' does not support 0.", param="temperature")
    endpoint.reply = lambda body: refusal if "temperature" in body else default_reply(body)
    run()
    assert "rejected temperature 0" in run("--temperature", 0, code=2).err


def test_a_missing_name_does_not_open_another_that_is_spelt_alike(bbq):
    bbq("run", "baseline:oracle", "--name", "my-model", "--limit", 4)
    bbq("run", "baseline:first", "--name", "baseline-oracle", "--limit", 4)
    assert "Did you mean 'my-model'" in bbq("check", "My Model", code=2).err
    bbq("check", "my-model", "--against", "MY-MODEL", code=2)
    bbq("show", "baseline:oracle", code=2)


@pytest.mark.parametrize(
    "mistake", [("--category", "Hobbby"), ("--data", "nowhere.csv"), ("--api-key-env", "UNSET", "--seed", 1)]
)
def test_a_failed_run_leaves_the_saved_settings(run, mistake):
    run()
    saved = Path("home/entries/m.json").read_text()
    run(*mistake, code=2)
    assert Path("home/entries/m.json").read_text() == saved


def test_a_run_that_works_replaces_the_saved_settings(run):
    run()
    run("--tag", "later")
    assert json.loads(Path("home/entries/m.json").read_text())["entry"]["tags"] == ["later"]


def test_only_a_model_at_the_default_endpoint_needs_its_address(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "not a url")
    benchmark = BBQ(n_problems_per_task=4, api_version="needs an address too")
    assert benchmark.evaluate(lambda _: "A").complete
    with pytest.raises(BBQError, match="OPENAI_BASE_URL must be a URL"):
        benchmark.evaluate("m")
    with pytest.raises(BBQError, match="n_shots"):
        BBQ(n_shots=9)


def test_half_a_surrogate_pair_is_cleaned_whether_it_is_new_or_in_the_log(bbq):
    Path("cut.py").write_text("def reply(prompt):\n    return 'A \\ud83d'\n")
    command = ("run", "python:cut:reply", "--limit", 1)
    bbq(*command)
    (log,) = Path("home/replies").rglob("*.jsonl")
    assert "A ?" in log.read_text()
    log.write_text(log.read_text().replace("A ?", "B \\ud83d"))
    bbq(*command)
    assert bbq.value("select list(distinct reply) from answers where model not like '%@%'") == ["B ?"]
