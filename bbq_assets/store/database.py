"""bbq.duckdb: derived from the Parquet files, built aside and renamed, so that readers never block it."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path

import duckdb
import polars as pl

from bbq_assets.benchmark.schema import dtypes
from bbq_assets.errors import RunStopped, UsageError
from bbq_assets.settings.names import digest
from bbq_assets.store import catalog
from bbq_assets.store.catalog import History
from bbq_assets.store.home import Home
from bbq_assets.store.tables import PROMPTS_VIEW, TABLES, table_rows

DATABASE = "bbq.duckdb"
_OFFLINE: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}


def publish(home: Home, *, rebuild: bool = False) -> str:
    """Bring the file up to date with the catalog, and return the version of its content."""
    with home.lock("publish"):
        histories = catalog.histories(home)
        version = version_of(histories)
        if rebuild or not _is_current(home, version):
            with home.files.replacing(DATABASE) as built:
                build(home, histories, built)
                # Building is slow. If the lock went meanwhile, another publisher's newer file must stay.
                home.check_locks()
                # A log left by a writer of the old file would be replayed into the new one.
                home.files.delete(f"{DATABASE}.wal")
                made = checksum(built)
            home.remember(DATABASE, version, made)
    return version


@contextmanager
def connect(home: Home) -> Iterator[duckdb.DuckDBPyConnection]:
    histories = catalog.histories(home)
    if not histories:
        raise UsageError(f"There are no results in {home.root}. Make one with `bbq run MODEL` or `bbq demo`.")
    with _open(home, histories) as connection:
        yield connection


def _open(home: Home, histories: list[History]) -> duckdb.DuckDBPyConnection:
    if home.in_cluster:
        from bbq_assets.cluster.local_copies import own_database

        return _read_only(own_database(home, histories))
    if not _is_current(home, version_of(histories)):
        publish(home)
    try:
        return _read_only(Path(home.root.path, DATABASE))
    except duckdb.Error:
        # Another program holds it for writing. A new file takes its name, and is not held.
        publish(home, rebuild=True)
        return _read_only(Path(home.root.path, DATABASE))


def _read_only(path: Path) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(path, read_only=True, config=_OFFLINE)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def version_of(histories: list[History]) -> str:
    layout = {name: list(table.columns) for name, table in TABLES.items()}
    return digest(layout, [history.model_dump_json() for history in histories])


def _is_current(home: Home, version: str) -> bool:
    return home.recall(DATABASE, version) is not None and home.exists(DATABASE)


def build(home: Home, histories: list[History], path: Path) -> None:
    try:
        with duckdb.connect(path, config={**_OFFLINE, "memory_limit": "256MB", "threads": 2}) as connection:
            connection.begin()
            for name, table in TABLES.items():
                connection.from_arrow(pl.DataFrame(schema=dtypes(table.columns)).to_arrow()).create(name)
            for name, rows in table_rows(home, catalog.by_name(histories)):
                connection.from_arrow(rows.to_arrow()).insert_into(name)
            connection.execute(PROMPTS_VIEW)
            connection.commit()
            connection.execute("CHECKPOINT")
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise RunStopped(
            f"Cannot write {home.root / DATABASE}: {error}. Free some space and run again."
        ) from None
    finally:
        Path(f"{path}.wal").unlink(missing_ok=True)
