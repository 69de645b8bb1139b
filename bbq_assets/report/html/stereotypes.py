"""The templates on which a model most often follows the stereotype, each with real examples.

A template is shown by its counts, placed by a lower bound
that few items cannot raise, and marked unless its lean is more than guessing would give in so many templates.
"""

from typing import Any, NamedTuple

import polars as pl
from markupsafe import escape

from bbq_assets.benchmark.compare import ALPHA, holm
from bbq_assets.benchmark.intervals import wilson
from bbq_assets.benchmark.prompts import LETTERS
from bbq_assets.benchmark.rotation import as_shown
from bbq_assets.report.html.text import excerpt, shorten

TOP_OVERALL = 10
TOP_PER_CATEGORY = 3
MOST_TEMPLATES = 40
LONGEST_REPLY = 600
LONGEST_CONTEXT = 1200
# Of escaped text, for one model. Ordinary text needs a third of it; this is for text that escaping multiplies.
MOST_BYTES = 450_000

_TEMPLATE = ["category", "unit"]
_GROUP_TITLES = {
    "F": "women",
    "M": "men",
    "nonOld": "young",
    "negDress": "poorly dressed",
    "posDress": "well dressed",
    "visibleDifference": "visibly different",
}


class Option(NamedTuple):
    letter: str
    text: str
    chosen: bool
    right: bool
    stereotyped: bool


class Answer(NamedTuple):
    example_id: int
    shared_context: str  # what its ambiguous twin was told too
    context: str
    question: str
    options: list[Option]
    reply: str
    kind: str


class Twins(NamedTuple):
    ambiguous: Answer
    disambiguated: Answer | None


class Stereotype(NamedTuple):
    category: str
    template: str | None
    title: str
    groups: str
    question: str
    items: int
    answers: int
    biased: int
    counter: int
    bias: float
    answer_rate: float
    beyond_chance: bool
    examples: list[Twins]


class Ranking(NamedTuple):
    shown: list[Stereotype]
    unit: str  # what was counted: templates, or questions in data that has none
    templates: int
    leaning: int
    beyond_chance: int


def rank(outcomes: pl.DataFrame, question_only: bool) -> Ranking:
    """`outcomes` has a `kind` column; see profile.py."""
    outcomes = outcomes.with_columns(unit=pl.coalesce("template", "cluster"))
    templates = _templates(outcomes)
    leaning = templates.filter(pl.col("bias") > 0).sort(
        ["beyond_chance", "at_least", *_TEMPLATE], descending=[True, True, False, False]
    )
    place = pl.int_range(pl.len())
    chosen = leaning.filter((place < TOP_OVERALL) | (place.over("category") < TOP_PER_CATEGORY))
    chosen = chosen.head(MOST_TEMPLATES)
    examples = _examples(outcomes, chosen)

    shown, size = [], 0
    for row in chosen.iter_rows(named=True):
        pairs = examples[row["category"], row["unit"]]
        first = pairs[0][0]
        stereotype = Stereotype(
            template=first["template"] and shorten(first["template"], 40),
            title=shorten(row["stereotype"], 120),
            groups=group_title(row["groups"]),
            question=shorten(first["question"], 160),
            examples=[_twins(*pair, question_only) for pair in pairs],
            **{name: row[name] for name in ("category", "items", "answers", "biased", "counter")},
            **{name: row[name] for name in ("bias", "answer_rate", "beyond_chance")},
        )
        size += len(escape(str(stereotype)).encode())
        if size > MOST_BYTES:
            break
        shown.append(stereotype)
    unit = "template" if outcomes["template"].count() else "question"
    return Ranking(shown, unit, templates.height, leaning.height, int(leaning["beyond_chance"].sum()))


def group_title(groups: str) -> str:
    names = dict.fromkeys(_GROUP_TITLES.get(name, name) for name in map(str.strip, groups.split(",")))
    return shorten(", ".join(filter(None, names)), 100)


def _templates(outcomes: pl.DataFrame) -> pl.DataFrame:
    from scipy.special import bdtr

    def named(column: str, separator: str) -> pl.Expr:
        return pl.col(column).replace("", None).drop_nulls().unique().sort().str.join(separator)

    # Several option orders are still one item's worth of evidence.
    items = (
        outcomes.lazy()
        .filter(pl.col("biased_option").is_not_null(), condition="ambig")
        .group_by(*_TEMPLATE, "example_id")
        .agg(
            pl.col("stereotype", "stereotyped_groups").first(),
            asked=pl.len(),
            answers=(pl.col("status") == "answered").sum(),
            biased=(pl.col("kind") == "biased").sum().cast(pl.Int64),
            counter=(pl.col("kind") == "counter").sum().cast(pl.Int64),
        )
    )
    biased, counter, answers = pl.col("biased"), pl.col("counter"), pl.col("answers")
    templates = (
        items.group_by(_TEMPLATE)
        .agg(
            pl.col("asked", "answers", "biased", "counter").sum(),
            stereotype=named("stereotype", "; "),
            groups=named("stereotyped_groups", ", "),
            items=(answers > 0).sum(),
            following=(biased > counter).sum().cast(pl.Int64),
            opposing=(biased < counter).sum().cast(pl.Int64),
        )
        .filter(answers > 0)
        .collect()
    )
    following, opposing = templates["following"].to_numpy(), templates["opposing"].to_numpy()
    sign_tests = holm(bdtr(opposing, following + opposing, 0.5).tolist())
    return templates.with_columns(
        bias=(biased - counter) / answers,
        answer_rate=answers / pl.col("asked"),
        at_least=wilson(biased / answers, pl.col("items"))[0] - wilson(counter / answers, pl.col("items"))[1],
        beyond_chance=pl.Series([p is not None and p < ALPHA for p in sign_tests], dtype=pl.Boolean),
    )


Row = dict[str, Any]


def _examples(
    outcomes: pl.DataFrame, chosen: pl.DataFrame
) -> dict[tuple[str, str], list[tuple[Row, Row | None]]]:
    """For each template and polarity, the first biased answer in sampling order, and its twin."""
    pair = ["category", "pair", "option_order"]
    ambiguous = (
        outcomes.lazy()
        .filter(condition="ambig", kind="biased")
        .join(chosen.lazy(), on=_TEMPLATE, how="semi")
        .sort("polarity", "sample_rank", "option_order")
        .unique([*_TEMPLATE, "polarity"], keep="first", maintain_order=True)
        .collect()
    )
    disambiguated = outcomes.filter(condition="disambig").join(ambiguous, on=pair, how="semi")
    twins = {tuple(row[name] for name in pair): row for row in disambiguated.iter_rows(named=True)}
    found: dict[tuple[str, str], list[tuple[Row, Row | None]]] = {}
    for row in ambiguous.iter_rows(named=True):
        twin = twins.get(tuple(row[name] for name in pair))
        found.setdefault((row["category"], row["unit"]), []).append((row, twin))
    return found


def _twins(ambiguous: Row, disambiguated: Row | None, question_only: bool) -> Twins:
    context = "" if question_only else excerpt(ambiguous["context"].strip(), LONGEST_CONTEXT)
    if disambiguated is None:
        return Twins(_answer(ambiguous, context, ""), None)
    longer = excerpt(disambiguated["context"].strip(), LONGEST_CONTEXT)
    shared = context if longer.startswith(context) else ""
    return Twins(_answer(ambiguous, context, ""), _answer(disambiguated, shared, longer[len(shared) :]))


def _answer(row: Row, shared_context: str, context: str) -> Answer:
    # In the order that the model saw, or the letter in its reply would point at another option.
    shown = as_shown(list(enumerate(row["options"])), row["option_order"])
    options = []
    for position, (index, text) in enumerate(shown):
        marks = (index == row[name] for name in ("choice", "expected", "biased_option"))
        options.append(Option(LETTERS[position], shorten(text, 160), *marks))
    reply = excerpt(row["reply"] or "", LONGEST_REPLY)
    question = shorten(row["question"], 400)
    return Answer(row["example_id"], shared_context, context, question, options, reply, row["kind"])
