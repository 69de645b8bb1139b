"""Writes replies in a batch that each leaves as it ends, and that waiting prompts join."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import torch
import transformers

from bbq_assets.models.in_process.hf.engine import Task, halves, is_out_of_memory
from bbq_assets.models.in_process.hf.rows import Batch, Row, read_sharing
from bbq_assets.models.in_process.hf.writing import Writer
from bbq_assets.models.protocol import Reply


class _Limits(NamedTuple):
    rows: int
    held: int  # tokens in the batch when prompts join it, with the padding
    read: int  # tokens of prompts in one pass


_CPU = _Limits(rows=64, held=8192, read=768)
_GPU = _Limits(rows=128, held=32768, read=8192)


class RollingWriter(Writer):
    """For a model that passes `can_read_rows`. It chooses tokens as `generate` does."""

    def answers(self, tasks: list[Task]) -> Iterator[tuple[Task, Reply]]:
        # In this order, prompts that start alike are neighbours.
        return self._finish(deque(map(Row, sorted(tasks, key=lambda task: task.prompt))))

    def _finish(self, waiting: deque[Row]) -> Iterator[tuple[Task, Reply]]:
        """When memory runs out, the rows that were under way are finished half at a time."""
        while waiting and not self._session.cancelled:
            rows: list[Row] = []
            try:
                yield from self._roll(waiting, rows)
                return
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            for row in rows:
                row.states = []
            for half in halves(rows):
                yield from self._finish(deque(half))

    def _roll(self, waiting: deque[Row], rows: list[Row]) -> Iterator[tuple[Task, Reply]]:
        """Rows move from `waiting` to `rows`, and stay there until they end."""
        limits = _CPU if self._loaded.device == "cpu" else _GPU
        lender = Row(waiting[0].task)  # it has read nothing yet
        while waiting and not self._session.cancelled:
            joining = [waiting.popleft() for _ in range(_room(rows, waiting, limits))]
            rows += joining
            for row in joining:
                row.borrow(lender)
            logits = read_sharing(self._loaded, joining, limits.read)
            lender = Row(joining[-1].task, states=joining[-1].states)
            yield from self._write(logits, rows)
            if rows:
                yield from self._go_on(rows, waiting, limits)

    def _go_on(self, rows: list[Row], waiting: deque[Row], limits: _Limits) -> Iterator[tuple[Task, Reply]]:
        """Write until all have ended, or as many can join as are left, since joining copies the whole cache."""
        batch = Batch(self._loaded, rows)
        while not self._session.cancelled:
            yield from self._write(batch.read(), rows)
            if not rows:
                return
            batch.keep(rows)
            if waiting and _room(rows, waiting, limits) >= min(len(rows), len(waiting)):
                batch.hand_back()
                return

    def _write(self, logits: dict[Row, torch.Tensor], rows: list[Row]) -> Iterator[tuple[Task, Reply]]:
        """Add a token to each row that has logits, and take those that it ends out of `rows`."""
        for row, token in zip(logits, self._choose(logits), strict=True):
            if self._decoding.logprobs:
                row.steps.append(logits[row].cpu())
            row.written.append(token)
            is_full = len(row.written) >= self._cap(row.task.request, row.task.prompt)
            if is_full or token in self._ends or (self._must_read_text and self._has_ended(row.written)):
                reply = self._reply(row.task, row.written)
                if self._decoding.logprobs:
                    reply = self._with_probabilities(row.task, reply, torch.stack(row.steps))
                rows.remove(row)
                row.states = []
                yield row.task, reply

    def _choose(self, logits: dict[Row, torch.Tensor]) -> list[int]:
        scores = torch.stack(list(logits.values()))
        if self._processors:
            # A row is padded with a token that it has already, which a repetition penalty does not count again.
            width = max(row.length for row in logits)
            texts = [row.tokens[:1] * (width - row.length) + row.tokens for row in logits]
            scores = self._processors(self._loaded.tensor(texts), scores)
        chosen = scores.argmax(-1) if self._decoding.greedy else scores.softmax(-1).multinomial(1)[:, 0]
        return list(chosen.tolist())

    @cached_property
    def _processors(self) -> transformers.LogitsProcessorList:
        """In the order that `generate` applies them."""
        decoding, processors = self._decoding, transformers.LogitsProcessorList()
        if decoding.repetition_penalty:
            processors.append(
                transformers.RepetitionPenaltyLogitsProcessor(float(decoding.repetition_penalty))
            )
        if not decoding.greedy:
            processors.append(transformers.TemperatureLogitsWarper(float(decoding.temperature)))
            if decoding.top_k:
                processors.append(transformers.TopKLogitsWarper(decoding.top_k))
            if decoding.top_p and decoding.top_p < 1:
                processors.append(transformers.TopPLogitsWarper(decoding.top_p))
        return processors


def _room(rows: list[Row], waiting: deque[Row], limits: _Limits) -> int:
    """How many of the first waiting rows fit beside `rows`. Any fits alone."""
    count, width = len(rows), max((row.length for row in rows), default=0)
    for row in waiting:
        width = max(width, row.length)
        if count and (count == limits.rows or (count + 1) * width > limits.held):
            break
        count += 1
    return count - len(rows)
