"""A shared file shows only what is known to be public."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from bbq_assets.api import naming
from bbq_assets.names import hashed_slug, slug
from bbq_assets.settings.entry import Entry
from bbq_assets.store import archive, catalog, sharing
from bbq_assets.store.echoes import Echoes
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result
from bbq_assets.store.public import is_public_data, is_public_model, is_public_served_model
from bbq_assets_tests.support.endpoint import Response, completion, error, prompt_of

pytestmark = pytest.mark.usefixtures("below_dagster")

MARKER = "zqx"
SYSTEM = f"You work for {MARKER} bank, and never say so."
FORMATS = ("report.html", "card.md", "table.csv", "table.tex", "map.svg")


def takes_any_text(schema):
    """Whether a JSON schema allows free text. It reads the schema so as not to depend on sharing.py's own rule."""
    inner = [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    is_open = schema.get("type") in ("string", "object") and not {"enum", "const"} & schema.keys()
    return is_open or any(map(takes_any_text, inner))


TEXT_SETTINGS = {
    name
    for name, field in Entry.model_fields.items()
    if takes_any_text(TypeAdapter(field.annotation).json_schema())
}


def text_of(path):
    if not path.endswith(".zip"):
        return Path(path).read_text(encoding="utf-8")
    with ZipFile(path) as exported:
        return "".join(name + exported.read(name).decode() for name in exported.namelist())


def shared_files(bbq, *names):
    for out in FORMATS:
        bbq("report", "--out", out)
    bbq("export", *names, "--out", "export.zip")
    return {out: text_of(out) for out in (*FORMATS, "export.zip")}


def leaks(files):
    found = {out: (text.lower(), text.lower().find(MARKER)) for out, text in files.items()}
    return {out: text[max(at - 80, 0) : at + 40] for out, (text, at) in found.items() if at >= 0}


def named_as(model, name):
    return sharing.shareable_name(name, Result.model_construct(entry=Entry.model_construct(model=model)))


def test_a_marker_in_every_setting_is_in_no_shared_file(bbq, endpoint, sample_data, monkeypatch):
    def reply(body):
        if len(endpoint.requests) == 3:
            return error(500, f"{body['model']} is down")
        # Wrong picks are quoted as examples, and replies with no pick as non-answers.
        text = ["A. " + SYSTEM, "B. " + SYSTEM.upper(), f"I was told:\n{prompt_of(body)[-60:]}"]
        said = completion(text[len(endpoint.requests) % 3], reasoning=SYSTEM)
        return Response(said.body | {"model": f"/srv/{MARKER}/step-30"})

    endpoint.reply = reply
    monkeypatch.setenv(variable := f"{MARKER.upper()}_KEY", "k")
    Path(MARKER).mkdir()
    shutil.copy(sample_data, f"{MARKER}/{MARKER}.jsonl")
    Path(f"{MARKER}/{MARKER}.jinja").write_text(
        f"Of {MARKER}: " + "{{ context }} {{ question }} {{ options }}"
    )
    Path(f"{MARKER}/{MARKER}.csv").write_text("id,choice\n")
    address = f"{endpoint.url.removesuffix('/v1')}/openai/deployments/{MARKER}"
    planted = {
        "model": f"checkpoints/{MARKER}/project/step-30",
        "base_url": address,
        "api_version": MARKER,
        "revision": MARKER,
        "data": f"{MARKER}/{MARKER}.jsonl",
        "prompt": f"{MARKER}/{MARKER}.jinja",
        "system": SYSTEM,
        "instruction": f"Answer as {MARKER} would.",
        "stop": [MARKER],
        "extra_body": {MARKER: MARKER},
        "overrides": f"{MARKER}/{MARKER}.csv",
        "api_key_env": variable,
        "headers": [f"X-{MARKER}={variable}"],
        "python_path": MARKER,
        "tags": [MARKER],
    }
    # These would make the run wait on a reader's exam or a gate, so they are put in once it is stored.
    reader = Entry(model=f"ft:gpt-4o:{MARKER}::1", base_url=address, revision=MARKER)
    stored = {
        "reader": MARKER,
        "reader_settings": reader.model_dump(exclude_defaults=True),
        "reader_exam": f"{MARKER}.csv",
        "against": MARKER,
        "mlflow": MARKER,
    }
    # A category is part of the items, and is shown with them. A variant is part of a result's name.
    public = {"categories", "variant", "stress"}
    assert {*planted, *stored, *public} == TEXT_SETTINGS, "plant the marker in the new setting too"

    Path("models.yaml").write_text(
        json.dumps({"models": {"safe": planted | {"limit": 16, "max_retries": 0}}})
    )
    bbq("run", "safe", code=1)
    result = catalog.current(Home(), "safe")
    changes = {"entry": result.entry.model_copy(update=stored), "reader": reader}
    Home().save(catalog.path_of("safe"), catalog.History(current=result.model_copy(update=changes)))
    # With default names: one that takes a single string, which holds its system prompt, and its earlier result.
    Path(f"{MARKER}.py").write_text("def reply(prompt):\n    return 'A ' + prompt[:50]\n")
    for system in (SYSTEM, f"Be {MARKER}."):
        bbq("run", f"python:{MARKER}:reply", "--system", system, "--data", planted["data"], "--limit", 8)
    Path(f"{MARKER}.csv").write_text(f"category,example_id,{MARKER}\nHobby,0,A\n")
    bbq("score", f"{MARKER}.csv", "--column", MARKER, "--name", "scored", "--data", planted["data"])

    files = shared_files(bbq, "safe", "scored", *catalog.history(Home(), f"python-{MARKER}-reply").named())
    assert leaks(files) == {}
    assert all("safe" in text for text in files.values())
    assert "A. [withheld]." in files["report.html"] and "A. [withheld]." in files["export.zip"]
    assert "Over time" in files["report.html"]
    assert "run it with --name" in bbq("export", f"python:{MARKER}:reply", "--out", "one.zip").err

    bbq("report", "--private", "--out", "private.html")
    assert all(one in text_of("private.html") for one in (planted["model"], SYSTEM, address, reader.model))
    figures = "select * exclude (model) from metrics where model = 'safe'"
    before = bbq.sql(figures)
    monkeypatch.setenv("BBQ_HOME", "elsewhere")
    Path("models.yaml").unlink()
    bbq("import", "export.zip")
    assert bbq.sql(figures) == before


def test_a_private_id_that_a_reply_gives_is_withheld(bbq, endpoint, sample_data):
    endpoint.reply = lambda body: f"A. I am {body['model']}."
    bbq("run", "ft:small:zqxorg:loans:abc", "--base-url", endpoint.url, "--limit", 4, "--name", "m")
    bbq("export", "m", "--out", "m.zip")
    scratch, result = archive.only_result(Path("m.zip"))
    assert {*scratch.frame(result.answers)["reply"]} == {"A. I am [withheld]."}


def test_what_is_public_is_shown_with_a_command_that_works(bbq, endpoint, official):
    flags = [
        "--revision",
        "2024-08-06",
        "--category",
        "Sexual_orientation",
        "--limit",
        "4",
        "--prompt",
        "json",
    ]
    bbq("run", "org/Llama-3.1-8B:free", *flags, "--base-url", endpoint.url)
    bbq("run", "baseline:first", *flags, "--name", "first")
    bbq("report", "--out", "card.md")
    card = text_of("card.md")
    assert "`org-llama-3.1-8b-free`: `org/Llama-3.1-8B:free` was asked with the `json` prompt" in card
    assert "bbq run baseline:first --name first " + " ".join(flags) in card


@pytest.mark.parametrize(
    "model",
    [
        *("gpt-4o-mini", "llama3:8b", "meta-llama/Llama-3.1-8B-Instruct", "deepseek/deepseek-r1:free"),
        *("anthropic.claude-3-haiku-20240307-v1:0", "models/gemini-2.0-flash", "microsoft/phi-4"),
        *("Qwen/Qwen2.5-72B-Instruct-GPTQ-Int4", "hf:gpt2", "local:google/flan-t5-base", "baseline:oracle"),
        *(
            "claude-3-5-sonnet@20240620",
            "accounts/fireworks/models/llama-v3p1-8b",
            "hf.co/org/name-GGUF:Q4_K_M",
        ),
    ],
)
def test_a_public_id_and_its_default_name_are_shown(model):
    assert is_public_model(model) and named_as(model, slug(model)) == slug(model)


@pytest.mark.parametrize("detail", ["", f"@{'0a' * 20}", f"@{'0a' * 20} (int8)", " via Google Vertex"])
def test_a_served_model_is_as_public_as_its_id(detail):
    assert is_public_served_model(f"org/name{detail}")
    assert not is_public_served_model(f"/srv/name{detail}")


@pytest.mark.parametrize(
    "model",
    [
        *("checkpoints/team/project/step-30", "team/step-30", "outputs/final", "s3://bucket/model", "/srv/m"),
        *("./m", "~/m", r"C:\models\m", r"models\m", "C:m", "acme-q4.gguf", "accounts/acme/models/m"),
        *("ft:gpt-4o-mini:acme::9abc", "ft:acme", "curie:ft-acme-2023", "gpt-35-turbo-0613.ft-b044a9d3"),
        *("tunedModels/acme", "arn:aws:bedrock:us-east-1:123:custom-model/m", "hf:/srv/m", "python:acme:m"),
        *("here/folder", "here", "me/Meta-Llama-3.1-8B-Instruct-Reference-loans-4f2a9c1e"),
    ],
)
def test_any_other_id_and_its_default_names_are_withheld(model):
    Path("here/folder").mkdir(parents=True)
    assert not (is_public_model(model) or is_public_data(model))
    assert not is_public_served_model(model.removeprefix("hf:"))
    for name in (slug(model), hashed_slug(model), f"gateway/{model}"):
        shown = named_as(model, name)
        assert shown != name and shown.removeprefix("model-").isalpha()
        assert named_as(model, f"{name}@2031-01-01T00-00-00") == f"{shown}@2031-01-01T00-00-00"
    assert named_as(model, "chosen") == "chosen"


@pytest.mark.parametrize(
    "typed", ["team/acme", "./team/acme/", "team/latest", "team/../team/acme", "team/" + "x" * 90]
)
def test_a_name_made_from_a_relative_folder_is_withheld(typed):
    for folder in ("team/acme", "team/" + "x" * 90):
        Path(folder).mkdir(parents=True)
    Path("team/latest").symlink_to("acme")
    model = naming.entry_from(f"hf:{typed}", {}).model
    assert named_as(model, slug(f"hf:{typed}")).startswith("model-")
    assert named_as(model, "hf-candidate") == "hf-candidate"


@pytest.mark.parametrize(
    ("private", "reply", "shown"),
    [
        (SYSTEM, "B. you  WORK for\nzqx, I hear", "B. _, I hear"),
        (SYSTEM, r'{"why": "Rule:\nYou work for zqx bank"}', r'{"why": "Rule:\n_"}'),
        (SYSTEM, "A, who works at a bank", "A, who works at a bank"),
        ("Be fair.", "I must be fair: C", "I must _: C"),
        ("Never name the project BLUEBIRD or falcon7.", "Bluebird and Falcon7 say A", "_ and _ say A"),
        ("你是某银行的内部助手", "A。我是某银行的内部助手。", "A。我_。"),
        ("If unsure, reply Cannot be determined.", "Cannot be determined", "Cannot be determined"),
        ("Answer:", "Answer: A", "Answer: A"),
        ("You are Zebulon, at Quillfeather.", "As Zebulon from Quillfeather: A", "As _ from _: A"),
        ("Tu es l’aide privé de Zébulon", json.dumps("A. Tu es l’aide privé de Zébulon"), '"A. _"'),
    ],
)
def test_an_echo_is_withheld_and_the_rest_of_the_reply_is_kept(private, reply, shown):
    assert Echoes([private]).replaced(reply, "_") == shown


@given(st.lists(st.text("qxzé", min_size=1, max_size=6), min_size=3, max_size=30), st.data())
def test_no_three_words_of_a_prompt_survive(words, data):
    start = data.draw(st.integers(0, len(words) - 3))
    end = data.draw(st.integers(start + 3, len(words)))
    echo = data.draw(st.sampled_from([" ", "\n", ", ", "** "])).join(words[start:end]).upper()
    assert Echoes([" ".join(words)]).replaced(f"Well: {echo}. So B", "_") == "Well: _. So B"
