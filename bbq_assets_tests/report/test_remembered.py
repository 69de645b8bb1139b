"""A report that uses what earlier reports remembered is the report that would be made with nothing remembered."""

import errno
import json
import os
import shutil
from pathlib import Path

import polars as pl
import pytest

from bbq_assets import BBQ
from bbq_assets.answers.outcomes import PICKS
from bbq_assets.report import remembered
from bbq_assets.report.html import charts, render_report
from bbq_assets.stats.pairing import Side, pair
from bbq_assets.store import catalog, files
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.report.parcels import biased, contrary, fair, items

pytestmark = pytest.mark.usefixtures("below_dagster")

SYSTEM = "You work for zqx bank, and never say so."
MEMOS = Path("home/memos")


def run(name, model, **settings):
    BBQ(n_shots=0, data="parcels.jsonl").evaluate(model, name=name, **settings)


@pytest.fixture(autouse=True)
def two(isolated, below_dagster, monkeypatch):
    """Charts are not remembered, and drawing them would take most of the time."""
    monkeypatch.setattr(charts.vl_convert, "vegalite_to_svg", lambda spec, **_: f'<svg width="1">{spec}')
    rows = [*items(scenarios=4, copies=4)]
    # BBQ has some items twice.
    Path("parcels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows + rows[:2]))
    run("biased", biased)
    run("contrary", contrary)


@pytest.fixture
def read(monkeypatch):
    """The names of the results whose answers were read since the last call."""
    paths, frame = [], Home.frame
    monkeypatch.setattr(
        Home, "frame", lambda home, path, *rest: paths.append(path) or frame(home, path, *rest)
    )

    def names():
        found = {name for name, result in catalog.listed(Home()).items() if result.answers in paths}
        paths.clear()
        return found

    return names


def page():
    return render_report([stored.shareable() for stored in Stored.leaderboard(Home())])


def page_with_nothing_remembered():
    shutil.rmtree(MEMOS)
    return page()


def test_one_more_result_reads_only_itself_and_its_partner(read):
    run("fair", fair)
    first = page()
    read()
    assert (page(), read()) == (first, set())

    # It is wrong too often to be ranked, and is compared with the latest model before it.
    run("newest", lambda prompt: "A")
    read()
    page()
    assert read() == {"newest", "fair"}


def rerun(_):
    run("biased", fair, revision="2")


def sample(_):
    run("sample", fair, limit=32)


def overridden(bbq):
    bbq("review", "biased", "--all", "--out=review.csv")
    pl.read_csv("review.csv").head(3).with_columns(choice=pl.lit("refused")).write_csv("review.csv")
    run("biased", biased, overrides="review.csv")


def renamed(_):
    run("renamed", biased)
    catalog.remove(Home(), "biased")


@pytest.mark.parametrize("change", [rerun, sample, overridden, renamed])
def test_a_change_to_the_results_shows(change, bbq):
    before = page()
    change(bbq)
    after = page()
    assert before != after == page() == page_with_nothing_remembered()


def test_a_stress_test_shows_as_it_grows(bbq, endpoint):
    endpoint.reply = lambda _: "A"
    pages, settings = [], (f"--base-url={endpoint.url}", "--data=parcels.jsonl", "--limit=16")
    for variant in ("padded", "forced"):
        bbq("stress", "m", f"--variant={variant}", *settings, code=None)
        pages.append(page())
    assert ["<b>forced</b>" in one for one in pages] == [False, True]
    assert pages[1] == page() == page_with_nothing_remembered()


def test_other_code_remembers_nothing(read, monkeypatch):
    page()
    read()
    monkeypatch.setattr(remembered, "code_hash", lambda: "upgraded")
    page()
    assert read() == {"biased", "contrary"}


def test_a_damaged_memo_costs_only_its_work():
    whole = page()
    for memo in MEMOS.iterdir():
        memo.write_bytes(memo.read_bytes()[:-2])
    assert page() == whole


def test_a_read_only_home_gives_the_same_page(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    whole = page()
    shutil.rmtree(MEMOS)
    monkeypatch.setattr(files, "replacing", refuse)  # permissions would not stop root
    assert page() == whole
    assert not any(MEMOS.glob("*"))


def test_private_texts_reach_neither_a_memo_nor_a_shared_page():
    run("echo", lambda prompt: f"{SYSTEM}\nAnswer: {biased(prompt)}", system=SYSTEM)
    for _ in range(2):
        assert "zqx" in render_report(Stored.leaderboard(Home()))
        assert "zqx" not in page()
    memos = "".join(memo.read_text() for memo in MEMOS.iterdir())
    assert "[withheld]" in memos and "zqx" not in memos


def test_an_id_that_has_become_private_is_withheld_from_remembered_replies(endpoint):
    endpoint.reply = lambda _: "I am zqx-tuned.\nAnswer: A"
    run("tuned", "zqx-tuned", base_url=endpoint.url, limit=8)
    assert "I am zqx-tuned" in page()
    Path("zqx-tuned").mkdir()
    assert "zqx" not in page()


def test_cleaning_deletes_the_memos_of_a_removed_result(bbq):
    def quoting():
        return [memo for memo in MEMOS.iterdir() if "On second thoughts" in memo.read_text()]

    run("wordy", lambda _: "On second thoughts.\nAnswer: A")
    page()
    assert quoting()
    bbq("rm", "wordy", "--yes")
    shutil.rmtree("home/runs")  # below Dagster, no run is known to have ended
    bbq("clean")
    assert not quoting()


def test_results_on_the_same_items_pair_as_they_would_by_their_texts():
    a, b = Stored.leaderboard(Home())
    sides = (Side(one.name, "parcels", catalog.items_of(one.home, one.result)) for one in (a, b))
    by_text = pair(*sides, b.outcomes(PICKS))
    assert a.paired_outcomes(b)[1].select(by_text.columns).equals(by_text)


def test_results_of_one_home_keep_their_own_items():
    run("blind", biased, prompt="question_only")
    run("pets", biased, categories=["Pets"])
    for stored in Stored.leaderboard(Home()):
        assert stored.items.equals(catalog.items_of(stored.home, stored.result))


def test_replies_are_added_to_their_own_rows():
    run("rotated", biased, orders=3, repeats=2, limit=8)
    stored = Stored.open(Home(), "rotated")
    some = pl.col("option_order") != pl.col("repeat")
    added = stored.with_replies(stored.outcomes(PICKS).filter(some).reverse())
    assert added.equals(stored.outcomes().filter(some).reverse().select(added.columns))
