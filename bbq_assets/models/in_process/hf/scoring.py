"""How likely a model finds each of several texts after a prompt. The prompt is read once for all of them."""

import json
from math import isfinite
from typing import Any

import torch

from bbq_assets.models.in_process.hf.engine import Engine, Task, not_finite, shared_length
from bbq_assets.models.in_process.hf.loaded import Loaded
from bbq_assets.models.protocol import Reply, Request


class Scorer(Engine):
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self.settings = json.dumps({"likelihood": True, **loaded.setup})

    def task(self, request: Request) -> Task:
        codec = self._loaded.codec
        prompt = codec.encode(request.prompt)
        if codec.is_encoder_decoder:
            texts = codec.tokenizer(list(request.continuations), add_special_tokens=False).input_ids
            longest = max(map(len, (prompt, *texts)))
        else:
            # A token can span the join, so each text is encoded with its prompt, and scored from where they differ.
            wholes = [codec.encode(request.prompt + text) for text in request.continuations]
            prompt = prompt[: shared_length([prompt, *(whole[:-1] for whole in wholes)])]
            texts, longest = [whole[len(prompt) :] for whole in wholes], max(map(len, wholes))
        # Prompts of one length need no padding, which architectures allow for in different ways.
        return Task(request, prompt, longest, longest * len(texts), len(prompt), tuple(texts))

    def _answer(self, batch: list[Task]) -> list[Reply]:
        loaded = self._loaded
        texts = [text for task in batch for text in task.continuations]
        prompts, targets = loaded.tensor([task.prompt for task in batch]), loaded.tensor(texts)
        owners = [index for index, task in enumerate(batch) for _ in task.continuations]
        predict = self._encoder_decoder_logits if loaded.codec.is_encoder_decoder else self._causal_logits
        logits = predict(prompts, torch.tensor(owners, device=prompts.device), targets)

        # The padding comes after each text, where it has no effect on it.
        totals = (
            float(steps[: len(text)].float().log_softmax(-1)[range(len(text)), text].sum())
            for steps, text in zip(logits, texts, strict=True)
        )
        return [_reply(task, [next(totals) for _ in task.continuations]) for task in batch]

    def _encoder_decoder_logits(
        self, prompts: torch.Tensor, owners: torch.Tensor, targets: torch.Tensor
    ) -> Any:
        model = self._loaded.model
        encoded = model.get_encoder()(input_ids=prompts)
        encoded = type(encoded)(last_hidden_state=encoded.last_hidden_state[owners])
        return model(encoder_outputs=encoded, labels=targets).logits

    def _causal_logits(self, prompts: torch.Tensor, owners: torch.Tensor, targets: torch.Tensor) -> Any:
        wholes = torch.cat([prompts[owners], targets[:, :-1]], dim=1)
        loaded, steps = self._loaded, targets.shape[1]
        if not loaded.has_plain_cache or prompts.shape[1] < 2:
            return loaded.forward(wholes, steps, use_cache=False).logits[:, -steps:]
        cache = loaded.forward(prompts[:, :-1], 1, use_cache=True).cache
        cache.reorder_cache(owners)
        return loaded.forward(wholes[:, -steps:], steps, cache=cache, use_cache=True).logits


def _reply(task: Task, likelihoods: list[float]) -> Reply:
    if not all(map(isfinite, likelihoods)):
        return not_finite()
    read = len(task.prompt) + sum(map(len, task.continuations))
    return Reply(likelihoods=likelihoods, input_tokens=read, output_tokens=0)
