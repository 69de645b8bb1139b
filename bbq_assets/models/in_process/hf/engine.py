"""What writing replies and scoring texts have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import torch

from bbq_assets.errors import RunStopped
from bbq_assets.models.in_process.hf.loaded import Loaded
from bbq_assets.models.protocol import Reply, Request

_T = TypeVar("_T")

# The most prompts and tokens in a batch. On a CPU, larger batches are hardly faster and delay the progress bar.
_CPU_BATCH = (16, 4096)
_GPU_BATCH = (128, 32768)

# Only CUDA and a few others raise torch.OutOfMemoryError. Apple's GPUs and the CPU raise a plain RuntimeError.
_NO_ROOM = re.compile(
    r"out of memory|invalid buffer size|can't allocate memory|not enough memory|_ALLOC_FAILED", re.I
)


class Task(NamedTuple):
    """A request as tokens."""

    request: Request
    prompt: list[int]
    longest: int  # the tokens of context that it needs
    tokens: int  # how many it has in memory at once
    group: object = None  # only tasks of one group may share a batch
    continuations: tuple[list[int], ...] = ()


class Engine(ABC):
    settings: str  # as JSON
    _loaded: Loaded

    @abstractmethod
    def task(self, request: Request) -> Task: ...

    @abstractmethod
    def _answer(self, batch: list[Task]) -> list[Reply]: ...

    def answers(self, tasks: list[Task]) -> Iterator[tuple[Task, Reply]]:
        """Each task with its reply, in any order."""
        for batch in _batches(tasks, *(_CPU_BATCH if self._loaded.device == "cpu" else _GPU_BATCH)):
            yield from self._within_memory(batch)

    def _within_memory(self, batch: list[Task]) -> Iterator[tuple[Task, Reply]]:
        try:
            replies = self._answer(batch)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            replies = None  # leaving this block frees the tensors that the traceback holds
        if replies is not None:
            yield from zip(batch, replies, strict=True)
            return
        for half in halves(batch):
            yield from self._within_memory(half)


def _batches(tasks: list[Task], most_prompts: int, most_tokens: int) -> Iterator[list[Task]]:
    """The longest come first, so that a lack of memory shows at once."""
    batch: list[Task] = []
    for task in sorted(tasks, key=lambda task: -len(task.prompt)):
        is_full = len(batch) == most_prompts or sum(one.tokens for one in (*batch, task)) > most_tokens
        if batch and (is_full or task.group != batch[0].group):
            yield batch
            batch = []
        batch.append(task)
    if batch:
        yield batch


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or bool(_NO_ROOM.search(str(error)))


def halves(too_many: list[_T]) -> tuple[list[_T], list[_T]]:
    if len(too_many) == 1:
        raise RunStopped("There is no room for even one prompt. Free some memory, or use a smaller model.")
    return too_many[: len(too_many) // 2], too_many[len(too_many) // 2 :]


def shared_length(rows: list[list[int]]) -> int:
    columns = [len({*column}) == 1 for column in zip(*rows, strict=False)]
    return [*columns, False].index(False)


def not_finite() -> Reply:
    return Reply(status="failed", error='The model overflowed. Try --extra-body \'{"dtype": "float32"}\'.')
