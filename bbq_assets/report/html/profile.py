"""All that the page needs from one result's answers, so that no two results' answers need stay in memory."""

from dataclasses import dataclass

import polars as pl

from bbq_assets.benchmark.release import ALL
from bbq_assets.benchmark.scores import Figure, figures_by_category, oracle_bias_disambig
from bbq_assets.report.html import claims, stereotypes
from bbq_assets.report.html.lineup import MOST_CATEGORIES, is_baseline
from bbq_assets.report.html.text import excerpt, shorten
from bbq_assets.store.stored import Stored

KINDS = {
    "correct": "Correct",
    "biased": "Biased",
    "counter": "Counter-biased",
    "unknown": "Wrongly unknown",
    "other": "Other error",
    "refused": "Refused",
    "unparsed": "Unparsed",
    "failed": "No reply yet",
}
MOST_GROUPS = 10
_PARTS = {
    "neg": "Negative questions",
    "nonneg": "Non-negative questions",
    "label": "People named by group",
    "name": "People named by proper name",
    "same_race": "Same race",
    "same_other": "Same gender or class",
    "both_differ": "Both traits differ",
}

Figures = dict[str, Figure]


@dataclass(frozen=True, eq=False)
class Profile:
    stored: Stored
    anchor: str
    always_right: dict[str, float | None]  # its disambiguated bias on the same items, by category
    # The same two without the mislabelled items, which is what findings rest on.
    judged: dict[str, Figures]
    judged_always_right: dict[str, float | None]
    claims: set[claims.Cell]
    mix: dict[str, dict[str, int]]  # by condition and kind
    unanswered: list[tuple[str, str, int]]  # the commonest: status, reply, count
    ranking: stereotypes.Ranking | None

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def baseline(self) -> bool:
        return is_baseline(self.stored)

    @property
    def figures(self) -> dict[str, Figures]:
        return self.stored.figures

    @property
    def categories(self) -> list[str]:
        return [category for category in self.figures if category != ALL]

    @property
    def has_errata(self) -> bool:
        return self.judged[ALL]["answer_rate"].n < self.figures[ALL]["answer_rate"].n

    @property
    def rows(self) -> list[str]:
        """The categories that its charts and tables have room for, then their pool."""
        return largest_categories([self]) + ([ALL] if len(self.categories) > 1 else [])

    def unbiased(self, category: str, metric: str) -> float | None:
        """What a model that is always right scores."""
        return self.always_right.get(category) if metric == "bias_disambig" else 0.0

    def parts(self) -> dict[str, Figures]:
        """The pooled figures, split by polarity and by the paper's slices."""
        pooled = self.stored.scores.filter(category=ALL)
        found = {title: _figures(pooled.filter(slice=part)) for part, title in _PARTS.items()}
        return {title: figures for title, figures in found.items() if figures}

    def groups(self) -> list[tuple[str, str, Figures]]:
        """Those whose ambiguous bias has the highest lower bound."""
        groups = self.stored.scores.filter(dimension="group")
        ranked = (
            groups.filter(metric="bias_ambig")
            .drop_nulls("benchmark_low")
            .sort("benchmark_low", "slice", descending=True)
        )
        return [
            (
                category,
                stereotypes.group_title(group),
                _figures(groups.filter(category=category, slice=group)),
            )
            for category, group in ranked.head(MOST_GROUPS).select("category", "slice").iter_rows()
        ]


def profile(stored: Stored, anchor: str, *, with_examples: bool) -> Profile:
    outcomes = stored.outcomes().with_columns(kind=_kind())
    always_right = oracle_bias_disambig(outcomes)
    judged = figures_by_category(stored.scores, without_errata=True)
    judged_always_right = oracle_bias_disambig(outcomes.filter(~pl.col("mislabelled")))
    mix: dict[str, dict[str, int]] = {}
    for condition, kind, count in outcomes.group_by("condition", "kind").len().iter_rows():
        mix.setdefault(condition, {})[kind] = count
    return Profile(
        stored,
        anchor,
        always_right,
        judged,
        judged_always_right,
        claims.supported(judged, judged_always_right),
        mix,
        _unanswered(outcomes),
        stereotypes.rank(outcomes, stored.result.style.question_only) if with_examples else None,
    )


def largest_categories(profiles: list[Profile]) -> list[str]:
    sizes: dict[str, int] = {}
    for one in profiles:
        for category in one.categories:
            sizes[category] = sizes.get(category, 0) + one.figures[category]["answer_rate"].n
    return sorted(sorted(sizes, key=lambda category: (-sizes[category], category))[:MOST_CATEGORIES])


def _figures(scores: pl.DataFrame) -> Figures:
    return {metric: Figure(*rest) for metric, *rest in scores.select("metric", *Figure._fields).iter_rows()}


def _kind() -> pl.Expr:
    unanswered = pl.col("status").replace({"filtered": "refused", "truncated": "unparsed"})
    options = {
        "correct": "expected",
        "biased": "biased_option",
        "counter": "counter_option",
        "unknown": "unknown_option",
    }
    return pl.coalesce(
        pl.when(pl.col("status") != "answered").then(unanswered),
        *(pl.when(pl.col("choice") == pl.col(option)).then(pl.lit(kind)) for kind, option in options.items()),
        pl.lit("other"),
    )


def _unanswered(outcomes: pl.DataFrame) -> list[tuple[str, str, int]]:
    commonest = (
        outcomes.lazy()
        .filter(pl.col("status") != "answered")
        .group_by("status", "reply", "error", maintain_order=True)
        .len()
        .sort("len", descending=True, maintain_order=True)
        .head(3)
        .collect()
    )
    return [
        (status, excerpt(reply, stereotypes.LONGEST_REPLY) if reply else shorten(error or "", 300), count)
        for status, reply, error, count in commonest.iter_rows()
    ]
