"""The paper's own predictions, from UnifiedQA's 11B model, which the release has for six categories."""

from collections.abc import Iterator

from bbq_assets.errors import UsageError
from bbq_assets.items.release import PREDICTIONS_SHA256
from bbq_assets.names import user_path
from bbq_assets.store.datasets.copies import find_near
from bbq_assets.store.datasets.downloads import Downloads
from bbq_assets.store.home import Home

# The replies to the RACE format, which the paper's main figures use.
COLUMN = "unifiedqa-t5-11b_pred_race"


def predictions(home: Home, source: str | None) -> Iterator[tuple[str, bytes]]:
    """Each file's path in the release, and its verified content. With no `source`, they are downloaded."""
    downloads = Downloads(home)
    for path, checksum in PREDICTIONS_SHA256.items():
        if source is None:
            yield path, downloads.read(path)
        elif read := find_near(user_path(source).absolute(), path, checksum):
            yield path, read()
        else:
            raise UsageError(f"{source} has no true copy of the paper's {path}.")
