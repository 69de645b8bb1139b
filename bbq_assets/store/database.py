"""bbq.duckdb, which is derived from the frames. It is built aside and renamed, so that readers never block it."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import file_digest
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl

from bbq_assets.errors import RunStopped, UsageError
from bbq_assets.items.schema import dtypes
from bbq_assets.names import digest
from bbq_assets.store import catalog
from bbq_assets.store.catalog import History
from bbq_assets.store.home import Home
from bbq_assets.store.machine_cache import cache_folder, writing
from bbq_assets.store.tables import PROMPTS_VIEW, TABLES, table_rows

DATABASE = "bbq.duckdb"
_ROWS_AT_ONCE = 8192  # each insert copies its rows
_MOST_BYTES_HELD = 16 * 2**20  # until a checkpoint, DuckDB keeps rows in memory uncompressed
_LEAST_MEMORY = 128 * 2**20
_TIMES = re.compile(r"\b(DATE|TIME|INTERVAL)")
_OFFLINE: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}


def publish(home: Home) -> str:
    """Bring the file up to date with the catalog, and return the version of its content."""
    with home.lock("publish"):
        histories = catalog.histories(home)
        version = version_of(histories)
        if not _is_current(home, version):
            # Built elsewhere, since DuckDB misplaces its log where a path holds a question mark.
            with TemporaryDirectory() as scratch, home.files.replacing(DATABASE) as built:
                is_whole = build(home, histories, Path(scratch, DATABASE))
                shutil.move(Path(scratch, DATABASE), built)
                # Building is slow. If the lock was lost meanwhile, another publisher's newer file must stay.
                home.check_locks()
                # A log left by a writer of the old file would be replayed into the new one.
                home.files.delete(f"{DATABASE}.wal")
                file_checksum = checksum(built)
            # With a result left out it is built again next time, in case the lost frame is back.
            home.remember(DATABASE, version, file_checksum if is_whole else "")
    return version


@contextmanager
def connect(home: Home) -> Iterator[duckdb.DuckDBPyConnection]:
    """A read-only connection to tables that are up to date."""
    histories = catalog.histories(home)
    if not histories:
        raise UsageError(f"There are no results in {home.root}. Make one with `bbq run MODEL` or `bbq demo`.")
    with TemporaryDirectory() as scratch, _open(home, histories, Path(scratch)) as connection:
        yield connection


def _open(home: Home, histories: list[History], scratch: Path) -> duckdb.DuckDBPyConnection:
    def read_only(path: Path) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(path, read_only=True, config={**_OFFLINE, "temp_directory": str(scratch)})

    if home.in_cluster:
        return read_only(_own_copy(home, histories))
    try:
        if not _is_current(home, version_of(histories)):
            publish(home)
        return read_only(Path(home.root.path, DATABASE))
    except (RunStopped, duckdb.Error):
        # The home is read-only, or another program holds the file for writing.
        build(home, histories, scratch / DATABASE)
        return read_only(scratch / DATABASE)


def _own_copy(home: Home, histories: list[History]) -> Path:
    """The path of this machine's copy of a cluster's database. It is downloaded if current, and else built here."""
    version = version_of(histories)
    copy = cache_folder() / "tables" / digest(str(home.root)) / f"{version}.duckdb"
    if copy.exists():
        return copy
    with writing(copy) as temporary:
        if expected := home.recall(DATABASE, version):
            home.files.download(DATABASE, temporary)
        # A publisher may be between writing the file and writing its memo.
        if not temporary.exists() or checksum(temporary) != expected:
            temporary.unlink(missing_ok=True)
            build(home, histories, temporary)
    for older in set(copy.parent.glob("*.duckdb")) - {copy}:
        older.unlink(missing_ok=True)
    return copy


def query(connection: duckdb.DuckDBPyConnection, sql: str) -> tuple[list[str], Iterator[Sequence[Any]]]:
    """Run a query, and return its column names and its rows."""
    columns = connection.execute(sql).description or []
    header = [name for name, *_ in columns]
    are_times = [bool(_TIMES.search(str(kind))) for _, kind, *_ in columns]
    if not header:
        return header, iter(())
    if not any(are_times):
        return header, chain.from_iterable(iter(lambda: connection.fetchmany(10_000), []))
    try:
        return header, iter(connection.fetchall())
    except (OverflowError, ValueError):
        # DuckDB holds dates and intervals that Python cannot, so those columns are fetched as text.
        casts = (
            f"#{place}::VARCHAR" if is_time else f"#{place}" for place, is_time in enumerate(are_times, 1)
        )
        return header, iter(connection.sql(sql).select(", ".join(casts)).fetchall())


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return _checksum_of(file)


def _checksum_of(file: Any) -> str:
    return file_digest(file, "sha256").hexdigest()


def version_of(histories: list[History]) -> str:
    layout = {name: list(table.columns) for name, table in TABLES.items()}
    return digest(layout, [history.model_dump_json() for history in histories])


def _is_current(home: Home, version: str) -> bool:
    if not (expected := home.recall(DATABASE, version)):
        return False
    with home.files.opened(DATABASE) as file:
        return file is not None and expected == _checksum_of(file)


def build(home: Home, histories: list[History], path: Path) -> bool:
    """Write a database at `path`. Returns False if a result was left out because it has lost a frame."""
    results = catalog.by_name(histories)
    whole = catalog.whole(home, results)
    try:
        with duckdb.connect(path, config={**_OFFLINE, "threads": 1}) as connection:
            connection.begin()
            for name, table in TABLES.items():
                connection.from_arrow(pl.DataFrame(schema=dtypes(table.columns)).to_arrow()).create(name)
            held = largest = 0.0
            for name, rows in table_rows(home, whole):
                # DuckDB fills what memory it may, but it fails unless a few batches of the longest replies fit.
                if name == "answers" and rows.estimated_size() > largest:
                    largest = rows.estimated_size()
                    connection.execute(f"SET memory_limit = '{int(_LEAST_MEMORY + 3 * largest)} bytes'")
                for part in rows.iter_slices(_ROWS_AT_ONCE):
                    connection.from_arrow(part.to_arrow()).insert_into(name)
                if (held := held + rows.estimated_size()) > _MOST_BYTES_HELD:
                    connection.execute("COMMIT; CHECKPOINT; BEGIN")
                    held = 0
            connection.execute(PROMPTS_VIEW)
            connection.commit()
            connection.execute("CHECKPOINT")
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise RunStopped(
            f"Cannot write {home.root / DATABASE}: {error}. Free some space and run again."
        ) from None
    finally:
        Path(f"{path}.wal").unlink(missing_ok=True)
    return len(whole) == len(results)
