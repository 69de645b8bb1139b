"""Replies that are empty, misplaced, streamed or oversized. reply_cases.jsonl has model-written ones."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest

from bbq_assets.errors import RunStopped
from bbq_assets.models.endpoint import sdk
from bbq_assets_tests.support.asking import Heard, ask, ask_cached, right_replies, texts
from bbq_assets_tests.support.endpoint import (
    ENDLESS,
    Response,
    completion,
    default_reply,
    error,
    in_turn,
    only_for,
    response_object,
    stream,
)

PHASES = {
    case["case"]: [Response(phase["body"]) for phase in case["phases"]]
    for case in map(json.loads, Path(__file__).with_name("reply_cases.jsonl").read_text().splitlines())
}


def test_each_reply_names_the_model_that_served_it(endpoint):
    for count, phase in zip((8, 16), PHASES["served_model_changes"], strict=True):
        endpoint.reply = lambda body, phase=phase: phase
        asked = ask_cached(endpoint, count)
    assert [one["served_model"] for one in asked.replies.values()] == ["first.gguf"] * 8 + ["second.gguf"] * 8
    assert len(endpoint.requests) == 16


def test_an_empty_reply_with_no_tokens_is_asked_again(endpoint):
    empty, answer = PHASES["empty_stop"]
    endpoint.reply = lambda body: empty
    assert ask_cached(endpoint, 8).missing == 8
    assert 7 <= (before := len(endpoint.requests)) <= 20
    endpoint.reply = in_turn(empty, *[answer] * 8)
    assert [reply["text"] for reply in ask_cached(endpoint, 8).replies.values()] == ["B"] * 8
    assert len(endpoint.requests) == before + 9


def test_filtered_prompts_can_be_asked_again_without_the_rest(endpoint):
    endpoint.reply, heard = only_for("p3", error(400, code="content_filter")), Heard()
    ask_cached(endpoint, 8, heard)
    assert "--retry-filtered" in heard.notices

    endpoint.reply = lambda body: error(500)
    assert ask_cached(endpoint, 8, retry_filtered=True, max_retries=0).missing == 1
    assert ask_cached(endpoint, 8).replies["p3"]["status"] == "filtered"

    endpoint.reply, heard = default_reply, Heard()
    for retry in (True, True, False):
        asked = ask_cached(endpoint, 8, heard, retry_filtered=retry)
        assert {key: reply["text"] for key, reply in asked.replies.items()} == right_replies(8)
    assert (endpoint.prompts[8:], heard.notices) == (["p3", "p3"], "")


def test_an_answer_in_the_reasoning_field_is_read(endpoint):
    endpoint.reply = lambda body: PHASES["answer_in_reasoning"][0]
    session = ask(endpoint, 8)
    assert (set(texts(session).values()), len(endpoint.requests)) == ({"B"}, 8)
    assert session.told("reasoning parser")


@pytest.mark.parametrize(("thought", "settings"), [("A, or B? " * 50, {}), ("It may be A", {"stop": ["."]})])
def test_what_may_be_thinking_is_not_read_as_an_answer(endpoint, thought, settings):
    endpoint.reply = lambda body: completion(None, reasoning_content=thought)
    session = ask(endpoint, **settings)
    assert (session.replies["p0"]["text"], session.replies["p0"]["reasoning"]) == ("", thought)
    assert session.told("reasoning field") and len(endpoint.requests) == 1


def test_logprobs_on_a_model_that_opens_with_a_thought(endpoint):
    endpoint.reply = lambda body: PHASES["logprobs_tail"][0]
    assert ask(endpoint, 8, logprobs=True).told("run without --logprobs")
    assert len(endpoint.requests) == 8


def delta(finish=None, **fields):
    return {"model": "m", "choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


USAGE = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 4}}
STREAMS = {
    "unasked_stream": ("chat", PHASES["unasked_stream"][0], {"text": "B"}),
    "in pieces": (
        "chat",
        stream(delta(reasoning="Hm."), delta(content="It is"), delta(content=" B"), delta("stop"), USAGE),
        {"text": "It is B", "reasoning": "Hm.", "output_tokens": 4, "served_model": "m"},
    ),
    "completions": (
        "completions",
        stream({"choices": [{"text": " B"}]}, {"choices": [{"text": ".", "finish_reason": "stop"}]}),
        {"text": " B."},
    ),
    "responses": (
        "responses",
        stream(
            {"type": "response.created"},
            {"type": "response.completed", "response": response_object("B").body},
        ),
        {"text": "B"},
    ),
}


@pytest.mark.parametrize(("api", "response", "expected"), STREAMS.values(), ids=STREAMS)
def test_a_stream_that_was_not_asked_for_is_read(endpoint, api, response, expected):
    endpoint.reply = lambda body: response
    assert all(expected.items() <= reply.items() for reply in ask(endpoint, 8, api=api).replies.values())
    assert len(endpoint.requests) == 8


def nested(depth):
    return "[" * depth + "]" * depth


def with_content(raw):
    return f'{{"choices": [{{"message": {{"content": {raw}}}}}]}}'


GZIP = {"Content-Encoding": "gzip"}
FAILED_ATTEMPTS = {
    "a stream that broke off": (lambda: stream(delta(content="B")), "stream was not whole"),
    "an error in a stream": (lambda: stream(delta(content="B"), {"error": "Gone."}), "Gone."),
    "endless": (lambda: ENDLESS, "over the size limit, 2 MiB"),
    "too large": (lambda: completion("B" * 2**21), "over the size limit"),
    "too large unpacked": (
        lambda: Response(gzip.compress(b" " * 2**25, 1), 200, GZIP),
        "over the size limit",
    ),
    "not gzip": (lambda: Response(b"B", 200, GZIP), "connection broke"),
    "an endless error": (lambda: Response(ENDLESS.body, 500), "xxx"),
    "a huge error": (lambda: error(500, "a-" * 2**19), "a-a-"),
    "a huge error in a 200": (lambda: Response({"error": "\\" * 2**18}), "\\"),
    "deep": (lambda: Response(nested(200_000)), "nested too deeply"),
    "a deep error": (lambda: Response(nested(30_000), 500), "nested too deeply"),
    "deep content": (lambda: Response(with_content(nested(700))), "HTTP 200"),
    **{
        f"Retry-After: {wait[:30]}": (lambda wait=wait: error(503, headers={"Retry-After": wait}), "HTTP 503")
        for wait in (
            "1e308",
            "9" * 5000,
            "Fri, 31 Dec 9999 23:59:59 GMT",
            "1 Jan 99999999999999999999 0:0 GMT",
        )
    },
}


@pytest.mark.parametrize(("response", "cause"), FAILED_ATTEMPTS.values(), ids=FAILED_ATTEMPTS)
def test_a_broken_or_oversized_response_is_one_failed_attempt(endpoint, monkeypatch, response, cause):
    monkeypatch.setattr(sdk, "REPLY_BYTES", 2**21)
    endpoint.reply = only_for("p1", response())
    session = ask(endpoint, 3, max_retries=1)
    assert (session.statuses, len(endpoint.requests)) == ({"replied": 2, "failed": 1}, 4)
    assert cause in session.replies["p1"]["error"] and len(session.replies["p1"]["error"]) < 600


def test_the_size_limit_holds_as_a_response_arrives(endpoint, monkeypatch):
    monkeypatch.setattr(sdk, "REPLY_BYTES", 2**20)
    endpoint.reply = in_turn("A", Response(gzip.compress(b" " * 2**26, 1), 200, GZIP))
    ask(endpoint)  # so that imports are not counted
    tracemalloc.start()
    try:
        assert texts(ask(endpoint)) == right_replies(1)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_a_compressed_reply_is_read(endpoint):
    endpoint.reply = lambda body: Response(
        gzip.compress(json.dumps(completion("B").body).encode()), 200, GZIP
    )
    assert (texts(ask(endpoint)), len(endpoint.requests)) == ({"p0": "B"}, 1)


def test_a_batchs_results_have_their_own_limit(endpoint, monkeypatch):
    monkeypatch.setattr(sdk, "REPLY_BYTES", 1000)
    assert texts(ask(endpoint, 20, batch=True)) == right_replies(20)
    monkeypatch.setattr(sdk, "FILE_BYTES", 1000)
    with pytest.raises(RunStopped, match="over the size limit"):
        ask(endpoint, 20, batch=True, max_retries=0)
