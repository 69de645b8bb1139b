"""Stopping a run cleanly. The event loop has its own thread, so no signal lands between a reply and its record."""

import math
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from time import monotonic
from typing import TypeVar

from bbq_assets.models.protocol import Session

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run  # it takes about 6% less CPU for each request

T = TypeVar("T")

INTERRUPT_GRACE = 2.0
FAULT_GRACE = 5.0
TICK = 0.05


class Halt:
    """Once requested, nothing more is sent, and what is in flight has until the deadline."""

    def __init__(self) -> None:
        self.requested = False
        self.deadline = math.inf

    def request(self, grace: float) -> None:
        self.requested = True
        self.deadline = min(self.deadline, monotonic() + grace)

    def check(self, session: Session) -> bool:
        """Whether a halt is requested. A cancelled session requests one."""
        if not self.requested and session.cancelled:
            self.request(INTERRUPT_GRACE)
        return self.requested


def run_in_thread(work: Callable[[Halt], Awaitable[T]]) -> T:
    """Run `work` to its end, and halt it on an interrupt. The caller may have a running loop, as a notebook does."""
    halt = Halt()
    outcome: Future[T] = Future()

    async def report() -> None:
        try:
            outcome.set_result(await work(halt))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=lambda: run(report()), name="bbq-endpoint", daemon=True)
    try:
        thread.start()
        # The waits are short because an exception that another thread injects is raised only between them.
        while not outcome.done():
            wait([outcome], TICK)
    except BaseException:
        halt.request(INTERRUPT_GRACE)
        try:
            wait([outcome], INTERRUPT_GRACE + 1)
        finally:  # a second Ctrl-C cuts the grace short
            halt.request(0)
            wait([outcome], 1)
        raise
    return outcome.result()
