"""metric_tables: bbq.duckdb, with every result. `store.tables` declares the tables."""

from bbq_assets.pipeline import leaderboard
from bbq_assets.pipeline.stage import Facts, Markdown, Stage
from bbq_assets.report import markdown
from bbq_assets.store import database
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Published
from bbq_assets.store.tables import TABLES


def run(home: Home) -> Published:
    return Published(version=database.publish(home))


def _facts(home: Home, _: Published) -> Facts:
    places = leaderboard.ranked(home)
    return {
        "Ranking": leaderboard.rows(places),
        "models": len(places),
        "leaderboard": Markdown(markdown.leaderboard({stored.name: stored.result for _, stored in places})),
        "path": home.root / database.DATABASE,
    }


STAGE = Stage(
    name="metric_tables",
    description="bbq.duckdb, with every result. One row of each table is: "
    + "; ".join(f"`{name}`, {table.row}" for name, table in TABLES.items())
    + ".",
    version="1",
    value=Published,
    columns=TABLES["metrics"].columns,
    file=database.DATABASE,
    facts=_facts,
)
