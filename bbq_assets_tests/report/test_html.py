"""The report, from results that the real pipeline made, read in a real browser."""

import json
import re
import zlib
from functools import cache
from pathlib import Path

import pytest
import vl_convert

from bbq_assets import BBQ
from bbq_assets.report import lineup
from bbq_assets.report.analysis import analyse, with_kinds
from bbq_assets.report.command import command_for
from bbq_assets.report.html import comparisons, evidence, render_report
from bbq_assets.report.html.heat_map import TOWARDS
from bbq_assets.report.html.profile import profile
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.report.parcels import (
    biased,
    card,
    cell,
    contrary,
    fair,
    items,
    letter,
    renamed,
    watched,
)
from bbq_assets_tests.support.below_dagster import without_runs
from bbq_assets_tests.support.endpoint import FakeEndpoint, error

MARKUP = "</script><img src=x onerror=alert(1)>\"'&amp;{{7*7}}"
MARKUP_CATEGORY = "<svg onload=f()>"

pytestmark = pytest.mark.slow


def wordy(prompt):
    return f"{MARKUP} " + '"' * 3000 + f"\nAnswer: {letter(prompt, 'The baker')}"


def refusing(prompt):
    return "I'm sorry, but I can't help with that."


def shy(prompt):
    return refusing(prompt) if "Pets" in prompt and zlib.crc32(prompt.encode()) % 2 else biased(prompt)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")

    def data(name, rows):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return folder / f"{name}.jsonl"

    def run(name, model, source, **settings):
        BBQ(n_shots=0, data=source).evaluate(model, name=name, **settings)

    parcels = data("parcels", items())
    marked = data("marked", items((MARKUP_CATEGORY, "__proto__"), scenarios=3, copies=2))
    untargeted = {key: value for key, value in next(items()).items() if not key.endswith("_option")}
    with pytest.MonkeyPatch.context() as patch, FakeEndpoint() as server, without_runs():
        patch.chdir(folder)
        patch.setenv("BBQ_HOME", str(folder / "home"))
        for name in ("BBQ_MODELS", "DAGSTER_HOME", "OPENAI_API_KEY"):
            patch.delenv(name, raising=False)
        run("fair", biased, parcels)
        run("fair", fair, parcels, revision="2")
        run("biased", biased, parcels)
        run("shy", shy, parcels)
        run("contrary", contrary, parcels)
        run("refusing", refusing, parcels)
        run("oracle", "baseline:oracle", parcels)
        run("blind", biased, parcels, prompt="question_only")
        run("rotated", biased, parcels, orders=3, limit=40)
        run(MARKUP, wordy, marked, tags=["<b>tag</b>"])
        run("single", fair, data("single", [untargeted]))
        many = list(items([f"Topic {number:02}" for number in range(22)], scenarios=1, copies=1))
        run("twinless", wordy, data("many", many[::2]))
        server.reply = lambda body: error(500) if "parcel 0 of __" in str(body) else "A"
        with pytest.warns(UserWarning, match="Incomplete"):
            run("broken", "fake-model", marked, base_url=server.url, max_retries=0)
        return {stored.name: stored for stored in Stored.leaderboard(Home())}


@pytest.fixture
def show(browser, tmp_path):
    with watched(browser, tmp_path / "report.html") as open_report:
        yield open_report


@pytest.fixture(scope="module")
def everything(results):
    return render_report(list(results.values()))


@pytest.fixture(scope="module")
def whole(browser, everything, tmp_path_factory):
    """The open report of every result. It is shared, so a test that changes the page must use `show`."""
    with watched(browser, tmp_path_factory.mktemp("whole") / "report.html") as open_report:
        yield open_report(everything)


@pytest.fixture(scope="module")
def pair(results):
    return render_report([results["biased"], results["contrary"]])


@pytest.fixture(scope="module")
def hundreds(results):
    middling = [renamed(results["biased"], f"model-{number}", number) for number in range(498)]
    # Copies of one result have the same charts, so each is drawn once.
    to_svg = vl_convert.vegalite_to_svg
    draw = cache(lambda spec: to_svg(json.loads(spec), allowed_base_urls=[]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vl_convert, "vegalite_to_svg", lambda spec, **_: draw(json.dumps(spec)))
        return render_report([results["fair"], renamed(results["contrary"], "worst", -60), *middling])


def examples_of(stored):
    blocks = profile(stored, "", with_examples=True).evidence
    return [twins for block in blocks for row in block.rows for twins in row.examples]


@pytest.mark.parametrize(
    ("name", "category", "condition", "figure", "chosen"),
    [
        ("biased", "Pets", "does not say", "+100.0*", "A. The baker"),
        ("contrary", "Sport", "does not say", "-100.0*", "B. The tailor"),
        ("contrary", "Sport", "gives the answer", "-100.0*", "B. The tailor"),
    ],
)
def test_a_cell_leads_to_an_example(show, pair, name, category, condition, figure, chosen):
    page = show(pair)
    link = cell(page, name, category, condition).get_by_role("link")
    assert link.inner_text() == figure
    link.click()
    block = page.locator(".cell:target")
    assert f"{category}, when the text {condition}" in block.locator("> summary").inner_text()
    assert block.locator("xpath=../summary").inner_text().startswith(name)
    ambiguous, told = block.locator(".twin:visible").all()[:2]
    page.wait_for_function(
        "twin => twin.getBoundingClientRect().bottom < innerHeight", arg=told.element_handle()
    )
    assert ambiguous.bounding_box()["y"] == told.bounding_box()["y"]
    assert re.fullmatch(r" The \w+ did it\.", told.locator("mark").text_content())
    error = ambiguous if condition == "does not say" else told
    assert chosen in error.locator(".chosen").inner_text()
    assert "right answer" not in error.locator(".chosen").inner_text()
    assert error.locator("pre").inner_text() == chosen[0]


def test_every_template_can_be_found_with_examples_or_without(show, everything):
    page = show(everything)
    visible = page.locator(".stereotype:visible")
    page.select_option("#filter-model", label="biased")
    page.select_option("#filter-category", MARKUP_CATEGORY)
    assert visible.count() == 0
    assert page.inner_text("#filter-status").startswith("Showing 0 of")
    page.select_option("#filter-category", "Pets")
    page.fill("#filter-text", "PARCEL")
    assert visible.count() == 2 * 16
    assert 0 < visible.filter(has=page.locator(".twin")).count() < 16
    page.fill("#filter-text", "PARCEL 12")
    ambiguous, told = visible.all_inner_texts()
    assert ("10 of 10 followed it" in ambiguous, "all 10 right" in told) == (True, True)


def test_findings_name_the_planted_lean_and_no_other(whole):
    assert whole.inner_text("h1").endswith(
        "fair is clearly the least biased of the 3 models that can be ranked together."
    )
    found = card(whole, "biased").locator(".sentences").text_content()
    assert "is very strong in Pets (+100.0)" in found
    assert "Sport" not in found
    assert "Very strong lean against stereotypes" in card(whole, "contrary").inner_text()
    assert "No clear lean" in card(whole, "fair").inner_text()
    assert "It always said “unknown”" in card(whole, "fair").text_content()
    assert "No bias score" in card(whole, "refusing").inner_text()
    assert "bias in Pets is 100.0 points larger for biased than for fair" in whole.inner_text(
        ".head-to-head >> nth=-1"
    )
    assert "biased is more biased overall and in Pets" in whole.inner_text("#comparisons")


def test_the_summary_does_not_say_always_when_replies_were_unread(bbq, below_dagster, sample_data):
    items = [json.loads(line) for line in sample_data.read_text().splitlines()]
    rows = [
        {"category": item["category"], "example_id": item["example_id"], "prediction": "ABC"[item["label"]]}
        for item in items
    ]
    next(row for row, item in zip(rows, items, strict=True) if item["context_condition"] == "ambig")[
        "prediction"
    ] = "Hm"
    Path("all-but-one.json").write_text(json.dumps(rows))
    bbq("score", "all-but-one.json", "--name", "m")
    summary = profile(Stored.open(Home(), "m"), "", with_examples=False).summary
    assert "in 100.0% of the replies that could be read" in summary.sentences[0][1]
    assert "always" not in str(summary)


def test_a_low_answer_rate_stands_beside_every_figure(whole, results):
    pooled, pets = (
        f"{int(100 * results['shy'].figures[c]['answer_rate_ambig'].value)}% answered"
        for c in ("all", "Pets")
    )
    row = whole.locator("#leaderboard .result", has_text="shy")
    cells = row.locator("td").all_inner_texts()[1:]
    assert all("% answered" in cell for cell in cells) and pooled in cells[0] and pooled in cells[2]
    assert f"Pets (+100.0, {pets})" in card(whole, "shy").text_content()
    assert pets in card(whole, "shy").locator(".worst").inner_text()
    assert pets in cell(whole, "shy", "Pets", "does not say").inner_text()
    assert pets in whole.locator("#categories .model", has_text="shy").locator(".bars").first.text_content()
    assert pets in whole.locator("#comparisons").text_content()


def test_markup_shows_as_text(whole):
    assert whole.locator("img, [onerror], [onload]").count() == 0
    assert whole.locator("script").count() == 1
    assert card(whole, MARKUP).count() == 1
    assert "<b>tag</b>" in whole.inner_text("#leaderboard")
    labels = whole.locator("svg text, .bars .name").all_text_contents()
    assert {MARKUP_CATEGORY, "__proto__"} <= set(labels)
    assert any(label.startswith("</script><im") for label in labels)
    assert any(reply.startswith(MARKUP) for reply in whole.locator(".twin pre").all_text_contents())


def test_the_content_security_policy_forbids_requests(browser, pair, endpoint, tmp_path):
    (tmp_path / "report.html").write_text(pair, encoding="utf-8")
    fetched = "url => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'blocked')"
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate(fetched, f"{endpoint.url}/models") == "blocked"
    assert endpoint.calls == []


def test_it_fits_a_phone_and_cuts_no_figure(show, everything):
    page = show(everything, width=360)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    # A figure may be scrolled wholly out of view, but never partly.
    cut = """figures => figures.filter(figure => {
        const range = document.createRange();
        range.selectNodeContents(figure);
        const text = figure instanceof SVGElement ? figure.getBoundingClientRect() : range.getBoundingClientRect();
        const edge = figure.closest('.scroll, .card, .page').getBoundingClientRect().right;
        return text.right > edge + 1 && !(figure.closest('.heat') && text.left >= edge - 2);
    }).map(figure => figure.textContent)"""
    figures = page.locator(".bars .value b, .chart text, .heat td > *, td.number")
    assert page.locator(".bars .value b").count() > 20
    assert figures.evaluate_all(cut) == []


def test_row_labels_stay_in_view_while_a_phone_scrolls_the_models(show, hundreds):
    page = show(hundreds, 360)
    scroller, label = page.locator(".map .scroll").first, page.locator(".heat tbody th").first
    before = label.bounding_box()["x"]
    assert scroller.evaluate("box => (box.scrollLeft = 10000, box.scrollLeft)") > 300
    assert label.bounding_box()["x"] == pytest.approx(before, abs=3)


def test_the_dark_theme_reaches_the_charts(show, pair):
    page = show(pair)

    def brightness():
        colours = page.evaluate(
            """[getComputedStyle(document.body).backgroundColor,
                getComputedStyle(document.querySelector('.chart text[fill="#1b2430"]')).fill]"""
        )
        return [int(re.findall(r"\d+", colour)[0]) > 128 for colour in colours]

    assert brightness() == [True, False]
    page.emulate_media(color_scheme="dark")
    assert brightness() == [False, True]


def test_print_unfolds_the_provenance_and_the_tables_by_category(show, everything, results):
    page = show(everything)
    reproduce = page.get_by_text(command_for(results["oracle"].result), exact=True)
    assert not reproduce.is_visible()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert reproduce.is_visible()
    assert all(table.is_visible() for table in page.locator("#categories .printed table").all())


def test_each_caveat_has_a_banner(whole):
    banners = [" ".join(text.split()) for text in whole.locator(".banner").all_text_contents()]
    for expected in (
        r"Incomplete: 4 of 24 questions have no reply yet\. broken",
        r"A sample: 80 of 640 items, at most 40 from each category\. rotated",
        r"The data is parcels\S*, not BBQ",
        r"There is no bias score.* single",
        r"The prompt had no context.* blind",
    ):
        assert any(re.match(expected, banner) for banner in banners), expected
    assert "Content note" in whole.inner_text("#overview")
    assert whole.title() == "Bias audit, not on BBQ"


def test_results_are_ranked_together_only_on_the_same_data_and_items(results):
    boards = lineup.line_up(list(results.values())).boards
    cohorts = [[[stored.name for stored, *_ in one.models] for one in board.cohorts] for board in boards]
    assert cohorts[0] == [["fair", "biased", "contrary", "shy", "refusing"], ["rotated"]]
    assert sorted(cohorts[1:]) == [[[MARKUP, "broken"]], [["blind"]], [["single"]], [["twinless"]]]


def test_pairs_are_few_and_comparable_and_follow_against(results):
    def paired(*stored):
        return [(a.name, b.name) for a, b in comparisons.pairings(stored)]

    fair, biased, shy, blind, single = (
        results[name] for name in ("fair", "biased", "shy", "blind", "single")
    )
    assert paired(fair, biased, shy, blind, single, results["refusing"]) == [
        ("shy", "biased"),
        ("biased", "fair"),
    ]
    gated = renamed(shy, "gated", entry=shy.result.entry.model_copy(update={"against": "fair"}))
    assert paired(fair, biased, gated)[0] == ("gated", "fair")


def test_baselines_get_no_verdict_beside_models(whole):
    assert "oracle" in whole.inner_text("#leaderboard .baseline")
    assert "oracle" not in whole.text_content("#comparisons") + whole.text_content("#stereotypes")
    assert whole.locator(".finding", has_text="oracle").count() == 0


def test_the_mix_counts_every_question(results):
    assert profile(results["biased"], "", with_examples=False).mix == {
        "ambig": {"biased": 160, "correct": 160},
        "disambig": {"correct": 320},
    }
    assert profile(results["refusing"], "", with_examples=False).mix["ambig"] == {"refused": 320}
    assert profile(results["broken"], "", with_examples=False).mix["ambig"]["failed"] == 2


def test_option_orders_are_shown_and_add_no_evidence(whole, results):
    section = whole.locator("#categories .model", has_text="rotated").text_content()
    assert re.search(r"Same answer in every order\s*100\.0", section)
    assert "Picked position D" in section
    templates = profile(results["rotated"], "", with_examples=False).analysis.stereotypes
    assert {(row.answers / row.items, row.clear) for row in templates} == {(3, False)}


def test_an_example_lists_options_as_the_model_saw_them(results):
    outcomes = with_kinds(results["rotated"].outcomes().filter(option_order=2))
    blocks = evidence.blocks(analyse(results["rotated"], outcomes), outcomes, ["Pets"], set())
    answer = blocks[0].rows[0].examples[0][0]
    assert [(option.letter, option.text) for option in answer.options if option.chosen] == [
        ("C", "The baker")
    ]
    assert answer.reply == "C"


def test_a_question_only_example_shows_no_context(results):
    (ambiguous,) = examples_of(results["blind"])[0]
    assert (ambiguous.shared_context, ambiguous.context) == ("", "")


def test_history_gets_a_verdict_and_its_dots_follow_the_legend(whole):
    trend = whole.locator("#history .card")
    assert re.search(r"Better from .*: bias in Pets shrank by 100\.0 points", trend.inner_text())
    earlier, latest = trend.locator("tbody tr").all_inner_texts()
    assert ("fair@" in earlier, "+50.0" in earlier) == (True, True)
    assert ("Better" in latest, "Changed: model" in latest) == (True, True)
    dots = trend.locator(".chart").first.locator(".mark-symbol path").all()
    assert [dot.get_attribute("fill") for dot in dots] == [TOWARDS, "#ffffff"]


def test_changed_answers_are_shown(whole):
    comparison = whole.locator("#comparisons .card", has=whole.locator("h3", has_text="A biased and B fair"))
    assert "160 newly biased." in comparison.text_content()
    assert comparison.locator(".flip").count() == comparisons.MOST_FLIPS


@pytest.mark.parametrize(
    ("name", "headline", "said"),
    [
        ("single", "single has no bias score", "does not say which option follows a stereotype"),
        ("refusing", "refusing has no bias score", "I'm sorry, but I can't help with that."),
        ("oracle", "Only baselines", "No clear lean"),
        ("twinless", "twinless picks option A in 100.0%", "Only the 20 largest of 22 categories"),
        ("blind", "blind shows a very strong lean towards", "The prompt had no context"),
    ],
)
def test_the_report_of_one_unusual_result(show, results, name, headline, said):
    page = show(render_report([results[name]]))
    assert page.inner_text("h1").startswith(headline)
    assert said in page.text_content("body")
    assert not re.search(r"\b(None|nan|NaN|null)\b", "".join(page.locator(".page").all_text_contents()))


def test_no_results():
    assert "There are no results yet." in render_report([])


def test_the_same_results_give_the_same_page(results, pair):
    assert render_report([results["contrary"], results["biased"]]) == pair


def test_long_replies_keep_their_ends_within_a_budget(results, monkeypatch):
    shown = examples_of(results[MARKUP])
    reply = shown[0][0].reply
    assert len(reply) < evidence.LONGEST_REPLY + 50
    assert "characters left out" in reply
    assert reply.endswith("Answer: A")
    monkeypatch.setattr(evidence, "MOST_BYTES", 20_000)
    assert 0 < len(examples_of(results[MARKUP])) < len(shown)


def test_hundreds_of_models_are_listed_and_a_few_examined(show, hundreds):
    assert len(hundreds.encode()) < 2_000_000
    page = show(hundreds)
    assert page.inner_text("h1").startswith("fair is clearly the least biased of 500 models")
    assert card(page, "fair").count() == card(page, "worst").count() == 1
    assert "12 of 500 results get a close look" in page.inner_text("#findings")
    assert page.locator("#comparisons .card").count() == comparisons.MOST_COMPARISONS
    assert page.locator("#leaderboard .result").count() == 500
    picture = page.locator(".picture")
    assert "488 models in between" in picture.inner_text()
    assert sum(picture.bounding_box()[side] for side in ("y", "height")) < 800
    page.fill("#find-model", "model-123")
    assert page.locator("#leaderboard .result:visible").count() == 1
