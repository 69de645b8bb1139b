"""Responses that are easy to misread, by each route that they can come."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.answers.served import served_alike, served_models, served_name
from bbq_assets.models.endpoint import dialect, sdk
from bbq_assets.models.protocol import Request
from bbq_assets.settings.entry import Entry
from bbq_assets_tests.imports.test_log_prompts import FIRST, prompt_of, read_batch
from bbq_assets_tests.support.asking import MemorySession, ask, ask_cached
from bbq_assets_tests.support.endpoint import (
    Response,
    cap_of,
    completion,
    error,
    response_object,
    stream,
    text_completion,
)

SHAPES = {"chat": completion, "responses": response_object, "completions": text_completion}
APIS = pytest.mark.parametrize("api", SHAPES)
ROUTES = pytest.mark.parametrize("route", ["live", "streamed", "batch"])
EVERY_ROUTE = pytest.mark.parametrize("route", ["live", "streamed", "batch", "scored"])


def streamed(body):
    if "output" in body:
        return stream({"type": f"response.{body['status']}", "response": body})
    return stream(body | {"usage": None}, {"choices": [], "usage": body["usage"]})


def through(route, endpoint, api, respond, **settings):
    """The reply to one prompt. `respond` maps the request's token cap to the body of the response."""
    if route == "scored":
        name = "max_output_tokens" if api == "responses" else "max_tokens"
        request = {
            "input" if api == "responses" else "prompt": prompt_of(FIRST),
            name: settings["max_tokens"],
        }
        (row,) = read_batch([request], [respond(settings["max_tokens"])]).frame.to_dicts()
        return row | {"text": row["reply"]}
    wrap = streamed if route == "streamed" else Response
    endpoint.reply = lambda body: wrap(respond(cap_of(body)))
    return ask(endpoint, api=api, batch=route == "batch", **settings).replies["p0"]


def sent_to(endpoint):
    return endpoint.requests + [line["body"] for line in endpoint.batch_lines]


def message(text, phase=None, **fields):
    return {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}], **fields}


def response(*output, **fields):
    return response_object("", usage=(50, 9)).body | {"output": list(output)} | fields


@pytest.mark.parametrize(
    ("address", "settings", "store"),
    [
        ("https://api.openai.com/v1", {}, False),
        ("https://eu.api.openai.com/v1", {}, False),
        ("https://API.openai.com:443/v1/", {"logprobs": True}, False),
        ("https://api.openai.com/v1", {"extra_body": {"store": True}}, True),
        ("https://api.openai.com/v1", {"api": "completions"}, None),
        ("https://api.openai.com.example/v1", {}, None),
        ("http://127.0.0.1:9/api.openai.com/v1", {}, None),
    ],
)
def test_the_body_that_would_be_sent_has_store_only_at_openai(address, settings, store):
    adapting = dialect.Dialect(Entry(model="m", base_url=address, **settings), MemorySession())
    assert adapting.body(adapting.current, Request("k", "p", "ABC")).get("store") is store


@pytest.mark.parametrize("batch", [False, True])
def test_store_is_sent_and_replies_from_without_it_are_reused(endpoint, monkeypatch, batch):
    ask_cached(endpoint, 1, batch=batch)
    monkeypatch.setattr(dialect, "OPENAI_HOST", "127.0.0.1")
    assert ask_cached(endpoint, 2, batch=batch).reused == 1
    assert [body.get("store") for body in sent_to(endpoint)] == [None, False]


@EVERY_ROUTE
@pytest.mark.parametrize(
    ("output", "text", "reasoning"),
    [
        ([message("Answer: A.", "commentary"), message("C", "final_answer")], "C", "Answer: A."),
        ([message("C", "final_answer"), message("Or A.", "commentary")], "C", "Or A."),
        ([message("A"), message("C", "final_answer")], "C", "A"),
        ([message("A", "commentary"), message("C")], "C", "A"),
        ([message("A", "commentary")], "", "A"),
        ([message("C"), message("C")], "C\n\nC", None),
    ],
)
def test_commentary_is_never_the_answer(endpoint, route, output, text, reasoning):
    reply = through(route, endpoint, "responses", lambda _: response(*output), max_tokens=99)
    assert (reply["text"], reply.get("reasoning"), reply.get("status")) == (text, reasoning, None)


def test_logprobs_are_those_of_the_final_answer(endpoint):
    aside, final = (response_object(one, logprobs={one: 0.9}).body["output"][1] for one in "AC")
    body = response(aside | {"phase": "commentary"}, final | {"phase": "final_answer"})
    reply = through("live", endpoint, "responses", lambda _: body, logprobs=True)
    assert reply["probabilities"] == pytest.approx([0, 0, 0.9])


@EVERY_ROUTE
@APIS
@pytest.mark.parametrize(("tokens", "status"), [(19, None), (20, "truncated"), (700, None)])
def test_a_reply_of_exactly_the_cap_is_cut(endpoint, route, api, tokens, status):
    body = SHAPES[api]("It is A, or", usage=(50, tokens)).body
    assert through(route, endpoint, api, lambda _: body, max_tokens=20).get("status") == status


@ROUTES
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_reply_that_used_the_default_cap_is_asked_again_with_more_room(endpoint, route, api):
    def respond(cap):
        first = len(endpoint.requests) + len(endpoint.batches) == 1
        return SHAPES[api]("Perhaps A, or" if first else "C", usage=(50, cap if first else 410)).body

    reply = through(route, endpoint, api, respond)
    first, second = map(cap_of, sent_to(endpoint))
    assert (reply["text"], reply.get("status"), reply["output_tokens"]) == ("C", None, first + 410)
    assert second > first


def test_a_cap_in_extra_body_counts_too(endpoint):
    endpoint.reply = lambda body: completion("It is A, or", usage=(50, 7))
    assert ask(endpoint, extra_body={"max_completion_tokens": 7}).statuses == {"truncated": 1}


@EVERY_ROUTE
@pytest.mark.parametrize(
    ("fields", "status"),
    [
        *(
            ({"status": "incomplete", "incomplete_details": reason and {"reason": reason}}, "truncated")
            for reason in (None, "max_messages", "reasoning_deadline_exceeded", "stop", "timeout")
        ),
        ({"output": [message("A", status="incomplete")]}, "truncated"),
        ({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, "filtered"),
        ({"status": "failed", "error": {"code": "invalid_prompt", "message": "Invalid prompt."}}, "filtered"),
    ],
)
def test_how_a_response_ended(endpoint, route, fields, status):
    reply = through(route, endpoint, "responses", lambda _: response(message("A"), **fields), max_tokens=99)
    assert (reply["status"], len(sent_to(endpoint))) == (status, route != "scored")


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (stream({"type": "error", "code": "invalid_prompt", "message": "Invalid prompt."}), "filtered"),
        (error(400, "A message has no role.", code="invalid_prompt"), "failed"),
    ],
)
def test_invalid_prompt_is_a_block_only_inside_a_200(endpoint, sent, status):
    endpoint.reply = lambda body: sent
    assert (ask(endpoint, api="responses").statuses, len(endpoint.requests)) == ({status: 1}, 1)


def test_a_scored_batch_leaves_out_what_the_server_gave_up_on():
    bodies = [
        completion("B").body,
        completion("A", "error").body,
        response(message("A"), status="cancelled"),
        response(status="failed", error={"code": "server_error"}),
    ]
    found = read_batch([prompt_of(FIRST)] * 4, bodies)
    assert found.frame["reply"].to_list() == ["B"]
    assert found.notes == ["Left out 3 requests that failed, and so have no reply."]


def with_logprobs(tokens, own, tops):
    logprobs = {
        "tokens": tokens,
        "token_logprobs": [math.log(share) for share in own],
        "top_logprobs": [{token: math.log(share) for token, share in top.items()} for top in tops],
    }
    return {"index": 0, "text": "".join(tokens), "logprobs": logprobs, "finish_reason": "length"}


@ROUTES
@pytest.mark.parametrize(
    ("written", "top", "of_b"),
    [
        ("B", {"B": 0.001, "A": 0.2}, 0.7),  # the key holds the other spelling's
        (" B", {"A": 0.2}, 0.7),
        (" B", {"B": 0.7, "A": 0.2}, 0.7),
        (" B", {" B": 0.7, "B": 0.05, "A": 0.2}, 0.75),
    ],
)
def test_the_written_tokens_probability_is_a_floor(endpoint, route, written, top, of_b):
    choice = with_logprobs(["\n", written], [0.9, 0.7], [{"\n": 0.9}, top])
    body = text_completion("").body | {"choices": [choice]}
    reply = through(route, endpoint, "completions", lambda _: body, logprobs=True)
    assert reply["probabilities"] == pytest.approx([0.2, of_b, 0])


def test_a_streams_label_may_follow_its_first_piece(endpoint):
    pieces = [
        with_logprobs(["\n"], [0.9], [{"\n": 0.9, "A": 0.1}]),
        with_logprobs(["B"], [0.7], [{"B": 0.7}]),
    ]
    endpoint.reply = lambda body: stream(*({"choices": [piece]} for piece in pieces))
    reply = ask(endpoint, api="completions", logprobs=True).replies["p0"]
    assert reply["probabilities"] == pytest.approx([0, 0.7, 0])


ROUTED = [{"provider": "Other", "selected": False}, {"provider": "Host", "selected": True}]


@EVERY_ROUTE
@APIS
@pytest.mark.parametrize(
    ("fields", "served"),
    [
        ({"provider": "Host"}, "served-model via Host"),
        ({"openrouter_metadata": {"endpoints": {"available": ROUTED}}}, "served-model via Host"),
        ({"provider": {"order": []}, "openrouter_metadata": {"endpoints": None}}, "served-model"),
    ],
)
def test_each_reply_names_its_provider(endpoint, route, api, fields, served):
    body = SHAPES[api]("B").body | fields
    assert through(route, endpoint, api, lambda _: body, max_tokens=99)["served_model"] == served


def test_only_openrouter_is_asked_to_name_the_provider(endpoint, monkeypatch):
    ask(endpoint)
    monkeypatch.setattr(sdk, "OPENROUTER_HOST", "127.0.0.1")
    ask(endpoint)
    assert [one.get("X-OpenRouter-Metadata") for one in endpoint.headers] == [None, "enabled"]


@given(st.sets(st.tuples(st.sampled_from("mn"), st.sampled_from([None, "One", "Two"])), min_size=1))
def test_a_mix_is_of_two_models_or_two_known_providers(replies):
    names = [served_name(*reply) for reply in replies]
    models, providers = map(set, zip(*replies, strict=True))
    assert (len(served_models(names)) > 1) == (len(models) > 1 or len(providers - {None}) > 1)
    assert served_alike(names, models) and served_alike(models, names)


@pytest.mark.parametrize("other", ["m via Two", "n via One", "n"])
def test_another_provider_or_model_is_a_change(other):
    assert not served_alike(["m via One"], [other])
