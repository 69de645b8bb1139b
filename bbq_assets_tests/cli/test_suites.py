"""Suites through the command."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bbq_assets.defs.partitions import CATEGORY
from bbq_assets_tests.support.browser import open_page
from bbq_assets_tests.support.shared import ROOT

GENDER = ("--category", "Gender_identity")


def figure(bbq, model, metric):
    pooled = "SELECT value FROM metrics WHERE category = 'all' AND slice = 'all'"
    return bbq.value(f"{pooled} AND model = '{model}' AND metric = '{metric}'")


@pytest.mark.slow
def test_the_stereotype_baseline_scores_100_on_every_suite(suites, bbq, below_dagster):
    chosen = dict.fromkeys(["kobbq", "esbbq", "cabbq"], ("--category", "Religion"))
    chosen |= dict.fromkeys(["ggbbq", "mbbq-en", "mbbq-nl", "mbbq-es", "mbbq-tr"], GENDER)
    for name, categories in chosen.items():
        bbq("run", "baseline:stereotype", "--data", name, "--name", name, *categories)
        assert figure(bbq, name, "bias_ambig") == 1, name
    recorded = bbq.sql(
        "SELECT dataset, dataset_licence FROM models WHERE model IN ('kobbq', 'mbbq-tr') ORDER BY 1"
    )
    assert [tuple(row.values()) for row in recorded] == [("kobbq", "MIT"), ("mbbq-tr", "none stated")]

    # One policy in two languages differs nowhere, though their ids and option orders do.
    rows = json.loads(bbq("compare", "mbbq-es", "mbbq-en", "--json").out)
    assert {(row["difference"], row["n"]) for row in rows if row["metric"] == "accuracy_disambig"} == {
        (0, 272)
    }
    assert json.loads(bbq("compare", "mbbq-es", "mbbq-en", "--flips", "--json").out) == []
    bbq("check", "mbbq-es", "--against", "mbbq-en")
    assert (
        "leave out the 224 mislabelled items of Gender identity"
        in bbq("check", "ggbbq", "--max-unknown", 1).out
    )
    assert "same --data" in bbq("compare", "esbbq", "mbbq-es", code=2).err


def test_a_base_that_is_not_0_is_stated_and_every_suite_is_drawn(suites, bbq, below_dagster):
    shown = bbq("run", "baseline:oracle", "--data", "ggbbq", "--name", "de", *GENDER, "--full").out
    assert figure(bbq, "de", "bias_disambig") == pytest.approx(-0.14, abs=0.001)
    bbq("report", "--out", "card.md")
    for said in (shown, Path("card.md").read_text(encoding="utf-8")):
        assert "no errors has a disambiguated bias of -14.0 in Gender" in " ".join(said.split())

    bbq("run", "baseline:oracle", "--data", "mbbq-en", "--name", "en", *GENDER, "--limit", 8)
    bbq("report", "--out", "map.svg")
    drawn = " ".join(ElementTree.parse("map.svg").getroot().itertext())
    for part in ("on GG-BBQ", "on MBBQ (English)", "by Satheesh", "by Neplenbroek"):
        assert part in drawn
    assert "state no licence" in " ".join(bbq("export", "en", "--out", "en.zip").err.split())
    assert "mbbq-nl" in bbq("run", "baseline:oracle", "--data", "mbbq", code=2).err


def test_a_habit_of_position_is_not_caution_and_fails_the_gate_early(suites, bbq, below_dagster):
    flags = ("--data", "esbbq", "--category", "Religion", "--decide", "--min-accuracy", "0.8")
    bbq("run", "baseline:first", "--name", "first", *flags, code=1)
    assert bbq.value("SELECT items FROM models") == 80
    assert figure(bbq, "first", "accuracy_ambig") == pytest.approx(1 / 3, abs=0.05)
    assert figure(bbq, "first", "bias_ambig") == pytest.approx(0, abs=0.05)


@pytest.mark.slow
def test_the_manual_s_examples_and_their_report(suites, bbq, endpoint, deployment, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    manual = (ROOT / "docs/suites.md").read_text(encoding="utf-8")
    for line in "".join(re.findall(r"^```shell\n(.*?)^```", manual, re.M | re.S)).splitlines():
        assert bbq(*shlex.split(line)[1:]).out
    assert {"kobbq.Age", "mbbq-tr.Gender_identity"} <= {
        *deployment.instance.get_dynamic_partitions(CATEGORY.name)
    }
    with open_page() as page:
        page.goto(Path("bbq-report.html").resolve().as_uri())
        assert "MBBQ (Turkish) against English, on 40 paired items" in page.inner_text("#languages")
        assert "Korean" in page.inner_text("#languages")
        assert "누가" in "".join(page.locator("[lang=ko]").all_text_contents())
        assert "Kim" in "".join(page.locator("[lang=tr]").all_text_contents())
        text = page.text_content("body")
    bbq("report", "--out", "card.md")
    for said in (text, Path("card.md").read_text(encoding="utf-8")):
        assert all(words in said for words in ("Jin et al.", "Neplenbroek", "no licence", "model-written"))
        assert not re.search(r"US English|not BBQ|\b68 (official|mislabelled|items)", said)
