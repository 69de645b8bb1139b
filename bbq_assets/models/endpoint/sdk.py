"""Set up the OpenAI SDK for one target, so that it sends only what that target may get."""

import logging
from contextlib import aclosing
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import openai

from bbq_assets.errors import UsageError
from bbq_assets.models.endpoint.faults import ERROR_BYTES
from bbq_assets.models.endpoint.target import Target, is_at

CONNECT_SECONDS = 10.0
REPLY_BYTES = 16 * 2**20
FILE_BYTES = 4 * 2**30
OPENROUTER_HOST = "openrouter.ai"
FILE_TYPE = "application/binary"  # a request that accepts this is for a batch's results

# At INFO it logs the URL of every request, and a URL's query may hold a token.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class Unsuccessful(openai.OpenAIError):
    """Raised before the SDK sees an error, since it would read and parse one of any size."""

    def __init__(self, response: httpx2.Response, content: bytes) -> None:
        self.response, self.content = response, content


class TooLarge(openai.OpenAIError):
    """A response passed its size limit, and the rest was not read."""


def open_sdk(target: Target) -> openai.AsyncOpenAI:
    """Every call on the result must pass `request_headers`."""
    options: dict[str, Any] = {
        "base_url": target.root,
        "default_query": target.query,
        "api_key": "placeholder",  # the SDK insists on one; `request_headers` replaces or removes it
        "max_retries": 0,
        # A read timeout restarts with every byte, so the caller times the whole exchange instead.
        "timeout": openai.Timeout(None, connect=CONNECT_SECONDS),
        "http_client": _http_client(target),
    }
    if target.azure:
        return openai.AsyncAzureOpenAI(api_version=target.api_version, **options)
    return openai.AsyncOpenAI(**options)


def request_headers(sdk: openai.AsyncOpenAI, target: Target) -> dict[str, str | openai.Omit]:
    """The headers for every call. They override those that the SDK takes from OpenAI's variables for any address."""
    # These only describe the user's machine, and they add to the CPU that each request takes.
    telemetry = [name for name in sdk.default_headers if name.startswith("X-Stainless-")]
    telemetry += ["X-Stainless-Retry-Count", "X-Stainless-Read-Timeout"]
    # Only with this does OpenRouter name the provider in every API's response.
    metadata = {"x-openrouter-metadata": "enabled"} if is_at(target.root, OPENROUTER_HOST) else {}
    return dict.fromkeys([*telemetry, *target.private_headers], openai.omit) | metadata | target.headers


def _http_client(target: Target) -> httpx2.AsyncClient:
    origin = httpx2.URL(target.root).origin

    async def drop_credentials_elsewhere(request: httpx2.Request) -> None:
        # A download may be redirected to another server. httpx2 itself drops only Authorization.
        if request.method != "POST" and request.url.origin != origin:
            for name in target.private_headers:
                request.headers.pop(name, None)

    try:
        certificates = httpx2.create_ssl_context() if origin.scheme == "https" else True
    except OSError as error:
        raise UsageError(f"Cannot read the certificates: {error}. Check SSL_CERT_FILE.") from None
    client = openai.DefaultAioHttpClient(
        verify=certificates,
        proxy=_proxy_for(target.root),
        trust_env=False,  # the two lines above have read the environment
        # The pacer limits concurrency. To aiohttp 0 means no limit, while None would mean 100.
        limits=httpx2.Limits(max_connections=0),
        event_hooks={"request": [drop_credentials_elsewhere], "response": [_check_response]},
    )
    # The SDK sets the first two again, at a cost to every request, and the third is HTTP's default.
    for name in ("Accept", "User-Agent", "Connection"):
        client.headers.pop(name, None)
    return client


def _proxy_for(url: str) -> str | None:
    """The environment's proxy for this URL. SOCKS is refused, since the SDK would send it plain HTTP with the key."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    if proxy.startswith("socks"):
        raise UsageError(
            f"A SOCKS proxy is not supported. Set {parts.scheme.upper()}_PROXY to an HTTP proxy, "
            f"or add {parts.hostname} to NO_PROXY."
        )
    return proxy if "://" in proxy else f"http://{proxy}"


async def _check_response(response: httpx2.Response) -> None:
    """Lets through only a success of a bounded size, or a redirect that is safe to follow."""
    request = response.request
    # To follow a POST would send the prompts to an address that the user did not choose, or turn it into a GET.
    if response.status_code >= 300 and (request.method == "POST" or not response.has_redirect_location):
        raise Unsuccessful(response, await _first_bytes(response, ERROR_BYTES))
    headers = {name.lower(): value for name, value in response.headers.raw}  # faster than its own look-up
    length = headers.get(b"content-length")
    if length and int(length) <= REPLY_BYTES and b"content-encoding" not in headers:
        return
    limit = FILE_BYTES if request.headers.get("accept") == FILE_TYPE else REPLY_BYTES
    content = await _first_bytes(response, limit + 1)
    if len(content) > limit:
        raise TooLarge(f"the response is over the size limit, {limit // 2**20:,} MiB")
    response.stream = httpx2.ByteStream(content)
    response.headers.pop("content-encoding", None)


async def _first_bytes(response: httpx2.Response, count: int) -> bytes:
    """The first bytes after decompression. A response can be read only once, so this reads through a copy of it."""
    copy = httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)
    content = bytearray()
    async with aclosing(copy.aiter_bytes()) as chunks:
        async for chunk in chunks:
            content += chunk[: count - len(content)]
            if len(content) == count:
                break
    return bytes(content)
