"""The `bbq` command that reproduces a result."""

import json
import shlex

from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.resolve import as_flag
from bbq_assets.settings.roles import Role
from bbq_assets.store.manifests import Result


def command_for(result: Result) -> str | None:
    """None if the result came from a Python object."""
    entry = result.entry
    if entry.backend.in_memory:
        return None
    # With `decide`, the gate's rules say where the sample ends.
    roles = Role.RESULT | Role.GATE if entry.decide else Role.RESULT
    flags = {*settings_in(roles), "api_key_env", "headers"} - {"model", "stress"}
    settings = entry.model_dump(exclude_defaults=True, include=flags)
    if result.dataset.unvaried.official:
        settings.pop("data", None)
    else:
        settings["data"] = result.dataset.origin
    words = ["bbq", "run", entry.model]
    if not entry.backend.asked:
        words = ["bbq", "score", *shlex.split(result.fingerprint)]
        del settings["categories"]
        settings.pop("repeats", None)  # they come from the log's epochs, and are no flag
    words += ["--name", result.name]
    for name, value in settings.items():
        if isinstance(value, dict):
            value = json.dumps(value)
        for one in value if isinstance(value, list) else [value]:
            words += [as_flag(name)] if one is True else [as_flag(name), str(one)]
    return shlex.join(words)
