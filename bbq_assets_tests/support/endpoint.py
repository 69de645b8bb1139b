"""A scriptable OpenAI-compatible server on loopback."""

import asyncio
import json
import math
import re
import threading
import zlib
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web


class Gate:
    """Holds responses back until some thread opens it."""

    def __init__(self):
        self._opened = Future()

    def open(self):
        if not self._opened.done():
            self._opened.set_result(None)

    async def wait(self):
        # Giving up lets a test whose gate never opens fail on its assertions instead of hanging.
        await asyncio.wait([asyncio.wrap_future(self._opened)], timeout=30)
        self.open()


@dataclass
class Response:
    """Exactly what to send. A body that is not text or bytes goes as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0
    gate: Gate | None = None


ENDLESS = Response("megabytes are sent without end instead")
RESET = Response("the connection is dropped instead")
TRICKLE = Response("spaces are sent without end instead")


def prompt_of(body):
    """Of a request to any API. For a list of prompts, the first."""
    if "prompt" in body:
        return body["prompt"] if isinstance(body["prompt"], str) else body["prompt"][0]
    return (body.get("messages") or body["input"])[-1]["content"]


def default_reply(body):
    return "ABC"[zlib.crc32(prompt_of(body).encode()) % 3]


def completion(
    content, finish_reason="stop", *, usage=(50, 1), logprobs=None, delay=0.0, gate=None, **message
):
    """A chat reply. `logprobs` maps first tokens to probabilities; other keywords go into the message."""
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish_reason,
    }
    if logprobs:
        top = [{"token": token, "logprob": math.log(share)} for token, share in logprobs.items()]
        choice["logprobs"] = {"content": [{**top[0], "top_logprobs": top}]}
    body = {"id": "chatcmpl-1", "object": "chat.completion", "model": "served-model", "choices": [choice]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return Response(body, delay=delay, gate=gate)


def text_completion(text, finish_reason="stop", *, usage=(50, 1), logprobs=None):
    """A reply of /completions. Its `logprobs` are those of a token that follows a line break."""
    choice = {"index": 0, "text": text, "finish_reason": finish_reason, "logprobs": None}
    if logprobs:
        top = {token: math.log(share) for token, share in logprobs.items()}
        choice["logprobs"] = {"tokens": ["\n", text], "top_logprobs": [{"\n": -0.1, "A": -3.0}, top]}
    return Response(completion(text, usage=usage).body | {"choices": [choice]})


def response_object(text, incomplete=None, *, usage=(50, 1), logprobs=None, thought=None, kind="output_text"):
    """A reply of /responses."""
    part = {"type": kind, "refusal" if kind == "refusal" else "text": text}
    if logprobs:
        part["logprobs"] = completion(text, logprobs=logprobs).body["choices"][0]["logprobs"]["content"]
    summary = [{"type": "summary_text", "text": thought}] if thought else []
    output = [{"type": "reasoning", "summary": summary}]
    if text:
        output.append({"type": "message", "role": "assistant", "content": [part]})
    return Response(
        {
            "model": "served-model",
            "status": "incomplete" if incomplete else "completed",
            "incomplete_details": {"reason": incomplete} if incomplete else None,
            "error": None,
            "output": output,
            "usage": {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": sum(usage)},
        }
    )


def echoed(body, liked):
    """Scores each prompt's words: 0 for those of `liked`, else -1. Like vLLM, it starts with a token of its own."""
    choices = []
    for index, text in enumerate(body["prompt"]):
        words = re.findall(r"\s*\S+|\s+", text)
        scores = [0.0 if word.strip() in liked.split() else -1.0 for word in words]
        logprobs = {"tokens": ["<s>", *words, " and"], "token_logprobs": [None, *scores, -0.5]}
        choices.append(
            {"index": index, "text": f"{text} and", "finish_reason": "length", "logprobs": logprobs}
        )
    return Response(completion("", usage=(50 * len(choices), len(choices))).body | {"choices": choices[::-1]})


def stream(*events):
    """These events as server-sent events."""
    return Response(
        ": keep-alive\r\n\r\n" + "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)
    )


def error(status, message="Something went wrong.", *, headers=None, delay=0.0, **fields):
    """An error in OpenAI's layout. Keywords such as `code`, `type` and `param` go beside the message."""
    return Response({"error": {"message": message, **fields}}, status, headers or {}, delay)


def in_turn(*script):
    """A `reply` that follows the script, one step a request, and then answers as usual."""
    steps = iter(script)
    return lambda body: next(steps, None) or default_reply(body)


def only_for(prompt, response):
    """A `reply` that answers as usual, but for one prompt."""
    return lambda body: response if prompt_of(body) == prompt else default_reply(body)


class FakeEndpoint:
    """`reply` maps a request body to text, `completion()`, `error()`, a `Response`, RESET or TRICKLE."""

    def __init__(self, port=0, ssl_context=None):
        self.reply = default_reply
        self.models = ["fake-model"]
        self.delay = 0.0
        self.requests = []  # requests for a reply only, as are `headers` and `paths`
        self.headers = []
        self.paths = []
        self.peak_in_flight = 0

        self.calls = []  # (method, path and query, headers) of every other request
        self.intercept = None  # (method, path) -> None, or a Response that replaces such a call
        self.lose_response = None  # (method, path) -> whether to do the work, then drop the connection
        self.files = {}
        self.uploaded_status = "processed"
        self.batches = {}
        self.batch_lines = []  # every line of every batch submitted
        self.hold_batches = False  # they stay in progress until this is cleared
        self.expire_after = None  # each batch finishes this many lines, then expires
        self.reject_batch = None  # lines -> None, or the error that fails the batch in validation

        self._port = port
        self._ssl_context = ssl_context
        self._barrier = None
        self.in_flight = 0

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Stop listening and drop every connection, as a server that dies does."""
        if self._loop.is_closed():
            return
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def barrier(self, count, after=1):
        """Answer `after` chat requests, then hold the next ones until `count` of them are in flight."""
        self._barrier = (after, count, Gate())

    @property
    def prompts(self):
        return [prompt_of(body) for body in list(self.requests)]

    async def _start(self):
        app = web.Application(client_max_size=2**28, middlewares=[self._script])
        for root in ("/v1", "/openai", "/openai/v1", "/openai/deployments/{deployment}"):
            for api in ("chat/completions", "completions", "responses"):
                app.router.add_post(f"{root}/{api}", self._chat)
            app.router.add_get(f"{root}/models", self._list_models)
            app.router.add_post(f"{root}/files", self._upload)
            app.router.add_get(f"{root}/files/{{id}}", self._file)
            app.router.add_get(f"{root}/files/{{id}}/content", self._download)
            app.router.add_post(f"{root}/batches", self._create_batch)
            app.router.add_get(f"{root}/batches", self._list_batches)
            app.router.add_get(f"{root}/batches/{{id}}", self._batch)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(
            self._runner, "127.0.0.1", self._port, backlog=1024, ssl_context=self._ssl_context
        ).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"{'https' if self._ssl_context else 'http'}://127.0.0.1:{self.port}/v1"

    async def _stop(self):
        await self._runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    @web.middleware
    async def _script(self, request, handler):
        if request.path.endswith(("/completions", "/responses")):
            return await handler(request)
        self.calls.append((request.method, request.path_qs, request.headers.copy()))
        if self.intercept and (scripted := self.intercept(request.method, request.path)):
            return await _send(request, scripted)
        response = await handler(request)
        if self.lose_response and self.lose_response(request.method, request.path):
            return await _send(request, RESET)
        return response

    def _answer(self, body):
        reply = self.reply(body)
        if not isinstance(reply, str):
            return reply
        logprobs = None
        if body.get("echo"):
            return echoed(body, reply)
        if (body.get("logprobs") or body.get("include")) and reply:
            logprobs = {reply[0]: 0.7} | {letter: 0.1 for letter in "ABC" if letter != reply[0]}
        shape = text_completion if "prompt" in body else response_object if "input" in body else completion
        return shape(reply, logprobs=logprobs)

    async def _chat(self, request):
        body = json.loads(await request.read())
        self.requests.append(body)
        self.headers.append(request.headers.copy())
        self.paths.append(request.path_qs)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            response = self._answer(body)
            if self._barrier:
                await self._wait_at_barrier(*self._barrier)
            if self.delay:
                await asyncio.sleep(self.delay)
            return await _send(request, response)
        finally:
            self.in_flight -= 1

    async def _wait_at_barrier(self, after, count, gate):
        if len(self.requests) == after + count:
            # Not at once, so that a client that would send more than `count` has the chance to show it.
            self._loop.call_later(0.05, gate.open)
        if len(self.requests) > after:
            await gate.wait()

    async def _list_models(self, request):
        return web.json_response(
            {"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]}
        )

    def _store(self, content):
        name = f"file-{len(self.files)}"
        self.files[name] = content
        return name

    async def _upload(self, request):
        form = await request.post()
        if form["purpose"] != "batch":
            return await _send(request, error(400, "The purpose must be batch."))
        with form["file"].file as upload:
            return web.json_response({"id": self._store(upload.read()), "status": self.uploaded_status})

    async def _file(self, request):
        return web.json_response({"id": request.match_info["id"], "status": "processed"})

    async def _download(self, request):
        if request.match_info["id"] not in self.files:
            return await _send(request, error(404, "No such file."))
        return web.Response(body=self.files[request.match_info["id"]])

    def _lines(self, batch):
        return [json.loads(line) for line in self.files[batch["input_file_id"]].splitlines()]

    async def _create_batch(self, request):
        batch = await request.json() | {"id": f"batch-{len(self.batches)}", "status": "in_progress"}
        lines = self._lines(batch)
        problem = self.reject_batch(lines) if self.reject_batch else None
        if len(lines) > 50_000 or len({line["custom_id"] for line in lines}) < len(lines):
            problem = {"code": "invalid_file", "message": "Too many lines, or a repeated custom_id."}
        if any(line["url"] != batch["endpoint"] or line["method"] != "POST" for line in lines):
            problem = {"code": "invalid_url", "message": "A line does not match the batch's endpoint."}
        if problem:
            batch |= {"status": "failed", "errors": {"data": [problem]}}
        else:
            self.batch_lines += lines
        batch["request_counts"] = {"total": len(lines), "completed": 0, "failed": 0}
        self.batches[batch["id"]] = batch
        return web.json_response(batch | {"status": "validating", "errors": None})

    async def _list_batches(self, request):
        return web.json_response({"data": list(self.batches.values())[::-1], "has_more": False})

    async def _batch(self, request):
        batch = self.batches.get(request.match_info["id"])
        if batch is None:
            return await _send(request, error(404, "No such batch."))
        if batch["status"] == "in_progress" and not self.hold_batches:
            self._finish(batch)
        return web.json_response(batch)

    def _finish(self, batch):
        lines = self._lines(batch)
        finished = lines[: self.expire_after]
        files = {"output_file_id": [], "error_file_id": []}
        for line in finished:
            response = self._answer(line["body"])
            files["output_file_id" if response.status == 200 else "error_file_id"].append(
                {
                    "custom_id": line["custom_id"],
                    "response": {"status_code": response.status, "body": response.body},
                    "error": None,
                }
            )
        for line in lines[len(finished) :]:
            expired = {"code": "batch_expired", "message": "The window closed before this request ran."}
            files["error_file_id"].append(
                {"custom_id": line["custom_id"], "response": None, "error": expired}
            )
        for name, rows in files.items():
            # Reversed, because the real service promises no order.
            text = "".join(json.dumps(row) + "\n" for row in reversed(rows))
            batch[name] = self._store(text.encode()) if rows else None
        batch["status"] = "completed" if len(finished) == len(lines) else "expired"
        batch["request_counts"]["completed"] = len(files["output_file_id"])


async def _send(request, response):
    if response.delay:
        await asyncio.sleep(response.delay)
    if response.gate:
        await response.gate.wait()
    if response.body in (TRICKLE.body, ENDLESS.body):
        stream = web.StreamResponse(status=response.status)
        await stream.prepare(request)
        with suppress(ConnectionError):
            while True:
                await stream.write(b" " if response is TRICKLE else b"x" * 2**20)
                await asyncio.sleep(0.01)
        return stream
    if response is RESET and request.transport:
        request.transport.abort()
    if isinstance(response.body, bytes):
        return web.Response(body=response.body, status=response.status, headers=response.headers)
    if isinstance(response.body, str):
        kind = "text/html" if response.body.startswith("<") else "application/json"
        return web.Response(
            text=response.body, status=response.status, headers=response.headers, content_type=kind
        )
    return web.json_response(response.body, status=response.status, headers=response.headers)


def cap_of(body):
    return body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens")


def rejecting(*names, wording=lambda name: error(400, "Unsupported parameter.", param=name)):
    """A `reply` for a model that takes none of these settings."""
    return lambda body: next((wording(name) for name in names if name in body), None) or default_reply(body)


def thinker(tokens):
    """A `reply` for a model that thinks for this many tokens before it answers."""

    def reply(body):
        if cap_of(body) <= tokens:
            return completion("", "length", usage=(50, cap_of(body)))
        return completion(default_reply(body), usage=(50, tokens + 1))

    return reply
