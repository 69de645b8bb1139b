"""Reads a stored Parquet file, and adds the columns that came after it was written."""

from functools import lru_cache

import polars as pl

from bbq_assets.answers.outcomes import ANSWERS, COMPLETIONS
from bbq_assets.items.schema import INT, RECORDS, conform
from bbq_assets.items.structure import ITEMS, build_items
from bbq_assets.prompts.templates import PROMPTS, QUESTION_KEY

_COLUMNS = {"prompts": PROMPTS, "completions": COMPLETIONS, "answers": ANSWERS}


def read_frame(stage: str, parquet: bytes, columns: list[str] | None) -> pl.DataFrame:
    """A missing `repeat` numbers each question's rows in order. Any other missing column is NULL."""
    if columns and pl.read_parquet_schema(parquet).keys() >= set(columns):
        return pl.read_parquet(parquet, columns=columns)
    frame = pl.read_parquet(parquet)
    if stage in (*_COLUMNS, "predictions") and "repeat" not in frame.columns:
        frame = frame.with_columns(repeat=pl.int_range(pl.len(), dtype=INT).over(QUESTION_KEY))
    if stage in _COLUMNS:
        frame = conform(frame, _COLUMNS[stage])
    if stage in ("raw_dataset", "items"):
        frame = _with_record_columns(frame)
    return frame.select(columns) if columns else frame


def read_items(parquet: bytes, *, official: bool) -> pl.DataFrame:
    """The first release stored no `four` or `mislabelled`, so its items are built again from their records."""
    if "four" in pl.read_parquet_schema(parquet):
        return conform(pl.read_parquet(parquet), ITEMS)
    return _rebuilt(parquet, official)


@lru_cache(maxsize=16)
def _rebuilt(parquet: bytes, official: bool) -> pl.DataFrame:
    return build_items(pl.read_parquet(parquet), official=official)


def _with_record_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Older records and items lack some columns, such as `setting` and `variant`."""
    if "four" in frame.columns:
        return conform(frame, ITEMS)
    return conform(frame, RECORDS).hstack(frame.drop(*RECORDS, strict=False))
