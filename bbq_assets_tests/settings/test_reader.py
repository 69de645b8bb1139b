"""Who the reader is, and where its requests and its key go."""

import json
from pathlib import Path

import pytest

from bbq_assets.api.naming import entry_from
from bbq_assets.errors import UsageError
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.planning import plan_for, with_reader

OURS, THEIRS = "http://127.0.0.1:9/ours", "http://127.0.0.1:9/theirs"
JUDGE = {"model": "big", "base_url": THEIRS, "api_key_env": "JUDGE_KEY", "max_requests": 5}


def write(**models):
    Path("models.yaml").write_text(json.dumps({"models": models}))


def reader_of(entry):
    plan = plan_for(Named(name="m", entry=entry))
    return with_reader(Home(), plan, read_models_file()).reader.model_dump(exclude_defaults=True)


def test_a_reader_inherits_nothing_and_keeps_the_default_address_of_its_first_run(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", THEIRS)
    write(judge={"model": "r"})
    entries = [
        entry_from("m", {"api_key_env": "OUR_KEY", "max_requests": 1, "reader": one})
        for one in ("r", "judge")
    ]
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert [*map(reader_of, entries)] == [{"model": "r", "base_url": THEIRS}] * 2


@pytest.mark.parametrize("reader", ["gpt-4o", "judge"])
@pytest.mark.parametrize("address", [{"base_url": OURS}, {"api_version": "2024-10-21"}])
def test_a_model_at_its_own_address_is_not_read_at_the_default_one(reader, address):
    write(judge={"model": "big"}, m={"model": "m", "reader": reader, **address})
    with pytest.raises(UsageError, match="needs one too"):
        entry_from("x", {"reader": reader, **address})
    with pytest.raises(UsageError, match="needs one too"):
        reader_of(read_models_file().entries["m"])
    own = entry_from("x", {"reader": reader, "reader_settings": {"base_url": THEIRS}, **address})
    assert reader_of(own)["base_url"] == THEIRS
    assert reader_of(entry_from("x", {"reader": "baseline:first", **address})) == {"model": "baseline:first"}


@pytest.mark.usefixtures("sample_data", "below_dagster")
def test_a_reader_with_no_address_is_refused_before_any_request(bbq, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    write(entry={"model": "m", "base_url": endpoint.url, "reader": "r"})
    for model in (["m", "--base-url", endpoint.url, "--reader", "r"], ["entry"]):
        assert "--reader-settings" in bbq("run", *model, code=2).err
    assert endpoint.requests == []


def test_an_entry_gives_its_model_and_budget_but_not_its_prompt():
    write(judge=JUDGE | {"shots": 3, "limit": 2}, m={"model": "m", "reader": "judge"})
    by_flag = entry_from("m", {"reader": "judge"})
    assert reader_of(read_models_file().entries["m"]) == JUDGE
    write()
    assert reader_of(by_flag) == JUDGE


def test_a_key_does_not_follow_to_another_address_or_another_reader(monkeypatch):
    write(judge=JUDGE)
    moved = entry_from("m", {"reader": "judge", "reader_settings": {"base_url": OURS}})
    assert reader_of(moved) == {"model": "big", "base_url": OURS, "max_requests": 5}
    base = entry_from("m", {"reader": "judge"})
    assert reader_of(entry_from("m", {"reader": "baseline:first"}, base)) == {"model": "baseline:first"}


def test_flags_keep_an_entrys_reader_as_it_is_written(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    write(m={"model": "m", "reader": "r", "reader_settings": {"base_url": THEIRS}})
    base = read_models_file().entries["m"]
    assert reader_of(entry_from("m", {"reader": "r"}, base)) == {"model": "r", "base_url": THEIRS}
    capped = entry_from("m", {"reader_settings": {"max_requests": 1}}, base)
    assert reader_of(capped) == {"model": "r", "base_url": THEIRS, "max_requests": 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prompt": "open"}, "need a reader"),
        ({"reader": "baseline:oracle"}, "needs the right answers"),
        ({"reader": "predictions:x"}, "cannot be asked"),
        ({"reader": "broken"}, "entry 'broken'"),
        ({"reader": "many"}, "several models"),
        ({"reader_settings": {"timeout": 1}}, "needs reader"),
        ({"reader": "r", "reader_settings": {"max_cost": 1}}, "the reader's max_cost: needs input_price"),
        ({"reader": "r", "reader_settings": {"api_key": "sk-secret"}}, "cannot set 'api_key'"),
        ({"reader": "r", "reader_settings": {"api_key_env": "sk-secret"}}, "not the key"),
        (
            {"reader": "r", "reader_settings": {"base_url": "http://u:sk-secret@127.0.0.1:9"}},
            "no credentials",
        ),
        ({"overrides": "absent.csv"}, "absent.csv"),
    ],
)
def test_an_unusable_reader_is_refused_before_any_request(settings, message):
    write(broken={"model": "x", "limit": 0}, many={"model": "*", "discover": True})
    with pytest.raises(UsageError, match=message) as raised:
        reader_of(entry_from("m", settings))
    assert "sk-secret" not in str(raised.value)
