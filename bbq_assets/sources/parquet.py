"""Parquet files."""

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.sources.limits import check_rows, check_size
from bbq_assets.sources.table import Table, from_dicts


def read_parquet(data: bytes, source: str) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        footer = pq.read_metadata(pa.BufferReader(data))
        check_rows(footer.num_rows, source)
        check_size(sum(footer.row_group(i).total_byte_size for i in range(footer.num_row_groups)), source)
        frame = pl.read_parquet(data)
        # Dictionary encoding stores repeated text once, so the footer can understate the size by far.
        lengths = frame.select(pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum())
        check_size(sum(column.item() for column in lengths.iter_columns()), source)
        rows = frame.with_columns(pl.col(pl.Binary).cast(pl.String)).to_dicts()
    except (
        pa.ArrowException,
        OSError,
        UnicodeDecodeError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        raise UsageError(f"{source} is a damaged Parquet file ({error}). Copy or write it again.") from None
    return from_dicts(source, rows)
