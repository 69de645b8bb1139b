"""A home on S3. Credentials and the endpoint come from the usual AWS variables and files."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from upath import UPath

from bbq_assets.errors import Outage, UsageError, require_extra
from bbq_assets.store import segments
from bbq_assets.store.files import Appender, Files

_ADVICE = "Check BBQ_HOME, the AWS credentials and, for a store other than Amazon's, AWS_ENDPOINT_URL_S3."


class Bucket(Files):
    """S3 writes an object whole or not at all, so there is no renaming. It cannot append, so logs are segments."""

    always_shared = True

    def __init__(self, location: str) -> None:
        if not re.fullmatch(r"s3://[\w.-]+(/[^?#*\[\]]*)?", location):
            # The message leaves the location out, since it may hold a key.
            raise UsageError("BBQ_HOME must be a folder, or s3://BUCKET/PREFIX with no credentials in it.")
        require_extra("cluster", "A home on S3", "s3fs")
        root = UPath(
            location.rstrip("/"),
            # Other machines write here, so nothing that was listed before can be trusted.
            use_listings_cache=False,
            # One GET for an object. Several would mix two versions of one that is replaced meanwhile.
            max_concurrency=1,
            # botocore and s3fs both retry. At their defaults they take minutes to report a wrong address.
            config_kwargs={"retries": {"mode": "standard", "total_max_attempts": 2}, "connect_timeout": 3},
        )
        root.fs.retries = 2
        super().__init__(root)

    def write(self, path: str, content: bytes) -> None:
        with self.explained("write", path):
            self.root.fs.pipe_file(self._full(path), content)

    @contextmanager
    def opened(self, path: str) -> Iterator[BinaryIO | None]:
        with TemporaryDirectory() as folder:
            self.download(path, copy := Path(folder, "copy"))
            with copy.open("rb") if copy.exists() else nullcontext() as file:
                yield file

    @contextmanager
    def replacing(self, path: str) -> Iterator[Path]:
        with self.explained("write", path), TemporaryDirectory() as folder:
            built = Path(folder, "built")
            yield built
            self.root.fs.put_file(str(built), self._full(path))

    def appending(self, folder: str) -> AbstractContextManager[Appender]:  # type: ignore[override]
        return segments.appending(self, folder)

    @contextmanager
    def explained(self, verb: str, path: str) -> Iterator[None]:
        from aiohttp import ClientError
        from botocore.exceptions import BotoCoreError, ConnectionError, HTTPClientError

        try:
            yield
        except UsageError:
            raise
        except (OSError, BotoCoreError, ClientError, ValueError) as error:
            refused = isinstance(error, PermissionError | FileNotFoundError | BotoCoreError | ValueError)
            unreachable = isinstance(error, ConnectionError | HTTPClientError)
            kind = UsageError if refused and not unreachable else Outage
            reason = re.sub(r"(?<=://)[^/\s]+@", "", str(error) or type(error).__name__).rstrip(".")
            raise kind(f"Cannot {verb} {self.root / path}: {reason}. {_ADVICE}") from None

    def _root_is_missing(self, error: FileNotFoundError) -> bool:
        return "NoSuchBucket" in str(error.__cause__)
