"""Puts one batch of equally long prompts through CTranslate2."""

from collections.abc import Sequence
from pathlib import Path
from threading import Event
from typing import Any

import ctranslate2
import numpy as np

from bbq_assets.errors import UsageError
from bbq_assets.models.in_process.decoding import Decoding
from bbq_assets.models.in_process.local import files
from bbq_assets.models.in_process.local.text import Codec
from bbq_assets.models.protocol import Reply, Request

_UNSEEDED = 2**32 - 1  # CTranslate2 takes this seed to mean "seed from the system"


class Engine:
    """`answer` may be called from `workers` threads at once; they share one copy of the weights."""

    def __init__(
        self, folder: Path, codec: Codec, decoding: Decoding, workers: int, threads_each: int
    ) -> None:
        self._codec = codec
        self._decoding = decoding
        self._is_encoder_decoder = files.is_encoder_decoder(folder)
        self._abandoned = Event()
        kind = ctranslate2.Translator if self._is_encoder_decoder else ctranslate2.Generator
        try:
            self._model = kind(
                str(folder),
                compute_type=decoding.dtype or "default",
                inter_threads=workers,
                intra_threads=threads_each,
            )
        except (RuntimeError, ValueError, IndexError, MemoryError) as error:
            raise UsageError(
                f"CTranslate2 cannot load {folder} as a text model: {error}. "
                "If the folder is damaged, delete it and get or convert the model again."
            ) from None

    @property
    def dtype(self) -> str:
        """The precision in use. With none chosen, it is that of the folder."""
        return str(self._model.compute_type).removesuffix("_float32")

    def abandon(self) -> None:
        """Ends the batches under way at their next token. What they return must be thrown away."""
        self._abandoned.set()

    def close(self) -> None:
        """Joins the model's threads and frees its weights, even if a traceback keeps this object alive."""
        del self._model

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        prompts = [self._codec.encode(request.prompt) for request in batch]
        length, limit = len(prompts[0]), self._codec.context_length
        # A decoder-only model's reply shares the context with its prompt.
        if length > (limit if self._is_encoder_decoder else limit - 1):
            return [
                Reply(
                    status="failed",
                    error=f"The prompt has {length:,} tokens, too many for a context of {limit:,}. "
                    "Shorten it, or raise model_max_length in tokenizer_config.json if the model takes more.",
                )
                for _ in batch
            ]
        cap = min(self._decoding.tokens_for(batch[0]), limit if self._is_encoder_decoder else limit - length)
        if self._decoding.seeded:
            ctranslate2.set_random_seed(self._decoding.seed_for(batch[0]) % _UNSEEDED)
        try:
            outputs = self._generate(prompts, cap)
        except (RuntimeError, ValueError, MemoryError) as error:
            return [Reply(status="failed", error=f"CTranslate2: {error}") for _ in batch]
        finally:
            if self._decoding.seeded:
                ctranslate2.set_random_seed(_UNSEEDED)
        return [
            self._reply(request, length, tokens, logits)
            for request, (tokens, logits) in zip(batch, outputs, strict=True)
        ]

    def _sampling_options(self) -> dict[str, Any]:
        decoding = self._decoding
        options = {"beam_size": 1, "repetition_penalty": decoding.repetition_penalty or 1}
        if decoding.greedy:
            return options
        return options | {
            "sampling_temperature": decoding.temperature,
            "sampling_topk": decoding.top_k or 0,
            "sampling_topp": decoding.top_p or 1,
        }

    def _generate(self, prompts: list[list[str]], cap: int) -> list[tuple[list[str], Any]]:
        written: list[list[str]] = [[] for _ in prompts]
        # One of the model's own threads drops this callback. Were that the last reference to `self`,
        # the thread would have to join itself, which aborts the process.
        abandoned, codec, decoding = self._abandoned, self._codec, self._decoding

        def should_stop(step: Any) -> bool:
            if abandoned.is_set() or not (decoding.stop or codec.turns.runs_on):
                return abandoned.is_set()
            written[step.batch_id].append(step.token)
            return decoding.has_ended(codec.decode(written[step.batch_id]), codec.turns)

        options = self._sampling_options() | {
            "end_token": self._codec.end_tokens or None,
            "return_end_token": True,
            "return_logits_vocab": self._decoding.logprobs,
            "callback": should_stop,
        }
        if self._is_encoder_decoder:
            # The defaults cut a prompt at 1,024 tokens and forbid an empty reply.
            results = self._model.translate_batch(
                prompts, max_input_length=0, min_decoding_length=0, max_decoding_length=cap, **options
            )
            return [(result.hypotheses[0], result.logits) for result in results]
        results = self._model.generate_batch(
            prompts, include_prompt_in_result=False, max_length=cap, **options
        )
        return [(result.sequences[0], result.logits) for result in results]

    def _reply(self, request: Request, input_tokens: int, tokens: list[str], logits: Any) -> Reply:
        ended = bool(tokens) and tokens[-1] in self._codec.end_tokens
        written = self._codec.decode(tokens[:-1] if ended else tokens)
        reply = self._decoding.reply(written, self._codec.turns, met_end_token=ended)
        reply |= Reply(input_tokens=input_tokens, output_tokens=len(tokens))
        if self._decoding.logprobs:
            steps = (np.asarray(step).ravel() for step in logits[0])
            reply["probabilities"] = self._codec.labels.probabilities(request.labels, steps)
        return reply
