"""From what follows `hf:` to a folder that transformers can load, and the fingerprint of its files."""

from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from bbq_assets.errors import UsageError
from bbq_assets.models.in_process import hub
from bbq_assets.models.in_process.fingerprints import fingerprint_of

# In the order that transformers prefers them. Repositories often hold both, and other frameworks' too.
_WEIGHTS = (
    ("model*.safetensors", "model.safetensors.index.json"),
    ("pytorch_model*.bin", "pytorch_model.bin.index.json"),
)
_BESIDE_WEIGHTS = (
    *("config.json", "generation_config.json", "chat_template.*", "adapter_*", "*.py"),
    *("*token*", "*vocab*", "merges.txt", "tekken.json", "*.model", "*.spm", "*.codes"),
)


def obtain(target: str, revision: str | None = None) -> hub.Weights:
    """The checkpoint in a folder, or that of a Hub id at `revision`, which is downloaded if need be."""
    with hub.explaining_disk_errors(target):
        folder, commit = hub.folder_named(target), None
        if folder is None:
            folder = downloaded(target, revision) or _download(target, revision)
            commit = folder.name
        fingerprint = fingerprint_of(folder, _needed(target, _names_in(folder)), "transformers")
        return hub.Weights(folder, fingerprint, commit)


def downloaded(hub_id: str, revision: str | None = None) -> Path | None:
    pin = hub.read_pin("hf", hub_id, revision)
    with suppress(OSError):
        if pin and {*pin["files"]} <= _names_in(folder := Path(pin["folder"])):
            return folder
    return None


def _download(hub_id: str, revision: str | None) -> Path:
    folder, names = hub.fetch(hub_id, revision, "hf:", lambda present: _needed(hub_id, present), _is_whole)
    # Only the Hub's own list shows that a snapshot lacks nothing, such as its chat template.
    if names:
        hub.write_pin("hf", hub_id, revision, {"folder": str(folder.absolute()), "files": names})
    return folder


def _needed(name: str, present: set[str]) -> list[str]:
    """Of a folder's or a repository's files, those that decide what the model replies."""
    if "config.json" not in present:
        problem = f"{name} has no config.json, so it is not a transformers checkpoint."
        if "adapter_config.json" in present:
            problem += " For an adapter, merge it into its base model first."
        raise UsageError(problem)
    weights = next((patterns for patterns in _WEIGHTS if _matching(present, patterns[:1])), None)
    if weights is None:
        other = f"Use local:{name}" if "model.bin" in present else "For GGUF, serve it and pass --base-url"
        raise UsageError(f"{name} holds neither model.safetensors nor pytorch_model.bin. {other}.")
    return _matching(present, (*weights, *_BESIDE_WEIGHTS))


def _is_whole(folder: Path) -> bool:
    return any(_matching(_names_in(folder), patterns[:1]) for patterns in _WEIGHTS)


def _matching(names: set[str], patterns: tuple[str, ...]) -> list[str]:
    return sorted(
        name for name in names if "/" not in name and any(fnmatchcase(name, one) for one in patterns)
    )


def _names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir() if path.is_file()}
