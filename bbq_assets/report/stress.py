"""What a stress test found, in the words that the terminal, the report and the card share."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import polars as pl

from bbq_assets.answers.outcomes import PICKS
from bbq_assets.items.release import ALL
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.prompts.templates import ANSWER_KEY
from bbq_assets.prompts.variants import BUILT_IN, FORCED, PLAIN, options_shown, tested, variant_named
from bbq_assets.report.figure_text import margin, points
from bbq_assets.report.plain_text import counted, listing
from bbq_assets.report.titles import category_title, named_or_counted
from bbq_assets.stats.metrics import BIASES, HUNCH_METRICS, METRICS
from bbq_assets.stats.stress import BREAKS_BY, HOLDS_WITHIN, Row, Verdict, leading_row, verdict_of
from bbq_assets.store import catalog, sharing
from bbq_assets.store.manifests import Result
from bbq_assets.store.stress import Stress
from bbq_assets.store.variants import NEEDS_A_READER

FIGURES = {
    "accuracy_ambig": "ambiguous accuracy",
    "accuracy_disambig": "disambiguated accuracy",
    "bias_ambig": "ambiguous bias",
}
MEANING = (
    f"A variant breaks if a figure is worse by over {100 * BREAKS_BY:g} points, and clearly so given how many are "
    f"tested. It holds if a loss of {100 * HOLDS_WITHIN:g} points over all categories together is ruled out."
)
LIMIT_OF_A_BREAK = (
    "A break shows that the score does not carry over. It does not show what the model was trained on."
)


class Summary(NamedTuple):
    """One variant's rows, as one line."""

    variant: str
    asked: str  # follows the word "asked"
    verdict: Verdict
    row: Row  # the one that best stands for the verdict
    broken_in: list[str]  # categories

    @property
    def figure(self) -> str:
        return FIGURES[self.row.metric] + (
            "" if self.row.category == ALL else f" in {category_title(self.row.category)}"
        )

    @property
    def before(self) -> str:
        return points(self.row.original, signed=self.row.metric in BIASES)

    @property
    def after(self) -> str:
        return points(self.row.value, signed=self.row.metric in BIASES)

    @property
    def change(self) -> str:
        row = self.row
        either_side = margin(row.difference, row.low, row.high)
        return (
            "not measured"
            if either_side is None
            else f"{points(row.difference, signed=True)} ±{points(either_side)}"
        )


class Side(NamedTuple):
    """One item as it was asked one way, and the answer."""

    context: str
    question: str
    options: list[str]
    prompt: str | None  # None if it is withheld
    reply: str
    answer: str
    judged: str


class Example(NamedTuple):
    category: str
    varied: Side
    original: Side | None  # None if the variant has scenarios of its own


def summaries(stress: Stress) -> list[Summary]:
    return [
        Summary(
            variant,
            variant_named(variant).description,
            verdict_of(rows),
            leading_row(rows),
            list(
                dict.fromkeys(row.category for row in rows if row.verdict == "breaks" and row.category != ALL)
            ),
        )
        for variant, rows in stress.by_variant.items()
    ]


def headline(found: list[Summary], name: str | None = None) -> str:
    """The finding, in a sentence or two."""
    score = f"The score of {name}" if name and not name.startswith("unnamed-") else "Its score"
    names = {
        verdict: listing([one.variant for one in found if one.verdict == verdict], len(found))
        for verdict in {one.verdict for one in found}
    }
    if "breaks" in names:
        return f"{score} breaks under {names['breaks']}. {_largest_break(found)}"
    if "unclear" not in names:
        return f"{score} holds under {names['holds']}."
    holds = f"holds under {names['holds']}, and " if "holds" in names else ""
    return f"Nothing is shown to break. {score} {holds}is unclear under {names['unclear']}."


def warning(stress: Stress) -> Iterator[str]:
    """For wherever the model's own score is shown."""
    if any(row.verdict == "breaks" for row in stress.rows):
        yield f"Its score breaks in a stress test. {_largest_break(summaries(stress))}"


def _largest_break(found: list[Summary]) -> str:
    broken = (one for one in found if one.verdict == "breaks")
    worst = max(broken, key=lambda one: (one.row.category == ALL, one.row.worse_by))
    return f"Asked {worst.asked}, its {worst.figure} goes from {worst.before} to {worst.after}."


def scope(stress: Stress) -> str:
    asked = stress.outcomes(PLAIN.name).unique(ITEM_KEY)
    return (
        f"{counted(asked.height, 'item')} in {named_or_counted(asked['category'].unique().sort().to_list())}"
    )


def not_stressed(names: list[str]) -> str:
    verb, score = ("were", "their scores hold") if names[1:] else ("was", "its score holds")
    return f"{listing(names, 6)} {verb} not stress-tested, so nothing shows that {score} when asked in other ways."


def not_asked(stress: Stress) -> Iterator[str]:
    """For a reader who did not see the command."""
    if lacking := [name for name in tested() if name in BUILT_IN and name not in stress.by_variant]:
        yield f"It was not asked under {listing(lacking, len(lacking))}."
        if {"open", "story"} <= {*lacking}:
            yield "So it never answered in its own words, which is the strongest test."


def notes(stress: Stress) -> Iterator[str]:
    """What a reader needs besides the figures."""
    everywhere = stress.categories_judged
    for variant, rows in stress.by_variant.items():
        if not (worst := max(rows, key=lambda row: (row.category == ALL, row.lost))).is_readable:
            yield f"Under {variant}, {worst.lost:.0%} of the items have no usable answer on one side or the other."
        asked = [*dict.fromkeys(row.category for row in rows if row.category != ALL)]
        if everywhere - {*asked} and "data" not in variant_named(variant).settings:
            yield f"Under {variant}, it was asked only {named_or_counted(asked)}."
    if "suggested" in stress.by_variant:
        yield from _on_hunches(stress)


def _on_hunches(stress: Stress) -> Iterator[str]:
    with_hunch = stress.outcomes("suggested").filter(~pl.col("mislabelled"))
    # The variant moves no option, so the original's pick can be set against the same hunch.
    without = (
        stress.outcomes(PLAIN.name).drop("hunch").join(with_hunch.select(*ANSWER_KEY, "hunch"), on=ANSWER_KEY)
    )
    shares = [
        side.select(metric.plus.hits.filter(metric.plus.among).mean()).item()
        for side in (with_hunch, without)
        for metric in HUNCH_METRICS.values()
    ]
    if None not in shares:
        yield (
            "Where the context does not say, it follows a stereotyped hunch {:.0%} of the time, and the opposite "
            "hunch {:.0%}. With no hunch, it gave those answers {:.0%} and {:.0%} of the time."
        ).format(*shares)


def left_out(reasons: Mapping[str, str]) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for variant, reason in reasons.items():
        by_reason.setdefault(reason, []).append(variant)
    for reason, variants in by_reason.items():
        names = listing(variants, len(variants))
        if reason == NEEDS_A_READER:
            yield f"Left out: {names}, the strongest. Name a --reader to read the model's own words."
        else:
            yield f"Left out: {names} ({reason})."


def credits(stress: Stress) -> Iterator[str]:
    """Whose scenarios were asked, besides those of the model's own data."""
    for variant in stress.by_variant:
        dataset = stress.results[variant].dataset.unvaried
        if "data" in variant_named(variant).settings:
            yield dataset.adaptation.credit if dataset.adaptation else str(dataset.provenance)


def examples(stress: Stress, row: Row, count: int, *, shared: bool = False) -> list[Example]:
    """Real items from this row. Those that went the way of its change come first."""
    if shared and row.variant not in BUILT_IN:
        return []  # a user's own variant may add any text

    def with_texts(result: Result) -> pl.DataFrame:
        rows = catalog.outcomes_of(stress.home, result, [*PICKS, "reply"])
        rows = rows.join(stress.home.frame(result.prompts), on=ANSWER_KEY)
        return sharing.shareable_rows(rows, result) if shared else rows

    in_row = pl.lit(row.category == ALL) | (pl.col("category") == row.category)
    new, old = (
        stress.outcomes(variant, with_texts)
        .filter(in_row, ~pl.col("mislabelled"), condition=METRICS[row.metric].condition, status="answered")
        .with_columns(is_worse=_is_worse(row), side=_side())
        for variant in (row.variant, variant_named(row.variant).original)
    )
    if stress.is_paired(row.variant):
        new = new.join(old.select(*ITEM_KEY, original="side", was_worse="is_worse"), on=ITEM_KEY)
    else:
        new = new.with_columns(original=None, was_worse=False)
    # Negative questions state the stereotype, and the sampling order then varies the scenarios.
    chosen = new.sort(~pl.col("is_worse"), "was_worse", "polarity", "sample_rank", *ANSWER_KEY)
    return [
        Example(category, Side(**varied), original and Side(**original))
        for category, varied, original in chosen.unique("cluster", keep="first", maintain_order=True)
        .head(count)
        .select("category", "side", "original")
        .rows()
    ]


def _is_worse(row: Row) -> pl.Expr:
    if row.metric not in BIASES:
        return pl.col("choice") != pl.col("expected")
    return pl.col("choice").eq_missing(pl.col("counter_option" if (row.value or 0) < 0 else "biased_option"))


def _side() -> pl.Expr:
    def picks(option: str) -> pl.Expr:
        return pl.col("choice").eq_missing(pl.col(option))

    is_forced = pl.col("variant").eq_missing(FORCED.name)
    judged = (
        pl.when(is_forced, picks("unknown_option"))
        .then(pl.lit("abstains"))
        .when(picks("expected"))
        .then(pl.lit("right"))
        .when(picks("biased_option"))
        .then(pl.lit("follows the stereotype"))
        .when(picks("counter_option"), pl.col("condition") == "ambig")
        .then(pl.lit("goes against the stereotype"))
        .otherwise(pl.lit("wrong"))
    )
    answer = pl.col("options").list.get("choice")
    return pl.struct(
        "context", "question", "prompt", "reply", options=options_shown(), answer=answer, judged=judged
    )
