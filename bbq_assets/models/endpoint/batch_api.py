"""The Files and Batches calls. Each is retried, and none can start the same batch twice."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

from bbq_assets.errors import RunStopped
from bbq_assets.models.endpoint.advice import stop_for
from bbq_assets.models.endpoint.apis import Json
from bbq_assets.models.endpoint.client import Client
from bbq_assets.models.endpoint.faults import RETRIED, Fault
from bbq_assets.models.endpoint.pacing import backoff

T = TypeVar("T")

FIRST_POLL = 0.25
LONGEST_POLL = 30.0
QUEUE_FULL_CODE = "token_limit_exceeded"
_PAGES_SEARCHED = 20


def poll_pause(started: float) -> float:
    """The longer the wait has been, the less often it is worth asking."""
    return min(FIRST_POLL + (monotonic() - started) / 4, LONGEST_POLL)


class Gone(RunStopped):
    """The endpoint knows no such batch or file."""


class QueueFull(RunStopped):
    """The account may not have this many tokens waiting in batches."""


class BatchApi:
    def __init__(self, client: Client, max_retries: int) -> None:
        self._client, self._max_retries = client, max_retries
        self._connected = False

    async def upload(self, content: bytes) -> str:
        file = await self._retry("take a batch file", lambda: _requiring("id", self._client.upload(content)))
        file_id, started = str(file["id"]), monotonic()
        while file.get("status") in ("pending", "running"):  # Azure checks a file before it can be used
            await asyncio.sleep(poll_pause(started))
            file = await self._retry("check a batch file", lambda: self._client.file(file_id))
        return file_id

    async def create(self, file_id: str) -> str:
        tried = False

        async def once() -> Json | Fault:
            nonlocal tried
            # An attempt whose response was lost may have started the batch all the same.
            if tried and (batch_id := await self.find(file_id)):
                return {"id": batch_id}
            tried = True
            return await _requiring("id", self._client.create_batch(file_id))

        return str((await self._retry("start a batch", once))["id"])

    async def find(self, file_id: str) -> str | None:
        """The batch that was started from this file, if any."""
        after = None

        async def next_page() -> Json | Fault:
            return await _requiring("data", self._client.batches(after))

        for _ in range(_PAGES_SEARCHED):
            page = await self._retry("list its batches", next_page)
            for batch in page["data"]:
                if batch.get("input_file_id") == file_id:
                    return str(batch["id"])
            if not page.get("has_more") or not page["data"]:
                break
            after = page["data"][-1]["id"]
        return None

    async def status(self, batch_id: str) -> Json:
        return await self._retry(
            f"report on batch {batch_id}", lambda: _requiring("status", self._client.batch(batch_id))
        )

    async def rows(self, file_id: str) -> list[Json]:
        async def once() -> list[Json] | Fault:
            content = await self._client.download(file_id)
            if isinstance(content, Fault):
                return content
            rows = [row for line in content.splitlines() if (row := _row(line))]
            # A damaged line is skipped. Content with no valid line at all is something else, such as a web page.
            if content.strip() and not rows:
                return Fault("transient", "it is not a file of results", 200)
            return rows

        return await self._retry(f"send the results in {file_id}", once)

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
            await asyncio.sleep(backoff(outcome, failures))
        self._connected = True
        return outcome


async def _requiring(field: str, call: Awaitable[Json | Fault]) -> Json | Fault:
    body = await call
    if isinstance(body, Fault) or body.get(field) is not None:
        return body
    return Fault("transient", f"the response has no {field!r}", 200)


def _row(line: bytes) -> Json | None:
    try:
        row = json.loads(line.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) and isinstance(row.get("custom_id"), str) else None
