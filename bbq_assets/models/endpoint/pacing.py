"""When the next request may go, given the user's limits and the endpoint's rate limit."""

import asyncio
import math
from time import monotonic
from typing import NamedTuple

from bbq_assets.models import backoff
from bbq_assets.models.budget import Budget, Tokens
from bbq_assets.models.endpoint.dialect import Dialect, PendingPrompt, Settings
from bbq_assets.models.endpoint.faults import Fault
from bbq_assets.models.protocol import Reply
from bbq_assets.settings.entry import Entry

FIRST_PAUSE = 0.05
_GROWTH_PER_REPLY = 0.1
_WORKERS_PER_LOOP_TURN = 8
_TIMER_SLACK = 0.005  # timers fire late, and without this allowance a high rate is never reached
_SURPLUS_SAMPLES = 20


class _Rate:
    """Spreads units evenly, since providers enforce a minute's limit over seconds."""

    def __init__(self, per_minute: float | None) -> None:
        self._per_minute = per_minute
        self.free_at = 0.0

    def take(self, units: float, now: float, *, spare: float = 0) -> None:
        """Use up `units`, at the pace of a limit that is lower by `spare`."""
        if self._per_minute:
            limit = max(self._per_minute - spare, self._per_minute / 2)
            self.free_at = max(self.free_at, now - _TIMER_SLACK) + units * 60 / limit

    def add(self, units: float) -> None:
        if self._per_minute:
            self.free_at += units * 60 / self._per_minute


class Ticket(NamedTuple):
    """Permission to send one request."""

    settings: Settings
    size: Tokens
    reserved: Tokens  # in the budget
    counted: float  # against tokens_per_minute
    sent_at: float
    replies_before: int


class Pacer:
    """Limits the requests in flight to a window. A 429 or a queue narrows it, and replies widen it again."""

    def __init__(self, entry: Entry, concurrency: int, budget: Budget, dialect: Dialect) -> None:
        self._budget, self._dialect = budget, dialect
        self._concurrency, self._timeout = concurrency, entry.timeout
        self._window = float(concurrency)
        self._in_flight = 0
        self._stagger = asyncio.Semaphore(_WORKERS_PER_LOOP_TURN)
        self._lock = asyncio.Lock()
        self._released = asyncio.Event()
        self._requests = _Rate(entry.requests_per_minute)
        self._tokens = _Rate(entry.tokens_per_minute)
        self._has_rates = bool(entry.requests_per_minute or entry.tokens_per_minute)
        self._mean_surplus = 0.0  # moving average of the tokens a request uses beyond its estimate
        self._replies = 0
        self._slowest_to_widen = math.inf  # seconds
        self._paused_until = 0.0
        self._slowed_at = 0.0
        self._limited_since = 0.0
        self.slowdowns = 0  # since the last reply

    async def acquire(self, pending: PendingPrompt) -> Ticket:
        """Wait until a request may go. Its settings are fixed only then, since they adapt meanwhile."""
        # Only a few workers pass in each turn of the event loop. Otherwise all that were answered together
        # would build their requests before any is written, and the endpoint would sit idle meanwhile.
        async with self._stagger:
            await asyncio.sleep(0)
        async with self._lock:
            while True:
                now = monotonic()
                wait = max(self._paused_until, self._requests.free_at, self._tokens.free_at) - now
                if wait > 0:
                    await asyncio.sleep(wait)
                    continue
                settings = self._dialect.settings_for(pending)
                size = self._budget.size(pending.request, settings.cap)
                worst = self._budget.worst_case(size)
                if self._in_flight + 1 <= self._window and self._budget.reserve(worst):
                    break
                if not self._in_flight:
                    raise self._budget.reached()
                self._released.clear()
                await self._released.wait()
            # Providers count the whole cap when a request arrives, however little of it is used.
            counted = size.input + size.output + self._mean_surplus
            self._in_flight += 1
            if self._has_rates:
                self._requests.take(1, now)
                # A minute can hold a request at each end, so leave room for one more.
                self._tokens.take(counted, now, spare=counted)
            return Ticket(settings, size, worst, counted, now, self._replies)

    def release(self, ticket: Ticket, outcome: Reply | Fault) -> None:
        self._in_flight -= 1
        self._released.set()
        if isinstance(outcome, Fault):
            self._budget.settle(ticket.reserved, outcome.most_billed(ticket.reserved))
            return
        used, size = self._budget.settle_reply(ticket.reserved, outcome), ticket.size
        self._replies += 1
        self.slowdowns = 0
        if self._has_rates:
            surplus = max(used.input - size.input, 0) + max(used.output - size.output, 0)
            self._tokens.add(size.input + size.output + surplus - ticket.counted)
            self._mean_surplus += (surplus - self._mean_surplus) / min(self._replies, _SURPLUS_SAMPLES)
        if self._window < self._concurrency and monotonic() - ticket.sent_at < self._slowest_to_widen:
            self._window = min(self._window + _GROWTH_PER_REPLY, self._concurrency)

    def narrow(self, timed_out: Ticket) -> bool:
        """Narrow the window if the request seems to have timed out in the server's queue, and return whether it did.

        If a whole window of others was answered meanwhile, it was only slow. Otherwise the window becomes half of
        those that were answered, which the server can work off in half the timeout.
        """
        answered = self._replies - timed_out.replies_before
        if timed_out.sent_at < self._slowed_at or answered + 1 >= int(self._window):
            return False
        self._slowed_at, self._slowest_to_widen = monotonic(), self._timeout / 2
        self._window = max(1.0, answered / 2)
        return True

    def slow_down(self, fault: Fault, sent_at: float) -> float:
        """Pause all workers and halve the window. Returns for how many seconds the limit has let nothing through."""
        now = monotonic()
        if not self.slowdowns:
            self._limited_since = now
        # Requests that were in flight at the last slowdown met the same limit, so they do not halve it again.
        if sent_at >= self._slowed_at:
            self._slowed_at = now
            self._window = max(1.0, self._window / 2)
            self.slowdowns += 1
        pause = fault.retry_after
        if pause is None:
            pause = backoff.doubled(FIRST_PAUSE, self.slowdowns)
        self._paused_until = max(self._paused_until, now + pause)
        return now - self._limited_since
