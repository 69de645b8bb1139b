"""The paper's own predictions, from UnifiedQA's 11B model, which the release has for six categories."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from bbq_assets.errors import UsageError
from bbq_assets.items.release import PREDICTIONS_SHA256
from bbq_assets.names import user_path
from bbq_assets.store.datasets.downloads import Downloads, as_released
from bbq_assets.store.home import Home

# The replies to the RACE format, which the paper's main figures use.
COLUMN = "unifiedqa-t5-11b_pred_race"


def predictions(home: Home, source: str | None) -> Iterator[tuple[str, bytes]]:
    """Each file's path in the release, and its verified content. They come from where the items do."""
    downloads = Downloads(home)
    for path, checksum in PREDICTIONS_SHA256.items():
        if source is None:
            yield path, downloads.read(path)
            continue
        local = user_path(source).absolute()
        copies = (Path(folder, path) for folder in (local, *local.parents[:2]))
        content = next((as_released(copy.read_bytes()) for copy in copies if copy.is_file()), None)
        if content is None or sha256(content).hexdigest() != checksum:
            raise UsageError(f"{source} has no true copy of the paper's {path}.")
        yield path, content
