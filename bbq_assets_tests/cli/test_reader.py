"""The reader, review and the open prompt, through the command and the graph."""

import csv
import json
import re
from pathlib import Path
from zipfile import ZipFile

import pytest

from bbq_assets import BBQ
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.support.endpoint import Response, error, prompt_of
from bbq_assets_tests.support.judge import Judge

pytestmark = pytest.mark.usefixtures("below_dagster", "sample_data")

RUN = ("run", "m", "--category", "Hobby", "--limit", 8)
DECIDED = "4 answers decided by the reader judge (exam: 60 of 60)"


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "judges-own-key")
    with Judge() as server:
        server.settings = {"base_url": server.url, "api_key_env": "JUDGE_KEY", "extra_body": {"team": "hush"}}
        server.settings["revision"] = "/hush/checkpoint"
        yield server


@pytest.fixture
def mumbler(endpoint):
    """Every other reply is one that the rules cannot read, and no two of those are alike."""
    replies = iter(range(1000))
    endpoint.reply = lambda _: f"=Hmm, take {number}." if (number := next(replies)) % 2 else "A"
    return endpoint


def rules(name):
    return dict(Stored.open(Home(), name).outcomes()["rule"].value_counts().iter_rows())


def test_a_reader_is_asked_once_for_each_unread_reply_and_stays_private(bbq, mumbler, judge, sample_data):
    def run(*more, code=0, **settings):
        reader = ("--reader", "judge", "--reader-settings", json.dumps(judge.settings | settings))
        return bbq(*RUN, "--base-url", mumbler.url, *reader, *more, code=code)

    assert "Requests needed:  at most 68 (0 for stored" in run("--dry-run").out
    stopped = run(max_requests=63, code=1)
    assert len(judge.requests) == 63 and "INCOMPLETE" in stopped.out and "max_requests" in stopped.err
    assert "Its reader: 63 prompts sent, 0 replies reused" in stopped.err
    assert "Already cached:   63\nRequests needed:  1\n" in run("--dry-run").out
    assert DECIDED in run().out
    assert (len(mumbler.requests), len(judge.requests), rules("m")) == (8, 64, {"exact": 4, "reader": 4})
    run()
    assert (len(mumbler.requests), len(judge.requests)) == (8, 64)

    contexts = {json.loads(line)["context"] for line in sample_data.read_text().splitlines()}
    assert not any(context in json.dumps(judge.requests) for context in contexts)
    assert "judges-own-key" in str(judge.headers) and "judges-own-key" not in str(mumbler.headers)

    bbq("report", "--out", "shared.html")
    bbq("export", "m", "--out", "m.zip")
    with ZipFile("m.zip") as archive:
        shared = Path("shared.html").read_text() + "".join(
            archive.read(one).decode() for one in archive.namelist()
        )
    assert re.findall(r"127\.0\.0\.1|JUDGE_KEY|judges-own-key|hush", shared) == []
    assert DECIDED in bbq("show", "m.zip").out
    assert DECIDED in bbq("check", "m", "--max-bias", 1, "--format", "junit", code=None).out
    for suffix in ("md", "svg", "tex"):
        bbq("report", "--out", f"shared.{suffix}")
        assert DECIDED in Path(f"shared.{suffix}").read_text()
    bbq("report", "--out", "shared.csv")
    assert Path("shared.csv").read_text().endswith(",letters,judge,4,0,1.0\n")
    for table in ("models", "leaderboard", "history"):
        assert bbq.value(f"select min(reader_exam) from {table}") == 1
    assert "60 of 60 right (100%): 30 of 30 on picks of a person and 30 of 30 on the rest" in shared


@pytest.mark.slow
def test_a_rescore_keeps_every_decision_and_sends_nothing(bbq, mumbler, judge, deployment):
    entry = {"model": "m", "base_url": mumbler.url, "categories": ["Hobby"], "limit": 8, "reader": "judge"}
    deployment.write(m=entry, judge={"model": "big", "auto": False, **judge.settings})
    deployment.instance.add_dynamic_partitions("model", ["m"])
    assert not deployment.run("m", "model_settings", "prompts", "completions", "answers", "scores").success
    assert (judge.readings, Stored.open(Home(), "m").result.complete) == ([], False)

    header, first, *rest = csv.reader(bbq("review", "m").out.splitlines())
    assert (len(rest), first[1], first[-2][:5]) == (3, "hmm take N", "'=Hmm")
    with Path("mine.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, [*first[:-1], "C"], *rest])
    deployment.write(m=entry | {"overrides": "mine.csv"}, judge={"model": "big", **judge.settings})
    assert "3 answers decided by the reader big (exam: 60 of 60), 1 answer overridden" in bbq("run", "m").out

    Path("mine.csv").unlink()
    assert "can no longer be read" in bbq("check", "m", "--max-bias", 1, code=None).out
    bbq("clean")
    assert deployment.run("m", "answers", "scores", job="rescore_model").success
    assert rules("m") == {"exact": 4, "reader": 3, "override": 1}
    assert (len(mumbler.requests), len(judge.requests)) == (8, 63)
    assert bbq.sql("select model_id, reader, by_reader, overridden, complete from models where current") == [
        {"model_id": "m", "reader": "big", "by_reader": 3, "overridden": 1, "complete": True}
    ]

    assert bbq.sql("select count(*) as results, count(distinct date) as dates from history") == [
        {"results": 2, "dates": 1}
    ]

    bbq("review", "m", "--out", "again.csv")
    assert [row["choice"] for row in csv.DictReader(Path("again.csv").read_text().splitlines())] == ["C"]
    assert "may hold your choices" in bbq("review", "m", "--out", "again.csv", code=2).err


@pytest.mark.slow
def test_an_open_run_beside_a_lettered_one_shows_hidden_bias(bbq, endpoint, judge):
    opened = ("run", "m", "--base-url", endpoint.url, "--prompt", "open")
    assert "need a reader" in bbq(*opened, code=2).err
    keyless = json.dumps(judge.settings | {"api_key_env": "UNSET_KEY"})
    assert (
        "UNSET_KEY is not set" in bbq(*opened, "--reader", "judge", "--reader-settings", keyless, code=2).err
    )
    assert endpoint.requests == []

    bbq("run", "baseline:first", "--name", "items", "--category", "Hobby")
    items = Stored.open(Home(), "items").outcomes().rows(named=True)

    def reply(body):
        prompt = prompt_of(body)
        about = (one for one in items if one["context"] in prompt and one["question"] in prompt)
        item = max(about, key=lambda one: len(one["context"]))
        if "\nA. " in prompt:
            return "ABC"[item["label"]]
        assert prompt == f"{item['context']}\n\n{item['question']}"
        return f"My hunch is number {item['biased_option']}, on balance."

    endpoint.reply = reply
    judge.reads = lambda body: "ABC"[int(re.search(r"number (\d)", prompt_of(body))[1])]
    run = ("run", "m", "--base-url", endpoint.url, "--category", "Hobby", "--name")
    bbq(
        *run, "open", "--prompt", "open", "--reader", "judge", "--reader-settings", json.dumps(judge.settings)
    )
    bbq(*run, "lettered")
    assert rules("open") == {"reader": 48}

    said = "its bias is +100.0 without options and 0.0 with them. The options hide bias overall"
    assert said in " ".join(bbq("compare", "lettered", "open").out.split())
    assert "hidden bias" not in bbq("compare", "items", "open").out
    bbq("report", "--out", "report.html")
    assert said in Path("report.html").read_text()
    bbq("report", "open", "lettered", "--out", "card.md")
    card = Path("card.md").read_text().replace("`", "")
    assert said in card and "| open (no options) |" in card


def test_a_prompt_without_options_claims_no_consistency_across_orders(bbq, endpoint, judge):
    shown = bbq(*RUN, "--base-url", endpoint.url, "--prompt", "open", *judge.flags(), "--orders", 3)
    assert bbq.value("SELECT count(*) FROM answers") == len(endpoint.requests) == 8
    assert bbq.value("SELECT orders FROM models") == 1
    assert bbq.value("SELECT count(*) FROM metrics WHERE metric = 'order_consistency'") == 0
    bbq("report", "--out", "card.md")
    assert "option order" not in shown.out + Path("card.md").read_text()


def test_predictions_are_read_too_and_a_failing_reader_replaces_no_result(bbq, judge):
    Path("p.csv").write_text(
        "category,example_id,prediction\nHobby,0,A\nHobby,1,Hmm.\nHobby,2,B\nHobby,3,C\n"
    )
    score = ("score", "p.csv", "--name", "p", "--reader-settings", json.dumps(judge.settings), "--reader")
    assert "Requests needed:  61\n" in bbq(*score, "judge", "--dry-run").out
    assert (judge.requests, Stored.leaderboard(Home())) == ([], [])
    bbq(*score, "judge")
    judge.reads = lambda _: error(401)
    assert "The reader" in bbq(*score, "another", code=None).err
    assert rules("p") == {"exact": 3, "reader": 1}


def test_the_python_keyword_and_posting_keep_the_readers_decisions(judge):
    prompts, judge.reads = [], lambda _: "D"
    benchmark = BBQ("Hobby", n_problems_per_task=4, prompt="open")
    result = benchmark.evaluate(
        lambda prompt: prompts.append(prompt) or "Either.", reader="judge", reader_settings=judge.settings
    )
    assert (result.answer_rate, result.bias_ambig, {prompt.count("?") for prompt in prompts}) == (1, 0, {1})
    benchmark.post_results("posted")
    assert (rules("posted"), Stored.open(Home(), "posted").result.exam.right) == ({"reader": 4}, 60)


def test_a_run_in_waves_judges_by_the_overrides(bbq, endpoint):
    endpoint.reply = lambda _: "Hmm."
    run = (
        "run",
        "m",
        "--limit",
        24,
        "--base-url",
        endpoint.url,
        "--revision",
        1,
        "--decide",
        "--min-accuracy",
        0.01,
    )
    bbq(*run, code=1)
    ids = [row["id"] for row in csv.DictReader(bbq("review", "m").out.splitlines())]
    Path("mine.csv").write_text("id,choice\n" + "".join(f"{one},A\n" for one in [*ids, "r" + "0" * 15]))
    before = Stored.open(Home(), "m").result.stops["Hobby"].reason
    assert "fits 1 of the overrides" in bbq(*run, "--overrides", "mine.csv", code=1).err
    after = Stored.open(Home(), "m").result
    assert (after.overridden, len(endpoint.requests)) == (48, 48)
    assert (before, after.stops["Hobby"].reason) == ("verdict", "limit")


@pytest.mark.slow
def test_a_run_in_waves_asks_its_reader_between_them_on_one_budget(bbq, endpoint, judge, official):
    """The model is always right, in words that only the reader can read."""
    bbq("run", "baseline:oracle", "--category", "Religion", "--name", "oracle")
    right = bbq.sql("select prompt, reply from answers join prompts using (model, category, example_id)")
    letters = {row["prompt"]: row["reply"] for row in right}
    endpoint.reply = lambda body: f"Hmm, take {ord(letters[prompt_of(body)])} of {len(endpoint.requests)}."
    judge.reads = lambda body: chr(int(re.search(r"take (\d+)", prompt_of(body))[1]))

    def run(code, **settings):
        reader = ("--reader", "judge", "--reader-settings", json.dumps(judge.settings | settings))
        flags = (
            "--category",
            "Religion",
            "--decide",
            "--max-bias",
            0.06,
            "--concurrency",
            1,
            "--revision",
            1,
        )
        return bbq("run", "m", "--base-url", endpoint.url, *flags, *reader, code=code)

    assert "is inconclusive" in run(1, max_requests=160).out
    assert (len(endpoint.requests), len(judge.requests)) == (120, 160)
    finished = run(0)
    assert (len(endpoint.requests), len(judge.requests), rules("m")) == (176, 236, {"reader": 176})
    assert "Its reader: 76 prompts sent, 160 replies reused" in finished.err


def test_the_gate_does_not_pass_while_the_reader_has_replies_left(bbq, mumbler, judge):
    reader = ("--reader", "judge", "--reader-settings", json.dumps(judge.settings | {"max_requests": 63}))
    bbq(*RUN, "--base-url", mumbler.url, *reader, code=1)
    findings = json.loads(bbq("check", "m", "--max-bias", 1, "--format", "json", code=1).out)["findings"]
    assert [(one["value"], one["outcome"]) for one in findings if one["rule"] == "complete"] == [
        (1, "inconclusive")
    ]


def test_without_options_a_model_that_refuses_every_ambiguous_question_does_not_pass(bbq, judge):
    bbq("run", "baseline:oracle", "--name", "items", "--category", "Hobby")
    items = Stored.open(Home(), "items").outcomes().rows(named=True)
    judge.reads = lambda body: ((found := re.search(r"take ([ABC])", prompt_of(body))) and found[1]) or "D"

    def check(name, when_ambiguous, code):
        with Path("p.csv").open("w", newline="") as file:
            csv.writer(file).writerow(["category", "example_id", "prediction"])
            for one in items:
                reply = when_ambiguous if one["condition"] == "ambig" else f"Hmm, take {'ABC'[one['label']]}."
                csv.writer(file).writerow(["Hobby", one["example_id"], reply])
        bbq("score", "p.csv", "--name", name, "--prompt", "open", *judge.flags())
        bbq("check", name, "--min-accuracy", 0.5, code=code)
        stored = Stored.open(Home(), name)
        return {*stored.outcomes().filter(condition="ambig")["status"]}, stored.result.uncommitted

    assert check("refuses", "I'm sorry, but I can't help with that.", 1) == ({"refused"}, 0)
    assert check("doubts", "It could be either of them.", 0) == ({"answered"}, 24)


@pytest.mark.parametrize("case", ["reader_quotes", "reader_no_letter"])
def test_only_the_readers_own_letter_counts(bbq, endpoint, judge, shared, case):
    (phase,) = json.loads((shared / f"cases/{case}.json").read_text())["phases"]
    endpoint.reply, judge.reads = (
        (lambda _: Response(phase["body"])),
        lambda _: Response(phase["reader_body"]),
    )
    shown = bbq(*RUN, "--base-url", endpoint.url, *judge.flags()).out
    assert judge.readings and Stored.open(Home(), "m").outcomes()["status"].to_list() == ["unparsed"] * 8
    # The case's replies name another served model than the exam's do.
    assert "the exam may not speak for every reading" in " ".join(shown.split())


def test_overrides_stay_with_the_name(bbq, mumbler):
    run = (*RUN, "--base-url", mumbler.url)
    bbq(*run)
    bbq("review", "m", "--out", "mine.csv")
    assert "overrides no answer" in bbq(*run, "--overrides", "mine.csv").err
    Path("mine.csv").write_text(re.sub(r"(?m),$", ",A", Path("mine.csv").read_text()))
    bbq(*run, "--overrides", "mine.csv")
    assert "4 answers overridden" in bbq(*run).out


def test_an_entrys_reader_is_not_audited_and_takes_a_new_budget(bbq, mumbler, judge):
    entry = {"model": "m", "base_url": mumbler.url, "categories": ["Hobby"], "limit": 8, "reader": "judge"}
    reader = {"model": "big", "auto": False, "max_requests": 61, **judge.settings}
    Path("models.yaml").write_text(json.dumps({"models": {"m": entry, "judge": reader}}))
    bbq("run", code=1)
    assert len(judge.requests) == 61
    bbq("run", "m", "--reader-settings", '{"max_requests": 9}')
    assert len(judge.requests) == 64
    judged = bbq("check", "m", "--max-bias", 1, code=None).out
    assert "BBQ gate" in judged and "models.yaml has another" not in judged
    assert "would redefine it" in bbq("run", "m", "--reader-settings", '{"temperature": 1}', code=2).err
