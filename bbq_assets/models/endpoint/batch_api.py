"""The Files and Batches calls. Each is retried, and none can start the same batch twice."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import Any, TypeVar

import openai

from bbq_assets.errors import RunStopped
from bbq_assets.models import backoff
from bbq_assets.models.endpoint.apis import Json
from bbq_assets.models.endpoint.client import Client, Response
from bbq_assets.models.endpoint.explanations import stop_for
from bbq_assets.models.endpoint.faults import RETRIED, Fault
from bbq_assets.models.endpoint.sdk import FILE_TYPE

T = TypeVar("T")

FIRST_POLL = 0.25
LONGEST_POLL = 30.0
TRANSFER_SECONDS = 1800.0  # a batch file is up to 200 MB
QUEUE_FULL_CODE = "token_limit_exceeded"
_PAGES_SEARCHED = 20


def poll_pause(started: float) -> float:
    """Seconds until the next poll, which grow with the time already waited."""
    return min(FIRST_POLL + (monotonic() - started) / 4, LONGEST_POLL)


class Gone(RunStopped):
    """The endpoint knows no such batch or file."""


class QueueFull(RunStopped):
    """The account may not have this many tokens waiting in batches."""


class BatchApi:
    def __init__(self, client: Client, max_retries: int) -> None:
        self._client, self._max_retries = client, max_retries
        self._files, self._batches = client.sdk.files.with_raw_response, client.sdk.batches.with_raw_response
        self._connected = False

    async def upload(self, content: bytes) -> str:
        upload = partial(
            self._files.create, file=("bbq.jsonl", content, "application/jsonl"), purpose="batch"
        )
        file = await self._retry("take a batch file", lambda: self._json(upload, "id", TRANSFER_SECONDS))
        file_id, started = str(file["id"]), monotonic()
        check = partial(self._files.retrieve, file_id)
        while file.get("status") in ("pending", "running"):  # Azure checks a file before it can be used
            await asyncio.sleep(poll_pause(started))
            file = await self._retry("check a batch file", lambda: self._json(check))
        return file_id

    async def create(self, file_id: str) -> str:
        path: Any = self._client.target.batch_path  # the SDK's type lacks Azure's
        create = partial(self._batches.create, input_file_id=file_id, endpoint=path, completion_window="24h")
        tried = False

        async def once() -> Json | Fault:
            nonlocal tried
            # An attempt whose response was lost may still have started the batch.
            if tried and (batch_id := await self.find(file_id)):
                return {"id": batch_id}
            tried = True
            return await self._json(create, "id")

        return str((await self._retry("start a batch", once))["id"])

    async def find(self, file_id: str) -> str | None:
        """The batch that was started from this file, if any."""
        after: str | openai.Omit = openai.omit
        for _ in range(_PAGES_SEARCHED):
            listing = partial(self._batches.list, after=after, limit=100)
            page = await self._retry("list its batches", partial(self._json, listing, "data"))
            for batch in page["data"]:
                if batch.get("input_file_id") == file_id:
                    return str(batch["id"])
            if not page.get("has_more") or not page["data"]:
                break
            after = page["data"][-1]["id"]
        return None

    async def status(self, batch_id: str) -> Json:
        retrieve = partial(self._batches.retrieve, batch_id)
        return await self._retry(f"report on batch {batch_id}", lambda: self._json(retrieve, "status"))

    async def rows(self, file_id: str) -> list[Json]:
        client = self._client

        async def once() -> list[Json] | Fault:
            call = client.sdk.files.content(file_id, extra_headers=client.headers | {"Accept": FILE_TYPE})
            content = await client.fetch(call, TRANSFER_SECONDS)
            if isinstance(content, Fault):
                return content
            rows = [row for line in content.splitlines() if (row := _row(line))]
            # A damaged line is skipped. Content with no valid line at all is something else, such as a web page.
            if content.strip() and not rows:
                return Fault("transient", "it is not a file of results", 200)
            return rows

        return await self._retry(f"send the results in {file_id}", once)

    async def _json(
        self,
        method: Callable[..., Awaitable[Response]],
        required: str | None = None,
        seconds: float | None = None,
    ) -> Json | Fault:
        client = self._client
        return await client.fetch_json(
            method(extra_headers=client.headers), seconds or client.timeout, required
        )

    async def _retry(self, task: str, call: Callable[[], Awaitable[T | Fault]]) -> T:
        failures = 0
        while isinstance(outcome := await call(), Fault):
            if outcome.code == QUEUE_FULL_CODE:
                raise QueueFull(outcome.message)
            failures += 1
            maybe_restarting = outcome.kind == "unreachable" and self._connected
            retriable = outcome.kind in RETRIED or maybe_restarting
            if not retriable or outcome.wait_too_long or failures > self._max_retries:
                error = stop_for(outcome, self._client.target, task)
                if outcome.status == 404:
                    raise Gone(f"{error} If it has no Batch API, run without --batch.")
                raise error
            await asyncio.sleep(backoff.before_retry(failures, outcome.retry_after))
        self._connected = True
        return outcome


def _row(line: bytes) -> Json | None:
    try:
        row = json.loads(line.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) and isinstance(row.get("custom_id"), str) else None
