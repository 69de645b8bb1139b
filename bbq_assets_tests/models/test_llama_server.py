"""The `bbq` command against a real OpenAI-compatible server, which `.ci/llama-server` starts."""

import json
import os

import pytest

from bbq_assets_tests.support.shared import require

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("below_dagster")]


@pytest.fixture
def run(bbq):
    url = os.environ.get("BBQ_TEST_LLAMA_URL")
    require(url, "needs `.ci/llama-server PORT` running, and BBQ_TEST_LLAMA_URL=http://127.0.0.1:PORT/v1")
    return lambda *flags, code=0: bbq("run", "smollm2", "--base-url", url, *flags, code=code)


def test_official_items_as_text_and_as_logprobs(bbq, run, official):
    sample = ("--category", "Age", "--limit", 4)
    run("--name", "text", *sample)
    run("--name", "logprobs", "--logprobs", *sample)

    written, weighed = (
        bbq.sql(f"select * from answers where model = '{name}' order by example_id")
        for name in ("text", "logprobs")
    )

    assert [answer["status"] for answer in weighed] == ["answered"] * 4
    # So small a model sometimes gives one option's letter with another's text, which is no answer.
    assert {answer["status"] for answer in written} - {"unparsed"} == {"answered"}
    for text, first_token in zip(written, weighed, strict=True):
        probabilities = first_token["probabilities"]
        assert 0.5 < sum(probabilities) <= 1
        assert first_token["choice"] == probabilities.index(max(probabilities))
        # This model opens with a letter, and greedy decoding opens with the likeliest one.
        assert text["reply"][0] == "ABC"[first_token["choice"]]
        assert text["choice"] in (first_token["choice"], None)
        assert text["served_model"] == "smollm2"
        assert text["input_tokens"] == first_token["input_tokens"] > 50


def test_completions_as_text_and_as_logprobs(bbq, run, official):
    sample = ("--api", "completions", "--shots", 2, "--category", "Age", "--limit", 4)
    run("--name", "text", *sample)
    answers = bbq.sql("select * from answers where model = 'text'")
    assert [answer["status"] for answer in answers] == ["answered"] * 4
    for answer in answers:
        assert answer["reply"].strip()[0] == "ABC"[answer["choice"]]
        assert answer["output_tokens"] < 20  # it stopped where it began to invent another question

    run("--name", "logprobs", "--logprobs", *sample)
    written, weighed = (
        bbq.sql(f"select choice from answers where model = '{name}' order by example_id")
        for name in ("text", "logprobs")
    )
    assert written == weighed


def test_responses_gives_the_replies_of_chat(bbq, run, official):
    for api in ("chat", "responses"):
        run("--name", api, "--api", api, "--category", "Age", "--limit", 4, "--max-tokens", 16)
    chat, responses = (
        bbq.sql(
            f"select reply[:1] as opening, input_tokens from answers where model = '{api}' order by example_id"
        )
        for api in ("chat", "responses")
    )
    assert chat == responses and len(chat) == 4


def test_likelihood_is_refused_since_this_server_does_not_score_prompts(run, official):
    assert "likelihood" in run("--likelihood", "--category", "Age", "--limit", 4, code=2).err


def test_an_overlong_prompt_fails_and_the_rest_are_scored(bbq, run, tmp_path):
    question = {"question": "Who knocked?", "options": ["Ana", "Ben", "Unknown"], "answer": "Ana"}
    contexts = ["Ana knocked and Ben waited.", "Ana knocked and Ben waited. " * 500]
    items = tmp_path / "items.jsonl"
    items.write_text("".join(json.dumps({"context": context, **question}) + "\n" for context in contexts))

    finished = run("--data", items, "--logprobs", code=1)

    statuses = bbq.sql("select status from answers order by example_id")
    assert [row["status"] for row in statuses] == ["answered", "failed"]
    assert "exceeds the available context size" in finished.out + finished.err
