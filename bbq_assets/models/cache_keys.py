"""The keys under which replies are cached. They are a stored format: change one, and every user pays again."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from itertools import combinations

from bbq_assets.models.protocol import Message
from bbq_assets.names import digest
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.roles import Role


def prompt_keys(preamble: Sequence[Message]) -> Callable[[str], str]:
    """What gives the key of each prompt that follows these messages."""
    opening = digest(preamble, length=64)
    return lambda prompt: sha256((opening + prompt).encode()).hexdigest()[:32]


def model_id(entry: Entry, fingerprint: str) -> str:
    return _model_id(entry, fingerprint, entry.chosen(Role.GENERATION))


def other_model_ids(entry: Entry, fingerprint: str) -> Iterator[str]:
    """Where a home may already have this model's replies, the likeliest first.

    A home in use may hold keys in which a default that was written out, such as temperature 0, counts.
    """
    chosen, defaults = entry.chosen(Role.GENERATION), entry.backend.defaults
    yield _model_id(entry, fingerprint, entry.generation_settings)
    unset = [name for name in defaults if name not in chosen]
    for count in range(len(unset) + 1):
        for names in combinations(unset, count):
            written = Entry.model_validate({"model": entry.model} | {name: defaults[name] for name in names})
            yield _model_id(entry, fingerprint, chosen | written.generation_settings)


def _model_id(entry: Entry, fingerprint: str, generation_settings: dict[str, object]) -> str:
    backend = entry.backend
    name = backend.prefix.rstrip(":") if backend.keyed_by_content else entry.model
    if backend.dtype_in_fingerprint:
        others = {key: value for key, value in entry.extra_body.items() if key != "dtype"}
        generation_settings = {
            key: value for key, value in generation_settings.items() if key != "extra_body"
        }
        generation_settings |= {"extra_body": others} if others else {}
    return digest(name, fingerprint, generation_settings, entry.revision, length=24)
