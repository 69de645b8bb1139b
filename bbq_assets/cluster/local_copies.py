"""What a machine copies from a cluster's home, since DuckDB and Dagster read only local files."""

import os
from pathlib import Path

from bbq_assets.cluster.services import POSTGRES
from bbq_assets.settings.names import digest
from bbq_assets.store import database
from bbq_assets.store.catalog import History
from bbq_assets.store.database import DATABASE
from bbq_assets.store.home import Home
from bbq_assets.store.machine_cache import cache_folder, writing


def own_database(home: Home, histories: list[History]) -> Path:
    """Takes no lock and writes nothing to the home: it copies the file if that is current, or else builds one."""
    version = database.version_of(histories)
    copy = cache_folder() / "tables" / digest(str(home.root)) / f"{version}.duckdb"
    if copy.exists():
        return copy
    with writing(copy) as temporary:
        if expected := home.recall(DATABASE, version):
            home.files.download(DATABASE, temporary)
        # A publisher may be between writing the file and writing its memo.
        if not temporary.exists() or database.checksum(temporary) != expected:
            temporary.unlink(missing_ok=True)
            database.build(home, histories, temporary)
    for older in set(copy.parent.glob("*.duckdb")) - {copy}:
        older.unlink(missing_ok=True)
    return copy


def own_dagster_home(config: bytes) -> Path:
    # Dagster hands the variable to SQLAlchemy as it is, whose default driver is not the one installed.
    os.environ[POSTGRES.variable] = f"postgresql+psycopg2://{POSTGRES.url().partition('://')[2]}"
    copy = cache_folder() / "dagster" / digest(config.hex()) / "dagster.yaml"
    with writing(copy) as temporary:
        temporary.write_bytes(config)
    return copy.parent
