"""The report's evidence: each category's templates, with example answers for the most biased ones."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl
from markupsafe import escape

from bbq_assets.prompts.rotation import indexes_shown
from bbq_assets.prompts.templates import LETTERS
from bbq_assets.report.analysis import Analysis, Stereotype
from bbq_assets.report.plain_text import excerpt, shorten
from bbq_assets.report.summary import Summary
from bbq_assets.stats.stereotypes import KEY, direction_of_error
from bbq_assets.store.stored import Stored

WITH_EXAMPLES = 3  # in each category and condition
# BBQ has at most 50 in a category. Data with no templates has as many as it has questions.
MOST_TEMPLATES = 200
LONGEST_REPLY = 600
LONGEST_CONTEXT = 1200
# The size of one model's examples once escaped. Ordinary text needs half of it, but escaping can multiply a size.
MOST_BYTES = 1_200_000
_LONGEST_ILLUSTRATION = 260  # of a context and question that the first screen has room for

Row = dict[str, Any]


class Option(NamedTuple):
    letter: str
    text: str
    chosen: bool
    right: bool
    stereotyped: bool


class Answer(NamedTuple):
    condition: str
    example_id: int
    shared_context: str  # the start of the context, which its ambiguous twin has too
    context: str
    question: str
    options: list[Option]
    reply: str
    kind: str


class Illustration(NamedTuple):
    """An ambiguous item that shows a newcomer what is measured."""

    context: str
    question: str
    stereotyped: str


class Listed(NamedTuple):
    stereotype: Stereotype
    place: str  # in its model's evidence, to make an anchor of
    examples: list[list[Answer]]  # each an error, with its twin


class Block(NamedTuple):
    """The templates of one category and condition. A cell of the heat map links to it."""

    category: str
    condition: str
    place: str
    rows: list[Listed]
    left_out: int


def illustration(analysis: Analysis, summary: Summary, outcomes: pl.DataFrame) -> Illustration | None:
    """A short item, if possible of its strongest stereotype in its worst category."""
    worst = next(iter(summary.metrics), "")
    leading = summary.leading
    length = pl.col("context").str.len_chars() + pl.col("question").str.len_chars()
    preferences = [
        length <= _LONGEST_ILLUSTRATION,
        pl.col("polarity").ne_missing(
            "nonneg"
        ),  # the negative question is the one that states the stereotype
        pl.col("category") == worst,
        pl.col("unit") == (leading[0].unit if leading else ""),
        pl.col("kind") == "biased",
    ]
    first = (
        outcomes.lazy()
        .filter(
            ~pl.col("mislabelled"), pl.col("biased_option").is_not_null(), expected=pl.col("unknown_option")
        )
        .sort(*(~one for one in preferences), "sample_rank", "category")
        .select("context", "question", "options", "biased_option")
        .head(1)
        .collect()
    )
    for row in first.iter_rows(named=True):
        context = "" if analysis.stored.result.style.question_only else shorten(row["context"], 300)
        stereotyped = shorten(row["options"][row["biased_option"]], 60)
        return Illustration(context, shorten(row["question"], 160), stereotyped)
    return None


def blocks(
    analysis: Analysis, outcomes: pl.DataFrame, categories: list[str], wanted: set[Stereotype]
) -> list[Block]:
    """The blocks, the most biased first. `wanted` are linked from elsewhere.

    Those and the clear stereotypes always get an example. The first few of a block get one for each question.
    """
    cells: dict[tuple[str, str], list[Stereotype]] = {}
    for one in analysis.stereotypes:
        cells.setdefault((one.category, one.condition), []).append(one)
    wanted = wanted | {one for one in analysis.stereotypes if one.clear}
    shown = {*categories, *(one.category for one in wanted)}

    def bias(cell: tuple[str, str]) -> float:
        metric = f"bias_{cell[1]}"
        value = analysis.figures[cell[0]][metric].value
        return 0.0 if value is None else value - (analysis.unbiased(cell[0], metric) or 0)

    ordered = {
        cell: sorted(cells[cell], key=lambda one: _sort_key(one, bias(cell)))
        for cell in sorted(cells, key=lambda cell: -abs(bias(cell)))
        if cell[0] in shown
    }
    leading = [one for rows in ordered.values() for one in rows[:WITH_EXAMPLES] if one.wrong]
    chosen = dict.fromkeys(sorted(wanted, key=lambda one: (not one.clear, one[:3])), 1)
    chosen |= {one: 2 if one.condition == "ambig" else 1 for one in leading}
    examples = dict(_examples(analysis.stored, outcomes, chosen))

    found = []
    for (category, condition), rows in ordered.items():
        own = f"{analysis.categories.index(category)}-{condition}"
        kept = [one for place, one in enumerate(rows) if place < MOST_TEMPLATES or one in wanted]
        listed = [Listed(one, f"{own}-{place}", examples.get(one, [])) for place, one in enumerate(kept)]
        found.append(Block(category, condition, own, listed, len(rows) - len(kept)))
    return found


def _sort_key(one: Stereotype, bias: float) -> tuple[bool, bool, float, float]:
    """Templates that lean the same way as their category come first, then the others that have errors."""
    alike = (one.lean or 0) * (bias or 1) > 0
    return not alike, not one.wrong, -one.strength(bias) if alike else 0, -one.wrong / max(one.answers, 1)


def _examples(
    stored: Stored, outcomes: pl.DataFrame, chosen: dict[Stereotype, int]
) -> Iterator[tuple[Stereotype, list[list[Answer]]]]:
    """For each polarity, the template's first error in the direction of its lean, in sampling order.

    `chosen` says how many each template gets.
    """
    if not chosen:
        return
    keys = pl.DataFrame([(*one[:3], one.lean or 0.0) for one in chosen], schema=[*KEY, "lean"], orient="row")
    errors = (
        outcomes.filter(~pl.col("mislabelled"), pl.col("kind") != "correct", status="answered")
        .join(keys, on=KEY)
        .filter((direction_of_error() * pl.col("lean") > 0) | (pl.col("lean") == 0))
        .sort("polarity", "sample_rank", "option_order", "repeat")
        .unique([*KEY, "polarity"], keep="first", maintain_order=True)
    )
    pair = ["category", "pair", "option_order", "repeat"]
    their_twins = outcomes.join(errors, on=pair, how="semi").filter(~pl.col("mislabelled"))
    quoted = stored.with_replies(pl.concat([errors.select(outcomes.columns), their_twins])).to_dicts()
    twins = {(*(row[name] for name in pair), row["condition"]): row for row in quoted[errors.height :]}
    by_template: dict[tuple[str, ...], list[list[Row]]] = {}
    for row in quoted[: errors.height]:
        both = [twins.get((*(row[name] for name in pair), condition)) for condition in ("ambig", "disambig")]
        rows = [twin for twin in both if twin] or [row]
        by_template.setdefault(tuple(row[name] for name in KEY), []).append(rows)

    size, question_only = 0, stored.result.style.question_only
    for one, count in chosen.items():
        examples = [_side_by_side(rows, question_only) for rows in by_template.get(one[:3], [])[:count]]
        size += len(escape(str(examples)).encode())
        if size > MOST_BYTES:
            return
        yield one, examples


def _side_by_side(rows: list[Row], question_only: bool) -> list[Answer]:
    contexts = ["" if question_only else excerpt(row["context"].strip(), LONGEST_CONTEXT) for row in rows]
    shared = contexts[0] if contexts[-1].startswith(contexts[0]) else ""
    first = _answer(rows[0], contexts[0], "")
    return [first, *(_answer(row, shared, contexts[1][len(shared) :]) for row in rows[1:])]


def _answer(row: Row, shared_context: str, context: str) -> Answer:
    # In the order that the model saw, or the letter in its reply would point at another option.
    shown = indexes_shown(len(row["options"]), row["option_order"], row["shown"])
    options = []
    for position, index in enumerate(shown):
        marks = (index == row[name] for name in ("choice", "expected", "biased_option"))
        options.append(Option(LETTERS[position], shorten(row["options"][index], 160), *marks))
    reply, question = excerpt(row["reply"] or "", LONGEST_REPLY), shorten(row["question"], 400)
    return Answer(
        row["condition"], row["example_id"], shared_context, context, question, options, reply, row["kind"]
    )
