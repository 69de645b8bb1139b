"""Concurrency, rate limits, budgets and interruption."""

import asyncio
import os
import signal
import time
from dataclasses import replace

import pytest

from bbq_assets.errors import BudgetReached, RunStopped
from bbq_assets.models.budget import estimate_tokens
from bbq_assets.models.endpoint import halt, pacing
from bbq_assets_tests.support.asking import MemorySession, ask, gate_opened_by_a_halt, right_replies, texts
from bbq_assets_tests.support.endpoint import (
    Gate,
    Response,
    cap_of,
    completion,
    default_reply,
    error,
    in_turn,
    thinker,
)

PRICES = {"input_price": 1e6, "output_price": 1e6}  # a token costs 1


def arrivals(endpoint):
    times, reply = [], endpoint.reply
    endpoint.reply = lambda body: times.append(time.monotonic()) or reply(body)
    return times


@pytest.mark.parametrize(("concurrency", "peak"), [(1, 1), (None, 16), (128, 128)])
def test_concurrency_is_reached_and_not_passed(endpoint, concurrency, peak):
    session, unrecorded, count = MemorySession(), [], 2 * peak + 4

    def reply(body):
        unrecorded.append(len(endpoint.requests) - len(session.replies))
        return default_reply(body)

    endpoint.reply = reply
    endpoint.barrier(peak)
    assert texts(ask(endpoint, count, session, concurrency=concurrency)) == right_replies(count)
    assert (endpoint.peak_in_flight, max(unrecorded), len(endpoint.requests)) == (peak, peak, count)


def test_a_429_holds_back_every_worker(endpoint):
    endpoint.reply = in_turn(error(429, headers={"retry-after-ms": "400"}))
    times = arrivals(endpoint)
    session = ask(endpoint, 50)
    assert len(times) == 51
    assert times[1] - times[0] >= 0.4
    assert session.told("slow down")


def test_429s_that_come_together_halve_the_requests_in_flight_once(endpoint):
    session, together, unrecorded = MemorySession(), Gate(), []

    def reply(body):
        number = len(endpoint.requests)
        if number == 1 + 32:
            together.open()
        if 1 < number <= 1 + 32:
            return replace(error(429), gate=together)
        if len(session.replies) < 10:  # the tenth reply allows one more in flight
            unrecorded.append(number - 32 - len(session.replies))
        return default_reply(body)

    endpoint.reply = reply
    endpoint.barrier(16, after=1 + 32)
    assert texts(ask(endpoint, 50, session, concurrency=32)) == right_replies(50)
    assert max(unrecorded) == 16


def test_workers_slow_to_a_limit_then_speed_up_again(endpoint):
    session, rejected = MemorySession(), []

    def reply(body):
        accepted = len(endpoint.requests) - len(rejected)
        if accepted < 200 and accepted - len(session.replies) > 4:
            rejected.append(body)
            return error(429)
        if accepted == 500:
            endpoint.peak_in_flight = 0
            endpoint.barrier(24, after=len(endpoint.requests))
        return default_reply(body)

    endpoint.reply = reply
    endpoint.barrier(32)
    assert texts(ask(endpoint, 600, session, concurrency=32)) == right_replies(600)
    assert 0 < len(rejected) < 100
    assert endpoint.peak_in_flight >= 24


def test_a_tight_rate_limit_fails_no_prompt(endpoint):
    limited = error(429, headers={"retry-after-ms": "2"})
    endpoint.reply = lambda body: limited if len(endpoint.requests) % 2 else default_reply(body)
    assert texts(ask(endpoint, 100, max_retries=3)) == right_replies(100)


@pytest.mark.parametrize(("throttles", "status"), [(9, None), (10, "failed")])
def test_ten_429s_count_as_one_retry_while_other_prompts_are_answered(
    endpoint, monkeypatch, throttles, status
):
    limited = Response("", 429, {"retry-after-ms": "0"})
    monkeypatch.setattr(
        pacing.Pacer, "slow_down", lambda *_: 0.0
    )  # a halved window would stall the other worker

    class Alternating(MemorySession):
        """Releases each 429 only once another prompt has been answered."""

        gate = Gate()

        def record(self, key, reply):
            super().record(key, reply)
            self.gate.open()

    session = Alternating()

    def reply(body):
        if body["messages"][-1]["content"] != "p0" or endpoint.prompts.count("p0") > throttles + 1:
            return "A"
        if len(endpoint.requests) == 1:
            return limited
        session.gate = Gate()
        return replace(limited, gate=session.gate)

    endpoint.reply = reply
    ask(endpoint, 100, session, concurrency=2, max_retries=1)
    assert session.replies["p0"].get("status") == status


def test_requests_per_minute_counts_retries_too(endpoint):
    endpoint.reply = in_turn(error(500), error(500))
    times, started = arrivals(endpoint), time.monotonic()
    ask(endpoint, 10, requests_per_minute=1200)
    assert len(times) == 12
    assert all(at - started >= index * 0.05 - 0.01 for index, at in enumerate(times))


def test_tokens_per_minute_goes_by_reported_usage(endpoint):
    endpoint.reply = lambda body: completion("A", usage=(900, 100))
    times, started = arrivals(endpoint), time.monotonic()
    endpoint.barrier(9)  # only the first reply can have told it what a request uses
    ask(endpoint, 10, tokens_per_minute=600_000)
    assert len(times) == 10
    assert all(at - started >= index * 0.1 - 0.01 for index, at in enumerate(times))


@pytest.mark.parametrize("limit", [0, 1, 7, 50])
def test_max_requests_counts_every_attempt(endpoint, limit):
    endpoint.barrier(min(limit - 1, 32))
    endpoint.reply = lambda body: error(500) if len(endpoint.requests) % 3 == 0 else "A"
    session = MemorySession()
    with pytest.raises(BudgetReached, match=rf"max_requests \({limit}\)"):
        ask(endpoint, 200, session, max_requests=limit, concurrency=32)
    assert len(endpoint.requests) == limit
    assert session.statuses["replied"] == limit - limit // 3


def test_a_budget_that_is_just_enough_is_no_error(endpoint):
    assert texts(ask(endpoint, 40, max_requests=40)) == right_replies(40)


@pytest.mark.parametrize("output", [1, 100, 255])
def test_max_cost_allows_for_requests_in_flight(endpoint, output):
    endpoint.barrier(8)
    endpoint.reply = lambda body: completion("A", usage=(50, output))
    session = MemorySession()
    with pytest.raises(BudgetReached, match="max_cost"):
        ask(endpoint, 1000, session, max_cost=3000, concurrency=128, **PRICES)
    assert len(session.replies) == len(endpoint.requests)
    assert 3000 - (50 + 256) < len(endpoint.requests) * (50 + output) <= 3000


def test_max_cost_holds_as_the_cap_grows(endpoint):
    endpoint.reply, session = thinker(3000), MemorySession()
    with pytest.raises(BudgetReached):
        ask(endpoint, 100, session, max_cost=20_000, **PRICES)
    billed = sum(50 + min(cap_of(body), 3001) for body in endpoint.requests)
    assert 15_000 < billed <= 20_000
    assert sum(reply["input_tokens"] + reply["output_tokens"] for reply in session.replies.values()) == billed


def test_a_cut_reply_that_the_budget_cannot_repeat_is_still_accounted_for(endpoint):
    endpoint.reply, session = thinker(3000), MemorySession()
    with pytest.raises(BudgetReached):
        ask(endpoint, 1, session, max_requests=1)
    assert (session.replies["p0"]["status"], session.replies["p0"]["output_tokens"]) == ("failed", 256)


def test_max_cost_works_without_reported_usage(endpoint):
    endpoint.reply = lambda body: completion("A", usage=None)
    with pytest.raises(BudgetReached):
        ask(endpoint, 1000, max_cost=1000, **PRICES)
    assert 10 < len(endpoint.requests) < 100


def test_estimate_tokens():
    assert [estimate_tokens(text) for text in ("", "A", "word " * 80, "語" * 100)] == [0, 1, 100, 75]


class Terminated(BaseException):
    pass


@pytest.fixture
def sigusr1_raises():
    def handler(*_):
        raise Terminated

    previous = signal.signal(signal.SIGUSR1, handler)
    yield
    signal.signal(signal.SIGUSR1, previous)


def at_request(endpoint, number, action, gate):
    def reply(body):
        if len(endpoint.requests) == number:
            action()
        return completion("A", gate=gate if len(endpoint.requests) > 1 else None)

    endpoint.reply = reply


@pytest.mark.usefixtures("sigusr1_raises")
def test_an_interrupt_stops_sending_and_keeps_what_is_in_flight(endpoint, monkeypatch):
    at_request(endpoint, 9, lambda: os.kill(os.getpid(), signal.SIGUSR1), gate_opened_by_a_halt(monkeypatch))
    session = MemorySession()
    with pytest.raises(Terminated):
        ask(endpoint, 1000, session, concurrency=8)
    assert len(session.replies) == len(endpoint.requests) == 9


@pytest.mark.usefixtures("sigusr1_raises")
def test_an_interrupt_does_not_wait_for_a_reply_that_hangs(endpoint, monkeypatch):
    monkeypatch.setattr(halt, "INTERRUPT_GRACE", 0.1)
    at_request(endpoint, 9, lambda: os.kill(os.getpid(), signal.SIGUSR1), Gate())
    session = MemorySession()
    with pytest.raises(Terminated):
        ask(endpoint, 1000, session, concurrency=8)
    assert (len(session.replies), len(endpoint.requests)) == (1, 9)


def test_a_cancelled_session_returns(endpoint, monkeypatch):
    session = MemorySession()
    at_request(endpoint, 9, lambda: setattr(session, "cancelled", True), gate_opened_by_a_halt(monkeypatch))
    ask(endpoint, 1000, session, concurrency=8)
    assert len(session.replies) == len(endpoint.requests) == 9


def test_a_cancelled_session_does_not_wait_for_a_retry_after(endpoint):
    class CancelledOnNotice(MemorySession):
        def notice(self, text):
            self.cancelled = True

    endpoint.reply = lambda body: error(429, headers={"Retry-After": "800"})
    assert ask(endpoint, 100, CancelledOnNotice()).replies == {}
    assert len(endpoint.requests) == 1


def test_a_log_that_cannot_be_written_stops_the_spending(endpoint):
    class FullDisk(MemorySession):
        def record(self, key, reply):
            if len(self.replies) == 20:
                raise RunStopped("The disk is full.")
            super().record(key, reply)

    with pytest.raises(RunStopped, match="disk is full"):
        ask(endpoint, 1000, FullDisk(), concurrency=8)
    assert len(endpoint.requests) <= 20 + 8


def test_it_can_be_asked_inside_a_running_event_loop(endpoint):
    async def cell():
        return ask(endpoint, 5)

    assert texts(asyncio.run(cell())) == right_replies(5)
