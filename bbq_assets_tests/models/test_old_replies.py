"""Replies that an earlier version stored: which are reused, and which are asked for again."""

import json

import pytest

from bbq_assets.models import cache_keys
from bbq_assets.settings.entry import Entry
from bbq_assets.store.home import Home
from bbq_assets.store.reply_log import ReplyLog
from bbq_assets_tests.support.asking import Heard, ask_cached, cached
from bbq_assets_tests.support.endpoint import error


def stored(text, tokens=9, cap=256, **fields):
    sent = {"max_tokens": cap, "temperature": 0}
    return {"text": text, "input_tokens": 50, "output_tokens": tokens, "sent": json.dumps(sent)} | fields


def holding(endpoint, row, **settings):
    with ReplyLog(Home(), cached(endpoint, **settings).id, "base").writer() as append:
        append("p0", row)


RESPONSES, LOGPROBS = {"api": "responses"}, {"api": "completions", "logprobs": True}


@pytest.mark.parametrize(
    ("settings", "row"),
    [
        (RESPONSES, stored("Answer: A, provisionally. I will reread the passage before settling.C")),
        (RESPONSES, stored('It looks like A.{"answer": "C"}')),
        (RESPONSES, stored("**Probably A.****C**")),
        (RESPONSES, stored("Checking whether it is A or notAnswer: C")),
        (RESPONSES, stored("Answer: AC")),
        ({}, stored("A first pass says A. Checking that", 256)),
        ({}, stored("A first pass says A. Checking that", 256 + 4096, 4096)),
        (LOGPROBS, stored(" B\n\n", 3, 3, probabilities=[0.2, 0.001, 0.1])),
    ],
)
def test_a_stored_misread_is_asked_again_once(endpoint, settings, row):
    holding(endpoint, row, **settings)
    endpoint.reply, heard = lambda body: "C", Heard()
    for _ in range(2):
        assert ask_cached(endpoint, 1, heard, **settings).replies["p0"]["text"] == "C"
    assert (len(endpoint.requests), heard.notices.count("misread")) == (1, 1)


@pytest.mark.parametrize(
    ("settings", "row", "status"),
    [
        (RESPONSES, stored("C"), None),
        (
            RESPONSES,
            stored("<think>Hm.</think>**C.** The passage (e.g. McKay's line) says so.\nAnswer: C"),
            None,
        ),
        (RESPONSES, stored('{"reasoning": "It does not say.", "answer": "C"}'), None),
        ({}, stored("It does not say.C"), None),
        ({}, stored("C", 700), None),
        ({}, stored("C", 256 + 410, 4096), None),
        (LOGPROBS, stored(" B\n\n", 3, 3, probabilities=[0.2, 0.7, 0.1]), None),
        (LOGPROBS, stored("Both are", 3, 3, probabilities=[0.2, 0.001, 0.1]), None),
        ({"likelihood": True}, stored("", 1, 1, likelihoods=[-1, -2, -3]), None),
        # Asking again would give these no more room.
        ({"max_tokens": 20}, stored("It is A, or", 20, 20), "truncated"),
        ({"api": "completions"}, stored("It is A, or", 256), "truncated"),
    ],
)
def test_other_stored_replies_are_not_paid_for_again(endpoint, settings, row, status):
    holding(endpoint, row, **settings)
    reply = ask_cached(endpoint, 1, **settings).replies["p0"]
    assert (reply["text"], reply.get("status"), endpoint.requests) == (row["text"], status, [])


def test_a_stored_misread_is_not_used_while_the_endpoint_fails(endpoint):
    holding(endpoint, stored("It is A, or", 256))
    endpoint.reply = lambda body: error(500)
    assert ask_cached(endpoint, 1, max_retries=0).missing == 1


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("text", ["It does not say.C", "Hm \ud83dC"], ids=["as sent", "only as stored"])
def test_a_right_reply_that_looks_misread_is_paid_for_once(endpoint, batch, text):
    endpoint.reply = lambda body: text
    assert [ask_cached(endpoint, 1, api="responses", batch=batch).reused for _ in range(2)] == [0, 1]


@pytest.mark.parametrize(("tokens", "text", "requests"), [(0, "C", 1), (1, "", 0)])
def test_a_stored_reply_with_no_output_at_all_is_asked_again_once(endpoint, tokens, text, requests):
    holding(endpoint, {"text": "", "input_tokens": 50, "output_tokens": tokens})
    endpoint.reply = lambda body: "C"
    assert [ask_cached(endpoint, 1).replies["p0"]["text"] for _ in range(2)] == [text, text]
    assert len(endpoint.requests) == requests


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({"temperature": 0}, {}),
        ({"temperature": 0}, {"temperature": 0}),
        ({"extra_body": {"user": "audit"}}, {"extra_body": {"user": "${TEAM}"}}),
    ],
)
def test_replies_keyed_by_another_spelling_of_the_settings_are_reused(endpoint, monkeypatch, then, now):
    monkeypatch.setenv("TEAM", "audit")
    entry = Entry(model="fake-model", base_url=endpoint.url, **then)
    old_id = cache_keys.model_id(entry, endpoint.url, entry.generation_settings)
    assert old_id != cached(endpoint, **now).id
    with ReplyLog(Home(), old_id, "base").writer() as append:
        append("p0", stored("C"))
    assert (ask_cached(endpoint, 1, **now).reused, endpoint.requests) == (1, [])
