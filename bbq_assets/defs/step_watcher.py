"""A running step's link to the outside: progress goes out, and a request to stop comes in."""

from time import monotonic

import dagster as dg

from bbq_assets.defs import ui_process
from bbq_assets.defs.cluster.retries import WORKER
from bbq_assets.defs.internals import run_of
from bbq_assets.defs.liveness import ENDING
from bbq_assets.errors import RunStopped
from bbq_assets.store import entries
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Plan
from bbq_assets.watcher import Watcher

_LOG_SECONDS = 10.0
_POLL_SECONDS = 1.0


class StepWatcher(Watcher):
    """Passes notices and progress on to Dagster's log and to the caller's own watcher."""

    def __init__(self, context: dg.AssetExecutionContext, home: Home, plan: Plan, callers: Watcher) -> None:
        self._context, self._home, self._plan, self._callers = context, home, plan, callers
        self._said: set[str] = set()
        self._started = self._logged = self._polled = monotonic()
        self._cancelled = False
        self._cause: RunStopped | None = None

    @property
    def cancelled(self) -> bool:
        # A signal reaches only runs that the UI launched on this machine; the status reaches them all.
        if not self._cancelled and monotonic() - self._polled > _POLL_SECONDS:
            try:
                self._home.check_locks()
                self._require_entry()
                run = self._context.instance.get_run_by_id(run_of(self._context).run_id)
                self._cancelled = run is None or run.status in ENDING or ui_process.has_gone()
            except RunStopped as cause:
                # Stopping as if terminated keeps the replies that are in flight.
                self._cancelled, self._cause = True, cause
            self._polled = monotonic()
        return self._cancelled or WORKER.is_stopping()

    def stop_if_cancelled(self) -> None:
        if self.cancelled and self._cause:
            raise self._cause
        super().stop_if_cancelled()

    def _require_entry(self) -> None:
        removed = entries.removed(self._home).get(self._plan.key)
        if removed and removed > self._plan.requested:
            raise RunStopped(
                f"The entry of {self._plan.name} was removed, so its run stopped. The replies so far are kept."
            )

    def notice(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._context.log.warning(text)
            self._callers.notice(text)

    def progress(self, done: int, total: int) -> None:
        self._callers.progress(done, total)
        if done == 0:
            self._started = monotonic()
            self._context.log.info(f"Asking for {total:,} replies.")
        elif (moment := monotonic()) - self._logged > _LOG_SECONDS:
            self._logged, rate = moment, done / (moment - self._started)
            self._context.log.info(
                f"{done:,} of {total:,} replies, {rate:,.1f} a second, about {(total - done) / rate:,.0f} s left."
            )
