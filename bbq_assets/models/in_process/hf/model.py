"""A transformers checkpoint as a `protocol.Model`. torch and transformers are imported only when needed."""

from collections.abc import Iterator, Sequence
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
    from bbq_assets.models.in_process.hf.engine import Engine, Task
    from bbq_assets.models.in_process.hf.loaded import Loaded
    from bbq_assets.models.in_process.hf.text import Codec

# The most prompts and tokens in a batch. On a CPU, larger batches are hardly faster and delay the progress bar.
_CPU_BATCH = (16, 4096)
_GPU_BATCH = (128, 32768)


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
        from bbq_assets.models.in_process.hf.loaded import using_cores
        from bbq_assets.models.in_process.hf.scoring import Scorer
        from bbq_assets.models.in_process.hf.writing import Writer

        entry, decoding, loaded = self._entry, self._decoding, self._loaded
        engine: Engine = Scorer(loaded) if entry.likelihood else Writer(loaded, decoding, entry, session)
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

        with using_cores(entry.concurrency):
            for batch in _batches(fitting, *(_CPU_BATCH if loaded.device == "cpu" else _GPU_BATCH)):
                for task, reply in engine.answers(batch):
                    # A batch that was cut short has no whole replies.
                    if session.cancelled:
                        return
                    warn_if_unlikely(reply, session)
                    session.record(task.request.key, provenance | reply)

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


def _batches(tasks: list["Task"], most_prompts: int, most_tokens: int) -> Iterator[list["Task"]]:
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
