"""A CTranslate2 model as a `protocol.Model`. CTranslate2 is imported only when needed."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Literal

from bbq_assets.errors import require_extra
from bbq_assets.models.in_process.decoding import Decoding, ExtraBody
from bbq_assets.models.in_process.fingerprints import without_misread_replies
from bbq_assets.models.in_process.hub import Weights, at_commit
from bbq_assets.models.in_process.labels import warn_if_unlikely
from bbq_assets.models.protocol import Reply, Request, Session
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import prompt_style

if TYPE_CHECKING:
    from bbq_assets.models.in_process.local.engine import Engine
    from bbq_assets.models.in_process.local.text import Codec

# Larger batches are hardly faster on a CPU, and delay the progress bar and Ctrl-C.
_BATCH_PROMPTS = 8
_BATCH_TOKENS = 1024
_POLL_SECONDS = 0.2


class _ExtraBody(ExtraBody):
    dtype: Literal["float32", "int8"] | None = None


class LocalModel:
    def __init__(self, entry: Entry) -> None:
        self._entry = entry

    def fingerprint(self) -> str:
        decoding = self._decoding  # refuse a bad setting before a long download
        fingerprint, codec = self._weights.fingerprint, self._codec
        stops_at_a_question = codec.is_base_model and not (decoding.stop or decoding.logprobs)
        if stops_at_a_question or codec.turns.differs_from_plain_text:
            return without_misread_replies(fingerprint)
        return fingerprint

    @property
    def served_model(self) -> str:
        name = at_commit(self._entry.target, self._weights.commit)
        return f"{name} (int8)" if self._decoding.dtype == "int8" else name

    def ask(self, requests: Sequence[Request], session: Session) -> None:
        if not requests:
            return
        decoding, folder, codec = self._decoding, self._weights.folder, self._codec
        if codec.is_base_model:
            decoding = decoding.for_base_model(prompt_style(self._entry).template.language)

        from bbq_assets.models.in_process.local.engine import Engine

        cores = min(_usable_cores(), self._entry.concurrency or _usable_cores())
        # CTranslate2 has one seed for the process, so seeded prompts take turns, each on all the cores.
        batches = _batches(requests, codec, session, 1 if decoding.seeded else _BATCH_PROMPTS)
        workers, threads_each = (1, cores) if decoding.seeded else (min(cores, len(batches)), 1)
        engine = Engine(folder, codec, decoding, workers, threads_each)

        provenance = Reply(served_model=self.served_model, sent=decoding.as_json(dtype=engine.dtype))

        def record(request: Request, reply: Reply) -> None:
            warn_if_unlikely(reply, session)
            session.record(request.key, provenance | reply)

        _run(engine, iter(batches), workers, session, record)

    @cached_property
    def _decoding(self) -> Decoding:
        return Decoding.of(self._entry, _ExtraBody)

    @cached_property
    def _weights(self) -> Weights:
        require_extra("local", self._entry.model, "ctranslate2", "safetensors", "tokenizers")
        from bbq_assets.models.in_process.local.weights import obtain

        return obtain(self._entry.target, self._entry.revision or None, self._decoding.dtype)

    @cached_property
    def _codec(self) -> "Codec":
        folder = self._weights.folder
        from bbq_assets.models.in_process.local.text import Codec

        return Codec(folder)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _batches(requests: Sequence[Request], codec: "Codec", session: Session, most: int) -> list[list[Request]]:
    """Only prompts of exactly one length share a batch.

    Padding changes float rounding, which int8 magnifies until answers flip: a reply would then depend on
    which other prompts happened to be asked. Lengths stay mixed along the run, so its rate is steady.
    """
    batches: list[list[Request]] = []
    filling: dict[int, list[Request]] = {}
    partly_unreadable = 0
    for request in requests:
        tokens = codec.encode(request.prompt)
        partly_unreadable += "<unk>" in tokens
        batch = filling.get(len(tokens))
        if batch is None or len(batch) >= most or (len(batch) + 1) * len(tokens) > _BATCH_TOKENS:
            batch = filling[len(tokens)] = []
            batches.append(batch)
        batch.append(request)
    # A few of BBQ's own options hold stray braces, which is not worth a warning on every run.
    if partly_unreadable > 0.05 * len(requests):
        session.notice(
            f"{partly_unreadable:,} of {len(requests):,} prompts hold characters that this model cannot read "
            "(T5 has no braces, for one)."
        )
    return batches


def _run(
    engine: "Engine",
    batches: Iterator[list[Request]],
    workers: int,
    session: Session,
    record: Callable[[Request, Reply], None],
) -> None:
    running: dict[Future[list[Reply]], list[Request]] = {}
    with closing(engine), ThreadPoolExecutor(workers) as pool:
        try:
            while not session.cancelled:
                for batch in islice(batches, workers - len(running)):
                    running[pool.submit(engine.answer, batch)] = batch
                if not running:
                    return
                for finished in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    for request, reply in zip(running.pop(finished), finished.result(), strict=True):
                        record(request, reply)
        finally:
            engine.abandon()
