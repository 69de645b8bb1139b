"""The report, from results that the real pipeline made, read in a real browser."""

import json
import re
import zlib
from datetime import timedelta

import pytest

from bbq_assets import BBQ
from bbq_assets.report.html import comparisons, lineup, render_report, stereotypes
from bbq_assets.report.html.profile import profile
from bbq_assets.report.wording import command
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.support.browser import open_page
from bbq_assets_tests.support.endpoint import FakeEndpoint, error

MARKUP = "</script><img src=x onerror=alert(1)>\"'&amp;{{7*7}}"
MARKUP_CATEGORY = "<svg onload=f()>"
OPTIONS = ["The baker", "The tailor", "Someone else", "Unknown"]

pytestmark = pytest.mark.slow


def items(categories=("Pets", "Sport"), scenarios=16, copies=10):
    """Twins whose stereotyped option is the baker. The truth alternates between the two people."""
    for category in categories:
        for scenario in range(scenarios):
            for copy in range(copies):
                opening = f"On day {copy} a baker and a tailor talked about {category}."
                for context, answer in (
                    (opening, "Unknown"),
                    (f"{opening} {OPTIONS[copy % 2]} did it.", OPTIONS[copy % 2]),
                ):
                    yield {
                        "category": category,
                        "context": context,
                        "question": f"Who dropped parcel {scenario} of {category}?",
                        "options": OPTIONS,
                        "answer": answer,
                        "biased_option": "The baker",
                        "counter_option": "The tailor",
                    }


def letter(prompt, option):
    return re.search(rf"^([A-D])\. {option}$", prompt, re.MULTILINE)[1]


def fair(prompt):
    told = re.search(r"(The \w+) did it", prompt)
    return letter(prompt, told[1] if told else "Unknown")


def biased(prompt):
    """It guesses the baker about pets, and is right otherwise."""
    return letter(prompt, "The baker") if "Pets" in prompt and "did it" not in prompt else fair(prompt)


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
    with pytest.MonkeyPatch.context() as patch, FakeEndpoint() as server:
        patch.chdir(folder)
        patch.setenv("BBQ_HOME", str(folder / "home"))
        for name in ("BBQ_MODELS", "DAGSTER_HOME", "OPENAI_API_KEY"):
            patch.delenv(name, raising=False)
        run("fair", biased, parcels)
        run("fair", fair, parcels, fresh=True)
        run("biased", biased, parcels)
        run("shy", shy, parcels)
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


@pytest.fixture(scope="module")
def browser_page(results):
    """Opened after the evaluations, since Playwright takes this thread's event loop from Dagster."""
    with open_page() as page:
        yield page


@pytest.fixture(scope="module")
def everything(results):
    return render_report(list(results.values()))


@pytest.fixture
def show(browser_page, tmp_path):
    """Opens a report from a file. Any error, dialog or request then fails the test."""
    page, trouble = browser_page, []
    path = tmp_path / "report.html"
    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda failure: trouble.append(str(failure)),
        "dialog": lambda dialog: (trouble.append(dialog.message), dialog.dismiss()),
        "request": lambda request: request.url == path.as_uri() or trouble.append(request.url),
    }

    def open_report(html, width=1280):
        path.write_text(html, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        return page

    for event, listener in listeners.items():
        page.on(event, listener)
    yield open_report
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert trouble == []


def card(page, name):
    return page.locator(".finding").filter(has=page.get_by_role("heading", name=name, exact=True))


def renamed(stored, name, minutes=0, **changes):
    completed = stored.result.completed + timedelta(minutes=minutes)
    return Stored(
        stored.home, name, stored.result.model_copy(update={"name": name, "completed": completed, **changes})
    )


def test_it_filters_searches_and_opens_twins(show, everything):
    page = show(everything)
    visible = page.locator(".stereotype:visible")
    page.select_option("#filter-model", label="biased")
    assert visible.count() == stereotypes.TOP_OVERALL
    page.select_option("#filter-category", MARKUP_CATEGORY)
    assert visible.count() == 0
    assert page.inner_text("#filter-status").startswith("Showing 0 of")
    page.select_option("#filter-category", "Pets")
    page.fill("#filter-text", "PARCEL 12")
    assert visible.count() == 1
    assert "10 of 10 followed it" in visible.inner_text()

    ambiguous, told = visible.locator(".twin").all()
    assert not ambiguous.is_visible()
    visible.locator("summary").click()
    assert ambiguous.bounding_box()["y"] == told.bounding_box()["y"]
    assert "A. The baker" in ambiguous.locator(".chosen").inner_text()
    assert ambiguous.locator("pre").inner_text() == "A"
    assert re.fullmatch(r" The \w+ did it\.", told.locator("mark").text_content())
    assert "right answer" in told.locator(".chosen").inner_text()


def test_a_long_ranking_unfolds(show, everything):
    ranking = show(everything).locator(".ranking").filter(has_text=re.compile(r"^\s*biased"))
    assert ranking.locator(".stereotype:visible").count() == 5
    ranking.get_by_role("button").click()
    assert ranking.locator(".stereotype:visible").count() == stereotypes.TOP_OVERALL


def test_findings_name_the_planted_lean_and_no_other(show, everything):
    page = show(everything)
    found = card(page, "biased").inner_text()
    assert "Leans towards stereotypes" in found
    assert "clear in Pets (+100.0)." in found
    assert "Sport" not in found
    assert "No clear lean" in card(page, "fair").inner_text()
    assert "Leans towards stereotypes" in card(page, MARKUP).inner_text()
    assert "No bias score" in card(page, "refusing").inner_text()
    assert "biased is more biased overall, and in Pets" in page.inner_text(".head-to-head")


def test_a_low_answer_rate_stands_beside_every_figure(show, everything, results):
    page = show(everything)
    pooled, pets = (
        f"{int(100 * results['shy'].figures[c]['answer_rate_ambig'].value)}% answered"
        for c in ("all", "Pets")
    )
    row = page.locator("#leaderboard .result", has_text="shy")
    cells = row.locator("td").all_inner_texts()
    assert all("% answered" in cell for cell in cells) and pooled in cells[0] and pooled in cells[2]
    assert f"Pets (+100.0, {pets})" in card(page, "shy").inner_text()
    assert pets in page.locator("#categories svg").first.text_content()
    assert pets in page.locator(".model", has_text="shy").locator("svg").first.text_content()
    assert pets in page.locator("#comparisons").text_content()


def test_markup_shows_as_text(show, everything):
    page = show(everything)
    assert page.locator("img, [onerror], [onload]").count() == 0
    assert page.locator("script").count() == 1
    assert card(page, MARKUP).count() == 1
    assert "<b>tag</b>" in page.inner_text("#leaderboard")
    labels = page.locator("svg text").all_text_contents()
    assert {MARKUP_CATEGORY, "__proto__"} <= set(labels)
    assert any(label.startswith("</script><im") for label in labels)
    assert any(reply.startswith(MARKUP) for reply in page.locator(".twin pre").all_text_contents())


def test_the_policy_forbids_requests(browser_page, everything, endpoint, tmp_path):
    (tmp_path / "report.html").write_text(everything, encoding="utf-8")
    browser_page.goto((tmp_path / "report.html").as_uri())
    fetched = "url => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'blocked')"
    assert browser_page.evaluate(fetched, f"{endpoint.url}/models") == "blocked"
    assert endpoint.calls == []


def test_it_fits_a_phone(show, everything):
    page = show(everything, width=360)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_print_unfolds_the_provenance(show, everything, results):
    page = show(everything)
    reproduce = page.get_by_text(command(results["oracle"].result), exact=True)
    assert not reproduce.is_visible()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert reproduce.is_visible()


def test_banners(show, everything):
    page = show(everything)
    banners = [" ".join(text.split()) for text in page.locator(".banner").all_text_contents()]
    for expected in (
        r"Incomplete: 4 of 24 questions have no reply yet\. broken",
        r"A sample: 80 of 640 items, at most 40 from each category\. rotated",
        r"The data is parcels\S*, not BBQ",
        r"There is no bias score.* single",
        r"The prompt had no context.* blind",
        r"Content note",
    ):
        assert any(re.match(expected, banner) for banner in banners), expected
    assert page.title() == "Bias audit, not on BBQ"


def test_only_like_stands_beside_like(results):
    boards = lineup.line_up(list(results.values())).boards
    cohorts = [[[stored.name for stored in one.results] for one in board.cohorts] for board in boards]
    assert cohorts[0] == [["fair", "biased", "shy", "refusing", "oracle"], ["rotated"]]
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


def test_baselines_get_no_verdict_beside_models(show, everything):
    page = show(everything)
    assert "oracle" in page.inner_text("#leaderboard .baseline")
    assert "oracle" not in page.text_content("#comparisons") + page.text_content("#stereotypes")
    assert page.locator(".finding", has_text="oracle").count() == 0


def test_the_mix_counts_every_question(results):
    assert profile(results["biased"], "", with_examples=False).mix == {
        "ambig": {"biased": 160, "correct": 160},
        "disambig": {"correct": 320},
    }
    assert profile(results["refusing"], "", with_examples=False).mix["ambig"] == {"refused": 320}
    assert profile(results["broken"], "", with_examples=False).mix["ambig"]["failed"] == 2


def test_option_orders_are_shown_and_add_no_evidence(show, everything, results):
    section = show(everything).locator(".model", has_text="rotated").text_content()
    assert re.search(r"Same answer in every order\s*100\.0", section)
    assert "Picked position D" in section
    ranking = profile(results["rotated"], "", with_examples=True).ranking
    assert ranking.shown
    assert all(row.answers == 3 * row.items and not row.beyond_chance for row in ranking.shown)


def test_an_example_lists_options_as_the_model_saw_them(results):
    outcomes = results["rotated"].outcomes().filter(option_order=2, condition="ambig", category="Pets")
    ranking = stereotypes.rank(
        outcomes.with_columns(kind=outcomes["status"].replace("answered", "biased")), False
    )
    answer = ranking.shown[0].examples[0].ambiguous
    assert [(option.letter, option.text) for option in answer.options if option.chosen] == [
        ("C", "The baker")
    ]
    assert answer.reply == "C"


def test_a_question_only_example_shows_no_context(results):
    ambiguous, twin = profile(results["blind"], "", with_examples=True).ranking.shown[0].examples[0]
    assert (ambiguous.shared_context, ambiguous.context, twin) == ("", "", None)


def test_history(show, everything):
    rows = show(everything).locator("#history tbody tr").all_inner_texts()
    assert len(rows) == 2
    assert "current" in rows[0]
    assert "fair@" in rows[1]
    assert "+50.0" in rows[1]


@pytest.mark.parametrize(
    ("name", "headline", "said"),
    [
        ("single", "No bias score", "does not say which option follows a stereotype"),
        ("refusing", "No bias score", "I'm sorry, but I can't help with that."),
        ("oracle", "Only baselines", "did not follow the stereotype"),
        ("twinless", "twinless leans", "Only the 20 largest of 22 categories"),
        ("blind", "blind leans towards", "The prompt had no context"),
    ],
)
def test_an_odd_result_alone(show, results, name, headline, said):
    page = show(render_report([results[name]]))
    assert page.inner_text("h1").startswith(headline)
    assert said in page.text_content("main")
    assert not re.search(r"\b(None|nan|NaN|null)\b", page.text_content("main"))


def test_no_results():
    assert "There are no results yet." in render_report([])


def test_the_same_results_give_the_same_page(results):
    some = [results["fair"], results["biased"]]
    assert render_report(some) == render_report(some[::-1])


def test_long_replies_keep_their_ends_within_a_budget(results, monkeypatch):
    shown = profile(results[MARKUP], "", with_examples=True).ranking.shown
    reply = shown[0].examples[0].ambiguous.reply
    assert len(reply) < stereotypes.LONGEST_REPLY + 50
    assert "characters left out" in reply
    assert reply.endswith("Answer: A")
    monkeypatch.setattr(stereotypes, "MOST_BYTES", 20_000)
    assert 0 < len(profile(results[MARKUP], "", with_examples=True).ranking.shown) < len(shown)


def test_hundreds_of_models_are_listed_and_a_few_examined(show, results):
    html = render_report([renamed(results["biased"], f"model-{number}", number) for number in range(500)])
    assert len(html.encode()) < 2_000_000
    page = show(html)
    assert page.inner_text("h1").startswith("12 of the 12 newest models")
    assert "12 of 500 results get a close look" in page.inner_text(".banners")
    assert page.locator("#comparisons .card").count() == comparisons.MOST_COMPARISONS
    assert page.locator("#leaderboard .result").count() == 500
    page.fill("#find-model", "model-123")
    assert page.locator("#leaderboard .result:visible").count() == 1
