"""Generates a checkpoint's replies, and with `logprobs` each label's probability."""

from bisect import bisect_left
from functools import cached_property
from typing import Any

import torch
from transformers import GenerationConfig, StoppingCriteriaList

from bbq_assets.models.in_process.decoding import Decoding
from bbq_assets.models.in_process.hf.engine import Engine, Task, not_finite
from bbq_assets.models.in_process.hf.loaded import Loaded
from bbq_assets.models.in_process.labels import Labels
from bbq_assets.models.protocol import Reply, Request, Session
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import prompt_style

# All that is kept of a checkpoint's generation_config.json. The rest is dropped, so all models are asked alike.
_TOKEN_SETTINGS = ("bos_token_id", "decoder_start_token_id", "forced_bos_token_id")


class Writer(Engine):
    def __init__(self, loaded: Loaded, decoding: Decoding, entry: Entry, session: Session) -> None:
        codec, style = loaded.codec, prompt_style(entry)
        if codec.is_base_model:
            decoding = decoding.for_base_model(style.template.language)
        self._loaded, self._codec, self._decoding, self._session = loaded, codec, decoding, session
        self._opening = style.as_text(session.preamble)
        self._must_read_text = bool(decoding.stop) or codec.turns.runs_on
        self.settings = decoding.as_json(**loaded.setup)

        own, self._ends = loaded.model.generation_config, codec.end_tokens
        self._pad = next(one for one in (codec.tokenizer.pad_token_id, *self._ends, 0) if one is not None)
        loaded.model.generation_config = GenerationConfig(
            **{name: getattr(own, name) for name in _TOKEN_SETTINGS},
            eos_token_id=self._ends or None,
            pad_token_id=self._pad,
        )

    def task(self, request: Request) -> Task:
        codec = self._codec
        if codec.is_chat:
            prompt = codec.encode_chat([*self._session.preamble, {"role": "user", "content": request.prompt}])
        else:
            prompt = codec.encode(self._opening + request.prompt)
        # torch has one seed for the process, so a seeded prompt goes alone. A repetition penalty would count padding.
        if self._decoding.seeded:
            group: object = request.key
        else:
            group = len(prompt) if self._decoding.repetition_penalty else None
        longest = len(prompt) if codec.is_encoder_decoder else len(prompt) + 1
        return Task(request, prompt, longest, len(prompt), (self._cap(request, prompt), group))

    def _cap(self, request: Request, prompt: list[int]) -> int:
        """The most tokens to generate. A causal model's reply shares the context with its prompt."""
        loaded, cap = self._loaded, self._decoding.tokens_for(request)
        if self._decoding.logprobs and loaded.model.generation_config.forced_bos_token_id is not None:
            cap += 1  # as with BART, whose every reply opens with that token
        taken = 0 if self._codec.is_encoder_decoder else len(prompt)
        return min(cap, loaded.context - taken) if loaded.context else cap

    def _answer(self, batch: list[Task]) -> list[Reply]:
        loaded, decoding = self._loaded, self._decoding
        causal = not self._codec.is_encoder_decoder
        prompts = loaded.tensor([task.prompt for task in batch], pad=self._pad, on_left=causal)
        # An encoder-decoder's output opens with its start token.
        start = prompts.shape[1] if causal else 1

        def should_stop(sequences: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            rows = sequences[:, start:].tolist()
            done = [
                self._session.cancelled or (self._must_read_text and self._has_ended(row)) for row in rows
            ]
            return torch.tensor(done, device=sequences.device)

        with torch.random.fork_rng(enabled=decoding.seeded):
            if decoding.seeded:
                torch.manual_seed(decoding.seed_for(batch[0].request))
            output = loaded.model.generate(
                input_ids=prompts,
                attention_mask=loaded.tensor([[1] * len(task.prompt) for task in batch], on_left=causal),
                max_new_tokens=self._cap(batch[0].request, batch[0].prompt),
                stopping_criteria=StoppingCriteriaList([should_stop]),
                return_dict_in_generate=True,
                output_logits=decoding.logprobs,
                **self._sampling_options(),
            )
        replies = list(map(self._reply, batch, output.sequences[:, start:].tolist()))
        if not decoding.logprobs:
            return replies
        return list(
            map(self._with_probabilities, batch, replies, torch.stack(output.logits, dim=1).float().cpu())
        )

    def _sampling_options(self) -> dict[str, Any]:
        decoding = self._decoding
        options = {"do_sample": False, "repetition_penalty": float(decoding.repetition_penalty or 1)}
        if decoding.greedy:
            return options
        return options | {
            "do_sample": True,
            "temperature": float(decoding.temperature),
            "top_k": decoding.top_k or 0,
            "top_p": decoding.top_p or 1.0,
        }

    def _reply(self, task: Task, tokens: list[int]) -> Reply:
        # After an end token, a stop sequence or the end of the turn, the rest is only padding for the batch.
        end = next((place for place, token in enumerate(tokens) if token in self._ends), len(tokens))
        count, own = min(end + 1, len(tokens)), tokens[:end]
        if self._has_ended(own):
            count = bisect_left(range(end + 1), True, key=lambda length: self._has_ended(own[:length]))
        written = self._codec.decode(own[:count])
        reply = self._decoding.reply(written, self._codec.turns, met_end_token=end < count)
        return reply | Reply(input_tokens=len(task.prompt), output_tokens=count)

    def _has_ended(self, tokens: list[int]) -> bool:
        return self._decoding.has_ended(self._codec.decode(tokens), self._codec.turns)

    def _with_probabilities(self, task: Task, reply: Reply, steps: torch.Tensor) -> Reply:
        if not steps.amax(dim=-1).isfinite().all():
            return not_finite()
        written = steps[: reply["output_tokens"]].numpy()
        return reply | Reply(probabilities=self._labels.probabilities(task.request.labels, written))

    @cached_property
    def _labels(self) -> Labels:
        codec = self._codec
        outputs = min(codec.config.get_text_config(decoder=True).vocab_size, len(codec.tokenizer))
        return Labels([codec.turns.visible(codec.decode([index])) for index in range(outputs)])
