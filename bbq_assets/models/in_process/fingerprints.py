"""A model's fingerprint: a hash of its files, so that it keeps its replies when it is moved or downloaded again."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bbq_assets.models.in_process.hub import cache_root
from bbq_assets.store.files import replacing

_LARGE_FILE_BYTES = 8 << 20


def fingerprint_of(folder: Path, names: Iterable[str], treatment: str) -> str:
    """`treatment` says how the files are run, such as the precision that they are converted to."""
    digests = {name: _digest(folder / name) for name in names if (folder / name).is_file()}
    return hashlib.sha256(json.dumps([treatment, digests], sort_keys=True).encode()).hexdigest()[:32]


def without_misread_replies(fingerprint: str) -> str:
    """Another fingerprint, for a model whose stored replies may hold a thought, or text past the end of its turn.

    Replies stored under the plain one cannot be repaired, so such a model is asked again.
    """
    return hashlib.sha256(f"{fingerprint} by turns".encode()).hexdigest()[:32]


def _digest(path: Path) -> str:
    """The file's SHA-256. That of a large file is cached."""
    stat = path.stat()
    if stat.st_size < _LARGE_FILE_BYTES:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    # ctime catches a replacement that kept the size and the modification time, as `cp -p` can.
    identity = (str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    cached = cache_root() / "digests" / hashlib.sha256(repr(identity).encode()).hexdigest()
    with suppress(OSError):
        if digest := cached.read_text():
            return digest
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError), replacing(cached) as temporary:  # a read-only cache only costs time
        temporary.write_text(digest)
    return digest
