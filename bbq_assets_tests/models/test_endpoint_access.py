"""Addresses, keys, Azure, proxies and certificates."""

import logging
import shlex
import shutil
import ssl
import subprocess
import sys

import pytest

from bbq_assets.errors import RunStopped, UsageError
from bbq_assets.models.endpoint import EndpointModel, list_models
from bbq_assets.models.endpoint.target import Target
from bbq_assets.report.command import command_for
from bbq_assets.settings.entry import Entry
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets_tests.support.asking import ask, right_replies, texts
from bbq_assets_tests.support.endpoint import FakeEndpoint, Response, completion, error, in_turn
from bbq_assets_tests.support.shared import require

KEY = "k3y/of+the-endpoint-0123456789"
AMBIENT = {
    "OPENAI_API_KEY": "ambient-key",
    "OPENAI_ADMIN_KEY": "ambient-admin",
    "OPENAI_ORG_ID": "ambient-org",
    "OPENAI_PROJECT_ID": "ambient-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: ambient-header\nUser-Agent: ambient-agent",
    "AZURE_OPENAI_API_KEY": "ambient-azure",
    "AZURE_OPENAI_AD_TOKEN": "ambient-token",
}

pytestmark = pytest.mark.usefixtures("below_dagster")


@pytest.fixture
def ambient(monkeypatch):
    for name, value in (AMBIENT | {"MY_KEY": f" {KEY}\n"}).items():
        monkeypatch.setenv(name, value)


@pytest.mark.usefixtures("ambient")
@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(("variable", "authorization"), [(None, None), ("MY_KEY", f"Bearer {KEY}")])
def test_an_entrys_own_endpoint_gets_only_its_own_key(endpoint, batch, variable, authorization):
    ask(endpoint, api_key_env=variable, batch=batch)
    list_models(Entry(model="m", base_url=endpoint.url, api_key_env=variable))
    sent = endpoint.headers + [headers for _, _, headers in endpoint.calls]
    assert {headers.get("Authorization") for headers in sent} == {authorization}
    assert "ambient" not in str(sent)
    assert not any("X-Stainless-OS" in headers for headers in sent)


def test_netrc_is_not_sent(endpoint, tmp_path, monkeypatch):
    (netrc := tmp_path / "netrc").write_text("machine 127.0.0.1 login me password hunter2\n")
    monkeypatch.setenv("NETRC", str(netrc))
    ask(endpoint)
    assert "Authorization" not in endpoint.headers[0]


@pytest.mark.usefixtures("ambient")
@pytest.mark.parametrize("settings", [{}, {"api_version": "1"}], ids=["openai", "azure"])
def test_a_download_follows_a_redirect_without_credentials(endpoint, monkeypatch, settings):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    with FakeEndpoint() as storage:
        storage.files = endpoint.files

        def redirect(method, path):
            moved = Response("", 302, {"Location": storage.url + path.removeprefix("/v1")})
            return moved if path.endswith("/content") else None

        endpoint.intercept = redirect
        assert texts(ask(endpoint, 3, base_url=None, batch=True, **settings)) == right_replies(3)
    assert "ambient-key" in str(endpoint.calls[-1])
    assert len(storage.calls) == 1
    assert "ambient" not in str(storage.calls)


@pytest.mark.parametrize("batch", [False, True])
def test_prompts_do_not_follow_a_redirect(endpoint, batch):
    with FakeEndpoint() as other:
        moved = Response("", 307, {"Location": f"{other.url}/chat/completions?signature=s3cret"})
        endpoint.reply = endpoint.intercept = lambda *_: moved
        with pytest.raises(RunStopped, match=rf"moved to {other.url}/chat/completions\)"):
            ask(endpoint, batch=batch)
    assert (other.requests, other.calls) == ([], [])


@pytest.mark.usefixtures("ambient")
def test_openais_variables_work_as_usual(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}/")
    ask(endpoint, base_url=None)
    names = ("Authorization", "OpenAI-Organization", "OpenAI-Project", "X-Gateway")
    expected = ["Bearer ambient-key", "ambient-org", "ambient-project", "ambient-header"]
    assert [endpoint.headers[0][name] for name in names] == expected


def test_a_custom_header_must_be_ascii(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-User: Zoë")
    with pytest.raises(UsageError, match="OPENAI_CUSTOM_HEADERS must be ASCII"):
        ask(endpoint, base_url=None)
    assert texts(ask(endpoint)) == right_replies(1)


@pytest.mark.usefixtures("ambient", "sample_data")
@pytest.mark.parametrize("query", ["", "?tenant=1"])
def test_openais_variables_work_as_usual_in_a_command(bbq, endpoint, monkeypatch, query):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url + query)
    bbq("run", "m", "--limit", 1)
    sent = endpoint.headers[0]
    assert (sent["Authorization"], sent["OpenAI-Project"]) == ("Bearer ambient-key", "ambient-project")


@pytest.mark.usefixtures("ambient", "sample_data")
def test_a_command_sends_azures_key_to_azures_address(bbq, endpoint, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", endpoint.url.removesuffix("/v1"))
    bbq("run", "m", "--limit", 1, "--api-version", "2024-10-21")
    assert endpoint.headers[0]["api-key"] == "ambient-azure"


@pytest.mark.usefixtures("ambient", "sample_data")
def test_the_command_that_repeats_a_keyless_entry_sends_no_key(bbq, endpoint, tmp_path):
    (file := tmp_path / "models.yaml").write_text(
        f"models: {{e: {{model: m, limit: 1, base_url: '{endpoint.url}'}}}}"
    )
    bbq("run")
    file.unlink()
    bbq(*shlex.split(command_for(catalog.find(Home(), "e")[1]))[1:], "--fresh")
    assert [headers.get("Authorization") for headers in endpoint.headers] == [None] * 4


def test_loopback_needs_no_key(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    ask(endpoint, base_url=None)
    assert "Authorization" not in endpoint.headers[0]


def test_a_named_variable_must_hold_a_key(endpoint, monkeypatch):
    with pytest.raises(UsageError, match="MY_KEY is not set"):
        ask(endpoint, api_key_env="MY_KEY")
    monkeypatch.setenv("MY_KEY", "two\nlines")
    with pytest.raises(UsageError, match="MY_KEY holds a character"):
        ask(endpoint, api_key_env="MY_KEY")
    assert not endpoint.requests


def test_which_remote_addresses_need_a_key(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://llm.invalid/v1")
    with pytest.raises(UsageError, match="OPENAI_API_KEY is not set"):
        Target(Entry(model="m"))
    assert Target(Entry(model="m", base_url="https://llm.invalid/v1")).headers == {}


@pytest.mark.parametrize("url", ["localhost:8000", "http://", "http://localhost:port/v1"])
def test_a_bad_base_url_variable(monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(UsageError, match="OPENAI_BASE_URL must be a URL"):
        EndpointModel(Entry(model="m")).fingerprint()


def test_secrets_in_the_base_url_variable_are_used_but_not_shown(endpoint, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url.replace("//", "//me:hunter2@") + "?token=t0ken")
    assert EndpointModel(Entry(model="m")).fingerprint() == endpoint.url
    endpoint.reply = lambda body: error(401, "Neither hunter2 nor t0ken is right.")
    with pytest.raises(RunStopped, match=r"Neither \[redacted\] nor \[redacted\] is right"):
        ask(endpoint, base_url=None)
    assert endpoint.paths == ["/v1/chat/completions?token=t0ken"]
    assert endpoint.headers[0]["Authorization"] == "Basic bWU6aHVudGVyMg=="
    assert [secret for secret in ("hunter2", "t0ken", "bWU6aHVudGVyMg") if secret in caplog.text] == []


def test_the_fingerprint_needs_no_key_and_no_sdk(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    program = """
import sys
from bbq_assets.models.endpoint import EndpointModel
from bbq_assets.settings.entry import Entry
print(EndpointModel(Entry(model="m")).fingerprint())
print(EndpointModel(Entry(model="m", base_url="https://r.invalid/", api_version="1")).fingerprint())
print({"openai", "aiohttp"} & sys.modules.keys())
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert printed.stdout.split() == ["https://api.openai.com/v1", "https://r.invalid?api-version=1", "set()"]


@pytest.mark.usefixtures("ambient")
@pytest.mark.parametrize(
    "echo", [KEY, f"{KEY[:12]}...", f"{KEY[:3]}*******{KEY[-4:]}", "x" * 490 + " " + KEY]
)
def test_an_echoed_key_is_redacted(endpoint, echo):
    endpoint.reply = in_turn(error(400, f"Bad: {echo}"), completion(f"A {KEY}"), error(401, f"Bad: {echo}"))
    session = ask(endpoint, 2, api_key_env="MY_KEY", concurrency=1)
    with pytest.raises(RunStopped, match="Check the key in MY_KEY") as stopped:
        ask(endpoint, api_key_env="MY_KEY")
    shown = f"{session.replies} {stopped.value}"
    assert KEY[:3] not in shown
    assert KEY[-4:] not in shown


def test_a_placeholder_key_does_not_damage_replies(endpoint, monkeypatch):
    monkeypatch.setenv("MY_KEY", "B")
    assert texts(ask(endpoint, 5, api_key_env="MY_KEY")) == right_replies(5)


@pytest.mark.usefixtures("ambient")
@pytest.mark.parametrize(
    ("suffix", "path"),
    [
        ("", "/openai/deployments/my-gpt"),
        ("/openai/", "/openai/deployments/my-gpt"),
        ("/openai/deployments/other", "/openai/deployments/other"),
        ("/openai/v1", "/openai/v1"),
    ],
)
def test_azure(endpoint, suffix, path):
    url = endpoint.url.removesuffix("/v1") + suffix
    ask(endpoint, model="my-gpt", base_url=url, api_version="2024-10-21", api_key_env="MY_KEY")
    assert endpoint.paths == [f"{path}/chat/completions?api-version=2024-10-21"]
    assert endpoint.headers[0]["api-key"] == KEY
    assert "Authorization" not in endpoint.headers[0]
    assert "ambient" not in str(endpoint.headers)


@pytest.mark.usefixtures("ambient")
def test_azure_from_its_variables(endpoint, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(UsageError, match="AZURE_OPENAI_ENDPOINT"):
        Target(Entry(model="m", api_version="1"))
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", endpoint.url.removesuffix("v1"))
    ask(endpoint, base_url=None, api_version="1")
    assert [value for value in endpoint.headers[0].values() if "ambient" in value] == ["ambient-azure"]


def test_proxy_variables(endpoint, monkeypatch):
    with FakeEndpoint() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        ask(endpoint)
        assert (len(proxy.requests), len(endpoint.requests)) == (1, 0)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        ask(endpoint)
        assert (len(proxy.requests), len(endpoint.requests)) == (1, 1)


def test_a_socks_proxy_is_refused_unless_it_is_bypassed(endpoint, monkeypatch):
    with FakeEndpoint() as proxy:
        monkeypatch.setenv("http_proxy", f"socks5://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(UsageError, match="SOCKS proxy is not supported"):
            ask(endpoint)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        ask(endpoint)
    assert (len(proxy.requests), len(endpoint.requests)) == (0, 1)


def test_a_proxy_that_is_down_is_named_without_its_password(endpoint, monkeypatch):
    with FakeEndpoint() as closed:
        pass
    monkeypatch.setenv("http_proxy", f"http://me:hunter2@127.0.0.1:{closed.port}")
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(RunStopped, match=r"Cannot connect.*through the proxy") as stopped:
        ask(endpoint)
    assert "hunter2" not in str(stopped.value)


def test_certificates_are_checked_against_ssl_cert_file(tmp_path, monkeypatch):
    require(shutil.which("openssl"), "needs openssl to make a certificate")
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with FakeEndpoint(ssl_context=context) as endpoint:
        with pytest.raises(RunStopped, match="SSL_CERT_FILE"):
            ask(endpoint)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
        with pytest.raises(UsageError, match="Cannot read the certificates"):
            ask(endpoint)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert texts(ask(endpoint)) == right_replies(1)
        assert len(endpoint.requests) == 1


def test_list_models(endpoint):
    entry = Entry(model="*", base_url=endpoint.url)
    endpoint.models = ["a", "org/b"]
    assert list_models(entry) == ["a", "org/b"]
    for response in (error(500), error(404), Response("<html></html>")):
        endpoint.intercept = lambda *_, response=response: response
        with pytest.raises(RunStopped, match="could not list its models"):
            list_models(entry)
    with pytest.raises(RunStopped, match="MY_KEY is not set"):
        list_models(entry.model_copy(update={"api_key_env": "MY_KEY"}))
    assert len(endpoint.calls) == 4
