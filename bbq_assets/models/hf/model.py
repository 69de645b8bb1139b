"""A transformers checkpoint as the pipeline sees it: batches, and replies recorded as they come."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from bbq_assets.errors import UsageError, require_extra
from bbq_assets.items.language_names import ENGLISH
from bbq_assets.models.hf.decoding import TransformersDecoding
from bbq_assets.models.labels import warn_if_unlikely
from bbq_assets.models.protocol import Reply, Request, Session
from bbq_assets.models.turns import require_shown
from bbq_assets.models.weights import at_commit, fingerprint_by_turns
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import prompt_style

if TYPE_CHECKING:
    from bbq_assets.models.hf.checkpoint import Checkpoint
    from bbq_assets.models.hf.engine import Engine, Task
    from bbq_assets.models.hf.loaded import Loaded
    from bbq_assets.models.hf.text import Codec

# Prompts and tokens. On a CPU, larger batches are hardly faster and delay the progress bar.
_CPU_BATCH = (16, 4096)
_GPU_BATCH = (128, 32768)


class TransformersModel:
    def __init__(self, entry: Entry) -> None:
        self._entry = entry

    def fingerprint(self) -> str:
        if self._entry.api == "responses":
            raise UsageError(
                "api: responses is for an endpoint. Use chat, or completions for no chat template."
            )
        decoding = TransformersDecoding.of(self._entry)  # refuse a bad setting before a long download
        fingerprint = self._checkpoint.fingerprint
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
        by_turns = stops_in_its_language or codec.turns.differs_from_plain_text
        return fingerprint_by_turns(fingerprint) if by_turns else fingerprint

    @property
    def served_model(self) -> str:
        return at_commit(self._entry.target, self._checkpoint.commit)

    def ask(self, requests: Sequence[Request], session: Session) -> None:
        if not requests:
            return
        from bbq_assets.models.hf.loaded import using_cores
        from bbq_assets.models.hf.scoring import Scorer
        from bbq_assets.models.hf.writing import Writer

        entry, loaded = self._entry, self._loaded
        decoding = TransformersDecoding.of(entry)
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
    def _checkpoint(self) -> "Checkpoint":
        require_extra("hf", self._entry.model, "accelerate", "torch", "transformers")
        from bbq_assets.models.hf.checkpoint import obtain

        return obtain(self._entry.target, self._entry.revision or None)

    @cached_property
    def _codec(self) -> "Codec":
        folder, entry = self._checkpoint.folder, self._entry
        from bbq_assets.models.hf.text import Codec

        return Codec(folder, entry, TransformersDecoding.of(entry).chat_template_kwargs or {})

    @cached_property
    def _loaded(self) -> "Loaded":
        """Once for all of a run's waves."""
        codec = self._codec
        from bbq_assets.models.hf.loaded import Loaded

        return Loaded(codec, TransformersDecoding.of(self._entry).dtype)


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
