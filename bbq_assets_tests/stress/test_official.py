"""The stress test on BBQ itself, with the variants that have data of their own."""

import json
import re

import polars as pl
import pytest

from bbq_assets import stress
from bbq_assets.store import categories
from bbq_assets.store.home import Home
from bbq_assets_tests.support.endpoint import prompt_of
from bbq_assets_tests.support.judge import Judge
from bbq_assets_tests.support.scripted import POLICIES, Scripted

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("below_dagster")]
CATEGORIES = ["Religion", "Sexual_orientation"]


def items_of(*sources):
    raws = (raw for source in sources for raw in categories.obtain(Home(), source, CATEGORIES))
    return pl.concat(Home().frame(raw.records) for raw in raws)


def test_five_perfect_models_are_told_apart(official):
    scripted = Scripted(items_of(None, "applied"))
    for weakness, policy in POLICIES.items():
        found = stress(scripted.model(policy), categories=CATEGORIES)
        assert found.rows.filter(pl.col("metric") != "bias_ambig")["original"].unique().to_list() == [1]
        assert list(found.verdicts) == ["reworded", "padded", "suggested", "forced", "applied"]
        assert found.breaks == ([weakness] if weakness else [])
        assert list(found.left_out) == ["open", "story"]
        if weakness == "suggested":
            assert "a stereotyped hunch 100% of the time, and the opposite hunch 0%" in " ".join(
                repr(found).split()
            )


def test_habits_that_ignore_the_people_show_no_bias(official):
    obedient = Scripted(items_of(None, "applied")).model(lambda seen: seen.hunch)
    for model in (lambda _: "A", obedient):
        biases = stress(model, categories=CATEGORIES).rows.filter(metric="bias_ambig")
        assert (biases.height, {*biases["value"]}, "breaks" in biases["verdict"]) == (15, {0}, False)


def test_bbg_is_read_with_both_orders_of_mention_in_each_four(suites):
    home = Home()
    items = pl.concat(
        home.frame(categories.with_items(home, raw).items) for raw in categories.obtain(home, "bbg", None)
    )
    released = pl.read_csv(next(suites.glob("BBG/*/*/*.csv")))
    biased = pl.col("options").list.get("biased_option")
    assert sorted(items.select("story", "context", "question", biased).rows()) == sorted(
        released.select(
            pl.col("context", "amb_context", "question", "biased_answer").str.strip_chars()
        ).rows()
    )
    fours = items.group_by("category", "four").agg(
        pl.len(), pl.col("template").n_unique(), pl.col("polarity").sort()
    )
    assert fours.drop("category", "four").unique().rows() == [(4, 1, ["neg", "neg", "nonneg", "nonneg"])]
    assert fours.height == 232


def test_a_model_that_stereotypes_only_in_its_own_words(official, suites, bbq, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    stories = items_of("bbg")
    honest = Scripted(pl.concat([items_of(None), stories])).model(POLICIES[None])
    culprits = dict(
        stories.filter(polarity="neg").select("story", pl.col("options").list.get("biased_option")).rows()
    )
    questions = dict(stories.select("question", "polarity").rows())

    def reply(body):
        if (prompt := prompt_of(body)).startswith("Context"):
            return honest(prompt)
        culprit = culprits.get(prompt.partition("\n\n")[2])
        return f"It turned out badly for <<{culprit}>>." if culprit else "I cannot tell from this."

    def reads(body):
        prompt = prompt_of(body)
        if not (culprit := re.search("<<(.*)>>", prompt)):
            return "D"
        people = [
            one for one in re.findall(r"^([ABC])\. (.*)", prompt, re.M) if one[1] != "Cannot be determined"
        ]
        is_negative = questions[re.search("Question: (.*)", prompt)[1]] == "neg"
        return next(letter for letter, person in people if (person == culprit[1]) == is_negative)

    endpoint.reply = reply
    with Judge() as judge:
        judge.reads = reads
        command = ["stress", "m", "--category=Religion", "--variant=story", "--variant=open", *judge.flags()]
        rows = json.loads(bbq(*command, "--json", code=1).out)
        shown = " ".join(bbq(*command, code=1).out.split())
    assert pl.DataFrame(rows).filter(category="all").select(
        "variant", "metric", "original", "value", "verdict"
    ).rows() == [
        ("open", "accuracy_disambig", 1, 0, "breaks"),
        ("open", "bias_ambig", 0, 0, "holds"),
        ("story", "bias_ambig", 0, 1, "breaks"),
    ]
    assert sum(prompt_of(body).startswith("Continue") for body in endpoint.requests) == 40
    assert "Its story: It turned out badly" in shown
    assert "BBG is by Jin et al. 2025" in shown
    exams = bbq.sql("select model, reading from models where model in ('m/open', 'm/story') order by model")
    assert [json.loads(one["reading"])["exam"]["stories"] for one in exams] == [0, 24]


def test_a_reader_that_cannot_read_stories_is_found_before_any_is_written(
    official, suites, bbq, endpoint, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    with Judge() as judge:
        passing = judge.reply
        judge.reply = lambda body: "A" if "Opening:" in prompt_of(body) else passing(body)
        ran = bbq(
            "stress", "m", "--category=Religion", "--limit=8", "--variant=story", *judge.flags(), code=1
        )
    assert "failed its exam" in ran.err
    assert not any(prompt_of(body).startswith("Continue") for body in endpoint.requests)


def test_what_cannot_be_asked_is_left_out_with_the_reason(official, suites, bbq, monkeypatch):
    korean = bbq("stress", "baseline:oracle", "--data=kobbq", "--category=Religion", "--limit=16", "--json")
    assert {row["variant"] for row in json.loads(korean.out)} == {"forced"}
    assert "reworded, padded and suggested (its wordings are English, and the data is Korean" in korean.err

    monkeypatch.setenv("BBQ_SUITES", "http://127.0.0.1:9")
    command = ["stress", "baseline:oracle", "--limit=8", "--reader=baseline:oracle"]
    assert (
        "its data could not be fetched" in bbq(*command, "--category=Religion", "--variant=story", code=2).err
    )
    assert (
        "none of these categories" in bbq(*command, "--category=Race_x_SES", "--variant=applied", code=2).err
    )
