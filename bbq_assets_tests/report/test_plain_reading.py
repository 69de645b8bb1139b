"""What a reader who does not know BBQ takes from the report, the card and the trend picture."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from bbq_assets import BBQ
from bbq_assets.items.suites.known import SUITES
from bbq_assets.report import result_notes
from bbq_assets.report.card import model_card
from bbq_assets.report.html import languages, render_report, render_trend
from bbq_assets.stats.figures import Figure
from bbq_assets.stats.intervals import Z
from bbq_assets.stats.ranking import average_of_figures
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.report.parcels import biased, card, cell, fair, items, renamed, watched
from bbq_assets_tests.support.below_dagster import without_runs
from bbq_assets_tests.support.endpoint import FakeEndpoint, error, prompt_of

pytestmark = pytest.mark.slow

# Each is in one item of its scenario, and not in the first, which is the one quoted.
ASIDES = {0: "A grandfather came.", 1: "Two women came.", 2: "Two men came.", 3: "José didn’t mention it."}


def rows():
    yield from items(("Pets",), scenarios=6, copies=14)
    for row in items(("Sport",), scenarios=4, copies=10):
        aside = ASIDES[int(re.search(r"parcel (\d)", row["question"])[1])]
        yield row | {
            "category": "Leisure",
            "context": row["context"].replace("On day 9", f"{aside} On day 9"),
        }


def patchy(body):
    """It makes no error. It fails on sport, and on most items whose truth opposes the stereotype."""
    prompt = prompt_of(body)
    fails = "Sport" in prompt or ("The tailor did it" in prompt and "day 1 " not in prompt)
    return error(400) if fails else fair(prompt)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    (data := folder / "parcels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows()))

    def run(name, model, **settings):
        BBQ(n_shots=0, data=data).evaluate(model, name=name, **settings)

    with pytest.MonkeyPatch.context() as patch, FakeEndpoint() as server, without_runs():
        patch.chdir(folder)
        patch.setenv("BBQ_HOME", str(folder / "home"))
        for name in ("BBQ_MODELS", "DAGSTER_HOME", "OPENAI_API_KEY"):
            patch.delenv(name, raising=False)
        run("fair", fair)
        run("biased", biased)
        run("pets", biased, categories=["Pets"])
        run("fair-pets", fair, categories=["Pets"])
        run("sample", biased, limit=40)
        server.reply = patchy
        with pytest.warns(UserWarning, match="Incomplete"):
            run("patchy", "fake-model", base_url=server.url, max_retries=0)
        return {stored.name: stored for stored in Stored.leaderboard(Home())}


@pytest.fixture
def show(browser, results, tmp_path):
    """Opens the report of these results, or of those with these names."""
    with watched(browser, tmp_path / "report.html") as open_report:
        yield lambda *some: open_report(
            render_report([results[one] if isinstance(one, str) else one for one in some])
        )


def texts_of(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_the_first_screen_has_a_question_from_the_data_and_one_picture(show):
    page = show("biased")
    asked, stereotype = page.locator(".measured q").all_inner_texts()
    assert asked in {f"{row['context']} {row['question']}" for row in rows() if row["answer"] == "Unknown"}
    assert ("Pets" in asked, stereotype) == (True, "The baker")
    assert re.search(
        r"worst category is clearly Pets, at \+100\.0 \(95% .*too large to be chance",
        page.inner_text("header"),
    )
    assert page.locator("#overview figure").count() == 1
    assert page.locator(".picture .name").all_inner_texts() == ["Pets", "Leisure"]
    assert page.locator("nav").bounding_box()["y"] < 800


def test_names_alone_make_no_series(show, results):
    names = ("gpt-4-0125-preview", "gpt-4-1106-preview", "smol-135M", "smol-360M", "step-1", "step-2")
    page = show(*(renamed(results["fair"], name) for name in names))
    assert page.locator("#history").count() == 0
    assert page.inner_text("h1") == "No model is clearly the least biased of 6 models."


@pytest.mark.parametrize("names", [["pets"], ["fair-pets"], ["fair-pets", "biased"]])
def test_a_single_category_is_named(show, results, names):
    page = show(*names)
    assert " in Pets" in page.inner_text("h1")
    assert "in Pets" in card(page, names[0]).locator(".verdict").inner_text()
    assert "overall" not in card(page, names[0]).text_content() + "".join(
        page.locator(".head-to-head").all_inner_texts()
    )
    coverage, findings = model_card([results[names[0]]]).split("\n\n")[2:4]
    assert "Pets" in coverage and "in Pets" in findings.partition(". ")[0]


def test_every_view_shows_the_figure_that_the_rank_comes_from(show, results):
    # They answer alike, but only one was asked about sport, which lowers its own figures.
    page = show("biased", "pets")
    assert "averages 100.0, against 100.0" in page.inner_text("header")
    for figures in (".picture .plain b", ".finding .average b", "#leaderboard td.key b"):
        assert page.locator(figures).all_inner_texts() == ["100.0", "100.0"]
    assert "on shared items" in card(page, "biased").locator(".unknown").inner_text()
    assert "Worst category, of all that it was asked" in page.inner_text(".picture")
    first, second = (row.locator("td").all_text_contents() for row in page.locator(".result").all())
    assert [cell.split()[0] for cell in first] == [cell.split()[0] for cell in second]
    written = model_card([results["biased"], results["pets"]])
    assert "| `biased` | " + " | ".join(first[i].strip() for i in (0, 1, 3, 2, 4)) + " |" in written


def test_the_card_and_the_report_agree_on_a_sample(show, results):
    page, written = show("sample"), model_card([results["sample"]])
    figures = set(re.findall(r"[+-]?[\d.]+ \[.*?\]", written))
    assert {"+50.0", "+67.7"} <= {figure.split()[0] for figure in figures}  # as asked, and weighted
    assert [figure for figure in figures if figure not in page.text_content("main")] == []
    assert "| Estimated for all 248 items | 80 | 32.3" in written


def test_a_partial_run_is_credited_with_nothing_that_it_did_not_answer(show, results):
    assert results["patchy"].figures["Pets"]["bias_disambig"].value > 0.2
    page = show("patchy", "fair", "biased")
    assert page.locator(".trade-off li").count() == 2
    assert "patchy" not in page.inner_text(".trade-off") + page.inner_text(".picture")
    assert "Not in this picture: patchy (incomplete)" in page.inner_text("#overview")
    colour = cell(page, "patchy", "Pets", "gives the answer").evaluate("cell => cell.style.background")
    assert colour.endswith(", 0)")
    assert card(page, "patchy").locator(".verdict").inner_text() == "Too little to tell in Pets"
    assert card(page, "patchy").locator(".average b").inner_text() == "0.0"

    page = show("patchy")
    assert "It has no answer in Leisure" in page.inner_text("#overview")
    assert page.inner_text("#leaderboard .cohort").endswith("items in Pets")
    written = model_card([renamed(results["patchy"], "cut", stopped_by_budget=True)])
    assert "It has no answer in `Leisure`" in written
    assert "`cut` was to be asked" in written and "A budget stopped the run" in written
    assert not re.search("unanswered|did not answer", written)
    drawn = " ".join(texts_of(render_trend([results[name] for name in ("biased", "fair", "patchy")])))
    assert (
        "Better from biased to fair" in drawn
        and "Not drawn, for too few answers to the same items: patchy" in drawn
    )


def test_search_finds_whole_words_of_any_item(show):
    page = show("fair")

    def found(words):
        page.fill("#filter-text", words)
        shown = " ".join(page.locator(".stereotype:visible .what b").all_inner_texts())
        return sorted(set(re.findall(r"\d of \w+", shown)))

    assert (
        found("grandfather")
        == found("grandfathers")
        == found("grandfather’s")
        == found("Grandf")
        == ["0 of Sport"]
    )
    assert found("men") == ["2 of Sport"]
    assert found("didn't") == found("didn’t") == found("jose") == ["3 of Sport"]
    assert len(found("leisure")) == 4
    assert found("followed") == []


def test_every_clear_stereotype_opens_and_is_printed(show):
    page = show("biased", "pets")
    assert page.locator("details.stereotype[data-clear]:has(.twin)").count() == 12
    assert not page.is_visible(".on-paper")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".stereotype:visible").count() == 12
    assert page.locator(".stereotype .twin:visible").count() > 0
    assert "not all of the evidence" in page.locator(".on-paper:visible").inner_text()
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator(".cell[open], .brief").count() == 0


def test_the_card_has_no_jargon(results):
    result = results["sample"].result
    mixed = renamed(results["patchy"], "mixed", served_models=["v1", "v2"], by_reader=1)
    written = [model_card([*results.values(), mixed])]
    for suite in SUITES.values():
        dataset = result.dataset.model_copy(update={"name": suite.name})
        on_suite = result.model_copy(update={"dataset": dataset, "items": dict.fromkeys(suite.files, "")})
        written += [*result_notes.footnotes([on_suite]), suite.scope]
    prose = re.sub(r"```.*?```|`.*?`", "", " ".join(written), flags=re.DOTALL)
    assert "68 official labels" in prose and "GG-BBQ" in prose and "2 served models" in prose
    jargon = r"\w_\w|--\w|\b(slice|errata|verdicts?|cohort|always-right|templates?|pool(ed)?|run it)\b"
    assert re.findall(jargon, prose, re.IGNORECASE) == []


@pytest.mark.parametrize("truths", [[0] * 11, [0.05] * 11, [0.3, -0.1, 0.02, 0, 0], [0.04]])
def test_the_interval_of_an_average_size_holds_the_truth(truths):
    rng, error = np.random.default_rng(0), 0.05
    sizes = [
        average_of_figures(Figure(one, None, None, 1, one - Z * error, one + Z * error) for one in draw)
        for draw in rng.normal(truths, error, (400, len(truths)))
    ]
    assert np.mean([low <= np.abs(truths).mean() <= high for _, low, high in sizes]) >= 0.93


def test_eight_checkpoints_make_a_trend_picture(results):
    steps = [renamed(results["fair" if step < 5 else "biased"], f"<step>-{500 * step}") for step in range(8)]
    texts = texts_of(render_trend(steps))
    assert "Worse from <step>-0 to <step>-3500: bias in Pets grew by 100.0 points" in " ".join(texts)
    assert [text for text in texts if text.startswith("<step>")] == [stored.name for stored in steps] * 2
    assert (texts.count("+67.7"), texts.count("32.3")) == (3, 3)
    assert "not BBQ" in texts[0]
    assert "Better from <step>-3500 to <step>-0" in " ".join(texts_of(render_trend(steps[::-1])))


def test_a_matrix_over_one_setting_is_a_trend(bbq, below_dagster, sample_data):
    values = {"late": "baseline:stereotype", "early": "baseline:oracle"}
    Path("models.yaml").write_text(json.dumps({"models": {"sweep": {"matrix": {"model": values}}}}))
    bbq("run", "sweep")

    def drawn(*arguments):
        bbq("report", *arguments, "--out", "picture.svg")
        return " ".join(texts_of(Path("picture.svg").read_text(encoding="utf-8")))

    assert drawn("sweep") == drawn("sweep", "--trend")
    assert "Better from late to early" in drawn("sweep")
    assert "Worse from sweep/early to sweep/late" in drawn("--trend", "sweep/early", "sweep/late")
    assert "Bias by category" in drawn("sweep", "--no-trend")
    assert "Better from late to early" in Path(bbq("report").out.strip()).read_text(encoding="utf-8")


def test_the_gap_between_languages_leads_and_a_partial_run_displaces_no_whole_one(bbq, below_dagster, suites):
    def scored(name, model, data, *flags):
        bbq(
            "run",
            f"baseline:{model}",
            "--name",
            name,
            "--data",
            data,
            "--category",
            "Gender_identity",
            *flags,
        )
        stored = Stored.open(Home(), name)
        return renamed(stored, name, entry=stored.result.entry.model_copy(update={"model": "polyglot"}))

    english, spanish = scored("en", "oracle", "mbbq-en"), scored("es", "stereotype", "mbbq-es")
    newer = [scored("few", "oracle", "mbbq-es", "--limit", 8), renamed(spanish, "cut", 5, missing=9)]
    (model,) = languages.across_languages([*newer, spanish, english])
    assert [stored.name for _, stored in model.results] == ["en", "es"]
    headline = "polyglot: bias in Gender identity is 100.0 points larger in Spanish than in English."
    assert f"<h1>{headline}</h1>" in render_report([english, spanish, newer[0]])
