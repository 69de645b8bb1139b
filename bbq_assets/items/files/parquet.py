"""Reads a Parquet file into a table."""

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items.files.limits import MAX_CELLS, check_rows, check_size
from bbq_assets.items.files.table import Table, from_dicts


def read_parquet(data: bytes, source: str) -> Table:
    return from_dicts(source, checked_frame(data, source).to_dicts())


def checked_frame(data: bytes, source: str) -> pl.DataFrame:
    """The file's content, if it is within the limits. Polars keeps repeated text once, as the file does."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        footer = pq.read_metadata(pa.BufferReader(data))
        groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
        check_rows(footer.num_rows, source)
        check_size(sum(group.total_byte_size for group in groups), source)
        if sum(group.column(i).num_values for group in groups for i in range(group.num_columns)) > MAX_CELLS:
            raise UsageError(
                f"{source} has more than the limit of {MAX_CELLS:,} cells. Split it into several."
            )
        frame = pl.read_parquet(data)
        check_size(sum(map(_text_bytes, frame.iter_columns())), source)
        return frame.with_columns(pl.col(pl.Binary).cast(pl.String))
    except (
        pa.ArrowException,
        OSError,
        UnicodeDecodeError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        raise UsageError(f"{source} is a damaged Parquet file ({error}). Copy or write it again.") from None


def _text_bytes(values: pl.Series) -> int:
    """The size of all the text, at any depth. The footer counts repeated text once, and so understates it."""
    if isinstance(values.dtype, pl.List | pl.Array):
        return _text_bytes(values.explode())
    if isinstance(values.dtype, pl.Struct):
        return sum(map(_text_bytes, values.struct.unnest().iter_columns()))
    if isinstance(values.dtype, pl.Categorical | pl.Enum):
        return int(values.cat.len_bytes().cast(pl.Int64).sum())
    if isinstance(values.dtype, pl.String | pl.Binary):
        return int(values.cast(pl.Binary).bin.size().cast(pl.Int64).sum())
    return 0
