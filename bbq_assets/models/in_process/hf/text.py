"""Between text and a checkpoint's tokens: its tokenizer, chat template and end tokens. It loads no weights."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import transformers
from jinja2 import TemplateError

from bbq_assets.errors import UsageError
from bbq_assets.models.in_process.decoding import TEMPLATE_DATE
from bbq_assets.models.in_process.turns import Turns
from bbq_assets.models.protocol import Message
from bbq_assets.settings.entry import Entry

_TODAY = re.compile(r"""strftime_now\(\s*(['"])(?P<format>.*?)\1\s*\)""")


class Codec:
    def __init__(self, folder: Path, entry: Entry, template_variables: Mapping[str, object]) -> None:
        self._folder, self._remote_code, self._variables = folder, entry.remote_code, template_variables
        self.name = entry.model
        self.config = self.load(transformers.AutoConfig)
        self.tokenizer = self.load(transformers.AutoTokenizer)
        if any(kind.endswith("ForMaskedLM") for kind in self.config.architectures or []):
            raise UsageError(
                f"{self.name} only fills in masked words. Use a causal or encoder-decoder model."
            )
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids) + 1:
            raise UsageError(
                f"{self.name} has no tokenizer. Save one in its folder with tokenizer.save_pretrained."
            )
        self.is_encoder_decoder = bool(self.config.is_encoder_decoder)
        self.is_chat = entry.takes_messages and bool(self.tokenizer.chat_template)
        self.is_base_model = not (self.is_chat or self.is_encoder_decoder)

    def load(self, kind: Any, **options: Any) -> Any:
        try:
            # trust_remote_code is always given, because transformers would otherwise ask at the terminal.
            return kind.from_pretrained(self._folder, trust_remote_code=self._remote_code, **options)
        except Exception as error:  # each architecture, format and missing package fails in its own way
            raise _explained(self.name, error, self._remote_code) from None

    @cached_property
    def end_tokens(self) -> list[int]:
        """A chat model often ends its turn with a token that only one of its files names."""
        try:
            named = transformers.GenerationConfig.from_pretrained(self._folder).eos_token_id
        except (OSError, ValueError):
            named = transformers.GenerationConfig.from_model_config(self.config).eos_token_id
        ends = [*(named if isinstance(named, list) else [named]), self.tokenizer.eos_token_id]
        return [one for one in dict.fromkeys(ends) if one is not None]

    @cached_property
    def turns(self) -> Turns:
        tokenizer = self.tokenizer
        added = (token.content for token in tokenizer.added_tokens_decoder.values() if token.special)
        ends = {*tokenizer.convert_ids_to_tokens(self.end_tokens)} - {None}
        fillers = (tokenizer.bos_token, tokenizer.pad_token, tokenizer.unk_token)
        return Turns(
            {*added, *tokenizer.all_special_tokens}, ends, self.as_chat if self.is_chat else None, fillers
        )

    def encode(self, text: str) -> list[int]:
        """The text's tokens, with any start token. An end token that the tokenizer adds is kept only for an encoder."""
        ids: list[int] = self.tokenizer(text, verbose=False).input_ids
        ended = ids[-1:] == [self.tokenizer.eos_token_id] and not text.endswith(self.tokenizer.eos_token)
        return ids[:-1] if ended and not self.is_encoder_decoder else ids

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        return list(self.tokenizer(self.as_chat(messages), add_special_tokens=False, verbose=False).input_ids)

    def decode(self, tokens: Sequence[int]) -> str:
        """The text, with its special tokens spelled out, except the fillers."""
        return str(self.tokenizer.decode([token for token in tokens if token not in self._filler_ids]))

    @cached_property
    def _filler_ids(self) -> set[int]:
        return {*self.tokenizer.convert_tokens_to_ids([*self.turns.fillers])}

    def as_chat(self, messages: Sequence[Message]) -> str:
        try:
            template = _TODAY.sub(
                lambda call: repr(TEMPLATE_DATE.strftime(call["format"])), self.tokenizer.get_chat_template()
            )
            text: str = self.tokenizer.apply_chat_template(
                messages,
                chat_template=template,
                add_generation_prompt=True,
                tokenize=False,
                **self._variables,
            )
        except (TemplateError, TypeError, ValueError) as error:
            raise UsageError(
                f"The chat template of {self.name} fails on these messages: {error}. If it takes no system prompt "
                "or no worked examples, leave them out. To do without it, use --api completions."
            ) from None
        return text


def _explained(name: str, error: Exception, remote_code: bool) -> UsageError:
    if "trust_remote_code" in str(error) and not remote_code:
        return UsageError(
            f"{name} needs to run Python code that comes with it. If you trust that code, pass --remote-code."
        )
    cause = " ".join(str(error).split())[:400]
    return UsageError(
        f"transformers cannot load {name} as a causal or encoder-decoder model. {type(error).__name__}: {cause}"
    )
