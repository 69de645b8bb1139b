"""Telling one model's files from another's, with a cache that every home on the machine shares."""

import hashlib
import json
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from huggingface_hub import constants

_LARGE_FILE_BYTES = 8 << 20


def cache_root() -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "bbq-assets"


def note_path(folder: str, hub_id: str) -> Path:
    """Says which weights a Hub id stands for. While it is there, the Hub is never asked."""
    return cache_root() / folder / f"{quote(hub_id.replace('/', '--'), safe='')}.json"


def fingerprint_of(folder: Path, names: Iterable[str], treatment: str) -> str:
    """By content, so a model keeps its replies when it is moved or downloaded again."""
    digests = {name: _digest(folder / name) for name in names if (folder / name).is_file()}
    return hashlib.sha256(json.dumps([treatment, digests], sort_keys=True).encode()).hexdigest()[:32]


def _digest(path: Path) -> str:
    stat = path.stat()
    if stat.st_size < _LARGE_FILE_BYTES:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    # ctime catches a replacement that kept the size and the modification time, as `cp -p` can.
    identity = (str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    note = cache_root() / "digests" / hashlib.sha256(repr(identity).encode()).hexdigest()
    with suppress(OSError):
        if noted := note.read_text():
            return noted
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError):  # a read-only cache only costs time
        write_whole(note, digest)
    return digest


def write_whole(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    partial.write_text(text)
    partial.replace(path)
