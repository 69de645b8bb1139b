"""A user's own Python object or function, asked as a model."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache
from threading import Lock, Thread
from typing import Any, cast

from pydantic import BaseModel, NonNegativeInt, ValidationError

from bbq_assets.errors import UsageError
from bbq_assets.models import backoff
from bbq_assets.models.budget import Budget, Tokens
from bbq_assets.models.protocol import Reply, Request, Session
from bbq_assets.settings.entry import Entry

BATCH_SIZE = 32

Generate = Callable[[list[Any]], list[Any]]


class _Counted(BaseModel, extra="forbid"):
    """What a model returns instead of a string, to report its tokens."""

    text: str | None
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None


class ObjectModel:
    def __init__(self, entry: Entry, model: object | None) -> None:
        self._entry = entry
        self._model = model
        self._budget, self._budget_lock = Budget(entry), Lock()

    def fingerprint(self) -> str:
        return "a Python object"

    def ask(self, requests: Sequence[Request], session: Session) -> None:
        if self._model is None:
            raise UsageError(
                "This result came from an object in a Python program, which only that program can call. "
                "To run it from here, name it in models.yaml as `python:module:attr`."
            )
        function, size = batch_function(self._model)
        batches = (requests[start : start + size] for start in range(0, len(requests), size))

        def record(batch: Sequence[Request], replies: list[Any]) -> None:
            if len(replies) != len(batch):
                raise UsageError(f"generate_batch returned {len(replies)} replies to {len(batch)} prompts.")
            for request, reply in zip(batch, map(_as_reply, replies), strict=True):
                session.record(request.key, reply)
                self._charge(reply, session)

        concurrency = self._entry.concurrency or 1
        if concurrency == 1:
            for batch in batches:
                if not session.cancelled:
                    record(batch, self._with_retries(function, batch, session))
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
                        running[pool.submit(self._with_retries, function, batch, session)] = batch
                collect(until=0)
            finally:
                # One call failed, or the user interrupted. The others are paid for all the same.
                for future, batch in running.items():
                    if future.exception() is None:
                        record(batch, future.result())

    def _with_retries(self, function: Generate, batch: Sequence[Request], session: Session) -> list[Any]:
        failures = 0
        while True:
            with self._budget_lock:
                if not self._budget.reserve(requests=len(batch)):
                    raise self._budget.reached(len(batch))
            try:
                return function([self._prompt(request, session) for request in batch])
            except Exception:
                failures += 1
                if failures > self._entry.retries or session.cancelled:
                    raise
            time.sleep(backoff.before_retry(failures))

    def _prompt(self, request: Request, session: Session) -> object:
        if not self._entry.messages:
            return request.prompt
        # Copies, since a model may well add its reply to the list, or edit a message.
        return [*map(dict, session.preamble), {"role": "user", "content": request.prompt}]

    def _charge(self, reply: Reply, session: Session) -> None:
        used = Tokens(reply.get("input_tokens", 0), reply.get("output_tokens", 0))
        with self._budget_lock:
            self._budget.settle(Tokens(), used)
        if self._entry.max_cost is None:
            return
        if "input_tokens" not in reply and "output_tokens" not in reply:
            session.notice("max_cost cannot limit a model that reports no tokens. Use max_requests.")
        elif self._entry.cost(*used) is None:
            session.notice("max_cost limits nothing without input_price and output_price.")


def _as_reply(returned: object) -> Reply:
    if isinstance(returned, str | None):
        return {"text": returned or ""}
    expected = "The model must reply with a string, or a dict of text, input_tokens and output_tokens"
    if not isinstance(returned, Mapping):
        raise UsageError(f"{expected}, but returned a {type(returned).__name__}.")
    try:
        counted = _Counted.model_validate(dict(returned))
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f"{expected}. For {fault['loc'][0]!r}: {fault['msg'].lower()}.") from None
    return cast(Reply, {"text": "", **counted.model_dump(exclude_none=True)})


def batch_function(model: object) -> tuple[Generate, int]:
    """A function from prompts to `model`'s replies, and how many prompts to give it at a time."""
    if inspect.isclass(model):
        raise UsageError(f"Pass an instance, {model.__name__}(), not the class itself.")
    if callable(many := getattr(model, "generate_batch", None)):
        return lambda prompts: list(_awaited(many(prompts))), BATCH_SIZE
    if callable(one := getattr(model, "generate", model)):
        return lambda prompts: [_awaited(one(prompts[0]))], 1
    raise UsageError(
        f"A {type(model).__name__} is not a model. Pass an object with generate(prompt), a function, or a model id."
    )


def _awaited(value: Any) -> Any:
    async def finish(awaitable: Awaitable[Any]) -> Any:
        return await awaitable

    if not inspect.isawaitable(value):
        return value
    return asyncio.run_coroutine_threadsafe(finish(value), _event_loop()).result()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """It has its own thread, since the caller's may run a loop already. Async clients need it to stay the same."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="bbq-user-model", daemon=True).start()
    return loop
