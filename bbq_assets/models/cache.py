"""The one way to ask a model: through its reply log, so that nothing is paid for twice."""

import json
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from pkgutil import resolve_name
from typing import Any, cast

from bbq_assets.errors import BudgetReached, Outage, RunStopped, UsageError
from bbq_assets.items.schema import well_formed
from bbq_assets.models import cache_keys
from bbq_assets.models.budget import Budget
from bbq_assets.models.endpoint.target import public_address, real_address
from bbq_assets.models.protocol import Message, Model, Reply, Request
from bbq_assets.models.tally import Tally
from bbq_assets.names import digest
from bbq_assets.settings.entry import Entry
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Usage
from bbq_assets.store.migrations.replies import MISREAD, equivalent_settings
from bbq_assets.store.reply_log import Append, ReplyLog, has_replies
from bbq_assets.store.spool import Spool
from bbq_assets.watcher import Watcher

_NOT_ASKED: Reply = {"status": "failed", "error": "The run stopped before this was asked."}


@dataclass
class Asked:
    """The outcome of `CachedModel.ask`. Identical requests count once."""

    # By key, one for every request; `failed` where there is none. They are on disk, since they can be long.
    replies: Mapping[str, Reply] = field(default_factory=dict)
    pending: list[Request] = field(default_factory=list)  # the requests that the log had no reply to
    reused: int = 0
    missing: int = 0
    first_failure: str | None = None
    usage: Usage = field(default_factory=Usage)  # of all the replies
    spent: Usage = field(default_factory=Usage)  # on the new ones
    stop: RunStopped | None = None  # why the asking ended early
    oldest_reused: datetime | None = None

    def followed_by(self, later: "Asked") -> "Asked":
        """`later` must be of other requests than these."""
        return Asked(
            ChainMap(self.replies, later.replies) if self.count else later.replies,  # type: ignore[arg-type]
            self.pending + later.pending,
            self.reused + later.reused,
            self.missing + later.missing,
            self.first_failure or later.first_failure,
            self.usage + later.usage,
            self.spent + later.spent,
            later.stop,
            min(filter(None, [self.oldest_reused, later.oldest_reused]), default=None),
        )

    @property
    def count(self) -> int:
        return self.reused + len(self.pending)

    @property
    def failed_without_progress(self) -> bool:
        stopped_by_a_fault = self.stop is not None and not isinstance(self.stop, BudgetReached)
        return stopped_by_a_fault and self.missing == len(self.pending)


class CachedModel:
    """An entry's model and its replies in the home. `given` is the user's object, from the Python API.

    All calls to `ask` on one instance share the entry's budget.
    """

    def __init__(self, home: Home, entry: Entry, given: object = None) -> None:
        self._home, self._entry = home, entry
        self._model = model_for(entry, given)
        self._budget = Budget(entry)
        self.fingerprint = self._model.fingerprint()
        # The fingerprint is stored, so any secret in the address is redacted. The id is a hash, and covers the secret.
        unredacted = self.fingerprint
        if entry.backend.remote:
            unredacted = unredacted.replace(public_address(entry), real_address(entry))
        candidates = (cache_keys.model_id(entry, unredacted, one) for one in equivalent_settings(entry))
        in_use = (one for one in candidates if has_replies(home, one))
        self.id = next(in_use, cache_keys.model_id(entry, unredacted))

    def ask(
        self,
        requests: Iterable[Request],
        preamble: Sequence[Message],
        generation: str,
        watcher: Watcher,
        *,
        dry_run: bool = False,
    ) -> Asked:
        """Send the requests that this generation has no reply to. A dry run only finds which those are."""
        log = ReplyLog(self._home, self.id, generation, self._entry)
        waiting = "Another run is asking this model. Waiting for it, so that nothing is paid for twice."
        with nullcontext() if dry_run else self._lock(log.lock_name, watcher, waiting):
            replies, pending, misread = self._look_up(requests, log)
            session, stop = _Session(preamble, log, watcher, replies), None
            if misread and not dry_run:
                watcher.notice(
                    f"An earlier version may have misread {misread:,} replies, so they are asked again."
                )
            if pending and not dry_run:
                # Taken second, and its holder waits for nothing more, so the two locks cannot deadlock.
                with self._endpoint_lock(watcher):
                    stop = self._send(pending, session, log)
        if not dry_run:
            watcher.stop_if_cancelled()

        every, new = Tally(), Tally()
        for key, reply in replies.scan():
            every.add(reply)
            if key in session.received:
                new.add(reply)
        if every.filtered and not (dry_run or self._entry.retry_filtered):
            watcher.notice("A content filter blocked some prompts. --retry-filtered asks only those again.")
        return Asked(
            replies,
            pending,
            reused=every.count - len(pending),
            missing=every.failed,
            first_failure=every.first_failure,
            usage=every.usage(self._entry, requests=every.count - every.failed),
            spent=new.usage(self._entry, requests=new.count),
            stop=stop,
            oldest_reused=log.oldest_read,
        )

    def _look_up(self, requests: Iterable[Request], log: ReplyLog) -> tuple[Spool[Reply], list[Request], int]:
        """A row for each request, the requests that still need a reply, and how many of those were misread."""
        distinct, replies = {request.key: request for request in requests}, Spool[Reply]()
        for key in distinct:
            replies[key] = _NOT_ASKED
        answered, misread = set(), set()
        for key, reply in log.read(distinct):
            if self._entry.retry_filtered and reply.get("status") == "filtered":
                reply = _NOT_ASKED
            elif self._entry.backend.keyed_by_content:
                # The same weights may have been asked at another path or commit, and are still one model.
                reply |= Reply(served_model=cast(Any, self._model).served_model)
            replies[key] = _storable(reply)
            if not _has_failed(reply):
                answered.add(key)
            elif reply.get("error") == MISREAD:
                misread.add(key)
        if self._entry.temperature == 0 and self._entry.backend.remote and not self._entry.likelihood:
            self._require_zero_temperature(reply for _, reply in replies.scan())
        pending = [request for key, request in distinct.items() if key not in answered]
        return replies, pending, len(misread - answered)

    def _require_zero_temperature(self, replies: Iterable[Reply]) -> None:
        """An unset temperature shares its key with 0, but is dropped if the model rejects it. A chosen 0 never is."""
        sent = {reply["sent"] for reply in replies if "sent" in reply and not _has_failed(reply)}
        if any("temperature" not in json.loads(settings) for settings in sent):
            raise UsageError(
                f"{self._entry.model} rejected temperature 0 when it was last asked, so its stored replies were "
                "made at its own default. Leave the temperature unset to reuse them."
            )

    def _send(self, pending: list[Request], session: "_Session", log: ReplyLog) -> RunStopped | None:
        backend, allowed = self._entry.backend, pending
        # A remote model keeps to the budget by itself, since it must also count retries and earlier batches.
        if backend.cached and not backend.remote:
            allowed = pending[: self._budget.reserve_up_to(len(pending))]
        try:
            with log.writer() if backend.cached else nullcontext() as append:
                session.begin(len(allowed), append)
                self._model.ask(allowed, session)
        except Outage:
            raise
        except RunStopped as stop:
            return stop
        return self._budget.reached() if len(allowed) < len(pending) else None

    def _endpoint_lock(self, watcher: Watcher) -> AbstractContextManager[None]:
        if (endpoint := limited_endpoint(self._entry)) is None:
            return nullcontext()
        limit = self._entry.endpoint_limit
        waiting = f"{endpoint} is at its endpoint_limit of {limit}. Waiting for another run to finish."
        return self._lock(f"endpoint-{digest(endpoint)}", watcher, waiting, holders=limit)

    def _lock(
        self, name: str, watcher: Watcher, waiting: str, holders: int = 1
    ) -> AbstractContextManager[None]:
        def while_waiting() -> None:
            watcher.notice(waiting)
            watcher.stop_if_cancelled()

        return self._home.lock(name, while_waiting, holders=holders)


class _Session:
    """The `protocol.Session` that a model is given."""

    def __init__(
        self, preamble: Sequence[Message], log: ReplyLog, watcher: Watcher, replies: Spool[Reply]
    ) -> None:
        self.preamble = preamble
        self.received: set[str] = set()  # the keys of the new replies
        self._log, self._watcher, self._replies = log, watcher, replies
        self._append: Append | None = None
        self._total = 0

    def begin(self, total: int, append: Append | None) -> None:
        self._total, self._append = total, append
        self._watcher.progress(0, total)

    @property
    def cancelled(self) -> bool:
        return self._watcher.cancelled

    def record(self, key: str, reply: Reply) -> None:
        reply = _storable(reply)
        if self._append:
            self._append(key, reply)
        self._replies[key] = reply
        self.received.add(key)
        self._watcher.progress(min(len(self.received), self._total), self._total)

    def notice(self, text: str) -> None:
        self._watcher.notice(text)

    def load(self, name: str) -> Any:
        return self._log.load(name)

    def save(self, name: str, value: Any) -> None:
        self._log.save(name, value)


def model_for(entry: Entry, given: object = None) -> Model:
    implementation = resolve_name(str(entry.backend.implementation))
    model: Model = implementation(entry, given) if entry.backend.in_memory else implementation(entry)
    return model


def limited_endpoint(entry: Entry) -> str | None:
    """The address that `endpoint_limit` counts by. A batch only waits, so it does not count."""
    live = entry.backend.remote and not entry.batch
    return model_for(entry).fingerprint().partition("?")[0] if live else None


def _has_failed(reply: Reply) -> bool:
    return reply.get("status") == "failed"


def _storable(reply: Reply) -> Reply:
    fields = {name: well_formed(value) if isinstance(value, str) else value for name, value in reply.items()}
    return cast(Reply, fields)
