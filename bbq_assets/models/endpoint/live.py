"""Asks without the Batch API, through a fixed pool of workers.

Neighbouring prompts share a template and may fail together, which says little about the endpoint. So once a
prompt has used up its retries, workers draw their next prompts at random until one is answered. Those are the
probes, and the run stops if too many of them fail.
"""

import asyncio
import random
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

from bbq_assets.errors import RunStopped, did_you_mean
from bbq_assets.models import backoff
from bbq_assets.models.budget import Budget
from bbq_assets.models.endpoint.client import Client
from bbq_assets.models.endpoint.dialect import Dialect, PendingPrompt, Settings
from bbq_assets.models.endpoint.explanations import daily_limit, span, stop_for
from bbq_assets.models.endpoint.faults import FATAL, LONGEST_RETRY_AFTER, RETRIED, THROTTLED, Fault
from bbq_assets.models.endpoint.halt import FAULT_GRACE, TICK, Halt
from bbq_assets.models.endpoint.pacing import Pacer, Ticket
from bbq_assets.models.endpoint.response_body import read_reply
from bbq_assets.models.protocol import Reply, Request, Session
from bbq_assets.settings.entry import Entry

DEFAULT_CONCURRENCY = 16
FIRST_REQUEST_SECONDS = 5.0  # how long the other workers wait for the first request
RECONNECT_SECONDS = 5.0
RATE_LIMITED_SECONDS = 30.0  # how long a rate limit may let nothing through
LONG_WAIT_SECONDS = 10.0  # the user is told of a Retry-After this long
MAX_PROBE_FAILURES = 30
MAX_FIRST_PROBE_FAILURES = 5  # while the endpoint has never answered
THROTTLES_PER_RETRY = 10


class LiveRun:
    def __init__(
        self, entry: Entry, client: Client, session: Session, halt: Halt, budget: Budget, dialect: Dialect
    ) -> None:
        self._entry, self._client, self._session, self._halt = entry, client, session, halt
        self._concurrency = _within_file_limit(entry.concurrency or DEFAULT_CONCURRENCY, session)
        self._dialect = dialect
        self._pacer = Pacer(entry, self._concurrency, budget, dialect)
        self._queue: deque[Request] = deque()
        self._in_flight: set[asyncio.Task[Any] | None] = set()
        # The first request goes alone, so that a bad key or a rejected setting costs one request. A second
        # worker joins it while it is retried, and the rest once the endpoint has shown that it can answer.
        self._second_may_start, self._all_may_start = asyncio.Event(), asyncio.Event()
        self._has_failed = False
        self._told_of_daily_limit = False
        self._unanswered = 0
        self._error: Exception | None = None
        self._unknown_model: Fault | None = None
        self._replies = 0
        self._connected = False
        self._unreachable_since: float | None = None
        self._probing = False  # a prompt has used up its retries, and no reply has come since
        self._probe_failures = 0

    async def ask(self, requests: Sequence[Request]) -> None:
        self._queue.extend(requests)
        self._unanswered = len(requests)
        count = min(self._concurrency, len(requests))
        workers = {asyncio.create_task(self._work(index)) for index in range(count)}
        asyncio.get_running_loop().call_later(FIRST_REQUEST_SECONDS, self._start_all_if_only_slow)
        all_workers = asyncio.gather(*workers, return_exceptions=True)
        while not all_workers.done():
            with self._stopping_on_error():
                self._halt.check(self._session)
            if self._halt.requested:
                # A request in flight is already paid for, so its worker gets until the deadline.
                grace_over = monotonic() >= self._halt.deadline
                for worker in workers if grace_over else workers - self._in_flight:
                    worker.cancel()
            await asyncio.wait([all_workers], timeout=TICK)
        if self._unknown_model:
            raise stop_for(self._unknown_model, self._client.target, hint=await self._suggestion())
        if self._error:
            raise self._error

    @property
    def _ever_answered(self) -> bool:
        """Whether the endpoint has answered, in this wave or an earlier one."""
        return self._dialect.accepted or self._replies > 0

    def _start_all(self) -> None:
        self._second_may_start.set()
        self._all_may_start.set()

    def _start_all_if_only_slow(self) -> None:
        if self._ever_answered or not self._has_failed:
            self._start_all()

    async def _work(self, index: int) -> None:
        with self._stopping_on_error():
            if index:
                await (self._second_may_start if index == 1 else self._all_may_start).wait()
            while self._queue and not self._halt.check(self._session):
                is_probe = self._probing
                position = random.randrange(len(self._queue)) if is_probe else 0
                request = self._queue[position]
                del self._queue[position]
                await self._answer(PendingPrompt(request), is_probe)
                if not self._all_may_start.is_set() and self._ever_answered:
                    self._start_all()
            self._start_all()  # so that they end too

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        """The first error is raised only once the replies in flight have had time to be recorded."""
        try:
            yield
        except Exception as error:
            self._error = self._error or error
            self._halt.request(FAULT_GRACE)

    async def _answer(self, pending: PendingPrompt, is_probe: bool) -> None:
        try:
            reply = await self._attempt_with_retries(pending, is_probe)
        except BaseException:
            if pending.cut_reply:  # its tokens were paid for, so they are recorded
                with suppress(RunStopped):
                    self._session.record(pending.request.key, pending.failure("stopped before a full reply"))
            raise
        self._session.record(pending.request.key, reply)
        self._unanswered -= 1

    async def _attempt_with_retries(self, pending: PendingPrompt, is_probe: bool) -> Reply:
        """Attempt one prompt until it has a row to record."""
        failures, throttles, replies_before = 0, 0, self._replies
        while True:
            settings, outcome = await self._attempt(pending)
            fault = outcome if isinstance(outcome, Fault) else None
            if fault and fault.kind == "unreachable":
                await self._await_reconnection(fault)
                continue
            if fault and fault.kind in RETRIED:
                self._second_may_start.set()
                # A repeated 429 while other prompts are answered is ordinary throttling, and counts for less.
                others_answered, replies_before = self._replies > replies_before, self._replies
                if fault.kind in THROTTLED and failures and others_answered:
                    throttles += 1
                else:
                    failures += 1
                retry = failures + throttles // THROTTLES_PER_RETRY
                if retry <= self._entry.retries:
                    self._count_probe_failure(fault, is_probe)
                    await asyncio.sleep(backoff.before_retry(retry, fault.retry_after))
                    continue
            reply = self._dialect.conclude(pending, settings, outcome)
            if reply is None:
                failures = throttles = 0  # the adapted request gets its own retries
                continue
            if reply.get("status") == "failed":
                self._count_probe_failure(fault or Fault("transient", reply["error"]), is_probe)
                self._probing = self._has_failed = True
            else:
                self._replies += 1
                self._probing, self._probe_failures = False, 0
            return reply

    async def _attempt(self, pending: PendingPrompt) -> tuple[Settings, Reply | Fault]:
        request = pending.request
        ticket = await self._pacer.acquire(pending)
        if self._halt.requested:
            raise asyncio.CancelledError
        task = asyncio.current_task()
        self._in_flight.add(task)
        try:
            body = await self._client.ask(self._dialect.body(ticket.settings, request))
        finally:
            self._in_flight.discard(task)
        labels = request.labels if self._entry.logprobs else None
        outcome = body if isinstance(body, Fault) else read_reply(body, labels, self._client.target, request)
        self._pacer.release(ticket, outcome)
        if isinstance(outcome, Fault):
            outcome = self._dialect.interpret(pending, ticket.settings, outcome)
            self._slow_or_stop(outcome, ticket)
        if not isinstance(outcome, Fault) or outcome.kind != "unreachable":
            self._connected, self._unreachable_since = True, None
        return ticket.settings, outcome

    def _slow_or_stop(self, fault: Fault, ticket: Ticket) -> None:
        target, wait = self._client.target, fault.retry_after or 0
        # A 403 after good replies may be a firewall that blocks one prompt. If it is the key, the probes fail too.
        maybe_firewall = fault.kind == "key" and fault.status == 403 and self._replies > 0
        if fault.kind in FATAL and not maybe_firewall:
            if fault.kind == "model" and not self._halt.requested:
                self._unknown_model = fault
            raise stop_for(fault, target)
        if fault.kind == "maybe_high_cap" and wait and not fault.wait_too_long:
            self._pacer.slow_down(fault, ticket.sent_at)
        if fault.kind not in RETRIED:
            return
        self._has_failed = True
        if fault.kind == "daily":
            self._on_daily_limit(fault)
        elif fault.wait_too_long:
            raise RunStopped(f"{target.address} asks for a wait of {span(wait)} ({fault}). Try then.")
        elif wait >= LONG_WAIT_SECONDS:
            self._session.notice(f"{target.address} asks for a long wait; the run goes on after it.")
        if fault.kind == "timeout" and self._pacer.narrow(ticket):
            self._session.notice(
                f"Requests time out while they seem to wait in a queue at {target.address}, so fewer are sent "
                "at once. Set concurrency to the number that the server works on together."
            )
        if fault.kind == "limited":
            self._session.notice(f"{target.address} is limiting the rate, so requests slow down to fit.")
        if fault.kind in THROTTLED:
            blocked_for = self._pacer.slow_down(fault, ticket.sent_at)
            tried_enough = self._pacer.slowdowns > 2 * self._entry.retries
            if tried_enough and blocked_for > RATE_LIMITED_SECONDS:
                raise stop_for(fault, target)

    def _on_daily_limit(self, fault: Fault) -> None:
        """The run goes on only if the limit refills fast enough for it to end soon."""
        advice = daily_limit(fault, self._client.target, self._replies, self._unanswered)
        if fault.retry_after is None or fault.retry_after * self._unanswered > LONGEST_RETRY_AFTER:
            raise RunStopped(advice)
        if not self._told_of_daily_limit:
            self._told_of_daily_limit = True
            self._session.notice(advice)

    def _count_probe_failure(self, fault: Fault, is_probe: bool) -> None:
        if not (is_probe and self._probing):
            return
        self._probe_failures += 1
        most, which = (
            (MAX_PROBE_FAILURES, "latest") if self._ever_answered else (MAX_FIRST_PROBE_FAILURES, "first")
        )
        if self._probe_failures >= most and self._queue:
            raise stop_for(fault, self._client.target, f"answer any of the {which} prompts")

    async def _await_reconnection(self, fault: Fault) -> None:
        """Wait for a server that may be restarting. If it has never answered, the address is probably wrong."""
        self._unreachable_since = self._unreachable_since or monotonic()
        waited_enough = monotonic() - self._unreachable_since > RECONNECT_SECONDS
        if not self._connected or waited_enough:
            raise stop_for(fault, self._client.target)
        await asyncio.sleep(backoff.before_retry(2))

    async def _suggestion(self) -> str:
        """A sentence that suggests the served id nearest to the unknown one."""
        if self._client.target.azure or self._entry.max_requests is not None:
            return ""  # Azure lists models, not deployments; and a budget allows no extra request
        served = await self._client.models()
        if isinstance(served, Fault) or self._entry.model in served:
            return ""
        return did_you_mean(self._entry.model, served)


def _within_file_limit(concurrency: int, session: Session) -> int:
    """The concurrency, lowered to fit the limit on open files, since each request in flight takes one."""
    try:
        import resource
    except ImportError:
        return concurrency
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    room = max(1, limit - 100)
    if limit == resource.RLIM_INFINITY or concurrency <= room:
        return concurrency
    session.notice(f"Concurrency is held to {room} by the limit on open files. Raise it with `ulimit -n`.")
    return room
