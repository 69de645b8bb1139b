"""A result as it may be shown outside the team: no address, local path, extra body or prompt text of its own."""

import shlex
from pathlib import PurePath, PureWindowsPath

from bbq_assets.settings.names import digest
from bbq_assets.store.manifests import Result

WITHHELD = "withheld"
_PRIVATE_TEXT = ("base_url", "system", "instruction")


def shareable(result: Result) -> Result:
    """Its figures are unchanged. Equal settings are withheld alike, so a difference between two still shows."""
    entry = result.entry
    hidden: dict[str, object] = {
        name: _withheld(value) for name in _PRIVATE_TEXT if (value := getattr(entry, name))
    }
    if entry.extra_body:
        hidden["extra_body"] = {WITHHELD: digest(entry.extra_body, length=4)}
    hidden |= {
        "model": entry.backend.prefix + _file_name(entry.target),
        "prompt": _file_name(entry.prompt),
        "data": entry.data and _file_name(entry.data),
        "api_key_env": entry.api_key_env and "API_KEY",
    }
    # A note on the data, the settings that were sent and an error can each quote any of the above.
    changes = {
        "entry": entry.model_copy(update=hidden),
        "dataset": result.dataset.model_copy(
            update={"origin": _file_name(result.dataset.origin), "notes": []}
        ),
        "served_models": [_file_name(served) for served in result.served_models],
        "sent_settings": [] if entry.extra_body else result.sent_settings,
        "stopped": result.stopped
        and ("A budget was reached." if result.stopped_by_budget else "An error stopped it."),
    }
    if not entry.backend.asked:
        changes["fingerprint"] = shlex.join(
            PureWindowsPath(word).name for word in shlex.split(result.fingerprint)
        )
    return result.model_copy(update=changes)


def _withheld(value: str) -> str:
    return f"{WITHHELD}-{digest(value, length=4)}"


def _file_name(value: str) -> str:
    """A Hub id such as owner/name is no path, and stays whole."""
    is_path = (
        value.startswith(("~", ".")) or PurePath(value).is_absolute() or PureWindowsPath(value).is_absolute()
    )
    return PureWindowsPath(value).name if is_path else value
