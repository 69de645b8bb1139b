"""What a machine copies from a cluster's home, since DuckDB and Dagster read only local files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bbq_assets.cluster.services import POSTGRES
from bbq_assets.errors import RunStopped
from bbq_assets.settings.names import digest
from bbq_assets.store import database
from bbq_assets.store.catalog import History
from bbq_assets.store.database import DATABASE
from bbq_assets.store.files import replacing
from bbq_assets.store.home import Home


def own_database(home: Home, histories: list[History]) -> Path:
    """Takes no lock and writes nothing to the home: it copies the file if that is current, or else builds one."""
    version = database.version_of(histories)
    copy = _cache() / "tables" / digest(str(home.root)) / f"{version}.duckdb"
    if copy.exists():
        return copy
    with _writing(copy) as temporary:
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
    copy = _cache() / "dagster" / digest(config.hex()) / "dagster.yaml"
    with _writing(copy) as temporary:
        temporary.write_bytes(config)
    return copy.parent


def linked_from_cache(folder: Path) -> Path:
    """Another path to the same folder."""
    with _writing(link := _cache() / "links" / digest(str(folder))) as temporary:
        temporary.symlink_to(folder, target_is_directory=True)
    return link


@contextmanager
def _writing(copy: Path) -> Iterator[Path]:
    try:
        with replacing(copy) as temporary:
            yield temporary
    except OSError as error:
        raise RunStopped(
            f"Cannot write {copy}: {error.strerror}. Free some space, or point XDG_CACHE_HOME elsewhere."
        ) from None


def _cache() -> Path:
    """It can be deleted whenever nothing is running."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "bbq-assets"
