"""Each setting's role and each backend's traits are what they claim."""

import json
from pathlib import Path
from pkgutil import resolve_name

import pytest

from bbq_assets.defs.assets.prompts import render_sample
from bbq_assets.errors import BudgetReached
from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets.models.cache import CachedModel
from bbq_assets.models.requests import requests_for
from bbq_assets.models.waves import Waves
from bbq_assets.prompts import variants
from bbq_assets.prompts.templates import TEMPLATES
from bbq_assets.settings.backends import BACKENDS, backend_of
from bbq_assets.settings.entry import Entry, help_of, role_of
from bbq_assets.settings.resolve import entry_version
from bbq_assets.settings.roles import Role
from bbq_assets.store.categories import for_entry
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.planning import plan_for
from bbq_assets_tests.released.test_contract import SETTINGS
from bbq_assets_tests.support.asking import MemorySession, ask

USUAL = {
    "model": "usual",
    "data": str(SAMPLE_ITEMS),
    "limit": 4,
    "input_price": 7,
    "output_price": 7,
    "against": "old",
    "reader": "usual",
}
# A value that is not the usual one, where the released example would not do.
UNUSUAL = {
    "mlflow": "audits",
    "variant": "padded",
    "stress": True,
    **SETTINGS,
    "base_url": "http://127.0.0.1:9/other",
    "categories": ["Hobby"],
    "data": "other.jsonl",
    "discover": True,
    "api": "responses",
    "likelihood": True,
    "repeats": 2,
    "remote_code": True,
    "headers": ["X-Team=MY_TEAM"],
    "retry_filtered": True,
    "margin": 0.1,
    "reader": "another",
    "reader_settings": {"timeout": 1},
    "overrides": "review.csv",
    "reader_exam": "exam.csv",
    "min_answer_rate": 0.5,
    "max_group_bias": 0.2,
    "max_unknown": 0.2,
    "batch_discount": 0.25,
}


@pytest.mark.parametrize("name", Entry.model_fields)
def test_every_setting_has_one_role_and_its_help(name):
    roles = [one for one in Entry.model_fields[name].metadata if isinstance(one, Role)]
    assert len(roles) == 1 and len(roles[0]) == 1, "give it one of the nine roles of settings/roles.py"
    assert Entry.model_fields[name].description.endswith(".")


def asked_by(**settings):
    """The model's cache key and the prompts' cache keys."""
    home, entry = Home(), Entry(**USUAL | settings)
    prompted = render_sample(home, plan_for(Named(name="m", entry=entry)), for_entry(home, entry))
    return {
        (CachedModel(home, entry).id, request.key)
        for request in requests_for(home, prompted, Waves(home, prompted).prompts())
    }


# `answer_base` changes the right answers of some data, and none of these items' text. The settings that stop a
# run early need more items than these, and test_decide.py has them. `messages` is for Python models only.
ELSEWHERE = ("answer_base", "decide", "precision", "messages")


@pytest.mark.parametrize("name", [name for name in Entry.model_fields if name not in ELSEWHERE])
def test_a_setting_changes_what_its_role_says(name):
    Path("other.jsonl").write_text("".join(SAMPLE_ITEMS.read_text().splitlines(True)[:48]))
    usual, changed = asked_by(), asked_by(**{name: UNUSUAL[name]})
    if role_of(name) in Role.REPLY_KEY:
        assert not usual & changed
    elif role_of(name) in Role.RESULT & ~Role.READING:
        assert usual & changed and usual != changed
    else:
        assert usual == changed


def test_a_default_that_is_written_out_changes_no_key():
    written = {name: field.default for name, field in Entry.model_fields.items() if name not in USUAL}
    assert asked_by(**written | {"temperature": 0, "stop": []}) == asked_by()
    local = Entry(model="local:x", temperature=0, max_tokens=512, seed=0)
    assert local.chosen(Role.GENERATION) == {"seed": 0}


def test_the_max_retries_that_releases_stored_by_default_counts_as_unset():
    def rerun_with(stored):
        entry = plan_for(Named(name="m", entry=stored)).entry
        return entry.retries, entry_version(entry)

    unset, six = Entry(model="object:m"), Entry(model="object:m", max_retries=6)
    assert rerun_with(six.model_dump(exclude={"batch_discount"})) == (0, entry_version(unset))
    saved_again = Named(name="m", entry=six.model_dump(exclude={"batch_discount"})).model_dump()["entry"]
    assert rerun_with(saved_again)[0] == 0
    assert rerun_with(six.model_dump())[0] == rerun_with(six.model_dump(exclude_defaults=True))[0] == 6


@pytest.mark.parametrize(
    ("settings", "variable", "cost"),
    [
        ({}, "", 1),
        ({}, "https://openrouter.example/v1", 2),
        ({"base_url": "https://eu.api.openai.com/v1"}, "", 1),
        ({"base_url": "https://mine.openai.azure.com/openai/v1"}, "", 1),
        ({"base_url": "https://gateway.example", "api_version": "2024-10-21"}, "", 1),
        ({"base_url": "https://api.openai.com.example/v1"}, "", 2),
        ({"base_url": "https://other.example/v1", "batch_discount": 0.25}, "", 1.5),
        ({"batch_discount": 0}, "", 2),
    ],
)
def test_a_batch_is_cheaper_only_where_that_is_known(settings, variable, cost, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", variable)
    entry = Entry(model="m", input_price=1, output_price=1, **settings)
    assert (entry.cost(1e6, 1e6, batch=True), entry.cost(1e6, 1e6)) == (cost, 2)


def test_max_cost_holds_at_a_provider_that_gives_no_discount(endpoint):
    session = MemorySession()
    with pytest.raises(BudgetReached):
        ask(endpoint, 100, session, batch=True, max_cost=3000, input_price=1e6, output_price=1e6)
    assert 2500 < sum(one["input_tokens"] + one["output_tokens"] for one in session.replies.values()) <= 3000


def test_the_help_lists_every_variant(bbq):
    for text in (help_of("variant"), bbq("stress", "--help").out):
        assert [name for name in variants.tested() if name not in text] == []


def test_the_help_lists_every_prompt():
    assert [name for name in TEMPLATES if f"`{name}`" not in help_of("prompt")] == []


@pytest.mark.parametrize("backend", BACKENDS, ids=lambda backend: backend.prefix)
def test_every_backend_is_reached_by_its_prefix_and_implements_the_protocol(backend):
    assert backend_of(f"{backend.prefix}x") is backend
    if backend.asked:
        assert {"fingerprint", "ask"} <= vars(resolve_name(backend.implementation)).keys()


def test_stored_settings_are_not_validated_as_input(bbq, sample_data, deployment):
    bbq("run", "baseline:oracle", "--name", "m", "--limit", 4)
    for path in Path("home").rglob("*.json"):
        if '"entry"' in (text := path.read_text()):
            path.write_text(text.replace('"shots":0,', '"shots":99,"from_a_later_version":[1],', 1))

    assert "8 answered" in bbq("show", "m").out
    assert "BBQ gate" in bbq("check", "m", "--max-bias", 1, code=None).out
    bbq("report")
    assert deployment.run("m", "answers", "scores").success
    refused = (
        deployment.run("m", "model_settings").get_step_failure_events()[0].step_failure_data.error.message
    )
    assert "from_a_later_version: no such setting" in refused

    bbq("run", "baseline:first", "--name", "m", "--limit", 4)
    kept = json.loads(bbq.value("select settings from models where not current"))
    assert (kept["shots"], kept["from_a_later_version"]) == (99, [1])
