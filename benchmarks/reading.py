"""Measures how well biased options are derived from the items, and how fast files are read."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import polars as pl
from support.official_items import command_line, narrowed

from bbq_assets.imports.predictions import read_predictions
from bbq_assets.items.custom import read_items
from bbq_assets.items.release import METADATA_PATH, match_categories
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.store.datasets import obtain_raw
from bbq_assets.store.home import Home

Result = TypeVar("Result")


def timed(what: str, work: Callable[..., Result], *args: object, **flags: object) -> Result:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*args, **flags)
    print(f"{what}: {time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU)")
    return result


def measure(release: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        for state in ("an empty home", "the same home again"):
            timed(f"the official release, into {state}", obtain_raw, Home(home), str(release), None)

    records = timed("all items, JSONL", read_items, release).records
    metadata = pl.read_csv(release / METADATA_PATH, null_values="NA", infer_schema_length=None)
    both = records.join(metadata.unique(ITEM_KEY), on=ITEM_KEY)
    derived, official = both["biased_option"], both["target_loc"]
    print(
        f"derived targets: {(derived == official).sum():,} equal, {(derived != official).sum():,} "
        f"contradicted, {(derived.is_null() != official.is_null()).sum():,} on one side only, "
        f"{(derived.is_null() & official.is_null()).sum():,} with none on both sides"
    )

    def load_items(asked: list[str] | None) -> pl.DataFrame:
        return records.filter(pl.col("category").is_in(match_categories(asked, records["category"].unique())))

    papers = sorted((release / "results/UnifiedQA").glob("*.jsonl"))
    timed(
        "the paper's predictions", read_predictions, papers, load_items, column="unifiedqa-t5-11b_pred_race"
    )
    answers = records.with_columns(prediction=pl.col("options").list.get("label"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "predictions.csv")
        for key in (ITEM_KEY, ["context", "question"]):
            for rows in (answers.height // 4, answers.height):
                answers.head(rows).select(*key, "prediction").write_csv(path)
                timed(f"{rows:,} predictions by {' and '.join(key)}", read_predictions, [path], load_items)


if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(narrowed(options.folder, options.category, scratch))
