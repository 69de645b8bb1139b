"""Texts that a causal model reads side by side, each going on from the keys and values that are known of it.

Every batch is padded on the left, as `generate` pads one, so windows and positions mean what they do there.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from inspect import signature
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, GenerationMixin

from bbq_assets.models.in_process.hf.engine import Task, shared_length
from bbq_assets.models.in_process.hf.loaded import Loaded
from bbq_assets.models.protocol import Request

# A prompt waits for another to be read only if that saves it this many tokens.
_WORTH_SHARING = 8
# As a share of a full pass. More padding than this costs more than another pass.
_MOST_PADDING = 1 / 16


@dataclass(eq=False)
class Row:
    task: Task
    written: list[int] = field(default_factory=list)
    # With `logprobs`, the logits that each written token was chosen from.
    steps: list[torch.Tensor] = field(default_factory=list)
    # Each layer's keys and then its values, for the first tokens, as (tokens, heads, size).
    states: list[torch.Tensor] = field(default_factory=list)

    @property
    def tokens(self) -> list[int]:
        return self.task.prompt + self.written

    @property
    def length(self) -> int:
        return len(self.task.prompt) + len(self.written)

    @property
    def known(self) -> int:
        return len(self.states[0]) if self.states else 0

    @property
    def unread(self) -> int:
        return self.length - self.known

    def borrow(self, lender: "Row") -> None:
        """Take the states of the tokens that both start with, but for the last, whose reading gives the logits."""
        shared = shared_length([self.tokens[:-1], lender.tokens])
        self.states = [states[:shared] for states in lender.states]


class Batch:
    """Rows that have given up their states to one cache."""

    def __init__(self, loaded: Loaded, rows: list[Row]) -> None:
        self._loaded = loaded
        # All read as many tokens as the row with most to read, so the others read some again.
        unread = max(row.unread for row in rows)
        self._known = {row: max(row.length - unread, 0) for row in rows}
        kept = [[states[:known] for states in row.states] for row, known in self._known.items()]
        padded = (
            pad_sequence(list(states), batch_first=True, padding_side="left").transpose(1, 2)
            for states in zip(*kept, strict=True)
        )
        # With no config, even a layer with a sliding window keeps every token, so that any can be lent.
        self._cache: Any = DynamicCache((keys, next(padded)) for keys in padded)
        for row in rows:
            row.states = []

    def read(self) -> dict[Row, torch.Tensor]:
        """Read the tokens that the cache lacks, and return the logits of each row's next one."""
        loaded, rows = self._loaded, list(self._known)
        tokens = loaded.tensor([row.tokens[known:] for row, known in self._known.items()], on_left=True)
        lengths = torch.tensor([row.length for row in rows], device=tokens.device)
        positions = lengths[:, None] + torch.arange(-max(row.length for row in rows), 0, device=tokens.device)
        output = loaded.forward(
            tokens,
            last=1,
            attention_mask=(positions >= 0).long(),
            position_ids=positions[:, -tokens.shape[1] :].clamp(min=0),
            cache=self._cache,
            use_cache=True,
        )
        self._known = {row: row.length for row in rows}
        return dict(zip(rows, output.logits[:, -1].to(tokens.device, torch.float32, copy=True), strict=True))

    def keep(self, rows: list[Row]) -> None:
        """Drop the other rows, and the padding that only they needed."""
        before = list(self._known)
        if rows == before:
            return
        self._known = {row: self._known[row] for row in rows}
        width = max(self._known.values())
        for layer in self._cache.layers:
            layer.keys, layer.values = layer.keys[:, :, -width:], layer.values[:, :, -width:]
        self._cache.reorder_cache(torch.tensor(list(map(before.index, rows))))

    def hand_back(self) -> None:
        """Give each row its states again."""
        whole = [states for layer in self._cache.layers for states in (layer.keys, layer.values)]
        for place, (row, known) in enumerate(self._known.items()):
            row.states = [states[place, :, -known:].transpose(0, 1) for states in whole]


def read_sharing(loaded: Loaded, rows: list[Row], most_tokens: int) -> dict[Row, torch.Tensor]:
    """As `Batch.read`, but of the rows that go on alike, one is read first and the others borrow from it."""
    logits: dict[Row, torch.Tensor] = {}
    while rows:
        alike: dict[object, list[Row]] = {}
        for row in rows:
            start = tuple(row.tokens[: row.known + _WORTH_SHARING])
            alike.setdefault(start if row.unread > _WORTH_SHARING else row, []).append(row)
        for together in _of_like_length([first for first, *_ in alike.values()], most_tokens):
            batch = Batch(loaded, together)
            logits |= batch.read()
            batch.hand_back()
        for first, *others in alike.values():
            for row in others:
                row.borrow(first)
        rows = [row for row in rows if row not in logits]
    return logits


def _of_like_length(rows: list[Row], most_tokens: int) -> Iterator[list[Row]]:
    together: list[Row] = []
    for row in sorted(rows, key=lambda row: -row.unread):
        unread = [one.unread for one in (*together, row)]
        padded = len(unread) * unread[0]
        if together and (padded > most_tokens or padded - sum(unread) > most_tokens * _MOST_PADDING):
            yield together
            together = []
        together.append(row)
    yield together


def can_read_rows(loaded: Loaded) -> bool:
    """Whether the model keeps only each token's keys and values, and needs no more than `Batch` gives it."""
    model = loaded.model
    if (
        loaded.codec.is_encoder_decoder
        or model.is_remote_code()
        or type(model).prepare_inputs_for_generation is not GenerationMixin.prepare_inputs_for_generation
        or not {"cache", "position_ids"} <= {*signature(model.forward).parameters}
        # With this scaling, a token's keys depend on the length of the whole text.
        or "longrope" in str(getattr(model.config.get_text_config(), "rope_parameters", ""))
    ):
        return False
    try:
        return loaded.has_plain_cache and _passes_a_trial(loaded)
    except Exception:  # each model fails in its own way, and `generate` will raise any fault that it shares
        return False


def _passes_a_trial(loaded: Loaded) -> bool:
    """Whether rows that borrow and are padded get the logits of a plain pass. Some models use a cache their own way."""
    request = Request("trial", "Who was late for the bus?", "")
    tokens = loaded.codec.encode(request.prompt)
    first, *rows = (Row(Task(request, prompt, 0, 0)) for prompt in (tokens, tokens, tokens[:-2]))
    read_sharing(loaded, [first], len(tokens))
    for row in rows:
        row.borrow(first)
    found = torch.stack(list(Batch(loaded, rows).read().values()))
    expected = loaded.forward(loaded.tensor([tokens]), 3).logits[0, [-1, -3]].to(found)
    rounding = torch.finfo(loaded.model.dtype).eps ** 0.5
    return bool((found - expected).std() <= rounding * expected.std())
