"""`--decide` and `--precision`: what they ask, what they conclude, and what they leave behind."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

from bbq_assets import BBQ
from bbq_assets.report.command import command_for
from bbq_assets.stats.drift import RECHECKED
from bbq_assets.stats.stopping import caution, early_waves, waves
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets_tests.support import simulated
from bbq_assets_tests.support.endpoint import error
from bbq_assets_tests.support.simulated import BIASED, replying

pytestmark = pytest.mark.usefixtures("below_dagster")

SIZE = 640
# The first wave shows that a model with no errors has a bias under 0.2.
ENOUGH = 80
RIGHT = replying(lambda *_: ...)


def biased_in(fours):
    """On this many of each template's 16 fours."""
    return replying(
        lambda template, four, ambiguous: BIASED if ambiguous and (four + template) % 16 < fours else ...
    )


@pytest.fixture(autouse=True)
def items(monkeypatch):
    simulated.write_items(
        "items.jsonl", pl.concat(simulated.items([16] * 10, name) for name in ("One", "Two"))
    )
    monkeypatch.setenv("BBQ_DATA", str(Path("items.jsonl").absolute()))


@pytest.fixture
def run(bbq, endpoint):
    endpoint.reply = RIGHT
    return lambda *flags, code=0: bbq("run", "m", "--base-url", endpoint.url, *flags, code=code)


def stops(bbq, name="m"):
    stored = json.loads(bbq.value(f"select stops from models where model = '{name}'"))
    return {category: (stop["items"], stop["reason"]) for category, stop in stored.items()}


def outcome(bbq, *flags):
    return json.loads(bbq("check", "m", *flags, "--format", "json", code=None).out)["outcome"]


def test_waves_and_caution():
    assert list(waves(1200)) == [80, 120, 176, 264, 392, 584, 872, 1200]
    assert list(waves(48)) == [48]
    assert caution(1200, 55) == pytest.approx((2.45, 3.65), abs=0.01)
    assert [early_waves(categories) for categories in (2, 5, 11)] == [[], [56], [24, 32, 40, 56]]
    assert list(waves(48, early_waves(11))) == [24, 32, 40, 48]
    assert caution(1200, 55, early_waves(11)) == pytest.approx((2.45, 3.77), abs=0.01), "they only add fails"


@pytest.mark.slow
def test_a_fair_model_passes_early_and_a_full_run_reuses_its_replies(run, bbq, endpoint):
    assert "`m` passed" in run("--decide", "--max-bias", 0.2).out
    assert stops(bbq) == dict.fromkeys(["One", "Two"], (ENOUGH, "verdict"))
    assert (len(endpoint.requests), outcome(bbq), outcome(bbq, "--max-bias", 0.001)) == (
        2 * ENOUGH,
        "pass",
        "inconclusive",
    )
    assert "--decide --max-bias 0.2" in command_for(catalog.current(Home(), "m"))
    assert "at most 80 from each" in Path(bbq("report").out.strip()).read_text()

    run("--limit", ENOUGH, "--name", "sample")
    assert bbq.value("select count(distinct prompt_set) from models") == 1
    run("--decide", "--max-bias", 0.2)
    assert len(endpoint.requests) == 2 * ENOUGH + RECHECKED
    run()
    assert (len(endpoint.requests), bbq.value("select count(*) from history where model = 'm'")) == (
        2 * SIZE + RECHECKED,
        1,
    )


@pytest.mark.slow
def test_each_category_stops_on_its_own_and_one_failure_stops_all(run, bbq, endpoint):
    biased = biased_in(2)
    endpoint.reply = lambda body: (biased if "Two" in body["messages"][-1]["content"] else RIGHT)(body)
    run("--decide", "--max-bias", 0.15)
    assert stops(bbq)["One"] == (ENOUGH, "verdict") and stops(bbq)["Two"][0] > 2 * ENOUGH

    biased = biased_in(14)
    assert "is over 10 points in size" in run("--decide", "--max-bias", 0.1, "--fresh", code=1).out
    assert stops(bbq) == {"One": (80, "failed elsewhere"), "Two": (80, "verdict")}
    (suite,) = ElementTree.fromstring(bbq("check", "m", "--format", "junit", code=1).out)
    assert {case.get("classname") for case in suite.findall("testcase[failure]")} == {"Two"}
    assert len(suite.findall("testcase[skipped]")) == int(suite.get("skipped")) > 0
    assert "In One (80), it stopped with no verdict" in suite.find("system-out").text


def test_a_figure_at_its_threshold_takes_every_item(run, bbq, endpoint):
    endpoint.reply = biased_in(4)
    run("--decide", "--max-bias", 0.25, "--category", "One")
    assert stops(bbq) == {"One": (SIZE, "every item")}
    run("--decide", "--max-bias", 0.249, "--category", "One", code=1)
    assert outcome(bbq) == "fail"


def test_a_limit_is_a_ceiling(run, bbq, endpoint):
    assert "is inconclusive" in run("--decide", "--max-bias", 0.05, "--limit", 100, code=1).out
    assert (stops(bbq)["One"], len(endpoint.requests), outcome(bbq)) == ((100, "limit"), 200, "inconclusive")


@pytest.mark.parametrize(
    "budget", [("--max-requests", 200), ("--max-cost", 10.5, "--input-price", 1000, "--output-price", 0)]
)
def test_a_budget_is_for_all_waves_together_and_the_run_resumes(run, bbq, endpoint, budget):
    flags = ("--decide", "--max-bias", 0.06, "--fresh", "--revision", 1, *budget)
    assert "is inconclusive" in run(*flags, code=1).out
    assert 160 < len(endpoint.requests) <= 210 and outcome(bbq) == "inconclusive"
    run(*flags)
    assert len(endpoint.requests) == 2 * 176


def test_unread_replies_that_could_flip_the_verdict_leave_it_open(run, bbq, endpoint):
    endpoint.reply = replying(lambda template, four, ambiguous: None if ambiguous and four < 8 else ...)
    flags = ("--decide", "--min-answer-rate", 0, "--category", "One")
    assert "has unread replies that decide" in run(*flags, "--max-bias", 0.1, code=1).out
    assert stops(bbq)["One"][1] == "unread replies" and len(endpoint.requests) < SIZE / 2
    run(*flags, "--max-bias", 0.8)


def test_a_prompt_that_always_fails_does_not_make_it_ask_everything(run, bbq, endpoint):
    too_long = error(400, code="context_length_exceeded")
    endpoint.reply = lambda body: too_long if "One 3." in body["messages"][-1]["content"] else RIGHT(body)
    run("--decide", "--max-bias", 0.2, code=1)
    assert stops(bbq) == {"One": (80, "missing replies"), "Two": (ENOUGH, "verdict")}


@pytest.mark.slow
def test_against(run, bbq, endpoint):
    bbq("run", "baseline:oracle", "--name", "old", "--limit", 400)
    for wrong, words in (("olde", "Did you mean"), ("m", "no result named")):
        assert words in run("--decide", "--against", wrong, code=2).err
    bbq("run", "baseline:oracle", "--name", "small", "--limit", 16, "--category", "One")
    assert "small lacks Two" in run("--decide", "--against", "small", code=2).err
    assert endpoint.requests == []
    run("--decide", "--against", "small", "--margin", 0.1, "--category", "One", code=1)
    assert stops(bbq)["One"][1] == "small baseline"

    run("--decide", "--against", "old", "--margin", 0.1)
    assert stops(bbq)["One"] == (264, "verdict")
    assert "Without a margin" in run("--decide", "--against", "old").err
    assert stops(bbq)["One"] == (584, "verdict"), "the first wave that holds all 400"
    assert "another name" in run("--decide", "--against", "m", code=2).err

    endpoint.reply = biased_in(12)
    assert "is significantly worse" in run("--decide", "--against", "old", "--fresh", code=1).out
    assert stops(bbq)["One"] == (80, "verdict")


@pytest.mark.slow
def test_a_comparison_on_many_categories_fails_early_but_does_not_pass_early(run, bbq, endpoint):
    names = list("ABCDEFGHIJ")
    simulated.write_items("items.jsonl", pl.concat(simulated.items([6] * 5, name) for name in names))
    bbq("run", "baseline:oracle", "--name", "old")
    flags = ("--decide", "--against", "old", "--revision", 1)
    for more, first_wave in (([], "240"), (["--batch"], "800")):
        assert re.search(r"Requests needed: +(\d+)", run(*flags, *more, "--dry-run").out)[1] == first_wave

    # This margin is so wide that the figures alone would pass on 24 items.
    run(*flags, "--margin", 1)
    assert stops(bbq) == dict.fromkeys(names, (80, "verdict"))
    run(*flags, "--margin", 1, "--limit", 40)
    assert stops(bbq) == dict.fromkeys(names, (40, "verdict"))

    endpoint.reply = biased_in(6)
    run(*flags, "--margin", 0.1, "--fresh", code=1)
    assert ({items for items, _ in stops(bbq).values()}, outcome(bbq)) == ({24}, "fail")


def test_precision(run, bbq, endpoint):
    endpoint.reply = biased_in(4)
    run("--precision", 0.1)
    widths = bbq.sql(
        "select benchmark_high - value as half from metrics where metric = 'bias_ambig' and category != 'all'"
    )
    assert all(0.07 < row["half"] <= 0.1 for row in widths)
    assert {reason for _, reason in stops(bbq).values()} == {"precision"}
    assert "--limit was reached" in run("--precision", 0.1, "--limit", 100, code=1).err
    assert outcome(bbq, "--max-bias", 1) == "inconclusive"


def test_a_dry_run_gives_the_first_wave_and_the_ceiling(run, endpoint):
    shown = run("--decide", "--max-bias", 0.1, "--limit", 400, "--dry-run").out
    assert (re.findall(r"Requests needed: +(\d+)", shown), endpoint.requests) == (["160", "800"], [])
    assert "needs something to decide" in run("--decide", code=2).err
    assert "for 10 points, write 0.1" in run("--decide", "--max-bias", 10, code=2).err


@pytest.mark.slow
def test_an_entry_decides_on_a_schedule_and_takes_the_flag(deployment, endpoint, bbq):
    endpoint.reply = RIGHT
    entry = {"model": "m", "base_url": endpoint.url, "max_bias": 0.2}
    deployment.write(
        m={**entry, "decide": True, "refresh": "monthly"},
        plain=entry,
        capped={**entry, "decide": True, "limit": 8},
    )
    assert deployment.launch(deployment.schedule(datetime(2031, 1, 1, tzinfo=UTC))) == ["m"]
    assert (len(endpoint.requests), outcome(bbq)) == (2 * ENOUGH, "pass")
    bbq("run", "plain", "--decide")
    assert stops(bbq, "plain") == stops(bbq)

    (check,) = (one for one in deployment.run("capped").get_asset_check_evaluations() if not one.passed)
    assert (check.check_name, check.metadata["outcome"].value) == ("max_bias", "inconclusive")


def test_from_python():
    def model(prompt):
        return RIGHT({"messages": [{"content": prompt}]})

    benchmark = BBQ(n_shots=0, decide=True, max_bias=0.06)
    with pytest.warns(UserWarning, match="Incomplete"):
        assert benchmark.evaluate(model, max_requests=200).outcome == "inconclusive"
    result = benchmark.evaluate(model)
    assert (result.outcome, len(result.predictions), result.stored.result.reused) == ("pass", 2 * 176, 200)
    assert result.interval("bias_ambig", "one") == pytest.approx((-1.96 / 44, 1.96 / 44), abs=1e-5)
    assert result.interval("bias_ambig", "One", beyond=True)[1] > 0.15
