"""Between text and a model's tokens: its tokenizer, chat template, end tokens and context length."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from bbq_assets.errors import UsageError
from bbq_assets.models.in_process.decoding import TEMPLATE_DATE
from bbq_assets.models.in_process.labels import Labels
from bbq_assets.models.in_process.local import files
from bbq_assets.models.in_process.turns import Turns, require_shown
from bbq_assets.models.protocol import Message

_DEFAULT_CONTEXT = 2048


def load_tokenizer(folder: Path) -> Any:
    path = folder / "tokenizer.json"
    try:
        # A tokenizer saved after training often keeps these, and would cut prompts in silence.
        described = json.loads(path.read_bytes()) | {"truncation": None, "padding": None}
        tokenizer: Any = Tokenizer.from_str(json.dumps(described))
        # From version 1 of `tokenizers` it must be compiled. The `hf` extra needs an older version.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:  # the older versions raise a plain Exception
        raise UsageError(f"{path} cannot be read ({error}). Replace it with a good copy.") from None


class Codec:
    """CTranslate2 takes and returns tokens as strings."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tokenizer = load_tokenizer(folder)
        self._ids = self._tokenizer.get_vocab()
        self._tokens = {index: token for token, index in self._ids.items()}
        self._config = files.read_json(folder / "config.json")
        self._settings = files.read_json(folder / "special_tokens_map.json") | files.read_json(
            folder / "tokenizer_config.json"
        )
        self._vocabulary = files.output_vocabulary(folder)
        # CTranslate2 would read every foreign token as unknown, and answer all the same.
        if len(self._ids.keys() & self._vocabulary) < 0.9 * len(self._ids):
            raise UsageError(
                f"The tokenizer.json in {folder} does not match the model's vocabulary. "
                "Copy the one from the model that was converted."
            )
        self._template = self._chat_template()
        self.end_tokens = self._end_tokens()
        self.is_base_model = not (self._template or files.is_encoder_decoder(folder))
        if self._template:
            require_shown(str(folder), self._as_chat, [])
        added = files.read_json(folder / "tokenizer.json").get("added_tokens") or []
        special = {token["content"] for token in added if token.get("special")}
        fillers = [self._special_tokens().get(f"{role}_token") for role in ("bos", "pad", "unk")]
        self.turns = Turns(special, self.end_tokens, self._as_chat if self._template else None, fillers)

    @property
    def context_length(self) -> int:
        declared = self._settings.get("model_max_length")
        if not isinstance(declared, int) or declared > 10**8:  # transformers writes 1e30 for "unknown"
            return _DEFAULT_CONTEXT
        # T5 declares 512, which a few shots exceed, but its positions are relative and have no end.
        relative = "T5" in str(self._settings.get("tokenizer_class"))
        return max(declared, _DEFAULT_CONTEXT) if relative else declared

    def encode(self, prompt: str) -> list[str]:
        adds_own_markers = bool(
            self._template or self._config.get("add_source_eos") or self._config.get("add_source_bos")
        )
        text = self._as_chat([{"role": "user", "content": prompt}]) if self._template else prompt
        ids = self._tokenizer.encode(text, add_special_tokens=not adds_own_markers).ids
        return [self._tokens[index] for index in ids]

    def decode(self, tokens: Iterable[str]) -> str:
        """The text, with its special tokens spelled out, except the fillers."""
        ids = [self._ids[token] for token in tokens if token in self._ids and token not in self.turns.fillers]
        return str(self._tokenizer.decode(ids, skip_special_tokens=False))

    @cached_property
    def labels(self) -> Labels:
        return Labels([self.turns.visible(self.decode([token])) for token in self._vocabulary])

    def _special_tokens(self) -> dict[str, str]:
        named = {
            key: value for key, value in (self._config | self._settings).items() if key.endswith("_token")
        }
        spelled = {
            key: value.get("content") if isinstance(value, dict) else value for key, value in named.items()
        }
        return {key: value for key, value in spelled.items() if isinstance(value, str)}

    def _end_tokens(self) -> list[str]:
        """A chat model often ends its turn with a token that only one of these files names."""
        ids = files.read_json(self._folder / "generation_config.json").get("eos_token_id")
        tokens = {self._tokens.get(index) for index in ([ids] if isinstance(ids, int) else ids or [])}
        tokens |= {self._config.get("eos_token"), self._special_tokens().get("eos_token")}
        return [token for token in self._vocabulary if token in tokens]

    def _chat_template(self) -> Template | None:
        path = self._folder / "chat_template.jinja"
        source: Any = path.read_text("utf-8") if path.is_file() else self._settings.get("chat_template")
        if isinstance(source, list):
            source = next((one["template"] for one in source if one["name"] == "default"), None)
        if not source:
            return None
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        # transformers' own `generation` block only marks text for training; `with` leaves it as it is.
        source = re.sub(r"(\{%[-+]?\s*(?:end)?)generation(?=\s*[-+]?%\})", r"\1with", source)
        helpers = {"raise_exception": _raise_template_error, "strftime_now": TEMPLATE_DATE.strftime}
        try:
            return environment.from_string(source, globals=helpers | self._special_tokens())
        except TemplateError as error:
            raise self._bad_template(error) from None

    def _as_chat(self, messages: Sequence[Message]) -> str:
        assert self._template
        try:
            return self._template.render(
                messages=messages, add_generation_prompt=True, tools=None, documents=None
            )
        except (TemplateError, TypeError) as error:
            raise self._bad_template(error) from None

    def _bad_template(self, error: Exception) -> UsageError:
        return UsageError(
            f"The chat template in {self._folder} fails on a single user message: {error}. "
            "Put a working one in chat_template.jinja there."
        )


def _raise_template_error(message: str) -> NoReturn:
    raise TemplateError(message)
