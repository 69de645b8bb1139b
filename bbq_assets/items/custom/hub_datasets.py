"""Items from a dataset repository on the Hugging Face Hub. Only data files are fetched, never a script."""

import glob
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath

import httpx2
from huggingface_hub import HfApi, errors, get_cached_repo_tree
from huggingface_hub.utils.tqdm import disable_progress_bars

from bbq_assets.errors import UsageError
from bbq_assets.items.custom import ReadItems, item_files, read_item_files
from bbq_assets.items.custom.layouts import Given, holds_items
from bbq_assets.items.files import hf_datasets, paths
from bbq_assets.items.files.formats import read_tables
from bbq_assets.items.files.limits import check_rows, check_size
from bbq_assets.items.files.parquet import checked_frame
from bbq_assets.items.files.table import Table, from_dicts
from bbq_assets.items.scenarios.names import ReadNames

TIMEOUT_SECONDS = 8
_REFUSED = (401, 403, 404)


def download_hub_files(hub_id: str) -> dict[PurePath, Path]:
    """Downloads `owner/name[@revision]`, and maps each data file's name to its path in the Hub client's cache."""
    repo, _, revision = hub_id.partition("@")
    try:
        return _download(repo, revision or None)
    except errors.HFValidationError:
        raise UsageError(f"{hub_id!r} is not a file, a folder or a Hub id such as owner/name.") from None
    except UsageError:
        raise
    except Exception as error:
        raise _explained(hub_id, error) from None


def read_hub_items(
    hub_id: str,
    downloaded: Mapping[PurePath, Path],
    *,
    answer_base: int | None = None,
    read_names: ReadNames | None = None,
) -> ReadItems:
    """The items in the files that `download_hub_files` gave."""
    repo = hub_id.partition("@")[0]
    return read_item_files(
        f"The Hub dataset {hub_id}",
        list(downloaded),
        lambda name: _read(downloaded[name], f"{repo}/{name}"),
        Given(answer_base, read_names),
    )


def _download(repo: str, revision: str | None) -> dict[PurePath, Path]:
    # The client reads HF_ENDPOINT once, on import, which may have been long before this.
    api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"))
    sizes, offline = _list_files(api, repo, revision)
    names = item_files(map(PurePosixPath, sizes))
    if not names:
        return {}
    for name in names:
        check_size(sizes[str(name)], f"{repo}/{name}")
    with disable_progress_bars():
        snapshot = api.snapshot_download(
            repo,
            repo_type="dataset",
            revision=revision,
            allow_patterns=[glob.escape(str(name)) for name in names],
            local_files_only=offline,
        )
    return {name: Path(snapshot, name) for name in names}


def _list_files(api: HfApi, repo: str, revision: str | None) -> tuple[dict[str, int], bool]:
    """Each file's size, and whether the list came from the cache because the Hub cannot be reached."""
    try:
        info = api.dataset_info(repo, revision=revision, timeout=TIMEOUT_SECONDS, files_metadata=True)
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled) as error:
        if _status(error) not in _REFUSED:
            with suppress(errors.CachedRepoTreeNotFoundError):
                cached = get_cached_repo_tree(repo, repo_type="dataset", revision=revision)
                return {file.path: file.size for file in cached}, True
        raise
    return {file.rfilename: file.size or 0 for file in info.siblings or []}, False


def _status(error: Exception) -> int | None:
    return error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None


def _explained(hub_id: str, error: Exception) -> UsageError:
    """Our own message for a failed download. The client's can quote signed URLs, so it is never passed on."""
    status = _status(error)
    if status in _REFUSED:
        return UsageError(
            f"There is no file or folder {hub_id!r}, and the Hub has no such dataset that you may read "
            f"(HTTP {status}). Check the spelling; for a private or gated dataset, set HF_TOKEN."
        )
    cause = f"HTTP {status}" if status else type(error).__name__
    return UsageError(
        f"There is no file or folder {hub_id!r}, and it could not be fetched from the Hub ({cause}). "
        "Check the path, the network and HF_ENDPOINT, or download the files and pass their folder."
    )


def _read(path: Path, source: str) -> list[Table]:
    if (suffix := paths.suffix(path)) in hf_datasets.SUFFIXES:
        # Where `datasets` fails, our reader either reads the file (UTF-16, say) or names the broken line.
        with suppress(hf_datasets.LoadFailed):
            content = paths.read_bytes(path, source)
            if suffix == ".parquet":
                checked_frame(content, source)  # `datasets` would unpack it, however large.
            dataset = hf_datasets.load(content, suffix)
            check_rows(len(dataset), source)
            return [from_dicts(source, dataset.to_list())]
    return read_tables(path, holds_items, source=source)
