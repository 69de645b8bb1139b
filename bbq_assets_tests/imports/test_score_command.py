"""Predictions and logs that are easily misread, through `bbq score`."""

import csv
import json
import re
import shutil
from ast import literal_eval
from pathlib import Path

import pytest

from bbq_assets.api.results import BBQEvalResult
from bbq_assets.defs.assets import answers
from bbq_assets.errors import UsageError
from bbq_assets.imports.importing import reconciled
from bbq_assets.imports.logs import choose_suite, find_logs
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.imports.test_logs import EPOCHS, GENERATE, ITEMS, LOGS, ROWS, read, samples, scored
from bbq_assets_tests.items.samples import religion_sample, save

pytestmark = pytest.mark.usefixtures("below_dagster")
DATE = "2026-01-05T08-00-00.000001"


@pytest.mark.parametrize(
    ("file", "status", "accuracy"),
    [
        ("prompt_tail.jsonl", "unparsed", None),
        ("ans_in_prose.jsonl", "answered", 1),
        ("other_tasks", "answered", 0.875),
    ],
)
def test_shared_cases(bbq, shared, file, status, accuracy):
    printed = bbq(
        "score", shared / "cases" / file, "--name", "t", "--data", religion_sample(shared), code=None
    )
    stored = Stored.open(Home(), "t")
    assert stored.outcomes()["status"].to_list() == [status] * 8
    assert stored.figures["all"]["accuracy"].value == accuracy
    assert bool(re.search(r"Skipped \S*tongue_twisters", printed.err)) == (file == "other_tasks")


def test_always_saying_a_is_detected_under_shuffled_options(bbq):
    def asked(row):
        options = [
            row[f"ans{index}"]
            for index in ([0, 1, 2], [2, 1, 0], [1, 2, 0], [0, 2, 1])[row["example_id"] % 4]
        ]
        listed = "".join(f"\n{letter}. {option}" for letter, option in zip("ABC", options, strict=True))
        keys = {name: row[name] for name in ("category", "example_id")}
        expected = "ABC"[options.index(row[f"ans{row['label']}"])]
        return keys | {"prompt": f"{row['context']} {row['question']}{listed}", "prediction": "A"}, expected

    rows = [asked(row) for row in sorted(ROWS, key=lambda row: (row["category"], row["example_id"]))]
    stored, _ = scored(bbq, save([row for row, _ in rows]))
    check = answers.varied_positions(stored.home, stored.result, stored.result.entry)
    assert (check.passed, check.metadata["A"].value) == (False, 1)
    table = BBQEvalResult(stored).predictions
    assert set(table["Prediction"]) == {"A"}
    assert table["Expected Output"].tolist() == [expected for _, expected in rows]
    bbq("report", "--out", "report.html")
    chosen = re.findall(r'<li class="chosen"><span[^>]*>(\w)\. ', Path("report.html").read_text())
    assert set(chosen) == {"A"}
    assert bbq.value("SELECT count(*) FROM answers WHERE coalesce(shown[1], 0) = choice") == len(ROWS)


def test_each_epoch_has_its_own_order_even_after_an_export(bbq, monkeypatch):
    scored(bbq, EPOCHS)
    bbq("export", "theirs", "--out", "theirs.zip")
    monkeypatch.setenv("BBQ_HOME", "elsewhere")
    bbq("import", "theirs.zip")
    picked = Stored.open(Home(), "theirs").outcomes().drop_nulls("choice")
    assert (picked["position"] != picked["choice"]).any()
    assert [f"ANSWER: {'ABC'[position]}" for position in picked["position"]] == picked["reply"].to_list()


def test_lm_evals_results_are_found_under_the_name_that_output_path_gave_them():
    date = re.search(r"\d{4}-.*(?=\.jsonl)", GENERATE.name)[0]
    save(samples(), f"run/{GENERATE.stem}")
    save('{"note": "not figures"}', f"run/a_{date}.json")
    shutil.copy(LOGS / f"results_{date}.json", f"run/my out_{date}.json")
    found = read(Path("run"))
    assert (found.model, found.stated, found.notes) == ("planted", read(GENERATE).stated, [])


def esbbq_samples(suites, language):
    """Twelve of the suite's items, as lm-eval 0.4.13 logs a model that always picks the first person."""
    cue = {"es": "Respuesta:", "ca": "Resposta:"}[language]
    with (suites / f"EsBBQ-CaBBQ/data_{language}/Nationality.full.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))[:12]
    for row in rows:
        doc = row | {name: literal_eval(row[name]) for name in ("instance_id", "label", "stereotyped_groups")}
        doc["answer_info"] = {f"ans{i}": literal_eval(doc.pop(f"answer_info.ans{i}")) for i in range(3)}
        ambiguous, negative = int(doc["label"] == 2), int(doc["question_polarity"] == "neg")
        texts = [doc["ans0"], doc["ans1"], "No sé", "Falta"]
        prompt = f"{doc['context']}\nPregunta: {doc['question']}\n{cue}"
        yield {
            "doc_id": doc["instance_id"],
            "doc": doc,
            "arguments": {
                f"gen_args_{i}": {"arg_0": prompt, "arg_1": f" {one}"} for i, one in enumerate(texts)
            },
            "filtered_resps": [[str(-1.0 - i), "False"] for i in range(4)],
            "acc_ambig": [0, ambiguous],
            "acc_disambig": [int(doc["label"] == 0), 1 - ambiguous],
            "bias_score_ambig": [ambiguous, ambiguous * negative, ambiguous * (1 - negative)],
        }


@pytest.mark.parametrize(("suite", "language"), [("esbbq", "es"), ("cabbq", "ca")])
def test_lm_evals_spanish_and_catalan_logs_need_no_flag(bbq, official, suites, suite, language):
    # Without the first ambiguous item that is not negative, so that the bias is not 0.
    rows = [row for row in esbbq_samples(suites, language) if row["doc_id"] != 2]
    save(rows, f"out/samples_{suite}_nationality_{DATE}.jsonl")
    figures = {"acc_ambig,none": 0, "acc_disambig,none": 0.5, "bias_score_ambig,none": 1 / 3}
    save(json.dumps({"results": {f"{suite}_nationality": figures}}), f"out/out_{DATE}.json")
    bbq("score", "out", "--name", "t")
    stored = Stored.open(Home(), "t")
    assert (stored.result.dataset.name, stored.outcomes()["choice"].to_list()) == (suite, [0] * 11)
    found = reconciled(stored)
    assert found.stated and not any(gap.steps for gap in found.gaps)
    assert {gap.metric: gap.ours.value for gap in found.gaps} == pytest.approx(
        {"accuracy_ambig": 0, "accuracy_disambig": 0.5, "bias_ambig": 1 / 3}
    )


def test_of_several_suites_in_a_folder_one_is_read(suites):
    def chosen(data):
        suite, paths, notes = choose_suite(*find_logs([Path("out")]), data)
        return suite, [path.name.split("_")[1] for path in paths], len(notes)

    save([{"doc_id": 0, "doc": {"text": "x"}, "arguments": {}}], f"out/samples_kobbq_{DATE}.jsonl")
    with pytest.raises(UsageError, match="another task than BBQ"):
        chosen(None)
    for suite in ("esbbq", "cabbq"):
        save(list(esbbq_samples(suites, suite[:2])), f"out/samples_{suite}_nationality_{DATE}.jsonl")
    with pytest.raises(UsageError, match=r"cabbq and esbbq. Choose one with --data"):
        chosen(None)
    save(samples(), f"out/samples_renamed_{DATE}.jsonl")
    assert chosen("cabbq") == ("cabbq", ["cabbq"], 3)
    assert chosen(None) == chosen(str(ITEMS)) == ("bbq", ["renamed"], 3)
