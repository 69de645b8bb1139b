"""Sends requests through the OpenAI SDK. Nothing here retries, and every failure comes back as a Fault.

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

from bbq_assets.models.endpoint.apis import Json
from bbq_assets.models.endpoint.faults import TOO_DEEP, Fault, classify, retry_after
from bbq_assets.models.endpoint.sdk import TooLarge, Unsuccessful, open_sdk, request_headers
from bbq_assets.models.endpoint.streams import is_stream, joined
from bbq_assets.models.endpoint.target import Target

LISTING_SECONDS = 5.0

_LENIENT_JSON = json.JSONDecoder(strict=False)
_PROXY_ERRORS = (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError)
_CONNECT_ERRORS = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


class Response(Protocol):
    @property
    def content(self) -> bytes: ...


class Client:
    def __init__(self, target: Target, timeout: float) -> None:
        self.target, self.timeout = target, timeout
        self.sdk = open_sdk(target)
        self.headers = request_headers(self.sdk, target)
        # For each option that is left out, the SDK copies a default or draws a UUID, on every request.
        self._asking_options = openai.RequestOptions(
            headers=self.headers,
            params={},
            max_retries=self.sdk.max_retries,
            timeout=self.sdk.timeout,
            security={"bearer_auth": True},
            idempotency_key="not sent",
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.sdk.close()

    async def ask(self, body: Json) -> Any:
        """A Fault, or the response for `read_reply`, which redacts what it keeps."""
        call = self.sdk.post(
            self.target.asking_url,
            content=json.dumps(body).encode(),  # the SDK's own encoder fails on half a surrogate pair
            cast_to=httpx2.Response,
            options=self._asking_options,
        )
        content = await self.fetch(call, self.timeout)
        return content if isinstance(content, Fault) else decoded(content)

    async def models(self) -> list[str] | Fault:
        call = self.sdk.models.with_raw_response.list(extra_headers=self.headers)
        content = await self.fetch(call, LISTING_SECONDS)
        if isinstance(content, Fault):
            return content
        listing = self._redacted(content)
        rows = listing.get("data") if isinstance(listing, dict) else listing
        if not isinstance(rows, list):
            return classify(200, listing, self.target)
        return [row["id"] for row in rows if isinstance(row, dict) and isinstance(row.get("id"), str)]

    async def fetch(self, call: Awaitable[Response], seconds: float) -> bytes | Fault:
        """Await a call of the SDK, which must have been given `headers`."""
        try:
            async with asyncio.timeout(seconds):
                return (await call).content
        except TimeoutError:
            return Fault("timeout", f"no reply within the timeout, {seconds:g} s")
        except Unsuccessful as error:
            return self._status_fault(error.response, error.content)
        except TooLarge as error:
            return Fault("transient", str(error), 200)
        # The SDK lets some errors through unwrapped, such as aiohttp's for a response that is not HTTP.
        except (openai.APIConnectionError, aiohttp.ClientError, OSError, UnicodeError) as error:
            return self._connection_fault(error)

    async def fetch_json(
        self, call: Awaitable[Response], seconds: float, required: str | None
    ) -> Json | Fault:
        content = await self.fetch(call, seconds)
        if isinstance(content, Fault):
            return content
        body = self._redacted(content)
        if not isinstance(body, dict) or body.get("error"):
            return classify(200, body, self.target)
        if required and body.get(required) is None:
            return Fault("transient", f"the response has no {required!r}", 200)
        return body

    def _redacted(self, content: bytes) -> Any:
        return decoded(self.target.redact_known(content.decode(errors="replace")).encode())

    def _status_fault(self, response: httpx2.Response, content: bytes) -> Fault:
        if response.is_redirect:
            body = f"moved to {response.headers.get('location', '').partition('?')[0]}"
        else:
            body = decoded(content)
        return classify(response.status_code, body, self.target, retry_after(response.headers))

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


def decoded(content: bytes) -> Any:
    """The JSON in a response, or else its text."""
    # A reply cut by the token cap can end in half a character.
    text = content.decode("utf-8-sig", errors="replace")
    try:
        return _LENIENT_JSON.decode(text)
    except RecursionError:
        return TOO_DEEP
    except ValueError:
        return joined(text) if is_stream(text) else text
