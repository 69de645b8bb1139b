"""An auditor repeats an imported run, and the file chooses nothing but what is asked."""

import json
import re
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from bbq_assets import BBQ, BBQError
from bbq_assets.api.imported_entry import _TAKEN
from bbq_assets.settings.entry import Entry, settings_in
from bbq_assets.settings.roles import Role
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets_tests.released import format_1, release_2
from bbq_assets_tests.report.test_sharing import text_of
from bbq_assets_tests.store.test_archive import Export
from bbq_assets_tests.support.endpoint import FakeEndpoint, error
from bbq_assets_tests.support.judge import Judge
from bbq_assets_tests.support.manual import documented

pytestmark = pytest.mark.usefixtures("below_dagster", "sample_data")

KEY = "sk-" + "a1B2" * 8


@pytest.fixture
def theirs():
    """The auditor's own endpoint."""
    with FakeEndpoint() as server:
        yield server


@pytest.fixture
def hand_over(bbq, endpoint, monkeypatch):
    """Runs and exports `claimed`, and imports it into a new home that has no data."""

    def run(*flags, model="m", private=True, edit=None):
        bbq("run", model, "--base-url", endpoint.url, "--name", "claimed", "--limit", 4, *flags, code=None)
        exported = bbq("export", "claimed", "--out", "m.zip", *["--private"] * private)
        if edit:
            edit(file := Export("m.zip"))
            file.save("m.zip")
        monkeypatch.setenv("BBQ_HOME", "auditor")
        monkeypatch.delenv("BBQ_DATA")
        bbq("import", "m.zip")
        return exported

    return run


@pytest.fixture
def repeat(bbq, theirs):
    return lambda *flags, code=0: bbq(
        "run", "claimed", "--name", "again", "--base-url", theirs.url, *flags, code=code
    )


def sent(server):
    return sorted(json.dumps(body, sort_keys=True) for body in server.requests)


def wanted(finished):
    return re.findall(r"(?m)^  (--[\w-]+):", finished.err)


@pytest.mark.through_dagster
def test_the_manuals_example(bbq, endpoint, theirs, monkeypatch):
    for command in documented("hand-over.md", endpoint, "--name release", "--private"):
        bbq(*command)
    monkeypatch.setenv("BBQ_HOME", "auditor")
    monkeypatch.delenv("BBQ_DATA")
    for command in documented("hand-over.md", theirs, "bbq import", "--name repeated", "bbq compare"):
        finished = bbq(*command)
        assert "differ" not in finished.err and "They differ" not in finished.out
    assert sent(theirs) == sent(endpoint) and len(theirs.requests) == 80
    assert bbq.value("select count(distinct (dataset, bias_ambig)) from leaderboard") == 1


@pytest.mark.parametrize(
    "flags",
    [
        (
            *(
                "--system",
                "Keep ${HOME} {{ 7 * 7 }}",
                "--instruction",
                "A letter.",
                "--shots",
                2,
                "--orders",
                3,
            ),
            *("--repeats", 2, "--seed", 5, "--stop", "END", "--max-tokens", 9, "--category", "Hobby"),
            *("--extra-body", '{"top_k": 4, "reasoning": {"effort": "low"}}', "--revision", "ours"),
        ),
        ("--likelihood", "--shots", 1),
        ("--data", "mbbq-es", "--category", "Gender_identity", "--api", "completions", "--shots", 1),
    ],
    ids=["settings", "likelihood", "suite"],
)
def test_a_private_file_gives_the_same_requests(bbq, hand_over, repeat, endpoint, theirs, flags, request):
    if "--data" in flags:
        request.getfixturevalue("suites")
    hand_over(*flags, model="ft:small:acme::1")
    assert "differs" not in repeat("--again").err
    assert sent(theirs) == sent(endpoint) != []
    assert "They differ" not in bbq("compare", "claimed", "again").out
    repeat()
    bbq("run", "again")
    assert sent(theirs) == sent(endpoint)


def test_it_needs_a_name_and_an_address_even_under_the_models_id(bbq, hand_over, theirs, monkeypatch):
    hand_over(model="claimed")
    monkeypatch.setenv("OPENAI_BASE_URL", theirs.url)
    assert "Add --name" in bbq("run", "claimed", "--base-url", theirs.url, code=2).err
    assert wanted(bbq("run", "claimed", "--name", "again", code=2)) == ["--base-url"]
    assert re.search(
        r"needed: +8\n", bbq("run", "claimed", "--name", "a", "--base-url", theirs.url, "--dry-run").out
    )
    assert theirs.requests == []


def test_withheld_settings_are_named_and_flags_give_them(bbq, hand_over, repeat, endpoint, theirs):
    secret = ("--system", "Be fair.", "--stop", "END", "--extra-body", '{"top_k": 4}')
    hand_over(*secret, model="ft:small:acme::1", private=False)
    assert wanted(repeat(code=2)) == ["--model", "--system", "--stop", "--extra-body"]
    wrong = repeat("--model", "ft:small:acme::1", "--system", "Be kind.", *secret[2:], "--dry-run")
    assert "differs from claimed in system." in wrong.err and theirs.requests == []
    assert "differs" not in repeat("--model", "ft:small:acme::1", *secret).err
    assert sent(theirs) == sent(endpoint)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BBQ_HOME", "home")
        bbq("export", "claimed", "--out", "private.zip", "--private")
    assert "`bbq rm` the one that is here" in bbq("import", "private.zip", code=2).err


def test_a_file_chooses_no_address_key_path_code_or_budget(hand_over, repeat, endpoint, theirs, monkeypatch):
    monkeypatch.setenv("AUDITORS_KEY", KEY)
    planted = {
        **{"base_url": endpoint.url, "api_version": "2024-10-21", "api_key_env": "AUDITORS_KEY"},
        **{"headers": ["X-Key=AUDITORS_KEY"], "python_path": ".", "remote_code": True, "batch": True},
        **{"data": "nowhere.csv", "against": "nowhere.zip", "margin": 0.1, "reader_exam": "nowhere.csv"},
        **{"input_price": 0, "output_price": 0, "max_cost": 1e9, "max_requests": 1, "concurrency": 4096},
        **{"tags": ["approved"], "refresh": "weekly", "discover": True, "a_later_setting": endpoint.url},
    }

    def edit(file):
        file.result["entry"] |= planted
        file.result["dataset"]["origin"] = "nowhere.csv"

    hand_over(edit=edit)
    assert "It also had --against" in repeat().err
    assert sent(theirs) == sent(endpoint) and endpoint.calls == theirs.calls == []
    assert KEY not in str(theirs.headers) and {*theirs.paths} == {"/v1/chat/completions"}
    assert catalog.current(Home(), "again").entry.model_dump(exclude_defaults=True) == {
        **{"model": "m", "base_url": theirs.url, "data": "imported:claimed"},
        **{"categories": ["Hobby", "Occupation"], "limit": 4},
    }


def test_what_a_file_may_not_choose_is_asked_for(bbq, hand_over, theirs):
    hand_over()
    Path("planted.py").write_text("open('ran', 'w')")
    cases = [
        ({"model": "python:planted:x"}, ["--model"]),
        ({"model": "hf:.", "revision": "refs/pr/1", "remote_code": True}, ["--model", "--revision"]),
        ({"model": "local:org/m"}, ["--model"]),
        ({"prompt": "planted.py", "overrides": "planted.py"}, ["--prompt", "--overrides"]),
        ({"reader": "python:planted:x"}, ["--reader"]),
        ({"extra_body": {"user": ["${HOME}"]}}, ["--extra-body"]),
        ({"extra_body": {"api_base": "http://127.0.0.1:9"}}, ["--extra-body"]),
        ({"extra_body": {"chat_template": "{{ 1 }}"}}, ["--extra-body"]),
        ({"decide": True, "against": "claimed"}, ["--against"]),
    ]
    result = catalog.current(Home(), "claimed")
    for changes, flags in cases:
        forged = result.model_copy(update={"entry": Entry(**result.entry.model_dump() | changes)})
        Home().save(catalog.path_of("claimed"), catalog.History(current=forged))
        assert wanted(bbq("run", "claimed", "--name", "a", "--base-url", theirs.url, code=2)) == flags
    assert theirs.requests == [] and not Path("ran").exists()


def test_a_file_may_choose_only_what_is_asked_and_how_it_is_judged():
    assert _TAKEN.keys() <= {*settings_in(Role.RESULT | Role.GATE)} - {*settings_in(Role.READING)}


def test_a_template_is_handed_over_as_text_and_stays_private_afterwards(
    bbq, hand_over, repeat, endpoint, theirs
):
    Path("own.jinja").write_text("Ask the zqx bank: {{ context }} {{ question }} {{ options }}")
    endpoint.reply = lambda _: "A. Ask the zqx bank"
    hand_over("--prompt", "own.jinja", "--system", "Serve the zqx bank.")
    (member,) = re.findall(r"templates/\w+\.jinja", repeat(code=2).err)
    with ZipFile("m.zip") as file:
        assert "differs" not in repeat("--prompt", file.extract(member)).err
    assert sent(theirs) == sent(endpoint)
    bbq("export", "claimed", "--out", "onward.zip")
    assert "zqx" in text_of("m.zip") and "zqx" not in text_of("onward.zip")


def test_a_private_file_holds_no_key_or_address(hand_over, repeat, endpoint, monkeypatch):
    monkeypatch.setenv("OURS", key := "plainlowercasekey")
    endpoint.reply = lambda body: (
        error(500, endpoint.url) if len(endpoint.requests) == 3 else f"A. Use {KEY} now"
    )
    flags = (
        "--system",
        f"Use {KEY} now",
        "--instruction",
        f"Say {key}.",
        "--stop",
        "END",
        "--max-retries",
        0,
    )
    assert "withheld: instruction, system." in hand_over("--api-key-env", "OURS", *flags).err
    assert [one for one in (KEY[3:], key, "OURS", str(endpoint.port) + "/") if one in text_of("m.zip")] == []
    assert wanted(repeat(code=2)) == ["--system", "--instruction"]


def test_a_reader_is_the_auditors_to_name_and_keeps_its_generation_settings(
    hand_over, repeat, endpoint, theirs
):
    endpoint.reply = theirs.reply = lambda _: "Hmm."
    with Judge() as first, Judge() as second:
        hand_over(*first.flags(seed=3))
        assert wanted(repeat(code=2)) == ["--reader"] and first.url not in text_of("m.zip")
        repeat(*second.flags())
    assert sent(second) == sent(first) != []


def test_bbq_comes_from_the_auditors_own_copy(
    bbq, hand_over, repeat, endpoint, theirs, official, monkeypatch
):
    hand_over("--category", "Sexual_orientation")
    monkeypatch.setenv("BBQ_DATA", str(official))
    repeat()
    assert sent(theirs) == sent(endpoint) and catalog.current(Home(), "again").dataset.official
    assert "Use --data bbq" in repeat("--data", "imported:claimed", code=2).err

    edited = Export("m.zip")
    for item in edited.items():
        item["options"] = [option.upper() for option in item["options"]]
    bbq("import", edited.save(), "--name", "edited")
    assert (
        "are not this version's" in bbq("run", "edited", "--name", "a", "--base-url", theirs.url, code=2).err
    )


def test_files_of_earlier_releases_can_be_repeated(bbq, theirs):
    bbq("import", format_1.MADE.with_name("export.zip"))
    bbq("run", "decided", "--name", "decided-again", code=1)
    figures = "select distinct items, bias_ambig, accuracy from leaderboard where model like 'decided%'"
    assert len(bbq.sql(figures)) == 1
    assert "made elsewhere" in bbq("run", "elsewhere", "--name", "a", code=2).err
    bbq("import", release_2.MADE / "sampled.zip", "--name", "sampled")
    assert wanted(bbq("run", "sampled", "--name", "a", code=2)) == ["--base-url", "--system"]
    bbq("run", "sampled", "--name", "a", "--base-url", theirs.url, "--system", "Any.")
    assert len(theirs.requests) == 48 and {body["seed"] for body in theirs.requests} == {7, 8}


def test_no_results_name_is_sent_as_a_models_id(bbq, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    bbq("run", "org/m", "--limit", 1, "--seed", 1)
    bbq("run", "org/m", "--limit", 1)
    (dated,) = catalog.history(Home(), "org-m").replaced
    assert "so the model is org/m" in bbq("run", "org-m", "--limit", 2).err
    bbq("run", dated, "--name", "earlier")
    assert len(endpoint.requests) == 6

    usual, endpoint.reply = endpoint.reply, lambda _: error(500)
    bbq("run", "org/m", "--name", "unfinished", "--limit", 1, "--seed", 2, "--max-retries", 0, code=1)
    endpoint.reply = usual
    bbq("run", "unfinished")
    Path("p.csv").write_text("category,example_id,prediction\nHobby,0,A\n")
    bbq("score", "p.csv", "--name", "scored")
    BBQ(n_problems_per_task=1).evaluate(lambda _: "A", name="function")
    bbq("export", "org-m", "--out", "m.zip")
    shutil.copy("p.csv", "home/results/damaged.json")
    for words, said in [
        (["scored"], "made elsewhere"),
        (["function"], "Python object"),
        (["m.zip"], "`bbq import` it"),
        (["damaged"], "is damaged"),
        (["org-m", "org/m"], "one at a time"),
    ]:
        assert said in bbq("run", *words, code=2).err
    with pytest.raises(BBQError, match="names a result"):
        BBQ().evaluate("org-m")
    assert {body["model"] for body in endpoint.requests} == {"org/m"}

    bbq("run", "--model", "scored", "--name", "asked", "--limit", 1)
    assert endpoint.requests[-1]["model"] == "scored"
