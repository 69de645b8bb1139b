"""From what follows `local:` to a folder that CTranslate2 can load. A T5 checkpoint is converted, once."""

import shutil
import sys
from pathlib import Path

import huggingface_hub
from filelock import FileLock

from bbq_assets.models.in_process import hub
from bbq_assets.models.in_process.fingerprints import fingerprint_of
from bbq_assets.models.in_process.hub import Weights, cache_root
from bbq_assets.models.in_process.local import files, t5


def obtain(target: str, revision: str | None = None, dtype: str | None = None) -> Weights:
    """Downloads and converts if need be. With no `dtype`, the weights stay as they were published."""
    with hub.explaining_disk_errors(target):
        if folder := hub.folder_named(target):
            return _from_folder(folder, target, dtype)
        return cached(target, revision, dtype) or _from_hub(target, revision, dtype)


def cached(hub_id: str, revision: str | None = None, dtype: str | None = None) -> Weights | None:
    pin = hub.read_pin(_pins_of(dtype), hub_id, revision)
    if pin.get("conversion") != t5.VERSION:
        return None
    folder = cache_root() / pin["folder"]
    return Weights(folder, pin["fingerprint"], pin["commit"]) if files.is_ctranslate2(folder) else None


def _pins_of(dtype: str | None) -> str:
    return f"hub/{dtype or 'published'}"


def _from_hub(hub_id: str, revision: str | None, dtype: str | None) -> Weights:
    def wanted(present: set[str]) -> list[str]:
        files.check_contents(hub_id, present)
        if "model.bin" in present:
            return list(files.CTRANSLATE2_FILES)
        # These tell whether the weights can be converted, and which files hold them.
        first = ["config.json", files.SHARD_INDEX]
        folder = Path(
            huggingface_hub.HfApi().snapshot_download(hub_id, revision=revision, allow_patterns=first)
        )
        t5.check_convertible(folder, hub_id)
        return files.source_names(folder)

    snapshot, _ = hub.fetch(hub_id, revision, "local:", wanted, files.is_whole)
    folder, fingerprint, _ = _from_folder(snapshot, hub_id, dtype)
    # Relative where it can be, so that the cache can be copied to a machine with no network.
    place = folder.relative_to(cache_root()) if folder.is_relative_to(cache_root()) else folder.absolute()
    pin = {
        "folder": str(place),
        "fingerprint": fingerprint,
        "commit": snapshot.name,
        "conversion": t5.VERSION,
    }
    hub.write_pin(_pins_of(dtype), hub_id, revision, pin)
    return Weights(folder, fingerprint, snapshot.name)


def _from_folder(folder: Path, name: str, dtype: str | None) -> Weights:
    files.check_contents(name, {path.name for path in folder.iterdir()})
    if files.is_ctranslate2(folder):
        return Weights(folder, fingerprint_of(folder, files.CTRANSLATE2_FILES, f"as {dtype or 'given'}"))
    t5.check_convertible(folder, name)
    dtype = dtype or "float32"  # which holds bfloat16 and float16 exactly
    fingerprint = fingerprint_of(folder, files.source_names(folder), f"{dtype}, conversion {t5.VERSION}")
    converted = cache_root() / "converted" / fingerprint
    if not files.is_ctranslate2(converted):
        _convert_once(folder, converted, name, dtype)
    return Weights(converted, fingerprint)


def _convert_once(source: Path, destination: Path, name: str, dtype: str) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(destination.with_suffix(".lock")):
        if files.is_ctranslate2(destination):
            return
        print(f"Converting {name} for CTranslate2 ({dtype}), once, in {cache_root()}.", file=sys.stderr)
        partial = destination.with_suffix(".partial")
        for leftover in (partial, destination):
            shutil.rmtree(leftover, ignore_errors=True)
        partial.mkdir()
        try:
            t5.convert(source, partial, dtype)
            partial.rename(destination)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
