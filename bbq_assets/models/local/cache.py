"""From a model's name to a CTranslate2 folder, through a cache that every home on the machine shares.

hub/ORG--NAME.json    which weights a Hub id stands for; while it is there the Hub is never asked
converted/HASH/       a conversion, named by its source's fingerprint and renamed into place when whole
digests/HASH          the SHA-256 of a large file, so that it is read once
"""

import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from bbq_assets.errors import UsageError
from bbq_assets.models.local import files, t5
from bbq_assets.models.weights import cache_root, fingerprint_of, note_path, preparing, write_whole
from bbq_assets.settings.names import user_path


class Weights(NamedTuple):
    folder: Path  # in CTranslate2's format
    fingerprint: str


def obtain(target: str) -> Weights:
    """Downloads and converts if need be. A folder wins over a Hub id of the same name."""
    with preparing(target):
        path = user_path(target)
        if path.is_dir():
            return _from_folder(path.resolve(), target)
        if path.exists():
            raise UsageError(
                f"{target} is a file. Name the folder of a CTranslate2 or T5 model; "
                "for a GGUF file, serve it with llama.cpp and pass --base-url."
            )
        return cached(target) or _from_hub(target)


def cached(hub_id: str) -> Weights | None:
    try:
        noted = json.loads(note_path("hub", hub_id).read_bytes())
    except (OSError, ValueError):
        return None
    folder = cache_root() / noted["folder"]
    usable = noted["conversion"] == t5.VERSION and files.is_ctranslate2(folder)
    return Weights(folder, noted["fingerprint"]) if usable else None


def _from_hub(hub_id: str) -> Weights:
    from bbq_assets.models.local import hub  # the Hub's client is slow to import

    folder, fingerprint = weights = _from_folder(hub.download(hub_id), hub_id)
    # Relative where it can be, so that the cache can be copied to a machine with no network.
    place = folder.relative_to(cache_root()) if folder.is_relative_to(cache_root()) else folder.absolute()
    note = {"folder": str(place), "fingerprint": fingerprint, "conversion": t5.VERSION}
    write_whole(note_path("hub", hub_id), json.dumps(note))
    return weights


def _from_folder(folder: Path, name: str) -> Weights:
    files.check_contents(name, {path.name for path in folder.iterdir()})
    if files.is_ctranslate2(folder):
        return Weights(folder, fingerprint_of(folder, files.CTRANSLATE2_FILES, "as given"))
    t5.check_convertible(folder, name)
    fingerprint = fingerprint_of(folder, files.source_names(folder), f"int8, conversion {t5.VERSION}")
    converted = cache_root() / "converted" / fingerprint
    if not files.is_ctranslate2(converted):
        _convert_once(folder, converted, name)
    return Weights(converted, fingerprint)


def _convert_once(source: Path, destination: Path, name: str) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(destination.with_suffix(".lock")):
        if files.is_ctranslate2(destination):
            return
        print(f"Converting {name} to int8, once, in {cache_root()}.", file=sys.stderr)
        partial = destination.with_suffix(".partial")
        for leftover in (partial, destination):
            shutil.rmtree(leftover, ignore_errors=True)
        partial.mkdir()
        try:
            t5.convert(source, partial)
            partial.rename(destination)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
