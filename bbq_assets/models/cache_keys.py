"""The keys under which replies are cached. They are a stored format: change one, and every user pays again."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any

from bbq_assets.models.protocol import Message
from bbq_assets.names import digest
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.roles import Role


def prompt_keys(preamble: Sequence[Message]) -> Callable[[str], str]:
    """A function from a prompt that follows these messages to its key."""
    opening = digest(preamble, length=64)
    return lambda prompt: sha256((opening + prompt).encode()).hexdigest()[:32]


def model_id(entry: Entry, fingerprint: str, generation_settings: dict[str, Any] | None = None) -> str:
    """The name of a model's folder of replies. The settings are the entry's own unless others are given."""
    settings = dict(entry.chosen(Role.GENERATION) if generation_settings is None else generation_settings)
    backend = entry.backend
    name = backend.prefix.rstrip(":") if backend.keyed_by_content else entry.model
    if backend.dtype_in_fingerprint:
        extra_body = settings.pop("extra_body", {})
        if others := {key: value for key, value in extra_body.items() if key != "dtype"}:
            settings["extra_body"] = others
    return digest(name, fingerprint, settings, entry.revision, length=24)
