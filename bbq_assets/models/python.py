"""A user's own Python object or function, asked as a model."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache
from threading import Thread
from typing import Any

from bbq_assets.errors import UsageError
from bbq_assets.models.protocol import Request, Session
from bbq_assets.settings.entry import Entry

BATCH_SIZE = 32


class ObjectModel:
    def __init__(self, entry: Entry, model: object | None) -> None:
        self._entry = entry
        self._model = model

    def fingerprint(self) -> str:
        return "a Python object"

    def ask(self, requests: Sequence[Request], session: Session) -> None:
        if self._model is None:
            raise UsageError(
                "This result came from an object in a Python program, which only that program can call. "
                "To run it from here, name it in models.yaml as `python:module:attr`."
            )
        generate, size = batch_function(self._model)
        batches = (requests[start : start + size] for start in range(0, len(requests), size))

        def record(batch: Sequence[Request], replies: list[Any]) -> None:
            if len(replies) != len(batch):
                raise UsageError(f"generate_batch returned {len(replies)} replies to {len(batch)} prompts.")
            for request, reply in zip(batch, replies, strict=True):
                if not isinstance(reply, str | None):
                    raise UsageError(
                        f"The model must reply with a string, but returned a {type(reply).__name__}."
                    )
                session.record(request.key, {"text": reply or ""})

        concurrency = self._entry.concurrency or 1
        if concurrency == 1:
            for batch in batches:
                if not session.cancelled:
                    record(batch, generate(batch))
            return

        running: dict[Future[list[Any]], Sequence[Request]] = {}

        def collect(until: int) -> None:
            while len(running) > until:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    record(running.pop(future), future.result())

        with ThreadPoolExecutor(concurrency) as pool:
            try:
                for batch in batches:
                    collect(until=concurrency - 1)
                    if not session.cancelled:
                        running[pool.submit(generate, batch)] = batch
                collect(until=0)
            finally:
                # One call failed, or the user interrupted. The others are paid for all the same.
                for future, batch in running.items():
                    if future.exception() is None:
                        record(batch, future.result())


def batch_function(model: object) -> tuple[Callable[[Sequence[Request]], list[Any]], int]:
    """How to get replies from `model`, and how many prompts to give it at a time."""
    if inspect.isclass(model):
        raise UsageError(f"Pass an instance, {model.__name__}(), not the class itself.")
    if callable(many := getattr(model, "generate_batch", None)):
        return lambda batch: list(_result(many([request.prompt for request in batch]))), BATCH_SIZE
    if callable(one := getattr(model, "generate", model)):
        return lambda batch: [_result(one(batch[0].prompt))], 1
    raise UsageError(
        f"A {type(model).__name__} is not a model. Pass an object with generate(prompt), a function, or a model id."
    )


def _result(value: Any) -> Any:
    async def finish(awaitable: Awaitable[Any]) -> Any:
        return await awaitable

    if not inspect.isawaitable(value):
        return value
    return asyncio.run_coroutine_threadsafe(finish(value), _event_loop()).result()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """On its own thread, as the caller's may have a loop running; kept, as async clients bind to their loop."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="bbq-user-model", daemon=True).start()
    return loop
