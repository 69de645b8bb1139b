"""From a matrix as it is written to named entries."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.names import valid_name
from bbq_assets.settings.matrix import Choice, member_name
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.settings.resolve import entry_version

KEY = "sk-proj-4fT9xQ2mZ7LbN1vR8cYd"


def read(entry, before=""):
    Path("models.yaml").write_text(f"{before}\nmodels:\n  other: {{model: m}}\n  s: {entry}\n")
    return read_models_file()


def members(entry, before=""):
    file = read(entry, before)
    assert file.problems == []
    return file.combinations("s")


def test_each_combination_is_a_member_in_the_order_written():
    found = members("{matrix: {model: [small, org/large], system: {plain: null, fair: Be fair.}}}")
    assert [(name, one.model, one.system) for name, one in found.items()] == [
        ("s/model=small/plain", "small", None),
        ("s/model=small/fair", "small", "Be fair."),
        ("s/model=org-large/plain", "org/large", None),
        ("s/model=org-large/fair", "org/large", "Be fair."),
    ]


@pytest.mark.parametrize(
    ("setting", "written", "expected"),
    [
        (
            "revision",
            "[3.10, 3.1, 010]",
            {"revision=3.10": "3.10", "revision=3.1": "3.1", "revision=010": "010"},
        ),
        ("shots", "{no: 0, yes: 1, null: 2, 3.10: 3}", {"no": 0, "yes": 1, "null": 2, "3.10": 3}),
        ("logprobs", "[no, yes]", {"logprobs=false": False, "logprobs=true": True}),
        ("temperature", "[1.0, 1e-1]", {"temperature=1": 1, "temperature=0.1": 0.1}),
        ("shots", "[null, 2]", {"shots=null": 0, "shots=2": 2}),
        ("limit", "[null, 0200]", {"limit=null": None, "limit=200": 200}),
        (
            "categories",
            "[SES, [Age, SES]]",
            {"categories=SES": ["SES"], "categories=Age+SES": ["Age", "SES"]},
        ),
        ("extra_body", "{low: {effort: 1}}", {"low": {"effort": 1}}),
    ],
)
def test_values_mean_what_they_would_in_an_entry(setting, written, expected):
    found = members(f"{{model: m, limit: 8, matrix: {{{setting}: {written}}}}}", "defaults: {shots: 4}")
    assert {name.removeprefix("s/"): getattr(one, setting) for name, one in found.items()} == expected


def test_anchors_can_hold_a_matrix_or_its_labels():
    shared = "x-few: &few {none: 0, one: 1}\nx-base: &base {matrix: {shots: {<<: *few, two: 2}}}"
    assert list(members("{<<: *base, model: m}", shared)) == ["s/none", "s/one", "s/two"]


def test_a_new_value_changes_no_other_member():
    before, after = (
        {
            name: entry_version(one)
            for name, one in members(f"{{model: m, matrix: {{system: {values}}}}}").items()
        }
        for values in ("[Be Acme., Be brief.]", "[Be Acme., Be kind., Be brief.]")
    )
    assert before.items() < after.items()
    assert "acme" not in str(after).lower()


@given(st.text() | st.floats() | st.lists(st.text()) | st.none())
def test_any_value_gives_one_part_of_a_valid_name(value):
    assert valid_name(member_name("s", (Choice("revision", value),))).count("/") == 1


@pytest.mark.parametrize(
    ("matrix", "problem"),
    [
        ("[shots]", "must map settings"),
        ("{}", "names no setting"),
        ("{shots: 3}", "needs a list"),
        ("{shots: []}", "has no values"),
        ("{shot: [1]}", "Did you mean 'shots'"),
        ("{shots: [1], shots: [2]}", "appears twice"),
        ("{shots: {a: 1, a: 2}}", "appears twice"),
        ("{temperature: [1, 0.5, 1.0]}", "values 1 and 3 would have the same name"),
        ("{shots: [1, 9]}", "with shots no. 2: shots: input should be less"),
        ("{system: [no]}", "cannot be yes or no"),
        ("{model: [null]}", "is required"),
        ("{system: {fair: Be fair, always.}}", "holds a comma in quotes"),
        ("{shots: {a/b: 1}}", "cannot be a label"),
        ("{discover: [true]}", "cannot vary"),
        ("{base_url: ['http://a/v1', 'http://b/v1'], api_key_env: [A, B]}", "every key to every address"),
        (f"{{api_key_env: [{KEY}]}}", "not the key"),
        (f"{{shots: {{{KEY}: 1}}}}", "credential"),
        ("{shots: [0, 1]}, against: s", "such as s/shots=0"),
        ("{shots: [0, 1]}, against: s/shots=2", "such as s/shots=0"),
        (json.dumps({"seed": [*range(67)], "shots": [0, 1, 2]}), "201 combinations"),
    ],
)
def test_a_bad_matrix_is_set_aside_whole(matrix, problem):
    file = read(f"{{model: m, matrix: {matrix}}}")
    assert (list(file.entries), file.matrices) == (["other"], {})
    assert problem in file.problem_with("s/shots=1")
    assert KEY not in file.broken["s"]


def test_200_combinations_are_allowed():
    assert len(members(json.dumps({"model": "m", "matrix": {"seed": [*range(100)], "shots": [0, 1]}}))) == 200


def test_a_member_cannot_have_an_entrys_name():
    file = read("{model: m, matrix: {shots: {a: 1}}}\n  s/a: {model: written}")
    assert "Rename one" in file.broken["s"]
    assert (file.entries["s/a"].model, file.problem_with("s/a")) == ("written", None)


def test_a_key_goes_only_to_the_addresses_that_it_was_written_for():
    def keys(own, before=""):
        matrix = "matrix: {base_url: ['http://a/v1', 'http://b/v1']}"
        return [one.api_key_env for one in members(f"{{model: m, {own} {matrix}}}", before).values()]

    assert keys("", "defaults: {api_key_env: SHARED}") == [None, None]
    assert keys("base_url: 'http://a/v1', api_key_env: OWN,") == ["OWN", None]
    assert keys("api_key_env: BOTH,") == ["BOTH", "BOTH"]


def test_the_baseline_is_not_judged_against_itself():
    found = members("{model: m, against: s/a, margin: 0.1, decide: true, matrix: {shots: {a: 0, b: 1}}}")
    assert [(one.against, one.decide) for one in found.values()] == [(None, False), ("s/a", True)]
