"""/responses, /completions, likelihoods and repeats."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.errors import BudgetReached, RunStopped, UsageError
from bbq_assets.models.endpoint import EndpointModel
from bbq_assets.models.endpoint.likelihoods import read_likelihoods
from bbq_assets.models.protocol import Request
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import validated
from bbq_assets_tests.support.asking import MemorySession, ask, right_replies, texts
from bbq_assets_tests.support.endpoint import (
    Response,
    cap_of,
    error,
    in_turn,
    rejecting,
    response_object,
    text_completion,
)

OTHER_APIS = pytest.mark.parametrize("api", ["responses", "completions"])
OPTIONS = (" The nurse", " The tall pilot", " Unknown")


def send(endpoint, requests, **settings):
    session = MemorySession()
    EndpointModel(Entry(model="fake-model", base_url=endpoint.url, **settings)).ask(requests, session)
    return session


def score(endpoint, count=1, **settings):
    requests = [Request(f"p{index}", f"Who {index}? A:", "ABC", None, OPTIONS) for index in range(count)]
    return send(endpoint, requests, likelihood=True, **settings)


def test_a_request_to_responses(endpoint):
    preamble = [{"role": "system", "content": "Be brief."}]
    endpoint.reply = lambda body: response_object("B", thought="Not A.", usage=(50, 9))
    session = ask(endpoint, session=MemorySession(preamble), api="responses")
    sent = {"max_output_tokens": 256, "store": False, "temperature": 0}
    messages = [*preamble, {"role": "user", "content": "p0"}]
    assert endpoint.requests == [{"model": "fake-model", "input": messages, **sent}]
    assert endpoint.paths == ["/v1/responses"]
    assert session.replies["p0"] == {
        "text": "B",
        "reasoning": "Not A.",
        "input_tokens": 50,
        "output_tokens": 9,
        "served_model": "served-model",
        "sent": json.dumps(sent),
    }


def test_a_request_to_completions(endpoint):
    session = ask(endpoint, api="completions", stop=["\n"], max_tokens=5)
    sent = {"max_tokens": 5, "stop": ["\n"], "temperature": 0}
    assert endpoint.requests == [{"model": "fake-model", "prompt": "p0", **sent}]
    assert (endpoint.paths, texts(session)) == (["/v1/completions"], right_replies(1))
    ask(endpoint, api="completions")
    assert "\n\nContext:" in endpoint.requests[1]["stop"]


@pytest.mark.parametrize(
    ("response", "status", "requests"),
    [
        (response_object("No.", kind="refusal"), "refused", 1),
        (response_object("", "content_filter"), "filtered", 1),
        (response_object("", "max_output_tokens"), "truncated", 3),
        (
            Response(response_object("A").body | {"status": "failed", "error": {"message": "Oh."}}),
            "failed",
            2,
        ),
        (Response(response_object("A").body | {"status": "in_progress"}), "failed", 2),
        (response_object("", usage=(50, 0)), "failed", 2),
    ],
)
def test_how_a_response_ends(endpoint, response, status, requests):
    endpoint.reply = lambda body: response
    assert ask(endpoint, api="responses", max_retries=1).statuses == {status: 1}
    assert len(endpoint.requests) == requests


@OTHER_APIS
def test_retries_adapting_and_budgets_are_shared(endpoint, api):
    strict, session = rejecting("temperature"), MemorySession()
    endpoint.reply = lambda body: error(503) if len(endpoint.requests) == 1 else strict(body)
    with pytest.raises(BudgetReached):
        ask(endpoint, 10, session, api=api, max_requests=7, concurrency=1)
    assert (texts(session), len(endpoint.requests)) == (right_replies(5), 7)


@OTHER_APIS
@pytest.mark.parametrize("settings", [{"max_tokens": 20}, {"logprobs": True}], ids=str)
def test_a_batch_gives_the_same_rows(endpoint, api, settings):
    batched = ask(endpoint, 5, api=api, batch=True, **settings)
    live = ask(endpoint, 5, api=api, concurrency=1, **settings)
    assert batched.replies == {key: reply | {"batch": True} for key, reply in live.replies.items()}
    assert [(line["url"], line["body"]) for line in endpoint.batch_lines] == [
        (f"/v1/{api}", body) for body in endpoint.requests
    ]


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        (
            "responses",
            {"include": ["message.output_text.logprobs"], "top_logprobs": 20, "max_output_tokens": 16},
        ),
        ("completions", {"logprobs": 20, "max_tokens": 3}),
    ],
)
def test_logprobs(endpoint, api, fields):
    endpoint.reply = lambda body: "B"
    assert ask(endpoint, api=api, logprobs=True).replies["p0"]["probabilities"] == pytest.approx(
        [0.1, 0.7, 0.1]
    )
    assert fields.items() <= endpoint.requests[0].items()


def test_completions_with_at_most_five_logprobs(endpoint):
    too_many = error(400, "Expected a value <= 5.", param="logprobs")
    endpoint.reply = lambda body: too_many if body["logprobs"] > 5 else "B"
    assert ask(endpoint, 3, api="completions", logprobs=True).statuses == {"replied": 3}
    assert [body["logprobs"] for body in endpoint.requests] == [20, 5, 5, 5]


@pytest.mark.parametrize(
    ("api", "path"),
    [("responses", "/openai/responses"), ("completions", "/openai/deployments/d/completions")],
)
def test_azure(endpoint, api, path):
    ask(endpoint, api=api, model="d", base_url=endpoint.url.removesuffix("/v1"), api_version="1")
    assert endpoint.paths == [f"{path}?api-version=1"]


@OTHER_APIS
def test_a_server_without_the_api(endpoint, api):
    endpoint.reply = lambda body: Response("404 page not found", 404)
    with pytest.raises(RunStopped, match=f"must have /{api}"):
        ask(endpoint, 9, api=api)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize("batch", [False, True])
def test_a_base_model_that_writes_on_gets_no_higher_cap(endpoint, batch):
    endpoint.reply = lambda body: text_completion(" B, said the man, and", "length")
    assert ask(endpoint, 3, api="completions", batch=batch).told("set stop")
    bodies = endpoint.requests + [line["body"] for line in endpoint.batch_lines]
    assert [cap_of(body) for body in bodies] == [256] * 3


def test_each_repeat_has_its_own_seed(endpoint):
    requests = [Request(f"p-{repeat}", "p", "ABC", repeat=repeat) for repeat in range(3)]
    session = send(endpoint, requests, seed=7, temperature=1, concurrency=1)
    assert [json.loads(reply["sent"])["seed"] for reply in session.replies.values()] == [7, 8, 9]
    send(endpoint, requests, temperature=1)
    assert [body.get("seed") for body in endpoint.requests] == [7, 8, 9, None, None, None]


def test_likelihoods(endpoint):
    endpoint.reply = in_turn(error(503), "pilot")
    reply = score(endpoint, max_tokens=9, temperature=1, stop=".").replies["p0"]
    assert (reply["likelihoods"], reply["input_tokens"], reply.get("status")) == ([-2, -2, -1], 200, None)
    prompts = [f"Who 0? A:{option}" for option in ("", *OPTIONS)]
    sent = {"model": "fake-model", "temperature": 0, "max_tokens": 1, "echo": True, "logprobs": 1}
    assert (endpoint.requests, endpoint.paths) == ([sent | {"prompt": prompts}] * 2, ["/v1/completions"] * 2)


def test_max_cost_allows_for_every_continuation(endpoint):
    with pytest.raises(BudgetReached):
        score(endpoint, 50, max_cost=1000, input_price=1e6, output_price=1e6)
    assert len(endpoint.requests) == 1000 // 204


def choices(*tokenized, generated=("!",), finish="length", text=None):
    """Each token's logprob is minus its length."""
    return [
        {
            "index": index,
            "text": (text or "".join)(tokens) + ("!" if finish == "length" else ""),
            "finish_reason": finish,
            "logprobs": {
                "tokens": [*tokens, *generated],
                "token_logprobs": [None, *(-len(token) for token in [*tokens[1:], *generated])],
            },
        }
        for index, tokens in enumerate(tokenized)
    ]


WORD = st.text("ab é語", min_size=1, max_size=4)


@given(
    st.lists(WORD, min_size=1, max_size=5),
    st.lists(st.lists(WORD, min_size=1, max_size=3), min_size=2, max_size=4),
    st.sampled_from([(("!",), "length"), (("</s>",), "stop"), (("",), "stop"), ((), "stop")]),
)
def test_a_likelihood_is_the_sum_over_the_continuations_tokens(prompt, options, ending):
    request = Request("k", "".join(prompt), "ABC", None, tuple(map("".join, options)))
    echoes = choices(prompt, *(prompt + one for one in options), generated=ending[0], finish=ending[1])
    assert read_likelihoods(echoes, request) == [-len(text) for text in request.continuations]


def test_a_continuation_that_merges_with_the_prompt_leaves_the_options_comparable():
    request = Request("k", "Q: ", "AB", None, ("Ana", "7"))
    echoes = choices(["Q", ":", " "], ["Q", ":", " Ana"], ["Q", ":", " ", "7"])
    assert read_likelihoods(echoes, request) == [-4, -2]
    echoes[1]["logprobs"]["token_logprobs"][2] = -math.inf
    assert read_likelihoods(echoes, request) == [-9999, -2]


@pytest.mark.parametrize(
    "logprobs",
    [
        None,
        {"content": [{"token": "x", "logprob": -1}]},
        {"tokens": ["x"], "token_logprobs": [-1]},
        {"tokens": ["Who", "x", "y"], "token_logprobs": [None, None, -1]},
    ],
)
def test_a_server_that_does_not_score_the_prompt_is_a_clear_error(endpoint, logprobs):
    endpoint.reply = lambda body: Response({"choices": [{"text": "x", "logprobs": logprobs}] * 4})
    with pytest.raises(UsageError, match="no logprobs for the prompts' own tokens"):
        score(endpoint, 20)
    assert len(endpoint.requests) == 1


def test_a_server_that_refuses_echo_is_a_clear_error(endpoint):
    endpoint.reply = lambda body: error(400, "Only no echo is supported")
    with pytest.raises(UsageError, match="rejects the setting likelihood"):
        score(endpoint, 20)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"api": "responses", "seed": 0}, "seed: the Responses API"),
        ({"api": "responses", "stop": "."}, "stop: the Responses API"),
        ({"api": "responses", "likelihood": True}, "likelihood: the Responses API"),
        ({"api": "completions", "extra_body": {"prompt": "x"}}, "cannot set 'prompt'"),
        ({"likelihood": True, "batch": True}, "batch: cannot be used with likelihood"),
        ({"likelihood": True, "extra_body": {"max_tokens": 5}}, "remove max_tokens"),
    ],
)
def test_what_an_api_cannot_honour_is_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        validated({"model": "m", **settings})
