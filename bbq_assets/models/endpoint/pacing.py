"""When the next request may go: the user's limits, the endpoint's rate limit, and the wait before a retry."""

import asyncio
import random
from time import monotonic

from bbq_assets.models.endpoint.budget import Budget, Tokens
from bbq_assets.models.endpoint.faults import Fault
from bbq_assets.settings.entry import Entry

FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 30.0
LONGEST_RETRY_AFTER = 900.0  # beyond this it is a daily limit, and the user should decide
FIRST_PAUSE = 0.05
_GROWTH_PER_REPLY = 0.1
_WORKERS_PER_LOOP_TURN = 8
_TIMER_SLACK = 0.005  # timers fire late, and without this allowance a high rate is never reached
_SURPLUS_SAMPLES = 20


def backoff(fault: Fault, failures: int) -> float:
    """Seconds to wait before the next attempt. Jitter keeps workers from returning together."""
    if fault.retry_after is not None:
        return fault.retry_after * random.uniform(1.0, 1.1)
    return min(FIRST_BACKOFF * 2.0 ** min(failures - 1, 16), LONGEST_BACKOFF) * random.uniform(0.5, 1.0)


class _Rate:
    """Spreads units evenly, since providers enforce a minute's limit over seconds."""

    def __init__(self, per_minute: float | None) -> None:
        self._seconds_each = 60 / per_minute if per_minute else 0.0
        self.free_at = 0.0

    def take(self, units: float, now: float) -> None:
        self.free_at = max(self.free_at, now - _TIMER_SLACK) + units * self._seconds_each

    def correct(self, units: float) -> None:
        self.free_at += units * self._seconds_each


class Pacer:
    """Limits the requests in flight to a window. A 429 pauses all and halves it; replies grow it again."""

    def __init__(self, entry: Entry, concurrency: int, budget: Budget) -> None:
        self._budget = budget
        self._concurrency = concurrency
        self._window = float(concurrency)
        self._in_flight = 0
        self._stagger = asyncio.Semaphore(_WORKERS_PER_LOOP_TURN)
        self._lock = asyncio.Lock()
        self._released = asyncio.Event()
        self._requests = _Rate(entry.requests_per_minute)
        self._tokens = _Rate(entry.tokens_per_minute)
        self._mean_surplus = 0.0  # moving average of the tokens a request uses beyond its estimated input
        self._measured = 0
        self._paused_until = 0.0
        self._slowed_at = 0.0
        self._limited_since = 0.0
        self.slowdowns = 0  # since the last reply

    async def acquire(self, input_tokens: int, cap: int) -> tuple[Tokens, float]:
        """Wait until a request may go. Returns its hold on the budget, and the tokens counted for the rate."""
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
                worst = self._budget.worst_case(input_tokens, cap)
                if self._in_flight + 1 <= self._window and self._budget.hold(worst):
                    break
                if not self._in_flight:
                    raise self._budget.reached()
                self._released.clear()
                await self._released.wait()
            counted = input_tokens + max(self._mean_surplus, 0.0)
            self._in_flight += 1
            self._requests.take(1, now)
            self._tokens.take(counted, now)
            return worst, counted

    def release(self, input_tokens: int, counted: float, used: Tokens) -> None:
        self._in_flight -= 1
        self._released.set()
        if total := used.input + used.output:
            self._tokens.correct(total - counted)
            self._measured += 1
            self._mean_surplus += (total - input_tokens - self._mean_surplus) / min(
                self._measured, _SURPLUS_SAMPLES
            )

    def speed_up(self) -> None:
        self.slowdowns = 0
        self._window = min(self._window + _GROWTH_PER_REPLY, self._concurrency)

    def slow_down(self, fault: Fault, sent_at: float) -> float:
        """Returns for how many seconds the limit has let nothing through."""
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
            pause = min(FIRST_PAUSE * 2.0 ** min(self.slowdowns, 16), LONGEST_BACKOFF)
        self._paused_until = max(self._paused_until, now + pause)
        return now - self._limited_since
