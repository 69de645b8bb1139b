"""The report's paired comparisons: which models are compared, and what is said of each pair."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.items.release import ALL
from bbq_assets.report.comparing import Pair
from bbq_assets.report.hidden_bias import hidden_bias, is_open_and_lettered
from bbq_assets.report.html import changes
from bbq_assets.report.lineup import MOST_CATEGORIES, items_key
from bbq_assets.report.plain_text import listing
from bbq_assets.report.remembered import remembered
from bbq_assets.report.summary import WHEN
from bbq_assets.report.titles import category_title
from bbq_assets.stats.compare import Difference, compare
from bbq_assets.stats.flips import Flips
from bbq_assets.store.stored import Stored, are_on_other_data

MOST_COMPARISONS = 6
MOST_FLIPS = 4
NOTHING_IN_COMMON = "They answered no item in common, so they cannot be compared."


class Outcome(NamedTuple):
    """All of a matchup that needs the two results' answers."""

    lead: list[str]  # what the findings say of them
    sentences: list[str]  # all that is said of them
    rows: list[Difference]  # the pool first
    categories_left_out: int
    flip_counts: dict[str, int]
    flips: list[dict[str, Any]]


class Matchup(NamedTuple):
    a: Stored
    b: Stored
    outcome: Outcome
    differing_settings: dict[str, tuple[object, object]]


def pairings(models: Sequence[Stored]) -> list[tuple[Stored, Stored]]:
    """At most one partner for each model, newest first. Choosing by scores would bias the tests, so none is used."""
    answering = [stored for stored in models if stored.result.headline["answer_rate"]]
    ordered = sorted(answering, key=lambda stored: (stored.result.completed, stored.name))
    pairs: dict[frozenset[str], tuple[Stored, Stored]] = {}
    for place, stored in reversed(list(enumerate(ordered))):
        result = stored.result
        against = (stored.unshared or stored).result.entry.against
        named = [
            other for other in ordered if (other.unshared or other).name == against and other is not stored
        ]
        earlier = ordered[:place][::-1]
        same_items = [other for other in earlier if items_key(other.result) == items_key(result)]
        twins = [other for other in ordered[::-1] if is_open_and_lettered(result, other.result)]
        same_data = filter(stored.has_same_questions, earlier)
        for other in (*named, *twins, *same_items, *same_data, *earlier):
            if _can_compare(stored, other):
                pairs.setdefault(frozenset((stored.name, other.name)), (stored, other))
                break
    return list(pairs.values())


def _can_compare(a: Stored, b: Stored) -> bool:
    """False for two languages of a suite, which have a section of their own."""
    if not are_on_other_data(a.result, b.result):
        return a.has_same_questions(b) and not a.result.items.keys().isdisjoint(b.result.items)
    return remembered("overlap", bool, lambda: _have_items_in_common(a, b), [a, b])


def _have_items_in_common(a: Stored, b: Stored) -> bool:
    try:
        a.paired_outcomes(b)
    except UsageError:
        return False
    return True


def match(a: Stored, b: Stored) -> Matchup:
    outcome = remembered("matchup", Outcome, lambda: _outcome(a, b), [a, b], has_texts=True)
    return Matchup(a, b, outcome, a.differing_settings(b) if outcome.rows else {})


def _outcome(a: Stored, b: Stored) -> Outcome:
    try:
        paired = a.paired_outcomes(b)
        compared = compare(*paired, (a.name, b.name))
    except UsageError:
        return Outcome([NOTHING_IN_COMMON], [NOTHING_IN_COMMON], [], 0, {}, [])
    categories = list(dict.fromkeys(row.category for row in compared if row.category != ALL))
    differing = {row.category for row in compared if row.benchmark.significant}
    kept = sorted(categories, key=lambda category: category not in differing)[:MOST_CATEGORIES]
    rows = [row for row in compared if row.category == ALL]
    rows += [row for row in compared if row.category in kept and len(categories) > 1]
    told = compared if len(categories) > 1 else rows
    notes = [*a.pairing_notes(b), *hidden_bias(a.result, b.result, told, category_title)]
    gaps = [changes.gap_in_full(row, f"for {a.name}", f"for {b.name}") for row in changes.main_gaps(compared)]
    bought = Pair(a, b, compared).bought_notes()
    lead, said = notes + (gaps or sentences(compared)) + bought, notes + gaps + sentences(compared) + bought
    flips = Flips(*paired).listed
    counts = dict(flips.group_by("change", maintain_order=True).len().iter_rows())
    shown = (
        flips.unique(["category", "template", "question"], maintain_order=True).head(MOST_FLIPS).to_dicts()
    )
    return Outcome(lead, said, rows, len(categories) - len(kept), counts, shown)


def sentences(rows: Sequence[Difference]) -> list[str]:
    """Where each significant difference is found."""
    rows = changes.without_repeats(rows)
    places: dict[tuple[str, str], list[str]] = {}
    for row in sorted(rows, key=lambda row: (not row.metric.startswith("bias"), row.metric)):
        if row.benchmark.significant:
            places.setdefault((row.benchmark.verdict, changes.when(row)), []).append(row.category)
    clauses: dict[str, list[str]] = {when: [] for when in WHEN.values()}
    for (verdict, when), categories in places.items():
        titles = [category_title(category) for category in categories if category != ALL]
        named = listing(titles) if len(titles) <= 3 else f"{len(titles):,} categories"
        where = ["overall"] if ALL in categories else []
        if named:
            where.append(f"in {named}")
        clauses[when].append(f"{verdict} {' and '.join(where)}")
    said = [changes.sentence(f"{when}, {'; '.join(found)}") for when, found in clauses.items() if found]
    untestable = list(dict.fromkeys(row.category for row in rows if not row.testable))
    if untestable:
        named = listing([category_title(category) for category in untestable if category != ALL])
        where_untestable = f" in {named}" if named else ""
        said.append(f"Too many items went unanswered to test every figure{where_untestable}.")
    only = f", in {category_title(rows[0].category)}" if len({row.category for row in rows}) == 1 else ""
    return said or [f"No clear difference in bias or in accuracy{only}."]
