"""Commands from the manual, for tests that check what an example does and not only that it runs."""

import shlex

from bbq_assets_tests.support.shared import ROOT


def documented(page, endpoint, *phrases):
    """The arguments of the page's one `bbq` command with each phrase, aimed at this endpoint."""
    lines = [line for line in (ROOT / "docs" / page).read_text().splitlines() if line.startswith("bbq ")]
    for phrase in phrases:
        (line,) = (line for line in lines if phrase in line)
        yield shlex.split(line.replace("http://localhost:8000/v1", endpoint.url), comments=True)[1:]
