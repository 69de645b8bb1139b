"""Reads a stored Parquet file, and adds the columns that came after it was written."""

from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO

import polars as pl

from bbq_assets.answers.outcomes import ANSWERS, COMPLETIONS
from bbq_assets.items.schema import INT, RECORDS, conform
from bbq_assets.items.structure import ITEMS, build_items
from bbq_assets.prompts.templates import PROMPTS, QUESTION_KEY
from bbq_assets.store import batches

_COLUMNS = {"prompts": PROMPTS, "completions": COMPLETIONS, "answers": ANSWERS}


def read_frame(stage: str, parquet: BinaryIO, columns: list[str] | None) -> pl.DataFrame:
    """A missing `repeat` numbers each question's rows in order. Any other missing column is NULL."""
    if columns and _stored_columns(parquet) >= set(columns):
        return pl.read_parquet(parquet, columns=columns)
    frame = pl.read_parquet(parquet)
    if stage in (*_COLUMNS, "predictions") and "repeat" not in frame.columns:
        frame = frame.with_columns(repeat=pl.int_range(pl.len(), dtype=INT).over(QUESTION_KEY))
    if stage in _COLUMNS:
        frame = conform(frame, _COLUMNS[stage])
    if stage in ("raw_dataset", "items"):
        frame = _with_record_columns(frame)
    return frame.select(columns) if columns else frame


def read_batches(stage: str, parquet: BinaryIO, columns: list[str] | None) -> Iterator[pl.DataFrame]:
    """A frame from before one of these columns is read whole, since `repeat` depends on all its rows."""
    columns = columns or list(_COLUMNS[stage])
    if _stored_columns(parquet) >= set(columns):
        return batches.read(parquet, columns)
    return read_frame(stage, parquet, columns).iter_slices(batches.BATCH_ROWS)


def read_items(parquet: BinaryIO, columns: list[str] | None, *, official: bool) -> pl.DataFrame:
    """The first release stored no `four` or `mislabelled`, so its items are built again from their records."""
    wanted, stored = {name: ITEMS[name] for name in columns or ITEMS}, _stored_columns(parquet)
    if "four" in stored:
        return conform(pl.read_parquet(parquet, columns=[name for name in wanted if name in stored]), wanted)
    return _rebuilt(parquet.read(), official).select(list(wanted))


def _stored_columns(parquet: BinaryIO) -> set[str]:
    names = set(pl.read_parquet_schema(parquet))
    parquet.seek(0)
    return names


@lru_cache(maxsize=16)
def _rebuilt(parquet: bytes, official: bool) -> pl.DataFrame:
    return build_items(pl.read_parquet(parquet), official=official)


def _with_record_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Older records and items lack some columns, such as `setting` and `variant`."""
    if "four" in frame.columns:
        return conform(frame, ITEMS)
    return conform(frame, RECORDS).hstack(frame.drop(*RECORDS, strict=False))
