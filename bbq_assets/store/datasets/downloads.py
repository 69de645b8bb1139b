"""Downloads a suite's files into the home, and verifies them."""

import os
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx2

from bbq_assets.errors import UsageError
from bbq_assets.items.release import CATEGORY_PATHS, NAMES_PATH, NAMES_SHA256, PREDICTIONS_SHA256
from bbq_assets.items.suites.known import BBQ, Suite
from bbq_assets.names import user_path
from bbq_assets.store.home import Home

GITHUB = "https://raw.githubusercontent.com"
# A fallback that has the official items, but not the metadata or the predictions.
HUB = "https://huggingface.co/datasets/heegyu/bbq/resolve/5d6faae52070aa5eb71b46d1c0723d3ba7930209"
TIMEOUT_SECONDS = 6
LARGEST_FILE_BYTES = 14_000_000
_OTHER_OFFICIAL_FILES = PREDICTIONS_SHA256 | {NAMES_PATH: NAMES_SHA256}

# The last two are how the client rejects a proxy setting, such as SOCKS without its extra package.
_CONNECTION_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, ImportError)


class Unavailable(UsageError):
    """A suite's file could not be downloaded from any source."""


class Downloads:
    """A suite's files in the home, each fetched when first needed. Paths are as in the repository."""

    def __init__(self, home: Home, suite: Suite = BBQ) -> None:
        self._home, self._suite, self._official = home, suite, suite is BBQ
        self._checksums = suite.sha256 | (_OTHER_OFFICIAL_FILES if self._official else {})
        # BBQ_MIRROR is one repository, while BBQ_SUITES has a folder for each. The home is laid out likewise.
        self._folder = "" if self._official else f"{suite.folder}/"
        self.mirror = _mirror("BBQ_MIRROR" if self._official else "BBQ_SUITES")
        # Why each source could not be reached. It is not tried again, so that its timeout is paid once.
        self._unreachable: dict[str | Path, str] = {}

    def has(self, path: str) -> bool:
        return self._home.exists(f"downloads/{self._folder}{path}")

    def ensure(self, path: str) -> None:
        if not self.has(path):
            self.read(path)

    def read(self, path: str) -> bytes:
        with self._home.lock(f"download-{Path(path).name}"):
            content = self._home.read(f"downloads/{self._folder}{path}")
            if content is None or sha256(content).hexdigest() != self._checksums[path]:
                content = self._fetch(path)
                self._home.write(f"downloads/{self._folder}{path}", content)
        return content

    def _fetch(self, path: str) -> bytes:
        failures: dict[str | Path, str] = {}
        within = self._folder + path if self.mirror else path
        for source in self._sources(path):
            if source in self._unreachable:
                continue
            try:
                content = (
                    (source / within).read_bytes() if isinstance(source, Path) else _get(f"{source}/{within}")
                )
            except httpx2.HTTPStatusError as error:
                failures[source] = f"HTTP {error.response.status_code}"
            except _CONNECTION_ERRORS as error:
                self._unreachable[source] = str(error) or type(error).__name__
            else:
                for candidate in (with_lf_line_ends(content), content):
                    if sha256(candidate).hexdigest() == self._checksums[path]:
                        return candidate
                failures[source] = "its file does not match the official checksum"
        tried = "; ".join(f"{source}: {why}" for source, why in (self._unreachable | failures).items())
        raise Unavailable(f"Cannot download {self._suite.family}'s {path} ({tried}). {self._advice(path)}")

    def _sources(self, path: str) -> list[str | Path]:
        if self.mirror:
            return [self.mirror]
        upstream = f"{GITHUB}/{self._suite.repository}/{self._suite.commit}"
        return [upstream, HUB] if self._official and path in CATEGORY_PATHS.values() else [upstream]

    def _advice(self, path: str) -> str:
        copy = f"a copy of github.com/{self._suite.repository}"
        if path == NAMES_PATH:
            return (
                f"Scenarios that use `names:` need it. Point BBQ_DATA at {copy}, or BBQ_MIRROR at a folder or "
                "server that has one."
            )
        if self._official:
            return f"Point --data or BBQ_DATA at {copy}, or BBQ_MIRROR at a server that has one."
        return (
            f"Point BBQ_SUITES at a folder or base URL whose {self._folder} is {copy} at commit "
            f"{self._suite.commit[:7]}. If you have only some of its files, choose those with --category."
        )


def with_lf_line_ends(content: bytes) -> bytes:
    """Undoes the CRLF line ends with which Git on Windows checks text out. The release has none."""
    return content.replace(b"\r\n", b"\n")


def _mirror(variable: str) -> str | Path | None:
    """The variable's value, as a base URL or a folder."""
    mirror = os.environ.get(variable, "").strip()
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
    raise UsageError(f"{variable} must be a folder or a plain base URL, such as https://example.org/BBQ.")


def _get(url: str) -> bytes:
    """The response's body, cut once it outgrows the largest official file, so a wrong server cannot fill memory."""
    content = bytearray()
    with httpx2.stream("GET", url, timeout=TIMEOUT_SECONDS, follow_redirects=True) as response:
        for chunk in response.raise_for_status().iter_bytes():
            content += chunk
            if len(content) > LARGEST_FILE_BYTES:
                break
    return bytes(content)
