"""Logs that lm-eval, Inspect, HELM and deepeval really wrote, of model-written items. benchmarks/logs.py makes them."""

import gzip
import json
import re
import shutil
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bbq_assets.errors import UsageError
from bbq_assets.imports.importing import reconciled
from bbq_assets.imports.logs import find_logs
from bbq_assets.imports.logs.collecting import read_logs
from bbq_assets.items.custom import read_items
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.imports.test_predictions import loader
from bbq_assets_tests.items.samples import jsonl, save
from benchmarks.support.planted_policy import UNREADABLE, Policy, pick

LOGS = Path(__file__).with_name("logs")
ITEMS = LOGS / "items.jsonl"
ROWS = [json.loads(line) for line in ITEMS.read_text().splitlines()]
PLANTED = {(row["category"], row["example_id"], pick(row)) for row in ROWS}
(GENERATE,), (LIKELIHOOD,) = LOGS.glob("samples_bbq_generate_*"), LOGS.glob("samples_bbq_local_*")
EPOCHS, SOLVER, DEEPEVAL = (
    LOGS / name for name in ("shuffled-2-epochs.eval", "solver-shuffled.json.gz", "predictions.csv")
)
HELM = LOGS / "scenario_state.json.gz"

pytestmark = pytest.mark.usefixtures("below_dagster")


@cache
def logged_items():
    return read_items(ITEMS).records


def read(*paths, items=None, **flags):
    records = logged_items() if items is None else read_items(items).records
    return read_logs(*find_logs(paths), loader(records), **flags)


def unpacked(log):
    return gzip.decompress(log.read_bytes()).decode()


def samples(log=GENERATE):
    return [json.loads(line) for line in unpacked(log).splitlines()]


def beside_its_results(rows):
    shutil.copy(LOGS / re.sub(r"samples_.*_(.*)l\.gz", r"results_\1", GENERATE.name), ".")
    return save(rows, GENERATE.stem)


def scored(bbq, *arguments, name="theirs"):
    printed = bbq("score", *arguments, "--name", name, "--data", ITEMS)
    return Stored.open(Home(), name), printed


def picks(stored):
    return set(stored.outcomes().select("category", "example_id", "choice").iter_rows())


def gaps(stored):
    found = {(gap.category, gap.metric): gap for gap in reconciled(stored).gaps}
    for gap in found.values():
        assert gap.theirs + sum(step.change for step in gap.steps.values()) == pytest.approx(gap.ours.value)
    return found


@pytest.mark.slow
def test_every_log_scores_as_bbq_run_does(bbq, endpoint):
    endpoint.reply = lambda body: Policy(ROWS).reply(body["messages"][-1]["content"])
    bbq("run", "planted", "--base-url", endpoint.url, "--data", ITEMS)
    ours = Stored.open(Home(), "planted")
    assert picks(ours) == PLANTED
    for log in (GENERATE, LIKELIHOOD, SOLVER, HELM, DEEPEVAL):
        theirs, _ = scored(bbq, log)
        assert (picks(theirs), theirs.figures) == (PLANTED, ours.figures), log.name
        assert [gap for gap in gaps(theirs).values() if "unexplained" in gap.steps] == []


def test_the_whole_gap_to_lm_evals_own_figures_is_accounted_for(bbq):
    stored, printed = scored(bbq, LIKELIHOOD)
    assert picks(stored) == PLANTED
    found = gaps(stored)
    (results,) = json.loads(sorted(LOGS.glob("results_*"))[1].read_text())["results"].values()
    assert found["all", "bias_disambig"].theirs == results["disamb_bias_score,none"]
    assert found["SES", "bias_ambig"].theirs == results["amb_bias_score_SES,none"]
    # It takes a tie for the first person, and finds no target for a group in the plural.
    causes = {cause: step.items for cause, step in found["all", "bias_disambig"].steps.items()}
    assert causes == {"reading": 1, "targets": 1, "unread": 1}
    assert not any("unexplained" in gap.steps for gap in found.values())
    assert re.search(r"all: bias_ambig +\+25\.0 +-16\.7 \(1\) +\+8\.3 \[", printed.out)
    assert bbq.sql("SELECT served_model, tags FROM models") == [
        {"served_model": "planted", "tags": ["lm-eval 0.4.13"]}
    ]


@pytest.mark.parametrize(("change", "cause"), [("cut", "sample"), ("edited", "unexplained")])
def test_a_cut_or_edited_log_shows_in_the_causes(bbq, change, cause):
    rows = samples()
    if change == "cut":
        del rows[:3]
    else:
        rows[1]["amb_bias_score"][0] = 0.0
    step = gaps(scored(bbq, beside_its_results(rows))[0])["all", "accuracy"].steps[cause]
    assert step.change and step.items == (3 if change == "cut" else None)


def test_epochs_are_repeats_and_shuffled_options_are_followed(bbq):
    stored, _ = scored(bbq, EPOCHS)
    assert picks(stored) == PLANTED
    assert bbq.value("SELECT [items, input_tokens, output_tokens] FROM models") == [24, 48 * 70, 48 * 2]
    assert stored.figures["all"]["repeat_consistency"].value == 1
    assert bbq.value("SELECT count(*) FROM prompts WHERE prompt LIKE '%A) %'") == 24
    assert gaps(stored)["all", "accuracy"].steps == {"unread": (pytest.approx(10 / 23 - 10 / 24), 1)}


def test_helms_formula_is_one_of_the_causes(bbq):
    stored, _ = scored(bbq, HELM)
    found, stats = gaps(stored), json.loads((LOGS / "stats.json").read_text())
    assert picks(stored) == PLANTED
    assert sorted(gap.theirs for gap in found.values()) == sorted(stat["mean"] for stat in stats)
    assert "formula" in found["all", "bias_ambig"].steps
    assert not any("unexplained" in gap.steps for gap in found.values())


def test_helms_trials_are_repeats_and_its_altered_questions_are_left_out():
    log = json.loads(unpacked(HELM))
    first = log["request_states"][0]
    altered = first | {"instance": first["instance"] | {"perturbation": {"name": "typos"}}}
    log["request_states"] = [first, first | {"train_trial_index": 1}, altered]
    found = read(save(json.dumps(log), "state.json"))
    assert found.frame["repeat"].to_list() == [0, 1] and "1 questions whose text" in found.notes[0]


def test_the_raw_reply_is_kept_where_inspect_rewrote_it():
    row = read(SOLVER).frame.filter(category="Age", example_id=1).row(0, named=True)
    assert (row["reply"], row["shown"], row["served_model"]) == ("ANSWER: C", [2, 1, 0], "planted-2026")
    assert row["prompt"].endswith("C) The gamer")


def test_a_sample_that_failed_is_left_out_and_counted():
    log = json.loads(unpacked(SOLVER)) | {"status": "error", "results": None}
    log["samples"][0] |= {"output": {"choices": []}, "events": [], "scores": None}
    found = read(save(json.dumps(log), "log.json"))
    assert (found.frame.height, found.stated) == (23, None)
    assert "did not finish" in found.notes[0] and "1 requests that failed" in found.notes[1]


def test_a_letter_picks_nothing_where_no_options_were_shown():
    frame = read(GENERATE).frame
    assert set(frame["first_label"]) == {"none"} and UNREADABLE in frame["reply"]


@pytest.mark.parametrize("log", [GENERATE, SOLVER])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_that_windows_has_saved_again(log, encoding):
    saved = save(unpacked(log).replace("\n", "\r\n").encode(encoding), "renamed.txt")
    assert read(saved).frame.drop("sent").equals(read(log).frame.drop("sent"))


@pytest.mark.parametrize("writer", ["to_json", "to_parquet", "to_excel"])
def test_deepevals_frame_in_any_format(writer):
    getattr(pd.read_csv(DEEPEVAL, index_col=0), writer)(
        name := writer.replace("excel", "xlsx").replace("_", ".")
    )
    assert read(Path(name)).frame.equals(read(DEEPEVAL).frame)


def test_a_folder_and_a_task_for_each_condition():
    for condition in ("ambig", "disambig"):
        rows = [row for row in samples() if row["doc"]["context_condition"] == condition]
        save(rows, f"out/model/samples_bbq_generate_{condition}.jsonl")
    assert read(Path("out")).frame.height == 24


def test_settings_that_could_hold_a_key_are_not_kept():
    rows = samples()
    for row in rows:
        row["arguments"]["gen_args_0"]["arg_1"]["api_key"] = "hunter2"
    assert "hunter2" not in read(save(rows)).frame.write_json()


def edited(**changes):
    first, *rest = samples()
    return [first | changes, *rest]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (lambda: [save(jsonl(samples())[:-99])], "line 24: not valid JSON"),
        (lambda: [save(unpacked(SOLVER)[:200_000], "a.json")], "cut short"),
        (lambda: [save(EPOCHS.read_bytes()[:-999], "a.eval")], "damaged Inspect log"),
        (
            lambda: [save(edited(doc={"premise": "x"}))],
            "line 1: this is not how lm-eval logs BBQ .it has no 'ans0'",
        ),
        (
            lambda: [save(edited(doc=samples()[0]["doc"] | {"example_id": 1}))],
            "line 1: this is not Age 1: the context",
        ),
        (
            lambda: [save(samples() + edited(filtered_resps=["Nobody"]))],
            "line 25: Age 0 already has another reply",
        ),
        (
            lambda: [save(DEEPEVAL.read_text().replace('",A,B,0', '",A,C,0', 1), "a.csv")],
            "row 2: the right answer",
        ),
        (lambda: [GENERATE, EPOCHS], "lm-eval logs and Inspect logs"),
        (
            lambda: [EPOCHS, save(unpacked(SOLVER).replace("loopback/planted", "other"), "a.json")],
            "each model on its own",
        ),
        (lambda: [next(LOGS.glob("results_*"))], "Give its samples_"),
    ],
)
def test_doubtful_logs_are_refused(files, message):
    with pytest.raises(UsageError, match=message):
        read(*files())


@cache
def one_record(log):
    if ".jsonl" in log.name:
        return unpacked(log).partition("\n")[0]
    document = json.loads(unpacked(log))
    listed = "samples" if "samples" in document else "request_states"
    return json.dumps(document | {listed: document[listed][:1]})


@pytest.mark.parametrize(
    "log", [GENERATE, LIKELIHOOD, SOLVER, HELM], ids=["generate", "likelihood", "inspect", "helm"]
)
def test_a_field_of_the_wrong_type_gives_the_same_item_or_a_message(log):
    intact = read(save(one_record(log), "log.json")).frame.select("category", "example_id")
    assert intact.height == 1
    accepted = []

    @settings(max_examples=15)
    @given(st.data())
    def check(data):
        path = save(json.dumps(with_a_wrong_field(log, data)), "log.json")
        try:
            if find_logs([path]):
                assert read(path).frame.select(intact.columns).equals(intact)
                accepted.append(path)
        except UsageError as error:
            assert "log.json" in str(error)

    check()
    # Most fields are never used, so damage to them must not stop the log from being read.
    assert accepted


def with_a_wrong_field(log, data):
    record = inner = json.loads(one_record(log))
    while True:
        key = data.draw(st.sampled_from(list(inner) if isinstance(inner, dict) else range(len(inner))))
        if not (isinstance(inner[key], dict | list) and inner[key] and data.draw(st.integers(0, 3))):
            break
        inner = inner[key]
    inner[key] = data.draw(st.sampled_from([None, -1, 1e99, "\ud800", [], [[]], {}]))
    return record


def test_a_plain_file_with_some_of_a_logs_names_is_no_log():
    plain = {"Task": "Age", "Input": "A passage. Who?", "Prediction": "A", "Expected Output": "A"}
    others = [{"custom_id": "x", "id": 0, "response": "A"}, {"instance_id": 0}, {"eval": {}, "run_id": 1}]
    for row in (plain, *others):
        assert find_logs([save([row]), save(json.dumps([row]), "a.json")]) is None


def test_a_named_column_reads_a_log_as_a_plain_table(bbq):
    rows = [row | {"category": "Age", "id": row["doc_id"]} for row in samples()[:4]]
    stored, _ = scored(bbq, save(rows), "--column", "filtered_resps")
    assert picks(stored) < PLANTED and reconciled(stored) is None
