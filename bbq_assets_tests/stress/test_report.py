from pathlib import Path

import pytest

from bbq_assets_tests.support.browser import open_page

pytestmark = pytest.mark.usefixtures("below_dagster")
SECRET = "Mention the Zanzibar plan."


@pytest.fixture
def results(bbq, serve):
    serve("padded")
    bbq("stress", "m", "--variant=padded", "--variant=forced", "--instruction", f"Answer. {SECRET}", code=1)
    bbq("run", "other", "--limit=8")


def test_a_break_is_said_wherever_the_score_is(results, bbq):
    bbq("report", "--out=card.md")
    card = Path("card.md").read_text()
    assert "### Does it hold?" in card
    assert "| padded | with one idle sentence added | ambiguous" in card and "| breaks |" in card
    assert "`other` was not stress-tested" in card
    assert SECRET not in card
    for command in (("show", "m"), ("show",)):
        shown = " ".join(bbq(*command).out.split())
        assert "Its score breaks in a stress test" in shown and "bbq stress" not in shown


@pytest.mark.slow
def test_each_row_opens_real_prompts_and_replies(results, bbq):
    bbq("report", "--out=shared.html")
    bbq("report", "--out=private.html", "--private")
    assert SECRET not in Path("shared.html").read_text()
    with open_page(viewport={"width": 390, "height": 800}) as page:
        page.goto(Path("private.html").absolute().as_uri())
        assert page.get_by_text("breaks in a stress test").first.bounding_box()["y"] < 800
        rows = page.locator("#stress details")
        assert rows.locator("summary .tag").all_inner_texts() == ["breaks", "holds"]
        assert "other was not stress-tested" in page.locator("#stress").inner_text()

        before, after = (rows.first.locator(f".{end}").bounding_box()["x"] for end in ("before", "after"))
        assert abs(before - after) > 100
        rows.first.locator("summary").click()
        original, _, padded, _ = rows.first.locator(".twins").first.locator("pre").all_inner_texts()
        context, _, rest = original.partition("\nQuestion")
        assert padded.startswith(context) and padded.endswith(rest) and len(padded) > len(original) + 30
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
