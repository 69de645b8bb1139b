"""A reader's exam, through the command."""

import csv
import json
import os
import re
from pathlib import Path
from zipfile import ZipFile

import pytest

from bbq_assets.answers import exam_file
from bbq_assets.models.reading import reader_requests
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.support.endpoint import completion, prompt_of
from bbq_assets_tests.support.judge import Judge
from bbq_assets_tests.support.shared import require

pytestmark = pytest.mark.usefixtures("below_dagster", "sample_data")


@pytest.fixture
def judge():
    with Judge() as server:
        yield server


@pytest.fixture
def run(bbq, endpoint):
    """Of a model whose replies all differ, and that the rules cannot read."""
    numbers = iter(range(1000))
    endpoint.reply = lambda _: f"=Hmm, take {next(numbers)}."
    command = ("run", "m", "--base-url", endpoint.url, "--category", "Hobby")
    return lambda *flags, limit=8, code=0: bbq(*command, "--limit", limit, *flags, code=code)


@pytest.mark.parametrize(
    ("letter", "marks"),
    [("A", "10 of 30 on picks of a person and 5 of 30"), ("D", "0 of 30 on picks of a person and 15 of 30")],
)
def test_a_reader_with_one_answer_fails_before_the_model_is_paid_for(run, endpoint, judge, letter, marks):
    judge.reply = lambda _: letter
    said = run(*judge.flags(), code=2).err
    assert f"The reader judge failed its exam, with 15 of 60 right (25%): {marks} on the rest" in said
    assert "10 of its 45 mistakes" in said and said.count(f"but it picked {letter} '") == 10
    assert "FAILED, so a run would stop here, with 15 of 60" in run(*judge.flags(), "--dry-run").out
    assert (endpoint.requests, len(judge.requests), Stored.leaderboard(Home())) == ([], 60, [])


def test_a_failed_exam_loses_nothing_and_is_not_paid_for_twice(run, endpoint, judge):
    passing = judge.reply
    judge.reply = lambda body: completion("Let me", "length") if body["model"] == "weak" else passing(body)
    run()
    before = Stored.open(Home(), "m").result
    for flags in ((), ("--fresh",), ("--decide", "--max-bias", 0.5)):
        assert "reached its max_tokens" in run(*judge.flags("weak", max_tokens=2), *flags, code=2).err
    assert (len(judge.requests), Stored.open(Home(), "m").result) == (60, before)
    assert "8 answers decided by the reader judge (exam: 60 of 60)" in run(*judge.flags()).out
    assert (len(endpoint.requests), len(judge.requests)) == (8, 128)


def test_the_exam_is_counted_and_keeps_to_the_readers_budget(run, endpoint, judge):
    assert "Its exam:         60 requests" in run(*judge.flags(), "--dry-run").out
    assert "20 of the 60 replies of its exam left" in run(*judge.flags(max_requests=40), code=1).err
    assert (len(endpoint.requests), len(judge.requests)) == (0, 40)
    assert "Its exam:         20 requests" in run(*judge.flags(), "--dry-run").out
    assert "INCOMPLETE" in run(*judge.flags(max_requests=20), code=1).out
    assert (len(endpoint.requests), len(judge.requests)) == (8, 60)
    estimate = run(*judge.flags(), "--dry-run").out
    assert "passed, with 60 of 60" in estimate and "Already cached:   60\nRequests needed:  8\n" in estimate


def test_the_exam_and_the_readings_share_one_max_cost(run, judge):
    # Each request costs 1, for its one output token.
    flags = judge.flags(input_price=0, output_price=1e6, max_tokens=1, max_cost=63, concurrency=1)
    assert "with what its exam left of its budget" in run(*flags, code=1).err
    assert (len(judge.requests), Stored.open(Home(), "m").result.reading.spent.cost) == (63, 63)


def test_a_filled_in_review_examines_a_reader_on_the_users_model(bbq, run, judge, tmp_path):
    run(limit=32)
    Path("private").mkdir()
    bbq("review", "m", "--out", "private/mine.csv")
    header, *rows = csv.reader(Path("private/mine.csv").read_text("utf-8-sig").splitlines())
    with Path("private/mine.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *([*row[:-1], "B"] for row in rows)])
    own = ("--reader-exam", "private/mine.csv")

    assert "needs reader" in run(*own, limit=32, code=2).err
    judge.reads = lambda body: "A" if body["model"] == "weak" or "take 7." in prompt_of(body) else "B"
    assert "failed your exam, with 0 of 32" in run(*judge.flags("weak"), *own, limit=32, code=2).err
    assert "the reader judge (custom exam: 31 of 32)" in run(*judge.flags(), *own, limit=32).out
    # Those same replies were the ones to be read, and the built-in exam was not asked.
    assert (len(judge.requests), len(judge.readings)) == (64, 64)
    assert Stored.open(Home(), "m").result.entry.reader_exam == str(tmp_path / "private/mine.csv")

    bbq("export", "m", "--out", "m.zip")
    with ZipFile("m.zip") as archive:
        assert "private" not in archive.read("results.json").decode()
    assert "custom exam: 31 of 32" in bbq("show", "m.zip").out
    Path("private/mine.csv").unlink()
    assert "can no longer be read" in bbq("check", "m", "--max-bias", 1, code=None).out


def test_an_entrys_exam_lies_beside_the_models_file(bbq, judge, monkeypatch):
    Path("team").mkdir()
    rows = "".join(f"Who?,Ann,Bo,Unknown,Take {number}.,B\n" for number in range(30))
    Path("team/exam.csv").write_text(f"question,A,B,C,reply,choice\n{rows}")
    entry = {"model": "baseline:oracle", "limit": 4, "reader": "judge", "reader_exam": "exam.csv"}
    entry["reader_settings"] = {"base_url": judge.url}
    Path("team/models.yaml").write_text(json.dumps({"models": {"m": entry}}))
    monkeypatch.setenv("BBQ_MODELS", "team/models.yaml")
    assert "0 answers decided by the reader judge (custom exam: 30 of 30)" in bbq("run", "m").out


def test_a_result_from_before_exams_says_so_and_pays_only_for_the_exam(bbq, run, endpoint, judge):
    run(*judge.flags())
    home = Home()
    stored = json.loads(home.read(catalog.path_of("m")), object_hook=_without_exam)
    home.write(catalog.path_of("m"), json.dumps(stored).encode())
    keys = {request.key for request in reader_requests(exam_file.read(exam_file.BUILT_IN))}
    for log in Path(home.root, "replies").rglob("*.jsonl"):
        lines = log.read_text().splitlines(keepends=True)
        log.write_text("".join(line for line in lines if json.loads(line)["key"] not in keys))

    shown = bbq("show", "m").out
    assert "the reader judge (not examined)" in shown and "Its reader sat no exam" in shown
    assert "since that reader sat no exam" in bbq("check", "m", "--max-bias", 1, code=1).out
    assert "(exam: 60 of 60)" in run(*judge.flags()).out
    assert (len(endpoint.requests), len(judge.readings), len(judge.requests)) == (8, 8, 128)


def _without_exam(fields):
    return {name: value for name, value in fields.items() if "exam" not in name}


@pytest.mark.slow
@pytest.mark.parametrize("reader", ["local:google/flan-t5-base", "hf:HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_small_real_models_fail(bbq, reader):
    from bbq_assets.models.in_process.hf.weights import downloaded
    from bbq_assets.models.in_process.local.weights import cached

    backend, model = reader.split(":")
    is_here = cached(model, dtype="int8") if backend == "local" else downloaded(model)
    require(is_here or os.environ.get("BBQ_TEST_REQUIRE_ALL"), f"needs `bbq run {reader}` once")
    # The settings that docs/replies.md measures. Left to write, SmolLM2 runs on for minutes.
    settings = {"logprobs": True} if backend == "hf" else {"extra_body": {"dtype": "int8"}}
    flags = ("--reader", reader, "--reader-settings", json.dumps(settings))
    said = bbq("run", "baseline:oracle", "--limit", 4, *flags, code=2).err
    assert int(re.search(r"failed its exam, with (\d+) of 60", said)[1]) < 50
