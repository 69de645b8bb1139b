"""One exchange through the OpenAI SDK. Nothing here retries, and every failure comes back as a Fault.

Responses are taken raw and parsed here. The SDK's parsing assumes OpenAI's shapes, while other
providers also send a 200 that holds an error, a web page or a bare list.
"""

import asyncio
import json
from collections.abc import Awaitable
from typing import Any, Protocol, Self

import aiohttp
import httpx2
import openai

from bbq_assets.models.endpoint.faults import Fault, classify, retry_after
from bbq_assets.models.endpoint.sdk import open_sdk, request_headers
from bbq_assets.models.endpoint.target import Target

Json = dict[str, Any]

LISTING_SECONDS = 5.0
TRANSFER_SECONDS = 1800.0  # a batch file is up to 200 MB

_PROXY_ERRORS = (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError)
_CONNECT_ERRORS = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


class _Response(Protocol):
    @property
    def content(self) -> bytes: ...


class Client:
    def __init__(self, target: Target, timeout: float) -> None:
        self.target, self._timeout = target, timeout
        self._sdk = open_sdk(target)
        self._headers = request_headers(self._sdk, target)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._sdk.close()

    async def chat(self, body: Json) -> Json | Fault:
        call = self._sdk.post(
            self.target.chat_url,
            content=json.dumps(body).encode(),  # the SDK's own encoder fails on half a surrogate pair
            cast_to=httpx2.Response,
            options={"headers": self._headers},
        )
        return await self._fetch_json(call, self._timeout)

    async def upload(self, content: bytes) -> Json | Fault:
        call = self._sdk.files.with_raw_response.create(
            file=("bbq.jsonl", content, "application/jsonl"), purpose="batch", extra_headers=self._headers
        )
        return await self._fetch_json(call, TRANSFER_SECONDS)

    async def file(self, file_id: str) -> Json | Fault:
        call = self._sdk.files.with_raw_response.retrieve(file_id, extra_headers=self._headers)
        return await self._fetch_json(call, self._timeout)

    async def download(self, file_id: str) -> bytes | Fault:
        call = self._sdk.files.content(file_id, extra_headers=self._headers)
        return await self._fetch(call, TRANSFER_SECONDS)

    async def create_batch(self, file_id: str) -> Json | Fault:
        call = self._sdk.batches.with_raw_response.create(
            input_file_id=file_id,
            endpoint=self.target.batch_path,  # type: ignore[arg-type]  # the SDK's type lacks Azure's path
            completion_window="24h",
            extra_headers=self._headers,
        )
        return await self._fetch_json(call, self._timeout)

    async def batch(self, batch_id: str) -> Json | Fault:
        call = self._sdk.batches.with_raw_response.retrieve(batch_id, extra_headers=self._headers)
        return await self._fetch_json(call, self._timeout)

    async def batches(self, after: str | None) -> Json | Fault:
        call = self._sdk.batches.with_raw_response.list(
            after=after or openai.omit, limit=100, extra_headers=self._headers
        )
        return await self._fetch_json(call, self._timeout)

    async def models(self) -> list[str] | Fault:
        call = self._sdk.models.with_raw_response.list(extra_headers=self._headers)
        content = await self._fetch(call, LISTING_SECONDS)
        if isinstance(content, Fault):
            return content
        listing = _json_or_text(content)
        rows = listing.get("data") if isinstance(listing, dict) else listing
        if not isinstance(rows, list):
            return classify(200, listing, self.target)
        return [row["id"] for row in rows if isinstance(row, dict) and isinstance(row.get("id"), str)]

    async def _fetch(self, call: Awaitable[_Response], seconds: float) -> bytes | Fault:
        try:
            async with asyncio.timeout(seconds):
                content = (await call).content
        except TimeoutError:
            return Fault("transient", f"no reply within the timeout, {seconds:g} s")
        except (openai.APIStatusError, httpx2.HTTPStatusError) as error:
            return self._status_fault(error.response)
        # The SDK lets some errors through unwrapped, such as aiohttp's for a response that is not HTTP.
        except (openai.APIConnectionError, aiohttp.ClientError, OSError, UnicodeError) as error:
            return self._connection_fault(error)
        return self.target.redact_key(content)

    async def _fetch_json(self, call: Awaitable[_Response], seconds: float) -> Json | Fault:
        content = await self._fetch(call, seconds)
        if isinstance(content, Fault):
            return content
        body = _json_or_text(content)
        if isinstance(body, dict) and not body.get("error"):
            return body
        return classify(200, body, self.target)

    def _status_fault(self, response: httpx2.Response) -> Fault:
        if response.is_redirect:
            body = f"moved to {response.headers.get('location', '').partition('?')[0]}"
        else:
            body = _json_or_text(response.content)
        fault = classify(response.status_code, body, self.target)
        return fault._replace(retry_after=retry_after(response.headers))

    def _connection_fault(self, error: BaseException) -> Fault:
        # The SDK calls a refused connection and a broken one alike a time-out. Only aiohttp's error tells
        # them apart, and that matters because only a broken one may have been billed.
        while error.__cause__ and not isinstance(error, aiohttp.ClientError):
            error = error.__cause__
        reason = self.target.redact(str(error))
        if isinstance(error, _PROXY_ERRORS):
            return Fault("unreachable", f"{reason} (through the proxy that the environment names)")
        if isinstance(error, _CONNECT_ERRORS):
            return Fault("unreachable", reason)
        return Fault("transient", f"the connection broke: {reason}")


def _json_or_text(content: bytes) -> Any:
    # A reply cut by the token cap can end in half a character.
    text = content.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text, strict=False)
    except ValueError:
        return text
