"""A cluster's locks, as PostgreSQL advisory locks, and the record of which home they guard."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from typing import Any
from uuid import uuid4

import psycopg2

from bbq_assets.errors import UsageError
from bbq_assets.settings.services import POSTGRES
from bbq_assets.store.home import CLUSTER_FILE, Home
from bbq_assets.store.locks import Held

# A machine that loses power closes no connection. The client gives up on a silent one after 10 s and the
# server after 20, so a holder that is cut off stops before anyone else is given its lock.
_CLIENT = {
    "connect_timeout": 5,
    "keepalives_idle": 4,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
    "application_name": "bbq-locks",
}
_SERVER = """
    SET tcp_keepalives_idle = 8; SET tcp_keepalives_interval = 4; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 20000; SET idle_session_timeout = 0
"""


class PostgresLocks:
    """Each held lock has a connection to itself, since one connection is granted the same lock twice."""

    def __init__(self) -> None:
        self._spare: list[Any] = []

    def try_acquire(self, name: str) -> Held | None:
        # A spare connection may have died while it lay idle.
        with suppress(IndexError, psycopg2.Error):
            return self._try_on(self._spare.pop(), name)
        with _explained():
            return self._try_on(_connect(), name)

    def _try_on(self, connection: Any, name: str) -> Held | None:
        if not _value(connection, "SELECT pg_try_advisory_lock(%s)", _lock_id(name)):
            self._spare.append(connection)
            return None

        def release() -> None:
            # Closing alone frees the lock too, but only some time after it returns.
            with closing(connection), suppress(psycopg2.Error):
                _value(connection, "SELECT pg_advisory_unlock_all()")

        def is_lost() -> bool:
            with suppress(psycopg2.Error):
                return not _value(connection, "SELECT true")
            return True

        return Held(release, is_lost)


def claim(home: Home) -> None:
    """Pairs the home with the database. With two databases, two machines could both hold one lock."""
    with _explained(), closing(_connect()) as connection, connection, connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_lock_id("claim")])
        cursor.execute("CREATE TABLE IF NOT EXISTS bbq_home (id text PRIMARY KEY)")
        served = _value(connection, "SELECT min(id) FROM bbq_home")
        cursor.execute("INSERT INTO bbq_home VALUES (%s) ON CONFLICT DO NOTHING", [_home_id(home, served)])


def _home_id(home: Home, served: str | None) -> str:
    """The home's id, made on first use. `served` is the id of the home that this database serves, if any."""
    own: str | None = home.read_json(CLUSTER_FILE)
    if own is None and served is None:
        own = uuid4().hex
        home.write_json(CLUSTER_FILE, own)
    elif served is None:
        raise UsageError(
            f"{home.root} belongs to another database than the one in {POSTGRES.variable}. Name that one "
            f"or, if it is gone for good, delete {home.root / CLUSTER_FILE}."
        )
    elif own != served:
        raise UsageError(
            f"The database in {POSTGRES.variable} serves another home than {home.root}. Give every machine "
            "the same BBQ_HOME, and each home a database of its own."
        )
    return own


def _connect() -> Any:
    connection = psycopg2.connect(f"postgresql://{POSTGRES.url().partition('://')[2]}", **_CLIENT)
    connection.autocommit = True
    connection.cursor().execute(_SERVER)
    return connection


def _value(connection: Any, query: str, *values: object) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return cursor.fetchone()[0]


def _lock_id(name: str) -> int:
    return int.from_bytes(sha256(name.encode()).digest()[:8], signed=True)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except psycopg2.Error as error:
        raise POSTGRES.unreachable(error) from None
