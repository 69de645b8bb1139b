"""A key goes only where it is named, and a literal one is refused before it is stored or shown."""

import json
import random
import string
from pathlib import Path

import pytest

from bbq_assets import BBQ
from bbq_assets.api.naming import entry_from
from bbq_assets.errors import UsageError
from bbq_assets.models import cache_keys
from bbq_assets.models.cache import CachedModel, limited_endpoint
from bbq_assets.models.endpoint.target import Target
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import as_flag, validated
from bbq_assets.settings.secrets import holds_credential
from bbq_assets.store.home import Home
from bbq_assets.store.reply_log import ReplyLog
from bbq_assets_tests.support.endpoint import error

HOST = "http://127.0.0.1:9"
RANDOM = "Zq9aB3dE5fG7hJ1kL2mN4pQ6"
EXPORTED = "zq9-plain-words-only"
LITERALS = [
    ("extra_body", {"api_keys": ["zq9"]}),
    ("extra_body", {"hf_token": "zq9-0123456789"}),
    ("extra_body", {"nested": [{"anything": "sk-zq9abcdefghij"}]}),
    ("extra_body", {"note": "Bearer zq9abcdefghij ${TEAM}"}),
    ("extra_body", {"user": RANDOM}),
    ("extra_body", {"user": EXPORTED}),
    ("extra_body", {"callback": f"{HOST}/hook?token=zq9abcdefgh"}),
    ("extra_body", {"api_key:sk-zq9abcdefghij": None}),
    ("headers", ["X-Key=zq9hunter2"]),
    ("headers", ["X-Key=ZQ9A1B2C3D4E5F6A7B8C9D0E1F2A3B4C5D6"]),
    ("headers", ["sk-zq9abcdefghij=HOME"]),
    ("api_key_env", "hf_zq9abcdefgh"),
    ("api_key_env", RANDOM),
    ("api_key_env", "ZQ9PASS"),
    ("api_key_env", "AKIAZQ9FODNNEXAMPLE"),
    ("base_url", f"{HOST}/sk-zq9abcdefghij/v1"),
    ("base_url", f"{HOST}/{RANDOM}/v1"),
    ("base_url", f"{HOST}/{EXPORTED}/v1"),
    ("base_url", f"{HOST}/token/zq9abcdefghijklmnop/v1"),
    ("base_url", f"{HOST}/v1;key=zq9abcdefgh"),
    ("base_url", f"{HOST}/v1#zq9"),
    ("base_url", "http://127.0.0.1:zq9/v1"),
]


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path("home").rglob("*") if path.is_file()).lower()


@pytest.mark.parametrize(("setting", "value"), LITERALS)
def test_a_literal_is_refused_everywhere_and_is_neither_stored_nor_shown(bbq, monkeypatch, setting, value):
    monkeypatch.setenv("GATEWAY_TOKEN", EXPORTED)
    monkeypatch.setenv("LOGIN", "ZQ9PASS")
    typed = json.dumps(value) if isinstance(value, dict) else value[0] if isinstance(value, list) else value
    for_reader = {"reader": "r", "reader_settings": {setting: value}}
    said = [
        bbq("run", "m", as_flag(setting), typed, code=2),
        bbq("run", "m", "--reader", "r", "--reader-settings", json.dumps({setting: value}), code=2),
    ]
    for settings in ({setting: value}, for_reader):
        with pytest.raises(UsageError) as raised:
            BBQ().evaluate("m", **settings)
        Path("models.yaml").write_text(json.dumps({"models": {"entry": {"model": "m", **settings}}}))
        said += [raised.value, bbq("run", "entry", code=2)]
    assert all(setting in str(one) or as_flag(setting) in str(one) for one in said)
    assert "zq9" not in str(said).lower() and b"zq9" not in stored_bytes()


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": f"{HOST}/openai/deployments/sk-hynix-Gpt4oEu2PrdV3x1Ab7Qa9Z"},
        {"base_url": f"{HOST}/v1/0123456789abcdef0123456789abcdef/my-gateway/openai"},
        {"base_url": f"{HOST}/v2/3f2b8c1e-9d4a-4e6b-8f0a-1c2d3e4f5a6b/openai/v1"},
        {"base_url": f"{HOST}/models/meta-llama/Meta-Llama-3.1-405B-Instruct-FP8/v1"},
        {"base_url": f"{HOST}/v1/projects/123456789012/locations/us-central1/endpoints/openapi"},
        {"base_url": f"{HOST}/serving/Llama31InstructProduction2024EastUS2/task-runner-large/v1"},
        {"extra_body": {"eos_token": "end_of_turn", "prompt_cache_key": "audit-of-march", "max_tokens": 9}},
        {"extra_body": {"adapter": "my-org/Llama-3.1-8B-Instruct-Lora", "text": "a task-specific key"}},
        {
            "extra_body": {
                "api_key": "${KEY}",
                "auth": "Bearer ${KEY}",
                "proxy": "http://me:${PASS}@127.0.0.1",
            }
        },
        {
            "api_key_env": "AZURE_GPT4O_EASTUS2_PRODUCTION_API_KEY_2",
            "headers": ["X-Team=HUGGINGFACEHUB_TEAM"],
        },
        {"api_key_env": "exported_in_lower_case"},
    ],
)
def test_ordinary_values_are_not_mistaken_for_credentials(settings, monkeypatch):
    monkeypatch.setenv("exported_in_lower_case", "k")
    assert validated({"model": "m", **settings}).model_dump(include=set(settings)) == settings


def test_random_keys_are_known_without_a_prefix():
    draw = random.Random(0)
    keys = ["".join(draw.choices(string.ascii_letters + string.digits, k=32)) for _ in range(1000)]
    assert sum(map(holds_credential, keys)) >= 990


@pytest.mark.usefixtures("sample_data", "below_dagster")
@pytest.mark.parametrize("by_reference", [True, False])
def test_a_secret_part_of_a_path_comes_from_a_variable(bbq, endpoint, monkeypatch, by_reference):
    address = f"{endpoint.url.removesuffix('/v1')}/openai/deployments/"
    monkeypatch.setenv("GATEWAY_TOKEN", RANDOM)
    monkeypatch.setenv("OPENAI_BASE_URL", address + RANDOM)
    run = ["run", "m", "--limit", 1, *["--base-url", address + "${GATEWAY_TOKEN}"] * by_reference]
    endpoint.reply = lambda _: "A" if len(endpoint.requests) == 1 else error(401, f"No route {RANDOM}")
    said = bbq(*run, code=1)
    assert endpoint.paths[0] == f"/openai/deployments/{RANDOM}/chat/completions"
    assert "refused access" in said.err and RANDOM not in str(said) and b"zq9ab3" not in stored_bytes()


def test_replies_are_kept_when_a_literal_moves_into_a_variable(monkeypatch):
    def entry(secret):
        return Entry.model_construct(model="m", base_url=f"{HOST}/{secret}", extra_body={"hf_token": secret})

    paid_for = cache_keys.model_id(entry(RANDOM), f"{HOST}/{RANDOM}")
    with ReplyLog(Home(), paid_for, "base").writer() as append:
        append("key", {"text": "A"})
    monkeypatch.setenv("PART", RANDOM)
    assert CachedModel(Home(), entry("${PART}")).id == paid_for
    assert limited_endpoint(entry("${PART}")) == HOST + "/${PART}"
    monkeypatch.setenv("PART", "another-deployment")
    assert CachedModel(Home(), entry("${PART}")).id != paid_for


@pytest.mark.usefixtures("sample_data", "below_dagster")
def test_a_base_url_gets_only_the_key_that_is_named(bbq, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient")
    endpoint.reply = lambda _: "A" if "Authorization" in endpoint.headers[-1] else error(401, "Who?")
    run = ("run", "m", "--base-url", endpoint.url, "--limit", 1)
    assert "add --api-key-env NAME" in bbq(*run, code=1).err
    assert "ambient" not in str(endpoint.headers)
    bbq(*run, "--api-key-env", "OPENAI_API_KEY")
    assert endpoint.headers[-1]["Authorization"] == "Bearer ambient"


@pytest.mark.parametrize("more", [{}, {"api_version": "2024-10-21"}])
def test_a_base_url_from_python_or_for_a_reader_gets_no_key_that_is_not_named(monkeypatch, more):
    for name in ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(name, "ambient")
    address = {"base_url": f"{HOST}/own", **more}
    assert Target(BBQ(**address)._entry("m", {})).headers == {}
    reader = entry_from("m", {"reader": "r", "reader_settings": address}).reader_settings
    assert Target(Entry(**reader)).headers == {}
    assert Target(entry_from("m", {})).headers == {"authorization": "Bearer ambient"}


def test_a_variable_in_an_entrys_body_does_not_follow_it_to_another_address():
    gateway = Entry(model="m", base_url=f"{HOST}/gateway", extra_body={"hf_token": "${GATEWAY_TOKEN}"})
    moved = {"base_url": f"{HOST}/other"}
    with pytest.raises(UsageError, match=r"GATEWAY_TOKEN} to another address"):
        entry_from("m", moved, gateway)
    assert entry_from("m", moved | {"extra_body": {}}, gateway).extra_body == {}
