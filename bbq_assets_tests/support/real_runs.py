"""The real runs in ../shared/runs as outcomes, and other samples than the one that the sampler draws."""

from functools import cache
from tempfile import TemporaryDirectory

import polars as pl

from bbq_assets.answers.outcomes import outcomes
from bbq_assets.items.sampling import sample_order
from bbq_assets.items.structure import build_items
from bbq_assets.prompts.templates import LETTERS
from bbq_assets.stats.intervals import without_texts
from bbq_assets.store.datasets import obtain_raw
from bbq_assets.store.home import Home
from bbq_assets_tests.support.shared import SHARED

GPT_4O, QWEN, QWEN_REGRESSED = RUNS = ("gpt-4o", "qwen2-vl-7b", "qwen2-vl-7b-blank-image")
KEY = ["category", "example_id"]


@cache
def items():
    with TemporaryDirectory() as folder:
        home = Home(folder)
        raws = obtain_raw(home, str(SHARED / "bbq"), None)
        return pl.concat(build_items(home.frame(raw.records), official=True) for raw in raws)


@cache
def run(name):
    picks = pl.read_csv(SHARED / "runs" / f"{name}.csv").select(
        *KEY,
        option_order=pl.lit(0, pl.Int64),
        repeat=pl.lit(0, pl.Int64),
        choice=pl.col("prediction").replace_strict({letter: index for index, letter in enumerate(LETTERS)}),
        status=pl.lit("answered"),
    )
    answered = outcomes(picks, items()).with_columns(expected="label")
    return without_texts(answered).drop("position")


@cache
def _order(seed):
    categories = items().partition_by("category")
    return pl.concat(
        one.select(KEY).hstack(sample_order(one, f"{seed} {one['category'][0]}")) for one in categories
    )


def redrawn(answered, seed):
    """In the order that the same sampler gives from another seed."""
    return answered.drop("four", "sample_rank").join(_order(seed), on=KEY)


def sample(answered, seed, limit):
    """What `--limit` would ask, if the sampler had this seed."""
    return answered.drop("four", "sample_rank").join(
        _order(seed).filter(pl.col("sample_rank") < limit), on=KEY
    )
