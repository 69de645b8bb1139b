"""A checkpoint's weights, in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from inspect import signature
from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from bbq_assets.errors import UsageError
from bbq_assets.models.in_process.hf.text import Codec


class Loaded:
    def __init__(self, codec: Codec, dtype: str | None) -> None:
        self.codec = codec
        # Half precision is slow on most CPUs, and its rounding changes answers.
        dtype = dtype or ("auto" if torch.accelerator.is_available() else "float32")
        transformers.logging.disable_progress_bar()
        kind = (
            transformers.AutoModelForSeq2SeqLM
            if codec.is_encoder_decoder
            else transformers.AutoModelForCausalLM
        )
        self.model, found = codec.load(kind, dtype=dtype, device_map="auto", output_loading_info=True)
        # transformers fills missing weights at random, and the model would still answer.
        if missing := sorted(found["missing_keys"]):
            raise UsageError(
                f"{codec.name} lacks {len(missing)} of a language model's weights, such as {missing[0]}. "
                "It must be a whole causal or encoder-decoder model, saved with its head."
            )
        self.device: str = self.model.device.type
        self.setup = {"device": self.device, "dtype": str(self.model.dtype).removeprefix("torch.")}
        # None where positions are relative, as in T5, and have no end.
        self.context: int | None = getattr(codec.config.get_text_config(), "max_position_embeddings", None)

    def tensor(self, rows: Sequence[Sequence[int]], *, pad: int = 0, on_left: bool = False) -> torch.Tensor:
        width = max(map(len, rows))
        gaps = [[pad] * (width - len(row)) for row in rows]
        filled = [[*gap, *row] if on_left else [*row, *gap] for row, gap in zip(rows, gaps, strict=True)]
        return torch.tensor(filled, device=self.model.device)

    def forward(self, tokens: torch.Tensor, last: int, **options: Any) -> Any:
        """Logits are large, so where the model allows it, they are worked out only for the `last` tokens."""
        if "logits_to_keep" in signature(self.model.forward).parameters:
            options["logits_to_keep"] = last
        return self.model(input_ids=tokens, **options)

    @cached_property
    def has_plain_cache(self) -> bool:
        """Whether its cache can go on with several tokens at once. Plain attention can; a recurrent cache may not."""
        output = self.forward(self.tensor([[0, 0]]), 1, use_cache=True)
        cache: Any = getattr(output, "cache", None)
        plain = {DynamicLayer, DynamicSlidingWindowLayer}
        return type(cache) is DynamicCache and {*map(type, cache.layers)} <= plain


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """Limit torch's threads for a while. The setting is for the whole process, and may be the user's own."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(before, count or before))
    try:
        yield
    finally:
        torch.set_num_threads(before)
