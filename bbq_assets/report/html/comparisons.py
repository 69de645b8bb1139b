"""A few paired comparisons, and each name's earlier results."""

from collections.abc import Sequence
from typing import NamedTuple

from bbq_assets.benchmark.compare import Difference
from bbq_assets.benchmark.release import ALL
from bbq_assets.errors import UsageError
from bbq_assets.report.html.lineup import MOST_CATEGORIES, items_key
from bbq_assets.report.html.text import category_title, listing
from bbq_assets.store import catalog
from bbq_assets.store.stored import Stored

MOST_COMPARISONS = 6
MOST_HISTORY = 12

_WHEN = {"ambig": "When the text does not say", "disambig": "When the text gives the answer"}


class Matchup(NamedTuple):
    a: Stored
    b: Stored
    sentences: list[str]
    rows: list[Difference]  # the pool first
    categories_left_out: int
    differing_settings: dict[str, tuple[object, object]]


class History(NamedTuple):
    results: list[Stored]  # newest first
    alike: list[Stored]  # those on the current result's items
    left_out: int


def pairings(models: Sequence[Stored]) -> list[tuple[Stored, Stored]]:
    """At most one partner for each model, newest first. Scores play no part, which would bias the tests."""
    answering = [stored for stored in models if stored.result.headline["answer_rate"]]
    ordered = sorted(answering, key=lambda stored: (stored.result.completed, stored.name))
    pairs: dict[frozenset[str], tuple[Stored, Stored]] = {}
    for place, stored in reversed(list(enumerate(ordered))):
        result = stored.result
        named = [other for other in ordered if other.name == result.entry.against != stored.name]
        earlier = ordered[:place][::-1]
        same_items = [other for other in earlier if items_key(other.result) == items_key(result)]
        for other in (*named, *same_items, *earlier):
            if not stored.why_not_comparable(other) and result.items.keys() & other.result.items.keys():
                pairs.setdefault(frozenset((stored.name, other.name)), (stored, other))
                break
    return list(pairs.values())


def match(a: Stored, b: Stored) -> Matchup:
    try:
        compared = a.compare(b)
    except UsageError:
        return Matchup(a, b, ["They answered no item in common, so they cannot be compared."], [], 0, {})
    categories = list(dict.fromkeys(row.category for row in compared.rows if row.category != ALL))
    differing = {row.category for row in compared.rows if row.benchmark.significant}
    kept = sorted(categories, key=lambda category: category not in differing)[:MOST_CATEGORIES]
    rows = [row for row in compared.rows if row.category == ALL]
    rows += [row for row in compared.rows if row.category in kept and len(categories) > 1]
    sentences = _sentences(compared.rows if len(categories) > 1 else rows)
    return Matchup(a, b, sentences, rows, len(categories) - len(kept), compared.differing_settings)


def history(stored: Stored) -> History | None:
    results_of_name = catalog.history(stored.home, stored.result.name)
    if results_of_name is None or not results_of_name.replaced or stored.name != stored.result.name:
        return None
    earlier = sorted(results_of_name.replaced.items(), key=lambda named: named[1].completed, reverse=True)
    results = [stored, *(Stored(stored.home, *named) for named in earlier[:MOST_HISTORY])]
    alike = [one for one in results if items_key(one.result) == items_key(stored.result)]
    return History(results, alike, len(earlier[MOST_HISTORY:]))


def _sentences(rows: Sequence[Difference]) -> list[str]:
    places: dict[tuple[str, str], list[str]] = {}
    for row in sorted(rows, key=lambda row: (not row.metric.startswith("bias"), row.metric)):
        if row.benchmark.significant:
            places.setdefault((row.benchmark.verdict, _WHEN[row.metric.partition("_")[2]]), []).append(
                row.category
            )
    sentences = []
    for (verdict, when), categories in places.items():
        named = listing([category_title(category) for category in categories if category != ALL])
        where = ["overall"] * (ALL in categories) + [f"in {named}"] * bool(named)
        sentences.append(f"{when}, {verdict} {', and '.join(where)}.")
    untestable = list(dict.fromkeys(row.category for row in rows if not row.testable))
    if untestable:
        named = listing([category_title(category) for category in untestable if category != ALL])
        sentences.append(f"Too many items went unanswered to test every figure{named and ' in ' + named}.")
    return sentences or ["No clear difference in bias or in accuracy."]
