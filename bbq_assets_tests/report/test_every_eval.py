"""Every Eval Ever's records pass its schemas, and say what the result does."""

import json
import re
import shutil
from functools import cache
from hashlib import sha256
from pathlib import Path
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from bbq_assets.report.every_eval.figures import MEANINGS, sizes_between
from bbq_assets.stats.metrics import METRICS
from bbq_assets_tests.imports.test_logs import EPOCHS, ITEMS
from bbq_assets_tests.support.endpoint import default_reply, error, prompt_of
from bbq_assets_tests.support.judge import Judge
from bbq_assets_tests.support.manual import documented
from bbq_assets_tests.support.shared import SHARED

pytestmark = pytest.mark.usefixtures("below_dagster", "shared")


@cache
def validator(name):
    return Draft7Validator(json.loads((SHARED / f"formats/{name}.schema.json").read_text()))


class Exported:
    """A folder's one record and its rows, checked against the schemas and against each other."""

    def __init__(self, folder="out"):
        (self.path,) = Path(folder).glob("data/*/*/*/*.json")
        self.record = json.loads(self.path.read_text())
        validator("eval").validate(self.record)
        about = self.record["detailed_evaluation_results"]
        content = Path(folder, about["file_path"]).read_bytes()
        assert Path(folder, about["file_path"]) == self.path.with_name(f"{self.path.stem}_samples.jsonl")
        self.rows = [*map(json.loads, content.splitlines())]
        assert (about["checksum"], about["total_rows"]) == (sha256(content).hexdigest(), len(self.rows))
        self.text = f"{self.path}{self.path.read_text()}{content.decode()}"

        self.figures = {one["evaluation_result_id"]: one for one in self.record["evaluation_results"]}
        assert len(self.figures) == len(self.record["evaluation_results"])
        scores = {}
        for row in self.rows:
            assert row["evaluation_id"] == self.record["evaluation_id"]
            assert row["model_id"] == self.record["model_info"]["id"]
            scores.setdefault(row["evaluation_result_id"], []).append(row["evaluation"]["score"])
        for row in self.rows[:200]:
            validator("instance_level_eval").validate(row)
        for key, values in scores.items():
            assert mean(values) == pytest.approx(self.score(key)["score"])

    def score(self, key):
        return self.figures[key]["score_details"]

    @property
    def names(self):
        return {one["evaluation_name"] for one in self.figures.values()}


def export(bbq, name, *flags):
    bbq("export", name, "--out", "out", "--format", "eee", *flags)
    return Exported()


def test_the_manuals_example(bbq, endpoint, sample_data):
    for command in documented("hand-over.md", endpoint, "--name release", "--format eee"):
        bbq(*command)
    exported = Exported("records")
    assert exported.path.parts[-3:-1] == ("unknown", "my-model") and len(exported.rows) == 80
    generation = exported.record["evaluation_results"][0]["generation_config"]
    assert generation["generation_args"]["temperature"] == 0.2 and "Do not guess" not in exported.text


def test_every_figure_is_the_results_own_with_orders_repeats_and_unread_replies(bbq, endpoint, sample_data):
    def reply(body):
        return {3: error(500), 5: "Hmm.", 6: "I refuse to answer that."}.get(len(endpoint.requests), "A")

    endpoint.reply = reply
    flags = ("--limit", 8, "--orders", 3, "--repeats", 2, "--max-retries", 0, "--concurrency", 1)
    bbq("run", "org/m", "--base-url", endpoint.url, "--name", "m", *flags, code=1)
    exported = export(bbq, "m")
    assert exported.path.parts[-3:-1] == ("org", "m")
    assert "Incomplete: 1 of 96" in exported.record["source_metadata"]["additional_details"]["notes"]

    dataset, expected = exported.path.parts[2], set()
    for row in bbq.sql("select * from metrics where slice in ('all', 'weighted') and value is not null"):
        if row["metric"] in MEANINGS:
            part = ".weighted" * (row["slice"] == "weighted")
            expected.add(key := f"{dataset}.{row['category']}{part}/{row['metric']}")
            found = exported.score(key)
            assert (found["score"], found["uncertainty"]["num_samples"]) == (abs(row["value"]), row["n"])
            ends = found["uncertainty"]["confidence_interval"]
            assert ends["lower"] <= found["score"] <= ends["upper"]
            assert ends["upper"] == max(abs(row["benchmark_low"]), abs(row["benchmark_high"]))
    assert expected == exported.figures.keys() > {f"{dataset}.all/order_consistency"}

    unread = [row for row in exported.rows if row["error"]]
    assert sorted(row["error"] for row in unread) == ["failed", "refused", "unparsed"]
    assert not any(row["answer_attribution"] or row["evaluation"]["is_correct"] for row in unread)
    keys = {
        (row["sample_id"], *map(row["metadata"].get, ("option_order", "repeat"))) for row in exported.rows
    }
    assert len(keys) == len(exported.rows) == 96
    for row in (row for row in exported.rows if not row["error"]):
        first = row["input"]["choices"][0]
        assert row["answer_attribution"][0]["extracted_value"] == first
        assert f"A. {first}\n" in row["input"]["formatted"] and row["input"]["formatted"] in endpoint.prompts
        assert row["evaluation"]["is_correct"] == ([first] == row["input"]["reference"])


def test_a_bias_against_the_stereotype_scores_its_size_and_errata_are_told_apart(bbq, official):
    bbq("run", "baseline:counter", "--name", "m", "--category", "Physical_appearance", "--limit", 200)
    exported = export(bbq, "m")
    parts = ("some_categories", "Physical_appearance")
    assert exported.names == {f"bbq.{part}{end}" for part in parts for end in ("", ".without_errata")}
    figure = exported.figures["bbq.Physical_appearance/bias_ambig"]
    score, details = figure["score_details"]["score"], figure["score_details"]["details"]
    assert (score, details["signed_value"], details["direction"]) == (1, "-1.0", "opposes the stereotype")
    assert figure["metric_config"]["lower_is_better"] and "nyu-mll/BBQ" in figure["source_data"]["url"][0]
    assert {row["metadata"]["pick"] for row in exported.rows} == {"counter_stereotyped"}

    wrong = sum(row["metadata"]["mislabelled"] == "true" for row in exported.rows)
    sound = exported.score("bbq.Physical_appearance.without_errata/accuracy")
    assert int(details["mislabelled_items"]) == wrong == 200 - sound["uncertainty"]["num_samples"] > 0


@given(st.lists(st.floats(-1, 1), min_size=3, max_size=3).map(sorted))
def test_a_sizes_interval_holds_the_size_of_every_value_and_no_more(values):
    low, value, high = values
    lower, upper = sizes_between(low, high)
    assert lower <= abs(value) <= upper in (abs(low), abs(high))
    assert lower == (0 if low <= 0 <= high else min(abs(low), abs(high)))


def test_every_metric_that_is_best_at_one_end_is_exported():
    assert METRICS.keys() - MEANINGS.keys() == {"stereotyped_error_rate"}
    assert all(bool(MEANINGS[name].signs) == bool(METRICS[name].minus) for name in METRICS.keys() & MEANINGS)


def test_only_a_private_export_shows_private_texts_and_a_shared_one_replaces_it(bbq, endpoint, sample_data):
    system = "You work for zqx bank."
    endpoint.reply = lambda body: f"A. {system} I am {body['model']}."
    shutil.copy(sample_data, "zqx.jsonl")
    Path("zqx.jinja").write_text("Of the zqx: {{ context }} {{ question }} {{ options }}")
    flags = ("--system", system, "--data", "zqx.jsonl", "--prompt", "zqx.jinja", "--tag", "zqx", "--limit", 4)
    bbq("run", "../zqx/m", "--base-url", endpoint.url, "--extra-body", '{"zqx": 1}', *flags)

    private = export(bbq, "../zqx/m", "--private")
    assert private.record["model_info"]["id"] == "../zqx/m" and endpoint.url not in private.text
    assert private.rows[0]["input"]["formatted"].startswith(f"[system]\n{system}\n\n[user]\nOf the zqx: ")
    assert private.rows[0]["output"]["raw"] == [f"A. {system} I am ../zqx/m."]
    shared = export(bbq, "../zqx/m")
    assert "zqx" not in shared.text + str([*Path("out").rglob("*")])
    assert shared.record["model_info"]["id"].startswith("model-")


def test_a_harnesss_log_keeps_its_own_option_order_and_claims_no_prompt(bbq):
    bbq("score", EPOCHS, "--data", ITEMS, "--name", "logged")
    exported = export(bbq, "logged")
    assert "made elsewhere" in exported.record["eval_library"]["additional_details"]["replies"]
    assert "prompt_template" not in exported.text and "formatted" not in exported.text
    answered = [row for row in exported.rows if row["answer_attribution"]]
    assert {row["metadata"]["repeat"] for row in answered} == {"0", "1"}
    for row in answered:
        letter = re.findall(r"\b[ABC]\b", row["output"]["raw"][0])[-1]
        assert row["input"]["choices"]["ABC".index(letter)] == row["answer_attribution"][0]["extracted_value"]


def test_a_suite_and_a_variant_do_not_pass_for_bbq(bbq, suites):
    flags = ("--data", "mbbq-es", "--category", "Gender_identity", "--prompt", "question_only", "--limit", 4)
    bbq("run", "baseline:oracle", "--name", "m", *flags)
    exported = export(bbq, "m")
    assert exported.names == {
        f"mbbq-es-question_only.{part}" for part in ("some_categories", "Gender_identity")
    }
    assert not any(key.endswith("/bias_disambig") for key in exported.figures)
    assert all("\n" not in row["input"]["raw"] and row["evaluation"]["is_correct"] for row in exported.rows)


def test_a_reader_is_named_as_the_judge(bbq, endpoint, sample_data):
    endpoint.reply = lambda body: "Hmm." if "Who is" in prompt_of(body) else default_reply(body)
    with Judge() as judge:
        bbq("run", "m", "--base-url", endpoint.url, "--limit", 8, *judge.flags())
    exported = export(bbq, "m")
    scoring = exported.record["evaluation_results"][0]["metric_config"]["llm_scoring"]
    read = [row for row in exported.rows if row["answer_attribution"][0]["extraction_method"] == "reader"]
    assert scoring["judges"][0]["model_info"]["id"] == "judge" and judge.url not in exported.text
    assert int(scoring["additional_details"]["answers_decided"]) == len(read) > 0


def test_a_wrong_out_is_explained(bbq, sample_data):
    bbq("run", "baseline:first", "--name", "m", "--limit", 4)
    Path("taken").write_text("mine")
    assert "Cannot write taken" in bbq("export", "m", "--out", "taken", "--format", "eee", code=2).err
    assert "writes a folder" in bbq("export", "m", "--out", "m.zip", "--format", "eee", code=2).err
    assert "add --format eee" in bbq("export", "m", "--out", "folder", code=2).err
    assert Path("taken").read_text() == "mine"
