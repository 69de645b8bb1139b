from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.names import key_for, slug
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.settings.resolve import entry_version

GOOD = "  good: {model: 'baseline:oracle'}\n"


def read(text, encoding="utf-8"):
    Path("models.yaml").write_text(text, encoding=encoding)
    return read_models_file()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_defaults_anchors_and_text_that_looks_like_something_else(encoding):
    file = read(
        "defaults: {limit: 8, tags: nightly}\n"
        "models:\n"
        "  3.10: &azure {model: llama3:8b, api_version: 2024-10-21, categories: Age}\n"
        "  no: {<<: *azure, limit: null, categories: [SES]}\n",
        encoding,
    )
    assert [
        (name, e.model, e.api_version, e.categories, e.limit, e.tags) for name, e in file.entries.items()
    ] == [
        ("3.10", "llama3:8b", "2024-10-21", ["Age"], 8, ["nightly"]),
        ("no", "llama3:8b", "2024-10-21", ["SES"], None, ["nightly"]),
    ]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("{model: m, limt: 4}", "limt: no such setting. Did you mean 'limit'?"),
        ("{model: m, limit: many}", "limit: input should be a valid integer"),
        ("{model: m, refresh: daily}", "refresh: input should be 'weekly' or 'monthly'"),
        ("{model: m, prompt: jsn}", "Did you mean 'json'?"),
        ("{model: m, limit: 1, limit: 2}", "limit: appears twice"),
        ("{model: m, api_key: sk-SECRET}", "Did you mean 'api_key_env'?"),
        ("{model: m, api_key_env: sk-SECRET}", "not the key"),
        ("{model: m, base_url: 'https://me:SECRET@127.0.0.1/v1'}", "no credentials"),
        ("{model: m, extra_body: {proxy: {x-api-key: SECRET}}}", "'x-api-key' seems to hold a credential"),
        ("{model: m, limit: yes}", "limit: cannot be yes or no"),
        ("{model: m, extra_body: {stream: true}}", "cannot set 'stream'"),
        ("{limit: 4}", "model: is required"),
        ("", "model: is required"),
        ("gpt-4o", "must be a mapping"),
    ],
)
def test_a_bad_entry_is_named_and_spares_the_others(entry, said):
    file = read(f"models:\n{GOOD}  bad: {entry}\n")
    assert list(file.entries) == ["good"]
    (problem,) = file.problems
    assert all(part in problem for part in ("models.yaml", "line 3", "'bad'", said))
    assert "SECRET" not in problem


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"default: {{limit: 4}}\nmodels:\n{GOOD}", "Did you mean 'defaults'?"),
        ("models:\n  a: {model: 'SECRET", "line 2"),
    ],
)
def test_a_bad_file_runs_nothing(text, said):
    file = read(text)
    assert (file.entries, said in file.unreadable, "SECRET" in file.unreadable) == ({}, True, False)


def test_no_prefix_of_a_file_raises():
    text = f"defaults:\n  limit: 4\nmodels:\n{GOOD}  b:\n    model: 'm'\n    extra_body: {{a: [1]}}\n"
    counts = {len(read(text[:end]).entries) for end in range(len(text) + 1)}
    assert counts == {0, 1, 2}


def test_a_default_key_does_not_travel_to_another_endpoint():
    file = read(
        "defaults: {api_key_env: MAIN}\nmodels:\n  a: {model: m}\n  b: {model: m, base_url: 'http://127.0.0.1'}"
    )
    assert [entry.api_key_env for entry in file.entries.values()] == ["MAIN", None]


def test_paths_are_relative_to_the_file_and_a_template_is_part_of_the_entry(monkeypatch):
    Path("team").mkdir()
    Path("team/m.yaml").write_text("models:\n  a: {model: m, prompt: p.jinja}")
    monkeypatch.setenv("BBQ_MODELS", "team/m.yaml")
    versions = set()
    for closing in ("Pick.", "Choose."):
        Path("team/p.jinja").write_text("{{ context }} {{ question }} {{ options }} " + closing)
        versions.add(entry_version(read_models_file().entries["a"]))
    assert len(versions) == 2


@given(st.text(min_size=1), st.sampled_from(["/", "|", " ", ":", "...", "A"]))
def test_keys_are_safe_and_never_shared(name, extra):
    assert slug(key_for(name)) == key_for(name)
    assert key_for(name) != key_for(name + extra)


def test_numbers_mean_what_was_typed():
    body = "{seed: 010, ratio: 16:9, scale: 1.10, rate: 1e-3, id: '1e3', logit_bias: {0100: -5}}"
    file = read(
        f"models:\n  a: {{model: 3.10, revision: 1.10, limit: 0200, tags: [007], extra_body: {body}}}"
    )
    entry = file.entries["a"]
    assert (entry.model, entry.revision, entry.limit, entry.tags) == ("3.10", "1.10", 200, ["007"])
    assert entry.extra_body == {
        "seed": 10,
        "ratio": "16:9",
        "scale": 1.1,
        "rate": 0.001,
        "id": "1e3",
        "logit_bias": {"0100": -5},
    }


@given(st.from_regex(r"[-+]?[0-9][0-9_.:xXbBoOeE]{0,5}[0-9]", fullmatch=True))
def test_a_revision_keeps_any_spelling(typed):
    assert read(f"models:\n  a:\n    model: m\n    revision: {typed}").entries["a"].revision == typed


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (b"limit: 0x_", "limit: input should be a valid integer"),
        (b"limit: !!bool maybe", "not readable YAML"),
        ("limit:\xa0200".encode(), "line 5 has a no-break space"),
        ("tags: [café]".encode("cp1252"), "line 5 has text that is not UTF-8"),
        (rb'tags: ["\udc80"]', "line 5 has text that is not UTF-8"),
    ],
)
def test_a_stray_character_is_reported_with_its_line_and_spares_other_entries(line, said):
    last = "  last:\n    system: |\n      Note:\xa0this is text.\n    model: m  # caf".encode() + b"\xe9\n"
    Path("models.yaml").write_bytes(
        f"models:\n{GOOD}  bad:\n    model: m\n    ".encode() + line + b"\n    shots: 1\n" + last
    )
    file = read_models_file()
    assert (list(file.entries), file.entries["last"].system) == (["good", "last"], "Note:\xa0this is text.\n")
    assert said in file.broken["bad"] and "near line 4" in file.broken["bad"]
