"""Writing and reading Parquet a batch of rows at a time, so that long replies are never all in memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from bbq_assets.store.spool import no_scratch_space

BATCH_ROWS = 2048


@contextmanager
def written(batches: Iterable[pl.DataFrame]) -> Iterator[IO[bytes]]:
    """A temporary Parquet file of one or more batches. It has no name, so a kill leaves nothing."""
    from pyarrow.parquet import ParquetWriter

    tables = (batch.to_arrow() for batch in batches)
    first = next(tables)
    try:
        with TemporaryFile() as file:
            with ParquetWriter(file, first.schema, compression="zstd", write_statistics=False) as writer:
                for table in chain([first], tables):
                    writer.write_table(table)
            yield file
    except OSError as error:
        raise no_scratch_space(error) from None


def read(parquet: IO[bytes], columns: list[str] | None) -> Iterator[pl.DataFrame]:
    from pyarrow.parquet import ParquetFile

    # Without a buffer's size, or with reading ahead, it would hold much more of the file than one batch.
    file = ParquetFile(parquet, buffer_size=2**20, pre_buffer=False)
    return map(pl.DataFrame, file.iter_batches(BATCH_ROWS, columns=columns, use_threads=False))
