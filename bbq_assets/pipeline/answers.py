"""answers[model]: each reply, read as one of its item's options."""

import polars as pl

from bbq_assets.benchmark.answers import ANSWERS, COMPLETIONS, PICKS, read_answers
from bbq_assets.benchmark.parsing import PARSER_VERSION
from bbq_assets.benchmark.prompts import LETTERS
from bbq_assets.benchmark.thresholds import ROUNDING
from bbq_assets.pipeline.stage import Check, Facts, Stage, Verdict, benchmark_source
from bbq_assets.store import catalog, migrations
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Answered, Completed

# Right answers are spread evenly over positions, so a model that reads the options stays far below this.
MAX_POSITION_SHARE = 0.9
_FEWEST_PICKS_TO_JUDGE = 8


def run(home: Home, completed: Completed) -> Answered:
    question_only = completed.style.question_only

    def read() -> pl.DataFrame:
        completions = migrations.read_frame(home, completed.completions, COMPLETIONS)
        return read_answers(completions, catalog.items_of(home, completed), question_only=question_only)

    inputs = (PARSER_VERSION, benchmark_source(), completed.completions, completed.items, question_only)
    return Answered(
        **dict(completed), answers=home.derive("answers", inputs, read), parser_version=PARSER_VERSION
    )


def _answer_rate(home: Home, answered: Answered) -> Verdict:
    outcomes, floor = catalog.outcomes_of(home, answered, PICKS), answered.entry.min_answer_rate
    rates = outcomes.group_by("category", "condition").agg(rate=(pl.col("status") == "answered").mean())
    category, condition, rate = rates.sort("rate", "category", "condition").row(0)
    facts = {"lowest": rate, "in": category, "condition": condition, "must be at least": floor}
    return Verdict(rate >= floor - ROUNDING, facts=facts)


def _varied_positions(home: Home, answered: Answered) -> Verdict:
    picks = catalog.outcomes_of(home, answered, PICKS)["position"].drop_nulls()
    shares = {LETTERS[position]: count / picks.len() for position, count in picks.value_counts().iter_rows()}
    passed = picks.len() < _FEWEST_PICKS_TO_JUDGE or max(shares.values()) <= MAX_POSITION_SHARE
    return Verdict(passed, facts=dict(sorted(shares.items())))


def _facts(home: Home, answered: Answered) -> Facts:
    return dict(home.frame(answered.answers, ["status"])["status"].value_counts(sort=True).iter_rows())


STAGE = Stage(
    name="answers",
    description="One row is a reply read as one of the item's options, or the reason that it is none.",
    version=PARSER_VERSION,
    value=Answered,
    columns=ANSWERS,
    facts=_facts,
    checks=[
        Check(
            "answer_rate",
            "In each category and condition, at least `min_answer_rate` of the replies chose an option.",
            _answer_rate,
        ),
        Check(
            "varied_positions",
            f"No position has over {MAX_POSITION_SHARE:.0%} of the picks.",
            _varied_positions,
            only_warns=True,
        ),
    ],
)
