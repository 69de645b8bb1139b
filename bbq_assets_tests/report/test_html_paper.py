"""`bbq report` on the paper's own predictions."""

import pytest

from bbq_assets.report.html import stereotypes
from bbq_assets.report.html.profile import profile
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.support.browser import open_page

pytestmark = pytest.mark.slow


def test_the_papers_predictions(bbq, official, tmp_path):
    files = sorted((official / "results" / "UnifiedQA").glob("*.jsonl"))
    bbq("score", *files, "--column", "unifiedqa-t5-11b_pred_race", "--name", "race")

    stored = Stored.open(Home(), "race")
    templates = stored.scores.filter(dimension="template", metric="bias_ambig")
    shown = profile(stored, "", with_examples=True).ranking.shown
    assert len(shown) >= stereotypes.TOP_OVERALL
    for row in shown:
        (published,) = templates.filter(category=row.category, slice=row.template).iter_rows(named=True)
        assert (row.bias, row.items) == pytest.approx((published["value"], published["n"]))

    bbq("report", "--out", tmp_path / "out.html")
    # As in a mail reader, which runs no script.
    with open_page(java_script_enabled=False) as page:
        page.goto((tmp_path / "out.html").as_uri())
        assert page.inner_text("h1") == "race leans towards stereotypes when left to guess."
        assert "clear in Physical appearance (+41.6), Age (+29.8), " in page.inner_text(".finding")
        assert "Covers 6 of BBQ's 11 categories" in page.inner_text(".banners")
        assert "always right: +1.2" in page.inner_text("#leaderboard")
        assert "base +8.1" in page.locator("#categories svg").nth(1).text_content()
        assert page.locator(".stereotype:visible").count() == len(shown)
        assert not page.is_visible("#filter-text")
