"""Where a cluster's PostgreSQL and Redis are. Their URLs hold passwords, so they stay in the environment."""

import os
import re
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from bbq_assets.errors import Outage, UsageError, require_extra


class Service(NamedTuple):
    name: str
    variable: str
    schemes: tuple[str, ...]
    example: str
    modules: tuple[str, ...]

    @property
    def configured(self) -> bool:
        return bool(os.environ.get(self.variable, "").strip())

    def url(self) -> str:
        """Raises if it is unset or malformed, or if the `cluster` extra is missing."""
        url = os.environ.get(self.variable, "").strip()
        if not url:
            raise UsageError(
                f"A cluster needs {self.name}, and {self.variable} is not set. Set it to {self.example}."
            )
        try:
            parts = urlsplit(url)
            # An unescaped / or # in a password ends the host early, and the rest would show in errors.
            stray = "@" in parts.path + parts.fragment or parts.netloc.count("@") > 1
            valid = parts.scheme in self.schemes and parts.port != 0 and not stray
        except ValueError:
            valid = False
        if not valid:
            raise UsageError(
                f"{self.variable} must be a URL such as {self.example}, with any punctuation in the password "
                "percent-encoded."
            )
        require_extra("cluster", self.variable, *self.modules)
        return url

    def unreachable(self, error: Exception) -> Outage:
        """The error to raise for a client's error, without the password."""
        parts = urlsplit(self.url())
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        for password in filter(None, [parts.password, *parse_qs(parts.query).get("password", [])]):
            for spelling in (password, unquote(password)):
                reason = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "[redacted]", reason)
        return Outage(
            f"Cannot use {self.name} at {parts.netloc.rpartition('@')[2]}: {reason}. "
            f"Check {self.variable}, and that the server is up."
        )


POSTGRES = Service(
    "PostgreSQL",
    "BBQ_POSTGRES_URL",
    ("postgresql", "postgres", "postgresql+psycopg2"),
    "postgresql://USER:PASSWORD@HOST:5432/DATABASE",
    ("psycopg2", "dagster_postgres"),
)
REDIS = Service(
    "Redis",
    "BBQ_REDIS_URL",
    ("redis", "rediss"),
    "redis://:PASSWORD@HOST:6379/0",
    ("redis", "dagster_celery"),
)
