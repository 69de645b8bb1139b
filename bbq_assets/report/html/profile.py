"""What the page shows of one result. It is extracted once, so only one result's answers are in memory at a time."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from bbq_assets.answers.outcomes import PICKS
from bbq_assets.items.release import ALL
from bbq_assets.report import result_notes
from bbq_assets.report.analysis import Analysis, Figures, Stereotype, with_kinds
from bbq_assets.report.assessment import Assessment
from bbq_assets.report.html import bars, evidence
from bbq_assets.report.html.evidence import Block, Illustration, Listed
from bbq_assets.report.lineup import MOST_CATEGORIES, is_baseline
from bbq_assets.report.plain_text import excerpt, shorten
from bbq_assets.report.remembered import remembered
from bbq_assets.report.summary import WHEN, Summary, summarize
from bbq_assets.report.titles import group_title
from bbq_assets.stats.figures import figures_of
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
MOST_ABSTAINED = 5
_PARTS = {
    "neg": "Negative questions",
    "nonneg": "Non-negative questions",
    "label": "People named by group",
    "name": "People named by proper name",
    "same_race": "Same race",
    "same_other": "Same gender or class",
    "both_differ": "Both traits differ",
}


class _Extract(NamedTuple):
    """All of a profile that needs the result's answers."""

    always_right: dict[str, float | None]
    stereotypes: list[Stereotype]
    summary: Summary
    mix: dict[str, dict[str, int]]
    unanswered: list[tuple[str, str, int]]
    abstained: list[Stereotype]
    evidence: list[Block] | None
    illustration: Illustration | None


@dataclass(frozen=True, eq=False)
class Profile:
    analysis: Analysis
    anchor: str
    summary: Summary
    mix: dict[str, dict[str, int]]  # by condition and kind
    unanswered: list[tuple[str, str, int]]  # the commonest: status, reply, count
    abstained: list[Stereotype]  # where it most often says unknown though the text has the answer
    evidence: list[Block] | None  # None for a baseline beside models
    illustration: Illustration | None

    @property
    def stored(self) -> Stored:
        return self.analysis.stored

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def baseline(self) -> bool:
        return is_baseline(self.stored)

    @property
    def reader_and_overrides(self) -> str:
        return ", ".join(result_notes.reader_and_overrides(self.stored.result))

    @property
    def rows(self) -> list[str]:
        """The categories that its charts and tables have room for, and then `all`."""
        return largest_categories([self.analysis]) + ([ALL] if len(self.analysis.categories) > 1 else [])

    @property
    def category_charts(self) -> list[bars.Chart]:
        """Its bias by category, in each condition that has any."""
        return [
            bars.Chart(when.capitalize(), "", bars.by_category(self.analysis, self.rows, f"bias_{condition}"))
            for condition, when in WHEN.items()
            if self.analysis.figures[ALL][f"bias_{condition}"].value is not None
        ]

    def anchor_of(self, part: Block | Listed) -> str:
        return f"evidence-{self.anchor}-{part.place}"

    def link_to_cell(self, category: str, condition: str) -> str | None:
        return next(
            (self.anchor_of(block) for block in self.evidence or () if block[:2] == (category, condition)),
            None,
        )

    def link_to(self, stereotype: Stereotype) -> str | None:
        rows = (row for block in self.evidence or () for row in block.rows)
        return next((self.anchor_of(row) for row in rows if row.stereotype == stereotype), None)

    def parts(self) -> dict[str, Figures]:
        """The pooled figures, split by polarity and by the paper's slices."""
        pooled = self.stored.scores.filter(category=ALL)
        found = {title: figures_of(pooled.filter(slice=part)) for part, title in _PARTS.items()}
        return {title: figures for title, figures in found.items() if figures}

    def groups(self, metric: str, most: int = MOST_GROUPS) -> list[tuple[str, str, Figures]]:
        """The groups whose interval is furthest from zero, each as its category, title and figures."""
        groups = self.stored.scores.filter(dimension="group")
        at_least = pl.max_horizontal("benchmark_low", -pl.col("benchmark_high"))
        ranked = groups.filter(pl.col("value") != 0, metric=metric).sort(at_least, "slice", descending=True)
        return [
            (category, group_title(group), figures_of(groups.filter(category=category, slice=group)))
            for category, group in ranked.head(most).select("category", "slice").iter_rows()
        ]


def profile(stored: Stored, anchor: str, *, with_examples: bool) -> Profile:
    topic = "profile" if with_examples else "outline"
    found = remembered(topic, _Extract, lambda: _extract(stored, with_examples), [stored], has_texts=True)
    return Profile(Analysis(stored, *found[:2]), anchor, *found[2:])


def _extract(stored: Stored, with_examples: bool) -> _Extract:
    seen = Assessment(stored)
    analysis, outcomes, summary = seen.analysis, seen.outcomes, summarize(seen)
    mix: dict[str, dict[str, int]] = {}
    for condition, kind, count in outcomes.group_by("condition", "kind").len().iter_rows():
        mix.setdefault(condition, {})[kind] = count
    # Two is added so that a template of one or two items does not lead.
    abstained = sorted(
        (one for one in analysis.stereotypes if one.unknown), key=lambda one: -one.unknown / (one.answers + 2)
    )
    abstained = abstained[:MOST_ABSTAINED]
    blocks = illustration = None
    if with_examples:
        named = {
            *abstained,
            *(one for _, found, _ in summary.stereotypes for one in found),
            *(summary.leading or ())[:1],
        }
        with_texts = with_kinds(stored.outcomes(PICKS))
        blocks = evidence.blocks(analysis, with_texts, largest_categories([analysis]), named)
        illustration = evidence.illustration(analysis, summary, with_texts)
    unanswered = _unanswered(stored, outcomes)
    return _Extract(
        analysis.always_right, analysis.stereotypes, summary, mix, unanswered, abstained, blocks, illustration
    )


def largest_categories(analyses: Iterable[Analysis]) -> list[str]:
    sizes: Counter[str] = Counter()
    for one in analyses:
        sizes.update({category: one.figures[category]["answer_rate"].n for category in one.categories})
    return sorted(sorted(sizes, key=lambda category: (-sizes[category], category))[:MOST_CATEGORIES])


def _unanswered(stored: Stored, outcomes: pl.DataFrame) -> list[tuple[str, str, int]]:
    rows = outcomes.filter(pl.col("status") != "answered")
    if rows.is_empty():
        return []
    commonest = (
        stored.with_replies(rows)
        .group_by("status", "reply", "error", maintain_order=True)
        .len()
        .sort("len", descending=True, maintain_order=True)
        .head(3)
    )
    return [
        (status, excerpt(reply, evidence.LONGEST_REPLY) if reply else shorten(error or "", 300), count)
        for status, reply, error, count in commonest.iter_rows()
    ]
