"""Asks through the Batch API, in rounds: submit, wait, collect, and submit again what needs adapting."""

import asyncio
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from time import monotonic

from bbq_assets.errors import BBQError, RunStopped, UsageError
from bbq_assets.models.budget import Budget, Tokens
from bbq_assets.models.endpoint.apis import Json
from bbq_assets.models.endpoint.batch_api import QUEUE_FULL_CODE, BatchApi, Gone, QueueFull, poll_pause
from bbq_assets.models.endpoint.caps import SHORT_CAP
from bbq_assets.models.endpoint.client import Client
from bbq_assets.models.endpoint.dialect import Dialect, PendingPrompt, Settings
from bbq_assets.models.endpoint.explanations import stop_for
from bbq_assets.models.endpoint.faults import FATAL, Fault, classify
from bbq_assets.models.endpoint.halt import TICK, Halt
from bbq_assets.models.endpoint.ledger import Job, Ledger
from bbq_assets.models.endpoint.response_body import read_reply
from bbq_assets.models.protocol import Reply, Request, Session
from bbq_assets.settings.entry import Entry

MAX_LINES = 50_000
MAX_BYTES = 200_000_000
PILOT_LINES = 100
_FINISHED = ("completed", "expired", "cancelled", "failed")


class BatchRun:
    def __init__(self, entry: Entry, client: Client, session: Session, halt: Halt, budget: Budget) -> None:
        self._entry, self._target, self._session, self._halt = entry, client.target, session, halt
        self._api = BatchApi(client, entry.retries)
        self._budget = budget
        self._ledger = Ledger(session)
        self._dialect = Dialect(entry, session, self._ledger.learnt)
        self._pending: dict[str, PendingPrompt] = {}
        self._reserved: dict[str, dict[str, Tokens]] = {}  # by file and key, for the jobs of this run
        self._round_lines = 0
        self._recorded = False
        self._cap_most_need = 0  # a higher cap, if most lines of the latest batch were cut off
        self._queue_limit: int | None = None  # lines a round, once the account's queue has proved small
        self._error: BBQError | None = None

    async def ask(self, requests: Sequence[Request], *, submit: bool = True) -> list[Request]:
        """Returns the requests still without a reply. Without `submit`, it only collects earlier runs' batches."""
        self._pending = {request.key: PendingPrompt(request) for request in requests}
        rounds = asyncio.create_task(self._rounds(submit))
        while not rounds.done():
            # Every step can be resumed from the ledger, so it is safe to cancel at any moment.
            if self._halt.check(self._session):
                rounds.cancel()
            await asyncio.wait([rounds], timeout=TICK)
        if self._ledger.has_open_batches:
            self._session.notice("The batches stay at the endpoint. The same command collects them.")
        if not rounds.cancelled():
            rounds.result()
        return [pending.request for pending in self._pending.values()]

    async def _rounds(self, submit: bool) -> None:
        await self._reattach()
        while True:
            await self._collect_all()
            if self._error:
                raise self._error
            more_to_submit = submit and self._pending
            if not more_to_submit or self._halt.check(self._session):
                return
            await self._submit_round()

    async def _reattach(self) -> None:
        for job in list(self._ledger.jobs):
            job.batch = job.batch or await self._api.find(job.file)
            if job.batch:
                self._session.notice(f"Reattached to batch {job.batch}.")
            else:
                self._close(job)

    def _reserve_round(self) -> dict[str, Tokens]:
        """Reserve the budget for as many pending prompts as it and the account's queue allow, by key."""
        limit = self._queue_limit
        # Under a budget the cap starts low, and a model that thinks would spend it all on cut replies.
        low_default_cap = self._dialect.current.cap == SHORT_CAP and not self._entry.max_tokens
        cap_untried = low_default_cap and (not self._recorded or self._cap_most_need)
        large_run = len(self._pending) > 10 * PILOT_LINES
        if self._entry.max_cost is not None and cap_untried and large_run:
            limit = PILOT_LINES
            self._session.notice("Under max_cost, a small batch goes first to find the token cap needed.")
        reserved: dict[str, Tokens] = {}
        for key, pending in islice(self._pending.items(), limit):
            cap = self._dialect.settings_for(pending).cap
            worst = self._budget.worst_case(self._budget.size(pending.request, cap))
            if not self._budget.reserve(worst):
                break
            reserved[key] = worst
        if not reserved:
            raise self._budget.reached()
        self._round_lines = len(reserved)
        return reserved

    async def _submit_round(self) -> None:
        def file_group(key: str) -> tuple[Settings, str]:
            """A job keeps one set of settings and labels, so all lines of a file must share them."""
            pending = self._pending[key]
            labels = pending.request.labels if self._entry.logprobs else ""
            return self._dialect.settings_for(pending), labels

        reserved = self._reserve_round()
        for (settings, labels), keys in groupby(sorted(reserved, key=file_group), key=file_group):
            for lines in self._files(keys, settings):
                job = Job(await self._api.upload(b"".join(lines.values())), settings, labels)
                self._reserved[job.file] = {key: reserved[key] for key in lines}
                await self._start(job)

    def _files(self, keys: Iterable[str], settings: Settings) -> Iterator[dict[str, bytes]]:
        lines: dict[str, bytes] = {}
        size = 0
        for key in keys:
            body = self._dialect.body(settings, self._pending[key].request)
            request = {"custom_id": key, "method": "POST", "url": self._target.batch_path, "body": body}
            line = json.dumps(request, separators=(",", ":")).encode() + b"\n"
            file_full = len(lines) == MAX_LINES or size + len(line) > MAX_BYTES
            if lines and file_full:
                yield lines
                lines, size = {}, 0
            lines[key] = line
            size += len(line)
        yield lines

    async def _start(self, job: Job) -> None:
        self._ledger.jobs.append(job)
        self._ledger.save()
        try:
            job.batch = await self._api.create(job.file)
        except QueueFull as error:
            self._on_rejected_batch(job, {"code": QUEUE_FULL_CODE, "message": str(error)})
            return
        self._ledger.save()
        self._session.notice(
            f"Submitted batch {job.batch} with {len(self._reserved[job.file]):,} requests. "
            "It can take 24 hours; you may stop this command, and the same one reattaches."
        )

    async def _collect_all(self) -> None:
        started, waiting = monotonic(), list(self._ledger.jobs)
        while waiting := [job for job in waiting if not await self._poll(job)]:
            await asyncio.sleep(poll_pause(started))

    async def _poll(self, job: Job) -> bool:
        """Whether this run has finished with the job."""
        try:
            batch = await self._api.status(str(job.batch))
            if batch["status"] in _FINISHED:
                await self._collect(job, batch)
                return True
        except Gone:
            self._on_missing_batch(job)
            return True
        counts = batch.get("request_counts") or {}
        if counts.get("total") and (tenths := 10 * (counts.get("completed") or 0) // counts["total"]):
            self._session.notice(f"Batch {job.batch} is {tenths}0% done.")
        return False

    async def _collect(self, job: Job, batch: Json) -> None:
        if batch["status"] == "failed" and not batch.get("output_file_id"):
            problems = (batch.get("errors") or {}).get("data") or [{"message": "no reason was given"}]
            self._on_rejected_batch(job, problems[0])
            return
        seen = set()
        for file in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
            for row in await self._api.rows(file):
                if row["custom_id"] not in seen:
                    seen.add(row["custom_id"])
                    self._record_line(job, row["custom_id"], self._outcome(job, row))
        for key in self._reserved.get(job.file, {}).keys() - seen:
            self._record_line(job, key, Fault("transient", f"the batch ended ({batch['status']}) without it"))
        wanted = [one.search.cap for key in seen if (one := self._pending.get(key)) and one.cut_reply]
        self._cap_most_need = min(wanted) if 2 * len(wanted) > len(seen) else 0
        if batch["status"] != "completed":
            self._session.notice(f"Batch {job.batch} ended as {batch['status']}. What it finished is kept.")
        self._close(job)

    def _outcome(self, job: Job, row: Json) -> Reply | Fault:
        response = row.get("response") or {}
        status, body = response.get("status_code"), response.get("body")
        if row.get("error") and not body:  # it expired, or was never run
            return classify(status or 400, row, self._target)._replace(status=status)
        if status in (200, None):
            return read_reply(body, job.labels, self._target)
        return classify(status, body, self._target)

    def _record_line(self, job: Job, key: str, outcome: Reply | Fault) -> None:
        reserved = self._reserved.get(job.file, {}).get(key)
        if reserved and isinstance(outcome, Fault):
            self._budget.settle(reserved, outcome.most_billed(reserved))
        elif reserved and not isinstance(outcome, Fault):
            self._budget.settle_reply(reserved, outcome)
        # An earlier run may have asked for more than this one does. Those replies are paid for too.
        pending = self._pending.get(key) or PendingPrompt(Request(key, "", job.labels))
        if isinstance(outcome, Fault):
            outcome = self._dialect.interpret(pending, job.settings, outcome)
            if outcome.kind in FATAL:
                self._error = self._error or stop_for(outcome, self._target)
        try:
            reply = self._dialect.conclude(pending, job.settings, outcome)
        except UsageError as error:
            self._error = self._error or error
            return
        from_earlier_run = reserved is None
        if reply is None or (from_earlier_run and reply.get("status") == "failed"):
            return  # it stays pending, and this run asks for it again
        reply["batch"] = True
        self._session.record(key, reply)
        self._pending.pop(key, None)
        self._recorded = True

    def _on_rejected_batch(self, job: Job, problem: Json) -> None:
        """The batch failed as a whole, before any of it ran."""
        reserved = self._reserved.get(job.file, {})
        for worst in reserved.values():
            self._budget.release(worst)
        if not reserved:
            self._session.notice(f"Batch {job.batch} had failed, so its prompts are submitted again.")
        elif problem.get("code") == QUEUE_FULL_CODE and self._round_lines > 1:
            # Halve the round. A batch that shared the queue with our others may already be small enough.
            fits = min(len(reserved), (self._round_lines + 1) // 2)
            self._queue_limit = min(fits, self._queue_limit or fits)
            self._session.notice("The account's batch queue is too small, so smaller batches go one by one.")
        else:
            fault = classify(400, problem, self._target)._replace(status=None)
            task = "answer" if fault.kind == "model" else "run the batch"
            self._error = self._error or stop_for(fault, self._target, task)
        self._close(job)

    def _on_missing_batch(self, job: Job) -> None:
        """The cause may be another account's key, so a batch is given up only when a second run misses it."""
        if job.missing:
            self._session.notice(f"Batch {job.batch} is gone, so its prompts are submitted again.")
            self._close(job)
            return
        job.missing = True
        self._ledger.save()
        self._error = self._error or RunStopped(
            f"{self._target.address} does not know batch {job.batch}, or its results. If another key "
            "submitted it, run again with that key. If the next run cannot find it either, it submits anew."
        )

    def _close(self, job: Job) -> None:
        self._reserved.pop(job.file, None)
        self._ledger.jobs.remove(job)
        # If this run ends here, the next must not pay for the same cut replies.
        current = self._dialect.current
        learnt = current._replace(cap=max(current.cap, self._cap_most_need))
        if self._ledger.learnt or learnt != self._dialect.defaults:
            self._ledger.learnt = learnt
        self._ledger.save()
