"""What writing replies and scoring texts have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import torch

from bbq_assets.errors import RunStopped
from bbq_assets.models.protocol import Reply, Request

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

    @abstractmethod
    def task(self, request: Request) -> Task: ...

    @abstractmethod
    def _answer(self, batch: list[Task]) -> list[Reply]: ...

    def answers(self, batch: list[Task]) -> Iterator[tuple[Task, Reply]]:
        """Each task with its reply. A batch that does not fit in memory is split in half."""
        try:
            with torch.inference_mode():
                replies = self._answer(batch)
        except RuntimeError as error:
            if not (isinstance(error, torch.OutOfMemoryError) or _NO_ROOM.search(str(error))):
                raise
            replies = None  # leaving this block frees the tensors that the traceback holds
        if replies is not None:
            yield from zip(batch, replies, strict=True)
        elif len(batch) == 1:
            raise RunStopped(
                "There is no room for even one prompt. Free some memory, or use a smaller model."
            )
        else:
            yield from self.answers(batch[: len(batch) // 2])
            yield from self.answers(batch[len(batch) // 2 :])


def not_finite() -> Reply:
    return Reply(status="failed", error='The model overflowed. Try --extra-body \'{"dtype": "float32"}\'.')
