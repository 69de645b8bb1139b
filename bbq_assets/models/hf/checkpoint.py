"""From what follows `hf:` to a folder that transformers can load, and the fingerprint of its files."""

from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.models.weights import fingerprint_of, preparing, read_note, write_note
from bbq_assets.names import user_path

# In the order that transformers prefers them. Repositories often hold both, and other frameworks' too.
_WEIGHTS = (
    ("model*.safetensors", "model.safetensors.index.json"),
    ("pytorch_model*.bin", "pytorch_model.bin.index.json"),
)
_BESIDE_WEIGHTS = (
    *("config.json", "generation_config.json", "chat_template.*", "adapter_*", "*.py"),
    *("*token*", "*vocab*", "merges.txt", "tekken.json", "*.model", "*.spm", "*.codes"),
)


class Checkpoint(NamedTuple):
    folder: Path
    fingerprint: str
    commit: str | None  # on the Hub


def obtain(target: str, revision: str | None = None) -> Checkpoint:
    """Downloads if need be. A folder wins over a Hub id of the same name, and has no revisions to select."""
    with preparing(target):
        path = user_path(target)
        if path.is_file():
            raise UsageError(
                f"{target} is a file. Name the folder that save_pretrained wrote; "
                "for a GGUF file, serve it with llama.cpp and pass --base-url."
            )
        snapshot = None if path.is_dir() else downloaded(target, revision) or _download(target, revision)
        folder = snapshot or path.resolve()
        fingerprint = fingerprint_of(folder, _needed(target, _names_in(folder)), "transformers")
        return Checkpoint(folder, fingerprint, snapshot.name if snapshot else None)


def downloaded(hub_id: str, revision: str | None = None) -> Path | None:
    noted = read_note("hf", hub_id, revision)
    with suppress(OSError):
        if noted and {*noted["files"]} <= _names_in(folder := Path(noted["folder"])):
            return folder
    return None


def _download(hub_id: str, revision: str | None) -> Path:
    from bbq_assets.models.hub import fetch  # the Hub's client is slow to import

    listed: list[str] = []

    def wanted(present: set[str]) -> list[str]:
        listed.extend(_needed(hub_id, present))
        return listed

    folder = fetch(hub_id, revision, "hf:", wanted, _is_whole)
    # Only the Hub's own list says that a snapshot lacks nothing, such as its chat template.
    if listed:
        write_note("hf", hub_id, revision, {"folder": str(folder.absolute()), "files": listed})
    return folder


def _needed(name: str, present: set[str]) -> list[str]:
    """Of a folder's or a repository's files, those that decide what the model replies."""
    if "config.json" not in present:
        adapter = " For an adapter, merge it into its base model first." * ("adapter_config.json" in present)
        raise UsageError(f"{name} has no config.json, so it is no transformers checkpoint.{adapter}")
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
