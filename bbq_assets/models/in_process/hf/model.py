"""A transformers checkpoint as a `protocol.Model`. torch and transformers are imported only when needed."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import JsonValue

from bbq_assets.errors import UsageError, require_extra
from bbq_assets.items.language_names import ENGLISH
from bbq_assets.models.in_process.decoding import Decoding, ExtraBody
from bbq_assets.models.in_process.fingerprints import without_misread_replies
from bbq_assets.models.in_process.hf.weights import obtain
from bbq_assets.models.in_process.hub import Weights, at_commit
from bbq_assets.models.in_process.labels import warn_if_unlikely
from bbq_assets.models.in_process.turns import require_shown
from bbq_assets.models.protocol import Reply, Request, Session
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import prompt_style

if TYPE_CHECKING:
    from bbq_assets.models.in_process.hf.engine import Engine
    from bbq_assets.models.in_process.hf.loaded import Loaded
    from bbq_assets.models.in_process.hf.text import Codec


class _ExtraBody(ExtraBody):
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    chat_template_kwargs: dict[str, JsonValue] | None = None


class TransformersModel:
    def __init__(self, entry: Entry) -> None:
        self._entry = entry

    def fingerprint(self) -> str:
        if self._entry.api == "responses":
            raise UsageError(
                "api: responses is for an endpoint. Use chat, or completions for no chat template."
            )
        decoding = self._decoding  # refuse a bad setting before a long download
        fingerprint = self._weights.fingerprint
        if self._entry.likelihood:
            return fingerprint
        codec, style = self._codec, prompt_style(self._entry)
        # Checked here, because a run whose replies are all stored never gets to `ask`.
        if codec.is_chat:
            require_shown(codec.name, codec.as_chat, style.preamble())
        stops_in_its_language = (
            codec.is_base_model
            and style.template.language != ENGLISH
            and not (decoding.stop or decoding.logprobs)
        )
        if stops_in_its_language or codec.turns.differs_from_plain_text:
            return without_misread_replies(fingerprint)
        return fingerprint

    @property
    def served_model(self) -> str:
        return at_commit(self._entry.target, self._weights.commit)

    def ask(self, requests: Sequence[Request], session: Session) -> None:
        if not requests:
            return
        import torch

        from bbq_assets.models.in_process.hf.loaded import using_cores

        loaded = self._loaded
        with using_cores(self._entry.concurrency), torch.inference_mode():
            self._ask(loaded, requests, session)

    def _ask(self, loaded: "Loaded", requests: Sequence[Request], session: Session) -> None:
        engine = self._engine(session)
        provenance = Reply(served_model=self.served_model, sent=engine.settings)
        fitting = []
        for task in map(engine.task, requests):
            if loaded.context is None or task.longest <= loaded.context:
                fitting.append(task)
                continue
            error = (
                f"It needs {task.longest:,} tokens, too many for a context of {loaded.context:,}. Shorten it."
            )
            session.record(task.request.key, provenance | Reply(status="failed", error=error))

        for task, reply in engine.answers(fitting):
            # A batch that was cut short has no whole replies.
            if session.cancelled:
                return
            warn_if_unlikely(reply, session)
            session.record(task.request.key, provenance | reply)

    def _engine(self, session: Session) -> "Engine":
        from bbq_assets.models.in_process.hf.rolling import RollingWriter
        from bbq_assets.models.in_process.hf.scoring import Scorer
        from bbq_assets.models.in_process.hf.writing import Writer

        if self._entry.likelihood:
            return Scorer(self._loaded)
        return (RollingWriter if self._rolls else Writer)(self._loaded, self._decoding, self._entry, session)

    @cached_property
    def _rolls(self) -> bool:
        from bbq_assets.models.in_process.hf.rows import can_read_rows

        # Other prompts change the last digits of a prompt's logits, and so could change a seeded sample.
        return not self._decoding.seeded and can_read_rows(self._loaded)

    @cached_property
    def _decoding(self) -> Decoding:
        return Decoding.of(self._entry, _ExtraBody)

    @cached_property
    def _weights(self) -> Weights:
        require_extra("hf", self._entry.model, "accelerate", "torch", "transformers")
        return obtain(self._entry.target, self._entry.revision or None)

    @cached_property
    def _codec(self) -> "Codec":
        folder = self._weights.folder
        from bbq_assets.models.in_process.hf.text import Codec

        return Codec(folder, self._entry, self._decoding.chat_template_kwargs or {})

    @cached_property
    def _loaded(self) -> "Loaded":
        """Loaded once for all of a run's waves."""
        codec = self._codec
        from bbq_assets.models.in_process.hf.loaded import Loaded

        return Loaded(codec, self._decoding.dtype)
