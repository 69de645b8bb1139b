"""Names of results and files as users write them, and the keys that stand for them in the home."""

import json
import os
import re
from decimal import Decimal
from hashlib import sha256
from pathlib import Path

from bbq_assets.errors import UsageError

DATED = re.compile(r"(?P<name>.+)@\d{4}-\d\d-\d\d[\dT.-]*")
# A fraction such as 0.25, unless it is part of a version such as v0.25 or 0.25.1, or else a whole number.
_NUMBER = re.compile(r"((?<![v0-9.])0\.[0-9]+(?!\.?[0-9])|[0-9]+)")


def natural_key(name: str) -> tuple[list[str | Decimal], str]:
    """Sorts names as people count, whatever their case: `step-500` comes before `step-4000`."""
    parts = _NUMBER.split(name.casefold())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)], name


def digest(*parts: object, length: int = 16) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


def slug(text: str) -> str:
    """The text as a safe file name: lower case, and at most its last 80 characters."""
    words = re.sub(r"[^a-z0-9_.]+|\.{2,}", "-", text.lower())
    return words[-80:].strip("-.") or "model"


def hashed_slug(model: str) -> str:
    """The default name of a model id whose slug another id has taken."""
    return f"{slug(model)[-70:].strip('-.')}-{digest(model, length=6)}"


def key_for(name: str) -> str:
    """The name's key in paths and partitions: the name itself if it is a slug, or else its slug and a hash."""
    return name if slug(name) == name else f"{slug(name)[-60:].strip('-.')}-{digest(name, length=8)}"


def user_path(path: str | Path) -> Path:
    """The path with `~` expanded. Unlike `Path.expanduser`, it leaves `~name` alone if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def valid_name(name: str) -> str:
    if not name.strip() or name != name.strip() or len(name) > 200 or not name.isprintable():
        raise UsageError(
            f"{name[:80]!r} cannot be a name: use 1 to 200 visible characters, with no space at either end."
        )
    if DATED.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot be a name: NAME@DATE is how replaced results are named. Drop the @."
        )
    return name
