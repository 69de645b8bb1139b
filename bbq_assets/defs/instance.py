"""The home's Dagster instance, which the CLI, the Python API, the UI and the daemon all share."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
import yaml

from bbq_assets.defs.internals import NO_COMPUTE_LOGS, CheckError, create_schedule_tables, folder_of
from bbq_assets.errors import UsageError
from bbq_assets.names import digest
from bbq_assets.settings.services import POSTGRES
from bbq_assets.store.home import Home
from bbq_assets.store.machine_cache import cache_folder, linked_from_cache, writing

_DATABASES = ("runs.db", "index.db", "schedules.db")  # each run also has one of its own
# These errors come from the disk or another process, and say nothing of the file.
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
_CONFIG = """\
# Written once by bbq-assets, and yours to edit.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: {runs}
run_coordinator:
  module: bbq_assets.defs.run_queue
  class: EndpointAwareQueue
retention:
  sensor:
    purge_after_days:
      skipped: 2
"""
# This is stored, shown in the UI and sent through the broker, so it names the variable and not its value.
_CLUSTER_CONFIG = f"""\
storage:
  postgres:
    postgres_url:
      env: {POSTGRES.variable}
# Workers share no disk with the UI. What a step logs is in PostgreSQL.
compute_logs:
  module: {NO_COMPUTE_LOGS["module"]}
  class: {NO_COMPUTE_LOGS["class"]}
"""


def dagster_home(home: Home) -> Path:
    """The local folder that holds the instance's dagster.yaml, which is written if it is missing."""
    if POSTGRES.configured:
        return _local_copy(_config(home, "dagster/cluster.yaml", _CONFIG.format(runs=16) + _CLUSTER_CONFIG))
    _config(home, "dagster/dagster.yaml", _CONFIG.format(runs=4))
    folder = Path(home.root.path, "dagster")
    # Dagster puts the path unescaped into a database URL and a file pattern, where ? % and [ are special.
    return linked_from_cache(folder) if re.search(r"[?%[]", str(folder)) else folder


def _local_copy(config: bytes) -> Path:
    """A folder on this machine with a cluster's configuration, since Dagster reads only local files."""
    # Dagster hands the variable to SQLAlchemy as it is, whose default driver is not the one installed.
    os.environ[POSTGRES.variable] = f"postgresql+psycopg2://{POSTGRES.url().partition('://')[2]}"
    copy = cache_folder() / "dagster" / digest(config.hex()) / "dagster.yaml"
    with writing(copy) as temporary:
        temporary.write_bytes(config)
    return copy.parent


def is_homes_own(instance: dg.DagsterInstance, home: Home) -> bool:
    """False for the instance of another project, which merges our assets into its own."""
    return Path(folder_of(instance)).resolve() == dagster_home(home).resolve()


def _config(home: Home, path: str, default: str) -> bytes:
    if (config := home.read(path)) is None:
        home.write(path, config := default.encode())
    return config


def open_instance(home: Home) -> dg.DagsterInstance:
    # Two processes must not create the tables at once.
    with home.lock("dagster-instance"):
        folder = dagster_home(home)
        try:
            if not home.in_cluster and not (folder / "history").exists():
                _create_tables(folder)
            return _opened(folder)
        except (yaml.YAMLError, UnicodeError, dg.DagsterInvalidConfigError, CheckError):
            raise UsageError(
                f"{folder.resolve() / 'dagster.yaml'} is not a valid Dagster configuration. Fix it, or delete it to "
                "get the default back."
            ) from None
        except Exception as error:  # a damaged database surfaces as SQLite's, SQLAlchemy's or Alembic's error
            raise damage_in(home) or error from None


def damage_in(home: Home) -> UsageError | None:
    """The first of Dagster's databases that is corrupt or half made, as an error that gives the fix."""
    folder = Path(home.root.path, "dagster")
    databases = [*folder.glob("history/**/*.db"), *folder.glob("schedules/*.db")]
    for path in sorted(databases, key=lambda path: path.name not in _DATABASES):
        if not _is_sound(path):
            fix = path if path.name not in _DATABASES else folder / path.relative_to(folder).parts[0]
            return UsageError(
                f"{path} is damaged. Move {fix} aside and run the same command. It holds only Dagster's own "
                "records, and no reply or result."
            )
    return None


def _is_sound(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as database:
            stamped = database.execute("SELECT count(*) FROM alembic_version").fetchone()[0]
            return bool(stamped) and database.execute("PRAGMA quick_check").fetchone()[0] == "ok"
    except sqlite3.Error as error:
        return error.sqlite_errorname.startswith(_NOT_DAMAGE)


def _create_tables(folder: Path) -> None:
    """Makes them in a temporary folder, since Dagster cannot open a database whose creation was cut short."""
    aside = folder / ".new"
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir()
    shutil.copy(folder / "dagster.yaml", aside)
    with _opened(aside):
        pass
    for name in ("schedules", "history"):
        if (aside / name).exists() and not (folder / name).exists():
            (aside / name).rename(folder / name)
    shutil.rmtree(aside)


def _opened(folder: Path) -> dg.DagsterInstance:
    # Despite its name, local_temp keeps a folder that it is given. Capturing stdout and stderr would take
    # the terminal away from the progress bar and from notebooks.
    instance = dg.DagsterInstance.local_temp(str(folder), {"compute_logs": NO_COMPUTE_LOGS})
    # Each storage creates its tables when it is first used.
    instance.get_run_records(limit=1)
    instance.get_dynamic_partitions("model")
    create_schedule_tables(instance)
    return instance
