"""Headers and extra_body values from the environment, and secrets that an endpoint echoes."""

import json
from urllib.parse import quote

import pytest

from bbq_assets.errors import UsageError
from bbq_assets.models.endpoint import list_models
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import laid_over, validated
from bbq_assets.settings.secrets import credentials_in
from bbq_assets_tests.support.asking import ask
from bbq_assets_tests.support.endpoint import FakeEndpoint, Response, completion, error, in_turn

SECRET = "zq9/zq9+zq9-0123456789"
PLACES = {
    "key": {"api_key_env": "SECRET"},
    "header": {"headers": {"X-Gateway": "SECRET"}},
    "extra_body": {"extra_body": {"auth": [{"token": "Bearer ${SECRET}"}]}},
}
SPELLINGS = {
    "plain": SECRET,
    "escaped slash": SECRET.replace("/", "\\/"),
    "unicode escape": SECRET.replace("+", "\\u002B"),
    "escaped twice": SECRET.replace("/", "\\\\\\/"),
    "in a URL": quote(SECRET, safe=""),
}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)


@pytest.mark.parametrize("settings", PLACES.values(), ids=PLACES)
def test_an_echoed_secret_is_redacted_however_json_spells_it(endpoint, settings):
    echo = completion("A ECHO", reasoning="ECHO").body | {"model": "ECHO"}
    shapes = [(echo, 200), (error(400, "Bad ECHO").body, 400), ({"error": "ECHO"}, 200)]
    spellings = [*SPELLINGS.values(), "".join(f"\\u{ord(one):04x}" for one in SECRET)]
    script = [
        Response(json.dumps(body).replace("ECHO", one), status)
        for one in spellings
        for body, status in shapes
    ]
    endpoint.reply = in_turn(*script)
    session = ask(endpoint, len(script), max_retries=0, concurrency=1, **settings)
    assert "zq9" not in str(session.replies)
    assert all("[redacted]" in str(reply) for reply in session.replies.values())


def test_a_secret_echoed_in_a_batch_or_a_listing_is_redacted(endpoint):
    def escaping(method, path):
        if path.endswith("/content"):
            return Response(endpoint.files[path.split("/")[-2]].replace(b"/", b"\\/"))
        return Response(f'[{{"id": "{SPELLINGS["escaped slash"]}"}}]') if path.endswith("/models") else None

    endpoint.reply, endpoint.intercept = lambda body: f"A {SECRET}", escaping
    assert ask(endpoint, batch=True, api_key_env="SECRET").replies["p0"]["text"] == "A [redacted]"
    assert list_models(Entry(model="*", base_url=endpoint.url, api_key_env="SECRET")) == ["[redacted]"]


def test_a_header_goes_with_every_call_but_to_no_other_server(endpoint):
    with FakeEndpoint() as storage:
        storage.files = endpoint.files
        endpoint.intercept = lambda method, path: (
            Response("", 302, {"Location": storage.url + path.removeprefix("/v1")})
            if "content" in path
            else None
        )
        assert ask(endpoint, batch=True, **PLACES["header"]).statuses == {"replied": 1}
    assert {headers["X-Gateway"] for _, _, headers in endpoint.calls} == {SECRET}
    assert ["X-Gateway" in headers for _, _, headers in storage.calls] == [False]


def test_a_header_does_not_follow_an_entry_to_another_address():
    inherited = {"base_url": "http://127.0.0.1:9/v1", "headers": ["X-Gateway=SECRET"]}
    assert "headers" in laid_over(inherited, {"limit": 4})
    assert "headers" not in laid_over(inherited, {"base_url": "http://127.0.0.1:9/other"})


@pytest.mark.parametrize("place", ["header", "extra_body"])
def test_an_unset_variable_is_an_error_before_any_request(endpoint, monkeypatch, place):
    monkeypatch.delenv("SECRET")
    with pytest.raises(UsageError, match="SECRET is not set"):
        ask(endpoint, **PLACES[place])
    assert not endpoint.requests


def test_a_headers_value_is_one_line(endpoint, monkeypatch):
    monkeypatch.setenv("SECRET", "one\r\nX-Other: two")
    with pytest.raises(UsageError, match="one line of ASCII"):
        ask(endpoint, **PLACES["header"])
    assert not endpoint.requests


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ("X-Key", "NAME=VARIABLE"),
        (f"X-Key: {SECRET}", "NAME=VARIABLE"),
        ({"X-Key": SECRET}, "NAME=VARIABLE"),
        (["X-Key=gsk_zq9zq9zq9zq9zq9zq9zq9zq9zq9zq9"], "NAME=VARIABLE"),
        (["X-Key=A", "x-key=B"], "twice"),
        (["Content-Length=A"], "cannot set"),
    ],
)
def test_a_bad_header_is_refused_without_being_shown(headers, message):
    with pytest.raises(UsageError, match=message) as refused:
        validated({"model": "m", "headers": headers})
    assert "zq9" not in str(refused.value)


def test_what_looks_like_a_credential():
    secret = {
        "hf_token": "0123456789abcdef",
        "anything": "hf_abcdefghijkl",
        "list": ["Bearer abcdefghijkl"],
        "random": "Zq9aB3dE5fG7hJ1kL2mN4pQ6",
        "proxy": "http://me:hunter2@127.0.0.1",
    }
    harmless = {
        "eos_token": "<|endoftext|>",
        "max_tokens": 9,
        "prompt_cache_key": "audit-of-march",
        "adapter": "my-org/Llama-3.1-8B-Instruct-Lora",
        "named": {"hf_token": "${HF_TOKEN}"},
        "text": "a task-specific key",
    }
    assert credentials_in({"nested": secret | harmless}) == [*map(repr, secret)]


@pytest.mark.usefixtures("sample_data", "below_dagster")
def test_only_the_names_of_variables_are_stored(bbq, endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("TEAM", "audit")
    run = ("run", "m", "--base-url", endpoint.url, "--limit", 1, "--extra-body", '{"api_key": "${SECRET}"}')
    first = bbq(*run, "--header", "X-Gateway=SECRET", "--header", "X-Team=TEAM")
    assert (endpoint.requests[0]["api_key"], endpoint.headers[0]["X-Gateway"]) == (SECRET, SECRET)
    assert endpoint.headers[0]["X-Team"] == "audit"
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert any(b"${SECRET}" in content for content in stored)
    assert not any(SECRET.encode() in content for content in stored)
    assert "zq9" not in str(first) + str(bbq.sql("select * from answers")) and "credential" not in first.err

    monkeypatch.setenv("SECRET", "another")
    bbq(*run)
    assert len(endpoint.requests) == 2
