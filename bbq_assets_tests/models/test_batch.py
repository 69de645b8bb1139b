"""The Batch API, counted at the endpoint."""

import pytest

from bbq_assets.errors import BudgetReached, RunStopped, UsageError
from bbq_assets.models.endpoint import batch
from bbq_assets_tests.support.asking import MemorySession, ask, right_replies, texts
from bbq_assets_tests.support.endpoint import (
    Response,
    cap_of,
    completion,
    default_reply,
    error,
    rejecting,
    thinker,
)

PRICES = {"input_price": 2e6, "output_price": 2e6, "batch_discount": 0.5}  # a token in a batch costs 1


def sizes(endpoint):
    return [each["request_counts"]["total"] for each in endpoint.batches.values()]


def left_running(endpoint, count, **settings):
    """The session of a run that was stopped while it waited."""
    session = MemorySession()

    def stop_at_first_poll(method, path):
        if "/batches/" in path:
            session.cancelled = True

    endpoint.hold_batches, endpoint.intercept = True, stop_at_first_poll
    ask(endpoint, count, session, batch=True, **settings)
    endpoint.hold_batches, endpoint.intercept, session.cancelled = False, None, False
    assert not session.replies
    return session


@pytest.mark.parametrize("settings", [{"max_tokens": 9}, {"logprobs": True}])
def test_a_batch_gives_the_same_rows_as_live_requests(endpoint, settings):
    preamble = [{"role": "system", "content": "Be\nbrief."}]
    batched = ask(endpoint, 30, MemorySession(preamble), batch=True, **settings)
    assert (sizes(endpoint), endpoint.requests) == ([30], [])
    live = ask(endpoint, 30, MemorySession(preamble), concurrency=1, **settings)
    assert batched.replies == {key: reply | {"batch": True} for key, reply in live.replies.items()}
    assert [line["body"] for line in endpoint.batch_lines] == endpoint.requests


@pytest.mark.slow
def test_the_full_set_needs_two_batches(endpoint):
    assert texts(ask(endpoint, 58_492, batch=True)) == right_replies(58_492)
    assert sizes(endpoint) == [50_000, 8_492]


def test_files_stay_under_the_size_limit(endpoint, monkeypatch):
    monkeypatch.setattr(batch, "MAX_BYTES", 2000)
    assert texts(ask(endpoint, 50, batch=True)) == right_replies(50)
    uploaded = [len(endpoint.files[each["input_file_id"]]) for each in endpoint.batches.values()]
    assert 1800 < max(uploaded) <= 2000
    assert len(endpoint.batch_lines) == 50


def test_the_error_file_is_read(endpoint):
    script = {
        "p1": error(400, code="content_filter"),
        "p2": error(500, "It broke."),
        "p3": completion(None, refusal="No."),
        "p4": Response({"choices": []}),
    }
    endpoint.reply = lambda body: script.get(body["messages"][-1]["content"], "A")
    session = ask(endpoint, 10, batch=True)
    assert session.statuses == {"replied": 6, "filtered": 1, "failed": 2, "refused": 1}
    assert session.replies["p2"]["error"] == "HTTP 500: It broke."
    assert sizes(endpoint) == [10]


def test_an_expired_batch_keeps_what_it_finished(endpoint):
    endpoint.expire_after = 7
    session = ask(endpoint, 10, batch=True)
    assert session.statuses == {"replied": 7, "failed": 3}
    assert session.told("expired")
    assert texts(ask(endpoint, 10, session, batch=True)) == right_replies(10)
    assert sizes(endpoint) == [10, 3]


def test_a_damaged_or_missing_line_costs_only_itself(endpoint):
    def damage(method, path):
        if path.endswith("/content"):
            lines = endpoint.files[path.split("/")[-2]].decode().splitlines()
            return Response("\n".join([lines[0][:40], *lines[2:], lines[2]]))
        return None

    endpoint.intercept = damage
    assert ask(endpoint, 10, batch=True).statuses == {"replied": 8, "failed": 2}


def test_a_restart_reattaches(endpoint, monkeypatch):
    monkeypatch.setattr(batch, "MAX_LINES", 6)
    session = left_running(endpoint, 10)
    assert texts(ask(endpoint, 10, session, batch=True)) == right_replies(10)
    assert (sizes(endpoint), session.told("Reattached")) == ([6, 4], 2)


@pytest.mark.parametrize(("count", "submitted"), [(4, [10]), (15, [10, 5])])
def test_a_restart_for_other_items_keeps_every_paid_reply(endpoint, count, submitted):
    session = ask(endpoint, count, left_running(endpoint, 10, logprobs=True), batch=True, logprobs=True)
    assert texts(session) == right_replies(max(count, 10))
    assert all(len(reply["probabilities"]) == 3 for reply in session.replies.values())
    assert sizes(endpoint) == submitted


def test_a_restart_submits_what_an_expired_batch_left(endpoint):
    session = left_running(endpoint, 10)
    endpoint.expire_after = 7
    assert texts(ask(endpoint, 10, session, batch=True)) == right_replies(10)
    assert sizes(endpoint) == [10, 3]


@pytest.mark.parametrize(("finished", "live"), [(None, 2), (1, 4)])
def test_a_live_run_collects_an_open_batch_and_asks_only_for_the_rest(endpoint, finished, live):
    endpoint.expire_after = finished
    session = ask(endpoint, 5, left_running(endpoint, 3))
    assert texts(session) == right_replies(5)
    assert (sizes(endpoint), len(endpoint.requests), session.told("collected first")) == ([3], live, 1)


@pytest.mark.parametrize("restart", [False, True])
def test_a_batch_whose_creation_went_unconfirmed_is_not_started_twice(endpoint, restart):
    endpoint.lose_response = lambda method, path: (method, path) == ("POST", "/v1/batches")
    session = MemorySession()
    if restart:
        with pytest.raises(RunStopped, match="could not start a batch"):
            ask(endpoint, 10, session, batch=True, max_retries=0)
    assert texts(ask(endpoint, 10, session, batch=True)) == right_replies(10)
    assert sizes(endpoint) == [10]


@pytest.mark.parametrize("fault", [error(503), Response("<html></html>")])
def test_every_call_is_retried(endpoint, fault):
    seen = set()
    endpoint.intercept = lambda *call: None if call in seen else seen.add(call) or fault
    assert texts(ask(endpoint, 10, batch=True)) == right_replies(10)
    assert sizes(endpoint) == [10]


def test_results_that_could_not_be_stored_are_collected_again(endpoint):
    class FullDisk(MemorySession):
        room = 4

        def record(self, key, reply):
            if len(self.replies) == self.room:
                raise RunStopped("The disk is full.")
            super().record(key, reply)

    session = FullDisk()
    with pytest.raises(RunStopped, match="disk is full"):
        ask(endpoint, 10, session, batch=True)
    session.room = None
    assert texts(ask(endpoint, 10, session, batch=True)) == right_replies(10)
    assert sizes(endpoint) == [10]


def test_an_unknown_batch_is_given_up_only_after_a_warning(endpoint):
    session = left_running(endpoint, 10)
    endpoint.batches.clear()
    with pytest.raises(RunStopped, match="does not know batch batch-0"):
        ask(endpoint, 10, session, batch=True)
    assert not endpoint.batches
    assert texts(ask(endpoint, 10, session, batch=True)) == right_replies(10)


def test_settings_adapt_between_rounds_and_are_remembered(endpoint):
    endpoint.reply = rejecting("max_tokens", "temperature")
    session = ask(endpoint, 10, batch=True)
    assert {reply["sent"] for reply in session.replies.values()} == {'{"max_completion_tokens": 4096}'}
    assert texts(ask(endpoint, 15, session, batch=True)) == right_replies(15)
    assert sizes(endpoint) == [10, 10, 10, 5]


def test_a_rejected_setting_of_the_users_is_an_error(endpoint):
    endpoint.reply = rejecting("temperature")
    with pytest.raises(UsageError, match="rejects the setting temperature"):
        ask(endpoint, 10, batch=True, temperature=0.5)
    assert sizes(endpoint) == [10]


@pytest.mark.parametrize(("thinking", "submitted"), [(1000, [10]), (5000, [10, 10])])
def test_a_model_that_thinks(endpoint, thinking, submitted):
    endpoint.reply = thinker(thinking)
    assert texts(ask(endpoint, 10, batch=True)) == right_replies(10)
    assert sizes(endpoint) == submitted


def test_a_batch_that_fails_validation_names_the_cause(endpoint):
    endpoint.reject_batch = lambda lines: {"code": "model_not_found", "message": "Not for batches."}
    session = MemorySession()
    with pytest.raises(RunStopped, match=r"no model 'fake-model'.*Not for batches"):
        ask(endpoint, 10, session, batch=True)
    endpoint.reject_batch = None
    assert texts(ask(endpoint, 10, session, batch=True)) == right_replies(10)


def test_quota_that_runs_out_inside_a_batch(endpoint):
    replies = iter("AAAA")
    endpoint.reply = lambda body: next(replies, error(429, code="insufficient_quota"))
    session = MemorySession()
    with pytest.raises(RunStopped, match="Add credit"):
        ask(endpoint, 10, session, batch=True)
    assert session.statuses == {"replied": 4, "failed": 6}


def test_a_small_queue_gets_smaller_batches(endpoint):
    full = {"code": "token_limit_exceeded", "message": "The queue is full."}
    endpoint.reject_batch = lambda lines: full if len(lines) > 30 else None
    assert texts(ask(endpoint, 100, batch=True, max_requests=100)) == right_replies(100)
    assert sizes(endpoint) == [100, 50, 25, 25, 25, 25]


def test_a_queue_with_no_room_stops_the_run(endpoint):
    full = error(400, "The queue is full.", code="token_limit_exceeded")
    endpoint.intercept = lambda method, path: full if (method, path) == ("POST", "/v1/batches") else None
    with pytest.raises(RunStopped, match="queue is full"):
        ask(endpoint, 8, batch=True)
    assert len(endpoint.files) == 4


def test_an_endpoint_without_a_batch_api(endpoint):
    endpoint.intercept = lambda *_: error(404, "Not found.")
    with pytest.raises(RunStopped, match="without --batch"):
        ask(endpoint, batch=True)
    assert len(endpoint.calls) == 1


def test_max_requests(endpoint):
    session = MemorySession()
    with pytest.raises(BudgetReached):
        ask(endpoint, 10, session, batch=True, max_requests=6)
    assert (sizes(endpoint), session.statuses) == ([6], {"replied": 6})


def test_max_cost_is_at_half_price_and_never_passed(endpoint):
    endpoint.reply = lambda body: completion(default_reply(body), usage=(10, 256))
    with pytest.raises(BudgetReached):
        ask(endpoint, 100, batch=True, max_cost=3000, **PRICES)
    assert len(endpoint.batch_lines) == 3000 // 266


def test_a_budget_is_not_spent_on_cut_replies(endpoint):
    rejected, think, session = error(400, param="temperature"), thinker(1000), MemorySession()
    endpoint.reply = lambda body: rejected if "temperature" in body else think(body)
    with pytest.raises(BudgetReached):
        ask(endpoint, 2000, session, batch=True, max_cost=500_000, **PRICES)
    assert sum(cap_of(line["body"]) == 256 for line in endpoint.batch_lines) == 2 * batch.PILOT_LINES
    assert session.statuses["replied"] > 400


def test_azure(endpoint):
    endpoint.uploaded_status = "pending"
    session = ask(endpoint, 5, batch=True, base_url=endpoint.url.removesuffix("/v1"), api_version="1")
    assert texts(session) == right_replies(5)
    assert {line["url"] for line in endpoint.batch_lines} == {"/chat/completions"}
    assert all(
        path.startswith("/openai/") and path.endswith("api-version=1") for _, path, _ in endpoint.calls
    )
    assert endpoint.calls[1][1] == "/openai/files/file-0?api-version=1"
