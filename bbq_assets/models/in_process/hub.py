"""Where a model's files are: in a folder, or on the Hugging Face Hub, from which they are downloaded once.

Downloads go to the Hub client's own cache. Ours, which every home on the machine shares, holds:

hf/ORG--NAME.json           the pin of an hf: model: which files its Hub id stands for
hub/DTYPE/ORG--NAME.json    the pin of a local: model
converted/HASH/             a conversion, named by its source's fingerprint
digests/HASH                the SHA-256 of a large file, so that it is read once
"""

import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import httpx2
import huggingface_hub  # it loads its client, which is slow to import, only on first use
from huggingface_hub import constants, errors

from bbq_assets.errors import BBQError, UsageError
from bbq_assets.names import user_path
from bbq_assets.store.files import replacing

_PROBE_SECONDS = 5
_COMMIT = re.compile("[0-9a-f]{40}")


class Weights(NamedTuple):
    folder: Path  # ready to load
    fingerprint: str
    commit: str | None = None  # on the Hub


def cache_root() -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "bbq-assets"


def at_commit(target: str, commit: str | None) -> str:
    return f"{target}@{commit}" if commit else target


@contextmanager
def explaining_disk_errors(target: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BBQError(
            f"{target} cannot be prepared: {error}. Check that its files can be read, and that "
            f"{cache_root()} is writable and has room (HF_HOME moves it)."
        ) from None


def folder_named(target: str) -> Path | None:
    """None if `target` is to be taken as a Hub id. A folder wins over an id of the same name."""
    path = user_path(target)
    if path.is_file():
        raise UsageError(
            f"{target} is a file. Name the model's folder; for a GGUF file, serve it with llama.cpp and pass "
            "--base-url."
        )
    return path.resolve() if path.is_dir() else None


def read_pin(folder: str, hub_id: str, revision: str | None) -> dict[str, Any]:
    """Which weights a Hub id stands for, if that is pinned. The Hub is then not contacted."""
    with suppress(OSError, ValueError):
        if path := _pin_path(folder, hub_id, revision):
            return dict(json.loads(path.read_bytes()))
    return {}


def write_pin(folder: str, hub_id: str, revision: str | None, pin: dict[str, Any]) -> None:
    if path := _pin_path(folder, hub_id, revision):
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(pin))


def _pin_path(folder: str, hub_id: str, revision: str | None) -> Path | None:
    """A branch or a tag that is asked for by name can move, so it is not pinned."""
    if revision and not _COMMIT.fullmatch(revision):
        return None
    return cache_root() / folder / f"{quote(at_commit(hub_id.replace('/', '--'), revision), safe='@')}.json"


@contextmanager
def _quiet() -> Iterator[None]:
    """Turns off the client's progress bars and log lines. The settings may be a program's own, so they are restored."""
    from huggingface_hub.utils.tqdm import disable_progress_bars

    log = logging.getLogger("huggingface_hub")
    level = log.level
    if "HF_HUB_VERBOSITY" not in os.environ:
        log.setLevel(logging.ERROR)
    try:
        with nullcontext() if constants.HF_HUB_DISABLE_PROGRESS_BARS is False else disable_progress_bars():
            yield
    finally:
        log.setLevel(level)


@_quiet()
def fetch(
    hub_id: str,
    revision: str | None,
    prefix: str,
    wanted: Callable[[set[str]], list[str]],
    is_whole: Callable[[Path], bool],
) -> tuple[Path, list[str]]:
    """A snapshot's folder, which is named after its commit, and the files that were fetched.

    `wanted` picks among the repository's files, or raises. If the Hub does not answer, a whole snapshot that is
    already in its cache is returned, with no list of files.
    """
    api = huggingface_hub.HfApi()
    try:
        # Downloads retry for minutes. One short request tells whether they are worth starting.
        info = api.model_info(hub_id, revision=revision, timeout=_PROBE_SECONDS, files_metadata=True)
        is_new = _in_cache(hub_id, info.sha, is_whole) is None
        names = wanted({file.rfilename for file in info.siblings or []})
        if is_new:
            megabytes = (
                sum(file.size or 0 for file in info.siblings or [] if file.rfilename in names) // 10**6
            )
            size = f" ({megabytes:,} MB)" if megabytes else ""
            print(f"Downloading {hub_id}{size} from the Hugging Face Hub, once.", file=sys.stderr)
        return Path(api.snapshot_download(hub_id, revision=revision, allow_patterns=names)), names
    except errors.RevisionNotFoundError:
        raise UsageError(
            f"{hub_id} has no revision {revision!r}. With a Hub id, --revision names a branch, a tag or a commit. "
            "To ask the same weights again, use --fresh."
        ) from None
    except errors.HFValidationError:
        raise UsageError(
            f"{hub_id} is neither a folder nor a Hub id such as google/flan-t5-base. Check the path."
        ) from None
    except BBQError:
        raise
    except (httpx2.HTTPError, OSError, ValueError, errors.XetDownloadError) as error:
        if folder := _in_cache(hub_id, revision, is_whole):
            if revision:
                print(f"The Hub gave no answer, so {revision} is taken to be {folder.name}.", file=sys.stderr)
            return folder, []
        raise _explained(f"{hub_id} at {revision}" if revision else hub_id, error, prefix) from None


def _in_cache(hub_id: str, revision: str | None, is_whole: Callable[[Path], bool]) -> Path | None:
    config = huggingface_hub.try_to_load_from_cache(hub_id, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) and is_whole(Path(config).parent) else None


def _explained(hub_id: str, error: Exception, prefix: str) -> BBQError:
    # The client's own messages can hold signed URLs, so none is passed on.
    host = urlsplit(constants.ENDPOINT).hostname
    if isinstance(error, errors.GatedRepoError):
        return UsageError(f"{hub_id} is gated. Accept its terms at {host}, then set HF_TOKEN.")
    if isinstance(error, errors.RepositoryNotFoundError):
        return UsageError(
            f"{hub_id} is neither a folder here nor a model at {host}. "
            "Check the spelling; for a private model, set HF_TOKEN."
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        cause, fix = "HF_HUB_OFFLINE is set", "Unset it"
    elif isinstance(error, errors.HfHubHTTPError):
        cause, fix = f"{host} answered HTTP {error.response.status_code}", "Check HF_TOKEN, try again later"
    elif isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        cause = f"{constants.HF_HUB_CACHE}: {error.strerror}"
        fix = "Point HF_HOME at a writable disk with room"
    else:
        cause, fix = f"no usable answer from {host} ({type(error).__name__})", "Check the network"
    return BBQError(
        f"{hub_id} is not on this machine and cannot be downloaded: {cause}. "
        f"{fix}, or copy the model's folder here and use {prefix}FOLDER."
    )
