"""From a model's name to a CTranslate2 folder, through a cache that every home on the machine shares.

hub/DTYPE/ORG--NAME.json    which weights a Hub id stands for; while it is there the Hub is never asked
converted/HASH/             a conversion, named by its source's fingerprint and renamed into place when whole
digests/HASH                the SHA-256 of a large file, so that it is read once
"""

import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from bbq_assets.errors import UsageError
from bbq_assets.models.local import files, t5
from bbq_assets.models.weights import cache_root, fingerprint_of, preparing, read_note, write_note
from bbq_assets.names import user_path


class Weights(NamedTuple):
    folder: Path  # in CTranslate2's format
    fingerprint: str
    commit: str | None = None  # on the Hub


def obtain(target: str, revision: str | None = None, dtype: str | None = None) -> Weights:
    """Downloads and converts if need be. A folder wins over a Hub id of the same name, and has no revisions.

    With no `dtype`, the weights stay as they were published.
    """
    with preparing(target):
        path = user_path(target)
        if path.is_dir():
            return _from_folder(path.resolve(), target, dtype)
        if path.exists():
            raise UsageError(
                f"{target} is a file. Name the folder of a CTranslate2 or T5 model; "
                "for a GGUF file, serve it with llama.cpp and pass --base-url."
            )
        return cached(target, revision, dtype) or _from_hub(target, revision, dtype)


def cached(hub_id: str, revision: str | None = None, dtype: str | None = None) -> Weights | None:
    noted = read_note(_notes(dtype), hub_id, revision)
    if noted.get("conversion") != t5.VERSION:
        return None
    folder = cache_root() / noted["folder"]
    return Weights(folder, noted["fingerprint"], noted["commit"]) if files.is_ctranslate2(folder) else None


def _notes(dtype: str | None) -> str:
    return f"hub/{dtype or 'published'}"


def _from_hub(hub_id: str, revision: str | None, dtype: str | None) -> Weights:
    from bbq_assets.models.local import hub  # the Hub's client is slow to import

    snapshot = hub.download(hub_id, revision)
    folder, fingerprint, _ = _from_folder(snapshot, hub_id, dtype)
    # Relative where it can be, so that the cache can be copied to a machine with no network.
    place = folder.relative_to(cache_root()) if folder.is_relative_to(cache_root()) else folder.absolute()
    note = {"folder": str(place), "fingerprint": fingerprint, "commit": snapshot.name}
    write_note(_notes(dtype), hub_id, revision, note | {"conversion": t5.VERSION})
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
