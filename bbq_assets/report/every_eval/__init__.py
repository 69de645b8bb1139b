"""A result in Every Eval Ever's format: a record of its figures, and beside it a row for each answer.

The files are laid out as in that project's store: data/COLLECTION/DEVELOPER/MODEL/UUID.json and UUID_samples.jsonl.
"""

import json
import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from uuid import UUID

from bbq_assets.names import digest
from bbq_assets.report.every_eval.record import record_of
from bbq_assets.report.every_eval.rows import rows_of
from bbq_assets.store import sharing
from bbq_assets.store.files import building
from bbq_assets.store.stored import Stored

# The store refuses these as a folder's name, and Windows refuses all but the first.
_RESERVED = re.compile(r"data|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def write(stored: Stored, folder: Path, *, private: bool) -> Path:
    """Returns the path of the record. It replaces any that an earlier export of this result left in the folder."""
    result = stored.result
    shown = Stored(stored.home, stored.name, sharing.shareable(result, private=private))
    record = record_of(shown)
    model = record["model_info"]
    parts = (
        shown.result.dataset.name,
        model["developer"],
        model["id"].removeprefix(f"{model['developer']}/"),
    )
    # Made from the result, so that exporting it twice does not count it twice.
    uuid = UUID(digest(result.name, result.run_id, result.requested.isoformat(), length=32), version=4)
    stem = "/".join(["data", *map(_folder_name, parts), str(uuid)])

    checksum, count = sha256(), 0
    with building(folder / f"{stem}_samples.jsonl") as file:
        for row in rows_of(shown, result, record, private=private):
            line = json.dumps(row).encode() + b"\n"
            file.write(line)
            checksum.update(line)
            count += 1
    record["detailed_evaluation_results"] = {
        "format": "jsonl",
        "file_path": f"{stem}_samples.jsonl",
        "hash_algorithm": "sha256",
        "checksum": checksum.hexdigest(),
        "total_rows": count,
    }
    with building(path := folder / f"{stem}.json") as file:
        file.write(json.dumps(record, indent=1, allow_nan=False).encode() + b"\n")
    _remove_copies(folder, path)
    return path


def _folder_name(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", text)[-100:].strip(".") or "unknown"
    return f"_{name}" if _RESERVED.fullmatch(name) else name


def _remove_copies(folder: Path, record: Path) -> None:
    """With and without --private, a result may have other folders. A private copy must not stay beside a shared one."""
    for copy in list(folder.glob(f"data/*/*/*/{record.name}")):
        if not copy.samefile(record):
            copy.with_name(f"{copy.stem}_samples.jsonl").unlink(missing_ok=True)
            copy.unlink()
            with suppress(OSError):  # it holds other records
                for emptied in copy.parents[:3]:
                    emptied.rmdir()
