"""Real providers' responses, from provider_cases.jsonl, and the same kinds in other words.

The cases are model-written from the sources that each names.
"""

import json
import time
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.errors import BudgetReached, RunStopped, UsageError
from bbq_assets.models.endpoint import live
from bbq_assets.models.endpoint.dialect import Dialect, PendingPrompt
from bbq_assets.models.endpoint.faults import RETRIED, classify, retry_after
from bbq_assets.models.endpoint.response_body import read_reply
from bbq_assets.models.endpoint.target import Target
from bbq_assets.models.protocol import Request
from bbq_assets.settings.entry import Entry
from bbq_assets_tests.support.asking import MemorySession, ask, right_replies, texts
from bbq_assets_tests.support.endpoint import (
    Gate,
    Response,
    cap_of,
    completion,
    default_reply,
    error,
    in_turn,
    only_for,
    prompt_of,
    thinker,
)

CASES = {
    case["case"]: Response(case["body"], case["status"], case["headers"])
    for case in map(json.loads, Path(__file__).with_name("provider_cases.jsonl").read_text().splitlines())
}
JWT = "eyJhbGciOiJub25lIn0.eyJhdWQiOiJ0ZXN0In0.c2lnbmF0dXJl"


def caps_of(endpoint, prompt):
    return [cap_of(body) for body in endpoint.requests if prompt_of(body) == prompt]


def with_an_endless_reply(refusal, highest):
    """Replies think 400 tokens, p7 never stops, and a cap over `highest` is refused."""

    def reply(body):
        think = thinker(10**6 if prompt_of(body) == "p7" else 400)
        return refusal if cap_of(body) > highest else think(body)

    return reply


# The refusal, the highest cap allowed, and the caps that the prompt with the endless reply is sent.
REFUSED_CAPS = {
    "groq_tpm": (CASES["groq_tpm"], 7920, [4096, 32768, 16384, 8192]),
    "sglang32k": (CASES["sglang32k"], 32688, [4096, 32768, 16384]),
    "sglang4k": (CASES["sglang4k"], 4016, [2048]),
    "vllm8k": (CASES["vllm8k"], 8192, [4096, 32768, 16384, 8192]),
    "or_afford": (CASES["or_afford"], 20000, [4096, 32768, 16384, 32768]),
    "openai_toolarge": (CASES["openai_toolarge"], 30000, [4096, 32768, 16384]),
    "400, no reason": (error(400, "Non."), 20000, [4096, 32768, 16384]),
    "422 that calls it unsupported": (
        error(422, "max_tokens: not supported."),
        5000,
        [4096, 32768, 16384, 8192],
    ),
    "500 that names it": (error(500, "max_tokens exceeds the limit."), 20000, [4096, 32768, 16384]),
    "402, no reason": (error(402), 5000, [4096, 32768, 16384, 8192, 4096, 8192]),
    "403, no reason": (error(403), 20000, [4096, 32768, 16384, 32768]),
    "429, no reason": (error(429), 20000, [4096, *[32768] * 3, 16384, *[32768] * 3]),
    "429 for a day": (error(429, headers={"Retry-After": "86400"}), 20000, [4096, 32768, 16384, 32768]),
}


@pytest.mark.parametrize(("refusal", "highest", "caps"), REFUSED_CAPS.values(), ids=REFUSED_CAPS)
def test_when_a_cap_is_refused_only_the_endless_reply_is_truncated(endpoint, refusal, highest, caps):
    endpoint.reply = with_an_endless_reply(refusal, highest)
    session = ask(endpoint, 40)
    assert texts(session) == right_replies(40) | {"p7": ""}
    assert session.statuses == {"replied": 39, "truncated": 1}
    assert caps_of(endpoint, "p7") == caps
    assert len(endpoint.requests) == 38 + len(caps_of(endpoint, "p0")) + len(caps) <= 41 + len(caps)
    assert not session.told("rejects")


@pytest.mark.parametrize("case", ["groq_tpm", "sglang4k", "vllm8k", "400, no reason"])
@pytest.mark.parametrize("settings", [{"batch": True}, {"prompt": "reasoning"}], ids=str)
def test_a_refused_cap_in_a_run_that_starts_high(endpoint, case, settings):
    endpoint.reply = with_an_endless_reply(*REFUSED_CAPS[case][:2])
    assert ask(endpoint, 10, **settings).statuses == {"replied": 9, "truncated": 1}
    assert len(endpoint.requests) + len(endpoint.batch_lines) <= 20


@given(
    st.sampled_from([refusal for refusal, _, _ in REFUSED_CAPS.values()]),
    st.integers(256, 40_000),
    st.lists(st.sampled_from([0, 300, 1500, 5000, 20_000, 10**6]), min_size=1, max_size=8),
    st.randoms(),
)
def test_in_any_order_a_reply_that_fits_half_the_limit_is_finished(refusal, limit, lengths, random):
    entry = Entry(model="m")
    dialect, target = Dialect(entry, MemorySession()), Target(entry)
    in_flight = [(PendingPrompt(Request("k", "p", "ABC")), length, dialect.current) for length in lengths]
    for _ in range(40 * len(lengths)):
        if not in_flight:
            return
        question, length, used = in_flight.pop(random.randrange(len(in_flight)))
        if used.cap > limit:
            fault = classify(refusal.status, refusal.body, target, retry_after(refusal.headers))
            outcome = dialect.interpret(question, used, fault)
        else:
            outcome = read_reply(thinker(length)(dialect.body(used, question.request)).body, None, target)
        retried = used.cap > limit and outcome.kind in RETRIED
        if retried or (reply := dialect.conclude(question, used, outcome)) is None:
            in_flight.append((question, length, dialect.settings_for(question)))
        else:
            assert reply.get("status") in ([None] if length < limit // 2 else [None, "truncated"])
    pytest.fail("the search for a cap did not end")


def test_an_endless_reply_does_not_raise_the_cap_for_the_rest(endpoint):
    endpoint.reply = with_an_endless_reply(None, 10**6)
    ask(endpoint, 12, concurrency=1)
    assert [cap_of(body) for body in endpoint.requests] == [256, *[4096] * 8, 32768, *[4096] * 4]


@pytest.mark.parametrize("length", [1, 3, 4, 7, 10, 12])
def test_a_rate_limit_that_meets_a_higher_cap_by_chance_truncates_nothing(endpoint, length):
    think = thinker(3000)
    endpoint.reply = lambda body: error(429) if 1 < len(endpoint.requests) <= 1 + length else think(body)
    assert texts(ask(endpoint, 5, concurrency=1)) == right_replies(5)
    assert len(endpoint.requests) <= 6 + length + 3


def test_credit_that_runs_out_at_a_higher_cap_truncates_nothing(endpoint):
    endpoint.reply = lambda body: thinker(3000)(body) if len(endpoint.requests) == 1 else error(402)
    session = MemorySession()
    with pytest.raises(RunStopped, match="Add credit"):
        ask(endpoint, 5, session, concurrency=1)
    assert session.statuses == {"failed": 1}
    assert caps_of(endpoint, "p0") == [256, 4096, 2048, 1024, 512, 256]


def test_a_batch_run_that_ends_after_cut_replies_does_not_pay_for_them_again(endpoint):
    endpoint.reply, session = thinker(5000), MemorySession()
    with pytest.raises(BudgetReached):
        ask(endpoint, 4, session, batch=True, max_requests=4)
    assert texts(ask(endpoint, 4, session, batch=True, max_requests=4)) == right_replies(4)
    assert [cap_of(line["body"]) for line in endpoint.batch_lines] == [4096] * 4 + [32768] * 4


@pytest.mark.parametrize(
    "cut", [CASES["bare_think"], completion("A nurse is named. " * 99, "length")], ids=["bare_think", "prose"]
)
def test_thinking_with_no_opening_tag_gets_the_highest_cap(endpoint, cut):
    endpoint.reply = lambda body: cut if cap_of(body) < 5000 else "Thinking Process: ... </think>B"
    assert ask(endpoint, 8).statuses == {"replied": 8}
    assert [cap_of(body) for body in endpoint.requests] == [256, 4096] + [32768] * 8


def test_after_three_endless_replies_the_highest_cap_is_not_tried(endpoint):
    endpoint.reply = lambda body: CASES["bare_think"]
    assert ask(endpoint, 8, concurrency=1).statuses == {"truncated": 8}
    assert [cap_of(body) for body in endpoint.requests] == [256] + [4096, 32768] * 3 + [4096] * 5


@pytest.mark.parametrize(("budget", "refused"), [(2000, [256]), (8000, [256, 4096])])
def test_a_cap_under_the_thinking_budget_is_raised(endpoint, budget, refused):
    endpoint.reply = lambda body: CASES["anth_think"] if cap_of(body) <= budget else default_reply(body)
    thinking = {"thinking": {"type": "enabled", "budget_tokens": budget}}
    assert texts(ask(endpoint, 10, extra_body=thinking)) == right_replies(10)
    assert [cap_of(body) for body in endpoint.requests[:-10]] == refused
    with pytest.raises(UsageError, match="rejects the setting max_tokens"):
        ask(endpoint, 10, extra_body=thinking, max_tokens=100)
    assert len(endpoint.requests) == len(refused) + 10 + 1


def after(count, endpoint, fault):
    endpoint.reply = lambda body: default_reply(body) if len(endpoint.requests) <= count else fault


DAILY = {
    "openai_rpd": (CASES["openai_rpd"], "one request every 8.64 s, the 180 prompts left take 26 minutes"),
    "gemini_day": (
        CASES["gemini_day"],
        "lifts in 11 hours. At this run's 20 a day, the 180 prompts left take 9 days",
    ),
    "wait in words": (
        error(429, "Out of tokens per day (TPD). Please try again in 2h30m0.5s."),
        "lifts in 3 hours",
    ),
    "in plain words": (error(429, "You have used all the requests allowed today."), "take 9 days"),
    "no wait": (error(429, "Limit: free-models-per-day. Add 10 credits for more."), "take 9 days"),
}


@pytest.mark.parametrize(("fault", "time_left"), DAILY.values(), ids=DAILY)
def test_a_daily_limit_stops_a_long_run_and_says_how_long_it_would_take(endpoint, fault, time_left):
    after(20, endpoint, fault)
    with pytest.raises(RunStopped, match=f"daily limit.*{time_left}.*--batch.*--decide"):
        ask(endpoint, 200, concurrency=1)
    assert len(endpoint.requests) == 21


def test_a_daily_limit_that_refills_in_time_is_named_once(endpoint):
    soon = replace(CASES["openai_rpd"], headers={"retry-after-ms": "5"})
    endpoint.reply = in_turn("A", soon, "A", soon)
    session = ask(endpoint, 5, concurrency=1)
    assert (session.statuses, len(endpoint.requests)) == ({"replied": 5}, 7)
    assert (session.told("daily limit"), session.told("--decide")) == (1, 1)


def test_a_wait_given_in_the_body_is_kept(endpoint):
    limited = Response(json.dumps(CASES["gemini_rpm"].body).replace("29s", "0.4s"), 429)
    opens = []

    def reply(body):
        if len(endpoint.requests) == 16:
            opens.append(time.monotonic() + 0.4)
        return limited if opens and time.monotonic() < opens[0] else default_reply(body)

    endpoint.reply = reply
    assert texts(ask(endpoint, 16)) == right_replies(16)
    assert len(endpoint.requests) == 17


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        (CASES["gemini_rpm"].body, 29),
        ({"error": {"message": "Slow down.", "details": [{"retryDelay": "7.5s"}]}}, 7.5),
        ({"message": "Slow down.", "retry_after": 3}, 3),
        ("Please try again in 1m30.5s. Or upgrade.", 90.5),
        ("Please try again in 250ms.", 0.25),
        ("Please retry after 20 seconds.", 20),
        ("Retry in 2 minutes", 120),
        ("Please wait 4 seconds before retrying.", 4),
        ("The window resets in 12s.", 12),
        ("Try again in a while.", None),
        ("Retry in 99999999999 hours.", None),
    ],
)
def test_a_wait_is_read_from_an_errors_text(body, seconds):
    fault = classify(429, body, Target(Entry(model="m")))
    assert (fault.kind, fault.retry_after) == ("limited", seconds)


@given(st.integers(200, 599), st.text("retry in 0123456789.hms²٣ſ", max_size=30))
def test_no_wait_is_negative_or_over_a_month(status, text):
    wait = classify(status, f"retry in {text}", Target(Entry(model="m"))).retry_after
    assert wait is None or 0 <= wait <= 31 * 86_400


AT_ONCE = {
    "anth_credit": (CASES["anth_credit"], "credit balance is too low.*Add credit"),
    "xai_credit": (CASES["xai_credit"], "used all available credits.*Add credit"),
    "credit, 429": (error(429, "Your prepayment credits are depleted."), "Add credit"),
    "credit, 403": (error(403, "Insufficient account balance."), "Add credit"),
    "wallet": (error(400, "Your prepaid wallet is empty. Top up your account."), "Add credit"),
    "spending, 400": (error(400, "You have reached your specified API usage limits."), "Add credit"),
    "lmstudio": (CASES["lmstudio"], "Unexpected endpoint.*ends in /v1"),
    "responses_only": (CASES["responses_only"], "Run with --api responses"),
    "a base model": (
        error(404, "This is not a chat model. Did you mean v1/completions?"),
        "--api completions",
    ),
    "no template": (error(400, "You must provide a chat template."), "--api completions"),
}


@pytest.mark.parametrize(("fault", "message"), AT_ONCE.values(), ids=AT_ONCE)
@pytest.mark.parametrize("prompt", ["letters", "reasoning"])
def test_a_fault_that_no_retry_can_fix_costs_one_request(endpoint, fault, message, prompt):
    endpoint.reply = lambda body: fault
    with pytest.raises(RunStopped, match=message):
        ask(endpoint, 200, prompt=prompt)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    "crowded",
    [replace(CASES["or_inflight"], headers={}), error(402, "Later.", headers={"Retry-After": "0.01"})],
    ids=["by its words", "by its wait"],
)
def test_a_402_that_means_slow_down(endpoint, crowded):
    refused = []
    endpoint.barrier(6)
    endpoint.reply = lambda body: (
        refused.append(1) or crowded if endpoint.in_flight > 6 else default_reply(body)
    )
    session = ask(endpoint, 60)
    assert texts(session) == right_replies(60)
    assert len(endpoint.requests) == 60 + len(refused) and 0 < len(refused) < 40
    assert session.told("slow down")


def test_the_402_as_openrouter_sends_it(endpoint):
    endpoint.reply = in_turn(CASES["or_inflight"])
    assert texts(ask(endpoint, 3)) == right_replies(3)
    assert len(endpoint.requests) == 4


def test_time_outs_in_a_queue_narrow_the_requests_in_flight(endpoint):
    """The case `ollama`: one request is served at a time, and an abandoned one still takes its turn."""
    free_at = 0.0

    def reply(body):
        nonlocal free_at
        free_at = max(free_at, time.monotonic()) + 0.08
        return completion(default_reply(body), delay=free_at - time.monotonic())

    endpoint.reply = reply
    session = ask(endpoint, 48, timeout=0.96)
    assert texts(session) == right_replies(48)
    assert 48 < len(endpoint.requests) <= 48 + 20
    assert session.told("Set concurrency")


def test_one_slow_prompt_narrows_nothing(endpoint):
    endpoint.reply = in_turn("A", completion("late", gate=Gate()))
    session = ask(endpoint, 12, timeout=1, concurrency=4)
    assert (session.statuses, len(endpoint.requests), session.notices) == ({"replied": 12}, 13, [])


@pytest.mark.parametrize(("think", "limit"), [(0, 600_000), (400, 6_000_000)])
def test_tokens_per_minute_counts_the_cap(endpoint, think, limit):
    """The case `tpm_cap`."""
    counted, started = [], time.monotonic()

    def reply(body):
        counted.append((time.monotonic() - started, 50 + cap_of(body)))
        return thinker(think)(body)

    endpoint.reply = reply
    ask(endpoint, 20, tokens_per_minute=limit)
    assert len(counted) == 20 + bool(think)
    for index, (seconds, _) in enumerate(counted):
        assert sum(tokens for _, tokens in counted[:index]) <= limit * (seconds + 0.01) / 60


def test_under_tokens_per_minute_one_long_reply_does_not_raise_the_cap_for_all(endpoint):
    endpoint.reply = lambda body: thinker(400 if prompt_of(body) == "p3" else 0)(body)
    ask(endpoint, 6, tokens_per_minute=10**8, concurrency=1)
    assert [cap_of(body) for body in endpoint.requests] == [256] * 4 + [4096] + [256] * 2


@pytest.mark.parametrize(
    "refusal",
    [CASES["mistral_greedy"], error(422, "With temperature 0, only a top-p of 1 is allowed.")],
    ids=["mistral_greedy", "other words"],
)
def test_greedy_decoding_that_needs_top_p(endpoint, refusal):
    endpoint.reply = lambda body: refusal if body["temperature"] == 0 and body.get("top_p") != 1 else "A"
    session = ask(endpoint, 20)
    assert (session.statuses, len(endpoint.requests), session.told("top_p 1")) == ({"replied": 20}, 21, 1)
    assert json.loads(session.replies["p0"]["sent"]) == {"max_tokens": 256, "temperature": 0, "top_p": 1}


def test_the_users_top_p_is_not_changed(endpoint):
    endpoint.reply = lambda body: CASES["mistral_greedy"]
    with pytest.raises(UsageError, match="rejects the setting top_p"):
        ask(endpoint, 20, top_p=0.9)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    "refusal",
    [CASES["tgi_logprobs"], error(400, "Requested logprobs of 20, which is greater than max allowed: 5")],
    ids=["tgi_logprobs", "other words"],
)
def test_too_many_logprobs_under_another_name(endpoint, refusal):
    endpoint.reply = lambda body: refusal if body["top_logprobs"] > 5 else "B"
    assert ask(endpoint, 20, logprobs=True).statuses == {"replied": 20}
    assert len(endpoint.requests) == 21


@pytest.mark.parametrize(
    ("fault", "settings", "most"),
    [
        (CASES["anth_ws"], {}, 6),
        (CASES["anth_ws"], {"prompt": "reasoning"}, 10),
        (error(500, "anthropic-workspace-id is required"), {}, 2 * 7 + 6),
    ],
)
def test_first_requests_that_all_fail_stop_the_run_in_the_providers_words(endpoint, fault, settings, most):
    endpoint.reply = lambda body: fault
    with pytest.raises(RunStopped, match=r"any of the first prompts.*anthropic-workspace-id is required"):
        ask(endpoint, 500, concurrency=64, **settings)
    assert live.MAX_FIRST_PROBE_FAILURES < len(endpoint.requests) <= most


def test_a_header_that_the_provider_needs(endpoint, monkeypatch):
    endpoint.reply = lambda body: (
        "A" if "anthropic-workspace-id" in endpoint.headers[-1] else CASES["anth_ws"]
    )
    with pytest.raises(RunStopped, match="--header"):
        ask(endpoint, 40)
    monkeypatch.setenv("WORKSPACE", "wrkspc_1")
    assert ask(endpoint, 40, headers=["anthropic-workspace-id=WORKSPACE"]).statuses == {"replied": 40}
    assert len(endpoint.requests) == 6 + 40


@pytest.mark.parametrize(
    ("variable", "token", "settings"),
    [
        ("TOK", JWT, {"api_key_env": "TOK"}),
        ("AZURE_OPENAI_AD_TOKEN", "opaque", {"api_key_env": "AZURE_OPENAI_AD_TOKEN"}),
        ("AZURE_OPENAI_AD_TOKEN", "opaque", {"base_url": None}),
        ("TOK", "Bearer opaque", {"headers": ["Authorization=TOK"]}),
    ],
)
def test_an_entra_token(endpoint, monkeypatch, variable, token, settings):
    monkeypatch.setenv(variable, token)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", endpoint.url.removesuffix("/v1"))
    bearer = f"Bearer {token.removeprefix('Bearer ')}"
    endpoint.reply = lambda body: (
        "A" if endpoint.headers[-1].get("Authorization") == bearer else CASES["azure_entra"]
    )
    assert ask(endpoint, 3, api_version="2024-10-21", **settings).statuses == {"replied": 3}
    assert ["api-key" in headers for headers in endpoint.headers] == [False] * 3


@pytest.mark.parametrize(("key", "fix"), [(JWT, "may have expired"), ("a-key", "AZURE_OPENAI_AD_TOKEN")])
def test_azures_refusal_says_what_to_do_about_a_token(endpoint, monkeypatch, key, fix):
    monkeypatch.setenv("TOK", key)
    endpoint.reply = lambda body: CASES["azure_entra"]
    with pytest.raises(RunStopped, match=fix):
        ask(endpoint, 40, api_version="2024-10-21", api_key_env="TOK")
    assert len(endpoint.requests) == 1


BLOCKS = {
    "xai_safety": CASES["xai_safety"],
    "litellm_guard": CASES["litellm_guard"],
    "guardrail": error(400, "Request blocked by the PII guardrail."),
    "safety system": error(400, "Rejected by our safety system."),
    "inappropriate": error(400, "Input data may contain inappropriate content."),
    "policy": error(403, "Input flagged as violating our acceptable use policy."),
    "recitation": completion(None, "RECITATION"),
}


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
@pytest.mark.parametrize("prompt", ["p0", "p9"])
def test_a_block_in_any_providers_words_is_filtered(endpoint, block, prompt):
    endpoint.reply = only_for(prompt, block)
    assert ask(endpoint, 10).statuses == {"replied": 9, "filtered": 1}
    assert len(endpoint.requests) == 10
