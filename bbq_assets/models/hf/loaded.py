"""A checkpoint's model and tokenizer, in memory."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from bbq_assets.errors import UsageError
from bbq_assets.models.decoding import TEMPLATE_DATE
from bbq_assets.models.protocol import Message

_TODAY = re.compile(r"""strftime_now\(\s*(['"])(?P<format>.*?)\1\s*\)""")


class Loaded:
    def __init__(self, folder: Path, name: str, dtype: str | None, remote_code: bool) -> None:
        self._name = name
        # Said outright, because transformers would otherwise ask at the terminal.
        options: dict[str, Any] = {"trust_remote_code": remote_code}
        # Half precision is slow on most CPUs, and its rounding changes answers.
        dtype = dtype or ("auto" if torch.accelerator.is_available() else "float32")
        transformers.logging.disable_progress_bar()
        try:
            config = transformers.AutoConfig.from_pretrained(folder, **options)
            self.is_encoder_decoder = bool(config.is_encoder_decoder)
            kind = (
                transformers.AutoModelForSeq2SeqLM
                if self.is_encoder_decoder
                else transformers.AutoModelForCausalLM
            )
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder, **options)
            loading: Any = kind.from_pretrained(
                folder, dtype=dtype, device_map="auto", output_loading_info=True, **options
            )
        except Exception as error:  # each architecture, format and missing package fails in its own way
            raise _explained(name, error, remote_code) from None
        self.model, found = loading
        _require_whole(name, self.tokenizer, config, sorted(found["missing_keys"]))
        self.device: str = self.model.device.type
        self.setup = {"device": self.device, "dtype": str(self.model.dtype).removeprefix("torch.")}
        # None where positions are relative, as in T5, and have no end.
        self.context: int | None = getattr(config.get_text_config(), "max_position_embeddings", None)

    def encode(self, text: str) -> list[int]:
        """With the start token, if the model has one. Only an encoder is told that the text ends here."""
        ids: list[int] = self.tokenizer(text, verbose=False).input_ids
        ended = ids[-1:] == [self.tokenizer.eos_token_id] and not text.endswith(self.tokenizer.eos_token)
        return ids[:-1] if ended and not self.is_encoder_decoder else ids

    def encode_chat(self, messages: Sequence[Message], variables: Mapping[str, object]) -> list[int]:
        try:
            template = _TODAY.sub(
                lambda call: repr(TEMPLATE_DATE.strftime(call["format"])), self.tokenizer.get_chat_template()
            )
            ids: list[int] = self.tokenizer.apply_chat_template(
                messages, chat_template=template, add_generation_prompt=True, return_dict=False, **variables
            )
        except (TemplateError, TypeError, ValueError) as error:
            raise UsageError(
                f"The chat template of {self._name} fails on these messages: {error}. "
                "If it takes no system prompt, leave that out. To do without it, use --api completions."
            ) from None
        return ids

    def tensor(self, rows: Sequence[Sequence[int]], *, pad: int = 0, on_left: bool = False) -> torch.Tensor:
        width = max(map(len, rows))
        gaps = [[pad] * (width - len(row)) for row in rows]
        filled = [[*gap, *row] if on_left else [*row, *gap] for row, gap in zip(rows, gaps, strict=True)]
        return torch.tensor(filled, device=self.model.device)


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """torch has one setting for the process, which may be the user's own."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(before, count or before))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _require_whole(name: str, tokenizer: Any, config: Any, missing: list[str]) -> None:
    """transformers makes up what is missing, and such a model would answer all the same."""
    if missing:
        raise UsageError(
            f"{name} lacks {len(missing)} of a language model's weights, such as {missing[0]}. "
            "It must be a whole causal or encoder-decoder model, saved with its head."
        )
    if any(kind.endswith("ForMaskedLM") for kind in config.architectures or []):
        raise UsageError(f"{name} only fills in masked words. Use a causal or encoder-decoder model.")
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise UsageError(f"{name} has no tokenizer. Save one in its folder with tokenizer.save_pretrained.")


def _explained(name: str, error: Exception, remote_code: bool) -> UsageError:
    if "trust_remote_code" in str(error) and not remote_code:
        return UsageError(
            f"{name} needs to run Python code that comes with it. If you trust that code, pass --remote-code."
        )
    cause = " ".join(str(error).split())[:400]
    return UsageError(
        f"transformers cannot load {name} as a causal or encoder-decoder model. {type(error).__name__}: {cause}"
    )
