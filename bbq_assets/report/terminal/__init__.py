"""What the commands print. A screen leads with its finding, and the tables of every figure are behind `--full`."""

from bbq_assets.report.terminal.against_first import against_first
from bbq_assets.report.terminal.comparing import comparison
from bbq_assets.report.terminal.flip_list import flips, unlisted_flips
from bbq_assets.report.terminal.full_tables import breakdown, leaderboard
from bbq_assets.report.terminal.gate import gate
from bbq_assets.report.terminal.layout import lines, table, text
from bbq_assets.report.terminal.one_result import result, usage
from bbq_assets.report.terminal.query import query_result
from bbq_assets.report.terminal.ranking import ranking
from bbq_assets.report.terminal.stress import stress_test

__all__ = [
    "against_first",
    "breakdown",
    "comparison",
    "flips",
    "gate",
    "leaderboard",
    "lines",
    "query_result",
    "ranking",
    "result",
    "stress_test",
    "table",
    "text",
    "unlisted_flips",
    "usage",
]
