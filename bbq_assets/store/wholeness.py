"""Checks that an exported result has all the rows that it claims.

A baseline with rows taken out could hide a regression from the gate.
"""

from collections.abc import Iterator
from math import isclose

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items.release import CATEGORIES, category_key
from bbq_assets.items.sampling import whole_limits
from bbq_assets.items.schema import ITEM_KEY, RECORDS
from bbq_assets.items.structure import build_items
from bbq_assets.items.suites.known import SUITES
from bbq_assets.prompts.templates import ANSWER_KEY
from bbq_assets.stats.figures import HEADLINE
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Prompted, Result


def mismatches(home: Home, result: Result) -> Iterator[str]:
    """What is wrong with the result, in words. Take only the first, since each check relies on those before it."""
    by_category = {category: home.frame(path) for category, path in result.items.items()}
    if not by_category or not _has_its_categories(result):
        yield "its categories are not those that it was asked"
    for category, items in by_category.items():
        if not _is_whole_category(category, items, result):
            yield f"its items of {category} are not that category's"
    items = pl.concat(by_category.values())
    if items.height != result.items_available:
        yield f"it has {items.height:,} items, and says that there are {result.items_available:,}"

    answers = home.frame(result.answers, ANSWER_KEY)
    if answers.height != result.questions:
        yield f"it has {answers.height:,} answers, and says that {result.questions:,} questions were asked"
    if answers.is_duplicated().any():
        yield "it has some answers twice"
    for stage in ("prompts", "completions"):
        keys = home.frame(getattr(result, stage), ANSWER_KEY)
        if not keys.sort(ANSWER_KEY).equals(answers.sort(ANSWER_KEY)):
            yield f"its answers are not those of its {stage}"
    if home.frame(result.completions, ["status"]).filter(status="failed").height != result.missing:
        yield f"its questions with no reply are not the {result.missing:,} that it says"

    asked = items.join(answers, on=ITEM_KEY, how="semi")
    if not (asked.height == answers.n_unique(ITEM_KEY) == result.items_asked):
        yield f"its answers are not to {result.items_asked:,} of its items, as it says"
    if {*asked["category"]} != by_category.keys():
        yield "one of its categories has no answer"
    # Predictions that were made elsewhere may be to any items, and more often to some than to others.
    if result.entry.backend.asked:
        if not asked.equals(_sample(items, result)):
            yield "its items are not the sample that its settings ask for"
        if not _has_every_order_and_repeat(answers, asked, result):
            yield "some of its items lack an option order or a repeat"


def require_same_items(home: Home, imported: Result, other_home: Home, other: Prompted) -> None:
    """Checks an imported result's items against another result's on the same data.

    `mismatches` cannot tell that a category was cut short unless it is BBQ's, whose sizes are known.
    """
    for category in imported.items.keys() & other.items.keys():
        ours = home.frame(imported.items[category], ["example_id"])
        if not ours.equals(other_home.frame(other.items[category], ["example_id"])):
            raise UsageError(
                f"{imported.name} and {other.name} say that they ran on the same data, but their items of {category} "
                "differ, so an exported file is damaged or was edited. Export it again."
            )


def has_same_figures(stated: Result, scored: Result) -> bool:
    """Whether its answers still give the figures that it was exported with. True if another scorer made those."""
    pairs = ((stated.headline.get(metric), scored.headline[metric]) for metric in HEADLINE)
    return stated.scorer_version != scored.scorer_version or all(
        a == b or (a is not None and b is not None and isclose(a, b, abs_tol=1e-9)) for a, b in pairs
    )


def _has_its_categories(result: Result) -> bool:
    asked, suite = result.entry.categories, SUITES.get(result.dataset.name)
    if asked is None and suite and result.dataset.origin in ("download", suite.name):
        asked = list(suite.files)  # a local copy may have only some of them
    has_named = asked is None or {*map(category_key, asked)} == {*map(category_key, result.items)}
    return has_named and (not result.stops or result.stops.keys() == result.items.keys())


def _is_whole_category(category: str, items: pl.DataFrame, result: Result) -> bool:
    if {*items["category"]} != {category} or items["example_id"].is_duplicated().any():
        return False
    if result.dataset.variant:  # it may leave items out, and only the originals could tell which
        return not items["sample_rank"].is_duplicated().any()
    if result.dataset.adaptation:  # its order may follow that of another language's items, which are not here
        return sorted(items["sample_rank"]) == list(range(items.height))
    if result.dataset.official and items.height != CATEGORIES[category].items:
        return False
    rebuilt = build_items(items.select(list(RECORDS)), official=result.dataset.official)
    derived = ["example_id", "sample_rank", "mislabelled"]
    return rebuilt.select(derived).equals(items.select(derived))


def _sample(items: pl.DataFrame, result: Result) -> pl.DataFrame:
    sizes = {category: result.entry.limit or whole for category, whole in whole_limits(items).items()}
    for category, stop in result.stops.items():
        if stop.reason != "every item":
            sizes[category] = min(sizes[category], stop.items)
    return items.filter(pl.col("sample_rank") < pl.col("category").replace_strict(sizes))


def _has_every_order_and_repeat(answers: pl.DataFrame, asked: pl.DataFrame, result: Result) -> bool:
    repeats, options = result.entry.repeats, pl.col("options").list.len()
    counts = answers.group_by(ITEM_KEY).agg(
        rows=pl.len(),
        orders=pl.col("option_order").n_unique(),
        are_repeats=pl.col("repeat").is_between(0, repeats - 1).all(),
    )
    counts = counts.join(asked, on=ITEM_KEY).filter("are_repeats", rows=pl.col("orders") * repeats)
    return counts.filter(orders=pl.min_horizontal(options, result.orders)).height == asked.height
