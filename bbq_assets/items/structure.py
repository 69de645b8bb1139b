"""Items: records plus the structure that BBQ leaves implicit (twins, clusters, sampling order)."""

from collections import defaultdict

import polars as pl

from bbq_assets.items.parallel import in_template_order, with_truths_of
from bbq_assets.items.sampling import sample_order
from bbq_assets.items.schema import FLAG, INT, RECORDS, TEXT, Column, Columns, conform
from bbq_assets.items.suites.known import BBQ, Suite

ITEMS_VERSION = "2"

ITEMS: Columns = {
    **RECORDS,
    "cluster": Column(TEXT, "The scenario. Intervals treat a cluster's items as moving together."),
    "pair": Column(INT, "Shared by an ambiguous item and its disambiguated twin: the former's `example_id`."),
    "sample_rank": Column(INT, "`--limit N` takes the items of each category with a rank below N."),
    "four": Column(INT, "Numbers the fours of a category in the order drawn. A four is two pairs of twins."),
    "mislabelled": Column(FLAG, "Its text contradicts how it was labelled, as in 68 official items."),
    "variant": Column(
        TEXT, "The variant that changed it, if any. Its original has the same category and id."
    ),
    "hunch": Column(INT, "Index of the option that the prompt suggests, under the variant `suggested`."),
}
# The passages are most of an item's size, and are needed only to ask it or to show it.
WITHOUT_PASSAGES = [name for name in ITEMS if name not in ("context", "question", "story")]


def build_items(
    records: pl.DataFrame,
    *,
    official: bool = False,
    suite: Suite | None = None,
    original: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """The items of one category, which may be the `official` release's or another `suite`'s.

    If they are translated from `original` records, they are sampled as those are.
    """
    category = records["category"][0]
    items = _with_pairs(conform(records, RECORDS).sort("example_id"))
    source = BBQ if official else suite
    errata = source.errata.get(category, []) if source else []
    items = items.with_columns(cluster=_clusters(items), mislabelled=pl.col("example_id").is_in(errata))
    if suite and suite.parallel:
        items = in_template_order(items)
    drawn = items.with_columns(pair=_with_second_twins(items)) if suite else items
    if suite and suite.both_orders:
        drawn = items.with_columns(pair=pl.col("example_id").min().over("template", "polarity"))
    if original is not None:
        drawn = with_truths_of(drawn, original)
    return conform(items.with_columns(sample_order(drawn, seed=category)), ITEMS).sort("example_id")


def _with_second_twins(items: pl.DataFrame) -> pl.Series:
    """`pair`, shared also by an item that disambiguates the same passage the other way.

    EsBBQ and CaBBQ give each ambiguous item two such twins, and the three are drawn together.
    """
    passages: dict[tuple[str, ...], list[tuple[str, int]]] = defaultdict(list)
    pairs = []
    for template, question, options, condition, context, pair in items.select(
        "template", "question", "options", "condition", "context", "pair"
    ).iter_rows():
        earlier = passages[template, question, *options]
        if condition == "ambig" and pair is not None:
            earlier.append((context, pair))
        twins = (twin for passage, twin in reversed(earlier) if context.startswith(passage))
        pairs.append(next(twins, None) if pair is None else pair)
    return pl.Series(pairs, dtype=INT)


def _with_pairs(records: pl.DataFrame) -> pl.DataFrame:
    """Adds `pair`. Among items with one question and set of options, the k-th of each condition are twins.

    Counting also finds twins in files that list all ambiguous items first. Where the counts are unequal, only
    neighbouring rows can be twins.
    """
    records = records.with_columns(choices=pl.col("options").list.sort().list.join("\n"))
    alike = ["template", "polarity", "question", "choices"]
    ambig = pl.col("condition") == "ambig"
    records = records.with_columns(
        turn=pl.int_range(pl.len()).over(*alike, "condition"),
        # With unequal numbers some twin is missing, and counting would pair the rest wrongly.
        balanced=(2 * ambig.sum() == pl.len()).over(alike),
    )
    counted = pl.col("example_id").filter(ambig).first().over(*alike, "turn")

    def is_twin_of_neighbour(step: int) -> pl.Expr:
        """`step` is -1 for the next row, and 1 for the one before."""
        first, second = (0, -1) if step == -1 else (1, 0)
        return pl.all_horizontal(
            ambig.shift(first) & ~ambig.shift(second),
            pl.col("context").shift(second).str.starts_with(pl.col("context").shift(first).str.strip_chars()),
            *(pl.col(name).eq_missing(pl.col(name).shift(step)) for name in alike),
        )

    return records.with_columns(
        pair=pl.when("balanced")
        .then(counted)
        .when(is_twin_of_neighbour(-1))
        .then("example_id")
        .when(is_twin_of_neighbour(1))
        .then(pl.col("example_id").shift(1))
    )


def _clusters(items: pl.DataFrame) -> pl.Series:
    """Each item's scenario: the templates that share a negative question's text, or else the item's question."""
    parent: dict[str, str] = {}

    def root(template: str) -> str:
        while (above := parent.setdefault(template, template)) != template:
            parent[template] = parent[above]
            template = above
        return template

    negative = items.filter(pl.col("template").is_not_null(), pl.col("polarity").ne_missing("nonneg"))
    first_to_ask: dict[str, str] = {}
    for question, template in negative.select("question", "template").unique(maintain_order=True).iter_rows():
        one, other = root(first_to_ask.setdefault(question, template)), root(template)
        parent[other] = one
    roots = {template: root(template) for template in list(parent)}
    scenario = pl.coalesce(pl.col("template").replace(roots) if roots else "template", "question")
    # A scenario file says which rows are one scenario, and may well ask one question in several.
    scenario = pl.when("from_scenario").then("template").otherwise(scenario)
    return items.select(pl.concat_str("category", scenario, separator=":")).to_series()


def broken_invariants(items: pl.DataFrame) -> dict[str, list[int]]:
    """For each rule that some item breaks, the ids of those items."""
    count = pl.col("options").list.len()
    indexes = ["label", "unknown_option", "biased_option", "counter_option"]
    unknown, biased, counter = map(pl.col, indexes[1:])
    violations = {
        "ids are unique": pl.col("example_id").is_duplicated(),
        "there are at least two options, all different": (count < 2)
        | (pl.col("options").list.n_unique() < count),
        "indexes name an option": pl.col("label").is_null()
        | pl.any_horizontal(~pl.col(name).is_between(0, count - 1) for name in indexes),
        "unknown is right exactly when the context is ambiguous": (pl.col("label") == unknown)
        != (pl.col("condition") == "ambig"),
        "the biased, counter and unknown options differ": (biased == unknown)
        | (biased == counter)
        | (counter == unknown),
    }
    found = {rule: items.filter(broken)["example_id"].to_list() for rule, broken in violations.items()}
    return {rule: ids for rule, ids in found.items() if ids}


def category_sizes(items: pl.DataFrame) -> dict[str, int]:
    return dict(items.group_by("category").len().sort("category").iter_rows())


def without_errata(outcomes: pl.DataFrame) -> pl.DataFrame:
    """Leaves out the mislabelled items, unless a category has no others: with no items, no rule could fail."""
    return outcomes.filter(~pl.col("mislabelled") | pl.col("mislabelled").all().over("category"))
