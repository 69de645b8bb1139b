"""Settings that adapt, the token cap, reply shapes and logprobs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.errors import UsageError
from bbq_assets.models.endpoint.faults import Fault
from bbq_assets.models.endpoint.response_body import read_reply
from bbq_assets.models.endpoint.target import Target
from bbq_assets.settings.entry import Entry
from bbq_assets_tests.support.asking import MemorySession, ask, right_replies, texts
from bbq_assets_tests.support.endpoint import (
    Response,
    cap_of,
    completion,
    default_reply,
    error,
    in_turn,
    only_for,
    rejecting,
    thinker,
)


def settings_of(body):
    return {name: value for name, value in body.items() if name not in ("model", "messages")}


def test_the_default_request(endpoint):
    preamble = [{"role": "system", "content": 'Say "é" and ""}]}'}]
    session = ask(endpoint, session=MemorySession(preamble))
    messages = [*preamble, {"role": "user", "content": "p0"}]
    assert endpoint.requests == [
        {"model": "fake-model", "temperature": 0, "max_tokens": 256, "messages": messages}
    ]
    assert session.replies["p0"] == {
        "text": right_replies(1)["p0"],
        "input_tokens": 50,
        "output_tokens": 1,
        "served_model": "served-model",
        "sent": '{"max_tokens": 256, "temperature": 0}',
    }
    assert not session.notices


def test_the_users_settings_are_sent(endpoint):
    chosen = {"temperature": 0.7, "max_tokens": 9, "top_p": 0.5, "seed": 0, "stop": ["\n"]}
    session = ask(endpoint, extra_body={"reasoning_effort": "low"}, **chosen)
    assert settings_of(endpoint.requests[0]) == chosen | {"reasoning_effort": "low"}
    assert json.loads(session.replies["p0"]["sent"]) == settings_of(endpoint.requests[0])


def test_a_cap_in_extra_body_replaces_ours(endpoint):
    ask(endpoint, extra_body={"max_completion_tokens": 7, "temperature": 1})
    assert settings_of(endpoint.requests[0]) == {"max_completion_tokens": 7, "temperature": 1}


WORDINGS = {
    "param": lambda name: error(400, "No.", param=name, code="unsupported_parameter"),
    "words": lambda name: error(400, f"Unsupported parameter: '{name}'. Try max_completion_tokens."),
    "validation": lambda name: Response({"detail": [{"loc": ["body", name], "msg": "Not permitted"}]}, 422),
    "text": lambda name: Response(f"unknown field `{name}`", 400),
}


@pytest.mark.parametrize("wording", WORDINGS.values(), ids=WORDINGS)
def test_rejected_defaults_adapt_once(endpoint, wording):
    endpoint.reply = rejecting("max_tokens", "temperature", "stop", "n", wording=wording)
    session = ask(endpoint, 300, concurrency=128)
    assert texts(session) == right_replies(300)
    assert len(endpoint.requests) == 302
    assert {reply["sent"] for reply in session.replies.values()} == {'{"max_completion_tokens": 256}'}
    assert (session.told("rejects max_tokens"), session.told("rejects temperature")) == (1, 1)


def test_a_setting_adapts_once_when_many_requests_in_flight_are_rejected(endpoint):
    strict = rejecting("max_tokens")
    endpoint.barrier(128)
    endpoint.reply = lambda body: default_reply(body) if len(endpoint.requests) == 1 else strict(body)
    session = ask(endpoint, 300, concurrency=128)
    assert texts(session) == right_replies(300)
    assert len(endpoint.requests) == 300 + 128
    assert len(session.notices) == 1
    assert all(cap_of(body) == 256 for body in endpoint.requests)


def test_a_model_that_takes_no_cap(endpoint):
    endpoint.reply = rejecting("max_tokens", "max_completion_tokens")
    assert ask(endpoint, 5).replies["p4"]["sent"] == '{"temperature": 0}'
    assert len(endpoint.requests) == 7


def test_the_cap_holds_where_the_newer_name_is_ignored(endpoint):
    endpoint.reply = lambda body: "A" if "max_tokens" in body else "on and on"
    assert texts(ask(endpoint)) == {"p0": "A"}
    assert len(endpoint.requests) == 1


def test_the_users_cap_is_renamed_not_dropped(endpoint):
    endpoint.reply = rejecting("max_tokens")
    assert json.loads(ask(endpoint, max_tokens=9).replies["p0"]["sent"])["max_completion_tokens"] == 9
    endpoint.reply = rejecting("max_tokens", "max_completion_tokens")
    with pytest.raises(UsageError, match="rejects the setting max_tokens"):
        ask(endpoint, max_tokens=9)
    assert [cap_of(body) for body in endpoint.requests] == [9] * 4


@pytest.mark.parametrize(
    ("name", "chosen"),
    [
        ("temperature", {"temperature": 0}),
        ("stop", {"stop": ["\n"]}),
        ("seed", {"seed": 1}),
        ("n", {"extra_body": {"n": 1}}),
        ("logprobs", {"logprobs": True}),
    ],
)
def test_a_rejected_setting_of_the_users_stops_the_run(endpoint, name, chosen):
    endpoint.reply = rejecting(name)
    with pytest.raises(UsageError, match=f"rejects the setting {name} "):
        ask(endpoint, 100, **chosen)
    assert len(endpoint.requests) == 1


CUTS = {
    "empty": completion("", "length", usage=(50, 256)),
    "null, with reasoning": completion(None, "length", usage=(50, 256), reasoning_content="Hm, A or"),
    "inline": completion("<think>Surely A, or", "length", usage=(50, 256)),
    "a long answer": completion("It is not A, since", "length", usage=(50, 256)),
    "called a stop": completion("", "stop", usage=(50, 256)),
}


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
def test_the_default_cap_is_raised_once_for_all_prompts(endpoint, cut):
    endpoint.reply = lambda body: cut if cap_of(body) < 1000 else default_reply(body)
    session = ask(endpoint, 200, concurrency=128)
    assert texts(session) == right_replies(200)
    assert len(endpoint.requests) == 201
    assert (session.replies["p0"]["input_tokens"], session.replies["p0"]["output_tokens"]) == (100, 257)
    assert json.loads(session.replies["p0"]["sent"])["max_tokens"] == 4096
    assert session.told("cap is now 4096") == 1


def test_a_spent_cap_reported_as_an_error(endpoint):
    endpoint.reply = in_turn(error(400, "Not finished: max_tokens or model output limit was reached."))
    assert texts(ask(endpoint)) == right_replies(1)
    assert [cap_of(body) for body in endpoint.requests] == [256, 4096]


def test_thinking_that_never_ends_is_truncated(endpoint):
    endpoint.reply = thinker(10**6)
    reply = ask(endpoint).replies["p0"]
    assert [cap_of(body) for body in endpoint.requests] == [256, 4096, 32768]
    assert (reply["status"], reply["text"], reply["output_tokens"]) == ("truncated", "", 256 + 4096 + 32768)


def test_a_loop_of_plain_text_does_not_get_the_highest_cap(endpoint):
    endpoint.reply = lambda body: completion("B. B. B.", "length")
    session = ask(endpoint, 5)
    assert [cap_of(body) for body in endpoint.requests] == [256] + [4096] * 5
    assert session.statuses == {"truncated": 5}
    assert session.replies["p3"]["text"] == "B. B. B."


def test_the_reasoning_prompt_starts_with_room(endpoint):
    endpoint.reply = in_turn("A", completion("First, consider", "length"))
    ask(endpoint, 2, prompt="reasoning")
    assert [cap_of(body) for body in endpoint.requests] == [4096, 4096, 32768]


def test_the_users_cap_is_never_raised(endpoint):
    endpoint.reply = thinker(1000)
    assert ask(endpoint, 3, max_tokens=100).statuses == {"truncated": 3}
    assert [cap_of(body) for body in endpoint.requests] == [100] * 3


TOO_LARGE = [
    error(400, "max_tokens is too large: this model supports at most 2500.", param="max_tokens"),
    error(400, "The maximum context length is 2560, and you asked for 60 plus 4096 in the completion."),
]


@pytest.mark.parametrize("too_large", TOO_LARGE)
def test_a_cap_above_the_models_limit_comes_down(endpoint, too_large):
    think = thinker(1000)
    endpoint.reply = lambda body: too_large if cap_of(body) > 2500 else think(body)
    assert texts(ask(endpoint, 50)) == right_replies(50)
    assert [cap_of(body) for body in endpoint.requests] == [256, 4096] + [2048] * 50


def test_a_cut_reply_is_kept_when_no_higher_cap_is_allowed(endpoint):
    endpoint.reply = lambda body: TOO_LARGE[0] if cap_of(body) > 300 else completion("B, as", "length")
    session = ask(endpoint, 30, concurrency=1)
    assert session.statuses == {"truncated": 30}
    assert set(texts(session).values()) == {"B, as"}
    assert sum(cap_of(body) == 256 for body in endpoint.requests) == 30
    assert len(endpoint.requests) < 40


def test_one_overlong_prompt_does_not_lower_the_cap_for_the_rest(endpoint):
    endpoint.reply = only_for("p0", TOO_LARGE[1])
    assert ask(endpoint, 5, prompt="reasoning").statuses == {"failed": 1, "replied": 4}
    assert [cap_of(body) for body in endpoint.requests[-4:]] == [4096] * 4


THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Not A."}]}
SHAPES = {
    "refusal": (completion(None, refusal="I cannot."), {"text": "I cannot.", "status": "refused"}),
    "refusal part": (
        completion([{"type": "refusal", "refusal": "No."}]),
        {"text": "No.", "status": "refused"},
    ),
    "null refusal": (completion("B", refusal=None), {"text": "B"}),
    "reasoning": (completion("B", reasoning="Not A."), {"text": "B", "reasoning": "Not A."}),
    "reasoning_content": (completion("B", reasoning_content="Not A."), {"text": "B", "reasoning": "Not A."}),
    "parts": (completion([{"type": "text", "text": "It is "}, "B"]), {"text": "It is B"}),
    "thinking part": (
        completion([THOUGHT, {"type": "text", "text": "B"}]),
        {"text": "B", "reasoning": "Not A."},
    ),
    "empty": (completion(None), {"text": ""}),
    "half a character": (completion("B \ud83d"), {"text": "B \ud83d"}),
}


@pytest.mark.parametrize(("response", "expected"), SHAPES.values(), ids=SHAPES)
def test_reply_shapes(endpoint, response, expected):
    endpoint.reply = lambda body: response
    reply = ask(endpoint).replies["p0"]
    assert {name: reply[name] for name in ("text", "status", "reasoning") if name in reply} == expected
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (None, {}),
        ({"prompt_tokens": None, "completion_tokens": "?"}, {}),
        (
            {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 110},
            {"input_tokens": 9, "output_tokens": 101},
        ),
    ],
)
def test_usage_is_recorded_as_billed_and_never_made_up(endpoint, usage, expected):
    endpoint.reply = lambda body: Response(completion("B").body | {"usage": usage})
    reply = ask(endpoint).replies["p0"]
    assert {name: count for name, count in reply.items() if name.endswith("tokens")} == expected


FIELDS = st.sampled_from(
    [
        "content",
        "text",
        "type",
        "thinking",
        "refusal",
        "reasoning",
        "top_logprobs",
        "token",
        "logprob",
        "error",
    ]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | FIELDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=4),
)


@given(JUNK, JUNK, JUNK, JUNK)
def test_any_json_is_a_reply_or_a_fault(message, logprobs, usage, whole):
    target = Target(Entry(model="m"))
    for body in ({"choices": [{"message": message, "logprobs": logprobs}], "usage": usage}, whole):
        outcome = read_reply(body, "ABC", target)
        assert isinstance(outcome, Fault) or isinstance(outcome["text"], str)


def test_logprobs_sum_each_labels_variants(endpoint):
    shares = {"A": 0.3, " B": 0.2, "(B": 0.1, "b": 0.05, "**B": 0.05, "Answer": 0.1, "▁C": 0.02, "D": 0.1}
    endpoint.reply = lambda body: completion("A", "length", logprobs=shares)
    reply = ask(endpoint, logprobs=True).replies["p0"]
    assert reply["probabilities"] == pytest.approx([0.3, 0.4, 0.02])
    assert "status" not in reply
    assert [settings_of(body) for body in endpoint.requests] == [
        {"temperature": 0, "max_tokens": 1, "logprobs": True, "top_logprobs": 20}
    ]


def test_logprobs_with_no_label_among_them(endpoint):
    endpoint.reply = lambda body: completion("The", "length", logprobs={"The": 0.9, "12": 0.1})
    session = ask(endpoint, labels="1234", logprobs=True)
    assert session.replies["p0"]["probabilities"] == [0, 0, 0, 0]
    assert session.told("unparsed")


def test_fewer_top_logprobs_where_twenty_are_too_many(endpoint):
    too_many = error(400, "top_logprobs must be at most 5.")
    endpoint.reply = lambda body: too_many if body["top_logprobs"] > 5 else "B"
    assert ask(endpoint, 5, logprobs=True).replies["p4"]["probabilities"] == pytest.approx([0.1, 0.7, 0.1])
    assert len(endpoint.requests) == 6


def test_an_endpoint_without_logprobs_is_a_clear_error(endpoint):
    endpoint.reply, session = lambda body: completion("A"), MemorySession()
    with pytest.raises(UsageError, match=r"no logprobs.*without --logprobs"):
        ask(endpoint, 100, session, logprobs=True)
    assert (len(endpoint.requests), session.replies) == (1, {})


def test_one_reply_without_logprobs_fails_alone(endpoint):
    endpoint.reply = only_for("p3", completion("A"))
    assert ask(endpoint, 10, logprobs=True).statuses == {"replied": 9, "failed": 1}
