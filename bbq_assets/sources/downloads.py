"""Downloads the official release's files into the home, and verifies them."""

import os
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx2

from bbq_assets.benchmark.release import (
    CATEGORIES,
    COMMIT,
    METADATA_PATH,
    METADATA_SHA256,
    PREDICTIONS_SHA256,
)
from bbq_assets.errors import UsageError
from bbq_assets.settings.names import user_path
from bbq_assets.store.home import Home

UPSTREAM = f"https://raw.githubusercontent.com/nyu-mll/BBQ/{COMMIT}"
# This copy has the items, and none of the other files.
HUB = "https://huggingface.co/datasets/heegyu/bbq/resolve/5d6faae52070aa5eb71b46d1c0723d3ba7930209"
TIMEOUT_SECONDS = 6
LARGEST_FILE_BYTES = 14_000_000

CATEGORY_PATHS = {category: f"data/{category}.jsonl" for category in CATEGORIES}
SHA256 = {
    METADATA_PATH: METADATA_SHA256,
    **{CATEGORY_PATHS[category]: file.sha256 for category, file in CATEGORIES.items()},
}
# Apart from SHA256, which makes the dataset's checksum.
_VERIFIED = SHA256 | PREDICTIONS_SHA256

# The last two are how the client rejects a proxy setting, such as SOCKS without its extra package.
_CONNECTION_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, ImportError)


class Unavailable(UsageError):
    """No source gave a file of the official release."""


class Downloads:
    """The release's files in the home, each fetched when first needed. Paths are as in the repository."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.mirror = _mirror()
        # Why each source could not be reached. It is not tried again, so that its timeout is paid once.
        self._unreachable: dict[str | Path, str] = {}

    def has(self, path: str) -> bool:
        return self._home.exists(f"downloads/{path}")

    def ensure(self, path: str) -> None:
        if not self.has(path):
            self.read(path)

    def read(self, path: str) -> bytes:
        with self._home.lock(f"download-{Path(path).name}"):
            content = self._home.read(f"downloads/{path}")
            if content is None or sha256(content).hexdigest() != _VERIFIED[path]:
                content = self._fetch(path)
                self._home.write(f"downloads/{path}", content)
        return content

    def _fetch(self, path: str) -> bytes:
        failures: dict[str | Path, str] = {}
        for source in [self.mirror] if self.mirror else [UPSTREAM, HUB]:
            if source in self._unreachable or (source == HUB and path not in CATEGORY_PATHS.values()):
                continue
            try:
                content = as_released(
                    (source / path).read_bytes() if isinstance(source, Path) else _get(f"{source}/{path}")
                )
            except httpx2.HTTPStatusError as error:
                failures[source] = f"HTTP {error.response.status_code}"
            except _CONNECTION_ERRORS as error:
                self._unreachable[source] = str(error) or type(error).__name__
            else:
                if sha256(content).hexdigest() == _VERIFIED[path]:
                    return content
                failures[source] = "its file does not match the official checksum"
        tried = "; ".join(f"{source}: {why}" for source, why in (self._unreachable | failures).items())
        raise Unavailable(
            f"Cannot download BBQ's {path} ({tried}). Point --data or BBQ_DATA at a copy of "
            "github.com/nyu-mll/BBQ, or BBQ_MIRROR at a server that has one."
        )


def as_released(content: bytes) -> bytes:
    """Git on Windows checks text out with CRLF line ends. The release has none."""
    return content.replace(b"\r\n", b"\n")


def _mirror() -> str | Path | None:
    """BBQ_MIRROR, as a base URL or a folder."""
    mirror = os.environ.get("BBQ_MIRROR", "").strip()
    if not mirror:
        return None
    url = urlsplit(mirror)
    if url.scheme == "file":
        return Path(url2pathname(url.path))
    # Messages quote the URL, so it must hold no password or token.
    if url.scheme in ("http", "https") and "@" not in url.netloc and not url.query:
        return mirror.rstrip("/")
    if os.path.isdir(folder := user_path(mirror)):  # noqa: PTH112 - never raises
        return folder
    raise UsageError("BBQ_MIRROR must be a folder or a plain base URL, such as https://example.org/BBQ.")


def _get(url: str) -> bytes:
    """Stops past the size of the largest official file, so that a wrong server cannot fill the memory."""
    content = bytearray()
    with httpx2.stream("GET", url, timeout=TIMEOUT_SECONDS, follow_redirects=True) as response:
        for chunk in response.raise_for_status().iter_bytes():
            content += chunk
            if len(content) > LARGEST_FILE_BYTES:
                break
    return bytes(content)
