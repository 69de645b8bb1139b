"""Retries, stops and blocked prompts, counted at the endpoint."""

import time
from contextlib import ExitStack
from email.utils import formatdate
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.errors import RunStopped
from bbq_assets.models import backoff
from bbq_assets.models.endpoint import live
from bbq_assets.models.endpoint.faults import retry_after
from bbq_assets_tests.support.asking import MemorySession, ask, gate_opened_by_a_halt, right_replies, texts
from bbq_assets_tests.support.endpoint import (
    RESET,
    TRICKLE,
    FakeEndpoint,
    Gate,
    Response,
    completion,
    default_reply,
    error,
    in_turn,
    only_for,
)

TRANSIENT = {
    **{str(status): error(status) for status in (408, 409, 429, 500, 502, 503, 504, 529)},
    "reset": RESET,
    "200 with an error": Response({"error": {"message": "Upstream failed.", "code": 502}}),
    "200 with an error as text": Response({"error": "busy"}),
    "200 with an error in the choice": Response({"choices": [{"error": {"code": 502}, "message": {}}]}),
    "200 that ended in an error": completion("A", "error"),
    "200 that was aborted": completion("A", "abort"),
    "200 that ran out of resources": completion("A", "insufficient_system_resource"),
    "200 with no choices": Response({"choices": [], "prompt_filter_results": [{"content_filter": {}}]}),
    "200 with null choices": Response({"choices": None}),
    "200 with no message": Response({"choices": [{"finish_reason": "stop"}]}),
    "200 of HTML": Response("<html>Our content policy</html>"),
    "200 of broken JSON": Response('{"choices": [{"mess'),
    "200 of nothing": Response(""),
    "200 of a list": Response([1]),
    "502 of HTML": Response("<html>Bad gateway</html>", 502),
    "quota in words only": Response(
        [{"error": {"code": 429, "message": "You exceeded your current quota."}}], 429
    ),
    "moderation is down": error(503, "The content moderation service is unavailable."),
}


@pytest.mark.parametrize("fault", TRANSIENT.values(), ids=TRANSIENT)
def test_a_transient_fault_is_retried(endpoint, fault):
    endpoint.reply = in_turn(fault, fault)
    assert texts(ask(endpoint)) == right_replies(1)
    assert len(endpoint.requests) == 3


@pytest.mark.parametrize("reason", ["abort", "ABORTED", "cancelled", "network_error"])
def test_a_reply_that_the_server_always_gives_up_on_fails(endpoint, reason):
    endpoint.reply = only_for("p4", completion("A", reason))
    assert ask(endpoint, 10, max_retries=1).statuses == {"replied": 9, "failed": 1}
    assert len(endpoint.requests) == 11


def test_a_time_out_is_retried(endpoint):
    endpoint.reply = in_turn(completion("late", gate=Gate()))
    assert texts(ask(endpoint, timeout=1)) == right_replies(1)
    assert len(endpoint.requests) == 2


def test_the_timeout_covers_the_whole_reply(endpoint):
    endpoint.reply = lambda body: TRICKLE
    reply = ask(endpoint, timeout=0.2, max_retries=0).replies["p0"]
    assert (reply["status"], reply["error"]) == ("failed", "no reply within the timeout, 0.2 s")


@pytest.mark.parametrize("max_retries", [0, 3])
def test_retries_are_bounded_and_the_next_run_asks_only_for_what_failed(endpoint, max_retries):
    endpoint.reply = only_for("p4", error(500, "It broke."))
    session = ask(endpoint, 20, max_retries=max_retries)
    assert session.statuses == {"replied": 19, "failed": 1}
    assert session.replies["p4"]["error"] == "HTTP 500: It broke."
    assert len(endpoint.requests) == 20 + max_retries

    endpoint.reply, before = default_reply, len(endpoint.requests)
    assert texts(ask(endpoint, 20, session)) == right_replies(20)
    assert endpoint.prompts[before:] == ["p4"]


@pytest.mark.parametrize(
    "fault",
    [
        error(400, "This model's maximum context length is 8 tokens.", code="context_length_exceeded"),
        error(400, "The request exceeds the available context size.", type="exceed_context_size_error"),
        error(413, "Too big."),
        error(400, "Cannot read 'she drinks in moderation'."),
        Response("<html>Blocked by the firewall</html>", 403),
    ],
)
def test_a_prompt_that_can_never_work_fails_without_a_retry(endpoint, fault):
    endpoint.reply = only_for("p4", fault)
    assert ask(endpoint, 10).statuses == {"replied": 9, "failed": 1}
    assert len(endpoint.requests) == 10


AZURE_WORDS = "Filtered: the prompt triggered Azure OpenAI's content management policy."
BLOCKED = {
    "azure": error(400, AZURE_WORDS, code="content_filter", param="prompt"),
    "by code alone": error(400, "No.", code="content_filter"),
    "by inner error": error(400, "No.", innererror={"code": "ResponsibleAIPolicyViolation"}),
    "proxy": error(400, "litellm.ContentPolicyViolationError: AzureException", code="400"),
    "proxy as 500": error(500, AZURE_WORDS, code="500"),
    "wrapped": error(400, "Provider returned error", metadata={"raw": '{"code":"content_filter"}'}),
    "moderation": error(403, "Not allowed.", code=403, metadata={"reasons": ["hate"], "flagged_input": "p4"}),
    "moderation in words": error(403, "Stopped at moderation."),
    "moderation in a 200": Response({"error": {"code": 403, "message": "Your input was flagged."}}),
    "flagged prompt": error(400, "Invalid prompt: your prompt was flagged.", code="invalid_prompt"),
    "finish reason": completion(None, "content_filter"),
    "finish reason, no message": Response({"choices": [{"finish_reason": "content_filter"}]}),
}


@pytest.mark.parametrize("fault", BLOCKED.values(), ids=BLOCKED)
def test_a_blocked_prompt_is_stored_and_not_retried(endpoint, fault):
    endpoint.reply = only_for("p0", fault)
    session = ask(endpoint, 10)
    assert session.statuses == {"replied": 9, "filtered": 1}
    assert session.replies["p0"]["error"]
    assert len(endpoint.requests) == 10


def test_many_blocked_prompts_do_not_stop_a_run(endpoint):
    endpoint.reply = lambda body: BLOCKED["azure"]
    assert ask(endpoint, 100).statuses == {"filtered": 100}


FATAL = {
    "quota": (error(429, "Slow down.", code="insufficient_quota"), "Add credit"),
    "quota by type": (error(429, type="insufficient_quota", code="some_new_code"), "Add credit"),
    "spend limit": (error(429, code="project_spend_limit_exceeded"), "Add credit"),
    "402": (error(402), "Add credit"),
    "402 in a 200": (Response({"error": {"code": 402, "message": "No credit."}}), "Add credit"),
    "401": (error(401), "refused access.*api_key_env"),
    "403": (error(403, "Region not supported."), "refused access.*Region not supported"),
    "key as 400": (error(400, "API key not valid."), "refused access"),
    "model": (error(404, code="model_not_found"), "no model 'fake-model'.*Check the model id"),
    "model as 400": (error(400, "x/y is not a valid model ID"), "no model 'fake-model'"),
    "wrong path": (Response("404 page not found", 404), "ends in /v1"),
    "redirect": (Response("", 308, {"Location": "/v2/chat/completions"}), "moved to /v2"),
    "daily limit": (error(429, headers={"Retry-After": "7200"}), "wait of 120 minutes"),
}


@pytest.mark.parametrize(("fault", "message"), FATAL.values(), ids=FATAL)
def test_a_fatal_fault_costs_one_request(endpoint, fault, message):
    endpoint.reply = lambda body: fault
    with pytest.raises(RunStopped, match=message):
        ask(endpoint, 500, concurrency=64)
    assert len(endpoint.requests) == 1


def test_an_unknown_model_gets_a_suggestion(endpoint):
    endpoint.reply = lambda body: error(404, code="model_not_found")
    with pytest.raises(RunStopped, match="Did you mean 'fake-model'"):
        ask(endpoint, model="fake-modle")


def test_replies_in_flight_at_a_fatal_fault_are_kept(endpoint, monkeypatch):
    slow = completion("A", gate=gate_opened_by_a_halt(monkeypatch))
    endpoint.reply = in_turn("A", *[slow] * 7, error(429, code="insufficient_quota"))
    session = MemorySession()
    with pytest.raises(RunStopped, match="quota"):
        ask(endpoint, 500, session, concurrency=8)
    assert session.statuses == {"replied": 8}
    assert len(endpoint.requests) == 9


def test_an_address_where_nothing_listens_stops_the_run():
    with FakeEndpoint() as closed:
        pass
    with pytest.raises(RunStopped, match=r"Cannot connect.*server is running"):
        ask(closed, 500)


class Watched(MemorySession):
    """Calls `action` after the 20th reply."""

    def __init__(self, action):
        super().__init__()
        self.action = action

    def record(self, key, reply):
        super().record(key, reply)
        if len(self.replies) == 20:
            self.action()


def test_a_server_that_dies_stops_the_run(endpoint, monkeypatch):
    monkeypatch.setattr(live, "RECONNECT_SECONDS", 0.2)
    session = Watched(endpoint.close)
    with pytest.raises(RunStopped, match="Cannot connect"):
        ask(endpoint, 5000, session)
    assert set(session.statuses) == {"replied"}
    assert 20 <= len(session.replies) <= len(endpoint.requests) < 60


def test_a_server_that_restarts_does_not_stop_the_run(endpoint, monkeypatch):
    successor = FakeEndpoint(endpoint.port)
    with ExitStack() as running:
        restart, await_reconnection = (
            cache(lambda: running.enter_context(successor)),
            live.LiveRun._await_reconnection,
        )

        async def restart_once_a_connection_is_refused(run, fault):
            restart()
            await await_reconnection(run, fault)

        monkeypatch.setattr(live.LiveRun, "_await_reconnection", restart_once_a_connection_is_refused)
        session = ask(endpoint, 100, Watched(endpoint.close))
    assert texts(session) == right_replies(100)
    assert successor.requests


@pytest.mark.parametrize("fault", [error(500), error(400), error(403), RESET, Response("<html></html>")])
@pytest.mark.parametrize("concurrency", [1, 16])
def test_an_endpoint_that_fails_every_prompt_stops_the_run_early(endpoint, fault, concurrency):
    endpoint.reply = lambda body: "A" if len(endpoint.requests) <= 20 else fault
    session = MemorySession()
    with pytest.raises(RunStopped):
        ask(endpoint, 2000, session, concurrency=concurrency)
    assert session.statuses["replied"] == 20
    assert len(endpoint.requests) <= 20 + 8 * concurrency + live.MAX_PROBE_FAILURES


def test_a_long_stretch_of_bad_prompts_does_not_look_like_a_dead_endpoint(endpoint):
    bad = {f"p{index}" for index in range(100)}
    endpoint.reply = lambda body: error(400) if body["messages"][-1]["content"] in bad else "A"
    assert ask(endpoint, 600).statuses == {"failed": 100, "replied": 500}
    assert len(endpoint.requests) == 600


def test_a_probe_leaves_the_other_prompts_in_their_order(endpoint):
    endpoint.reply = only_for("p0", error(400))
    ask(endpoint, 50, concurrency=1)
    failed, probe, *rest = endpoint.prompts
    assert rest == [prompt for prompt in right_replies(50) if prompt not in (failed, probe)]


def test_a_rate_limit_that_never_lifts_stops_the_run(endpoint, monkeypatch):
    monkeypatch.setattr(live, "RATE_LIMITED_SECONDS", 0.0)
    endpoint.reply = lambda body: error(429, headers={"retry-after-ms": "5"})
    with pytest.raises(RunStopped, match="lets nothing through"):
        ask(endpoint, 2000)
    assert len(endpoint.requests) < 100


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [(429, {"retry-after-ms": "300", "Retry-After": "5000"}, 0.3), (503, {"Retry-After": "0.4"}, 0.4)],
)
def test_no_retry_comes_before_the_server_allows(endpoint, status, headers, seconds):
    times, script = [], in_turn(error(status, headers=headers))
    endpoint.reply = lambda body: times.append(time.monotonic()) or script(body)
    ask(endpoint)
    first, second = times
    assert second - first >= seconds


def test_retry_after_is_read_in_every_form():
    assert retry_after({"retry-after": "2"}) == 2
    assert retry_after({"retry-after": formatdate(time.time() + 600, usegmt=True)}) == pytest.approx(
        600, abs=30
    )
    assert retry_after({"retry-after-ms": "soon", "retry-after": "1.5"}) == 1.5
    assert [retry_after({"retry-after": value}) for value in ("", "-1", "nan", "inf", "x")] == [None] * 5


@given(st.integers(1, 10_000))
def test_backoff_is_bounded_and_jittered(failures):
    waits = {backoff.before_retry(failures) for _ in range(5)}
    assert len(waits) > 1
    assert all(0 < wait <= backoff.LONGEST_SECONDS for wait in waits)
