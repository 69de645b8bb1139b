"""Finding the models that a `discover` entry stands for."""

from fnmatch import fnmatchcase

from bbq_assets.models.endpoint import list_models
from bbq_assets.names import natural_key
from bbq_assets.settings.backends import backend_of
from bbq_assets.settings.entry import Entry
from bbq_assets.store import entries
from bbq_assets.store.home import Home


def discover(home: Home, name: str, entry: Entry) -> list[str]:
    """Ask the endpoint what it serves, and return the matching ids that are new."""
    matching = (
        model for model in list_models(entry) if _is_endpoint_model(model) and fnmatchcase(model, entry.model)
    )
    return entries.record_discovery(home, name, entry, sorted(matching, key=natural_key))


def _is_endpoint_model(model: str) -> bool:
    """An id such as `python:os:system` from a server must never be run as code."""
    return 0 < len(model) <= 150 and model.isprintable() and backend_of(model).remote
