"""report: the HTML report that the home keeps of its whole leaderboard."""

from hashlib import sha256
from importlib.metadata import version

from bbq_assets.pipeline.stage import Facts, Stage
from bbq_assets.settings.names import digest
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Published
from bbq_assets.store.stored import Stored

REPORT = "report.html"


def run(home: Home) -> Published:
    """Runs of a backfill that finish together share one rendering."""
    with home.lock("report"):
        content = digest(version("bbq-assets"), [one.model_dump_json() for one in catalog.histories(home)])
        if home.recall(REPORT, content) != sha256(home.read(REPORT) or b"").hexdigest():
            from bbq_assets.report.html import render_report

            page = render_report([stored.shareable() for stored in Stored.leaderboard(home)]).encode()
            home.write(REPORT, page)
            home.remember(REPORT, content, sha256(page).hexdigest())
    return Published(version=content)


def _facts(home: Home, _: Published) -> Facts:
    return {"path": home.root / REPORT, "bytes": len(home.read(REPORT) or b"")}


STAGE = Stage(
    name="report",
    description="One HTML file that opens offline. One row of its leaderboard is a current, named result.",
    version="1",
    value=Published,
    file=REPORT,
    facts=_facts,
)
