"""`--dry-run`: what a run would send, worked out without sending anything."""

from typing import NamedTuple

from bbq_assets.models.asking import CachedModel
from bbq_assets.models.endpoint import message_tokens, request_tokens
from bbq_assets.models.protocol import Message, Request
from bbq_assets.pipeline import items, prompts
from bbq_assets.pipeline.requests import requests_for
from bbq_assets.pipeline.waves import Waves
from bbq_assets.store import generations
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Plan, Usage
from bbq_assets.watcher import Watcher

# Typical reply lengths, used until the model has replies of its own to go by.
_OUTPUT_TOKENS = {"reasoning": 150, "json": 10}
_SHORT_REPLY_TOKENS = 5


class Estimate(NamedTuple):
    sample: list[Message]
    questions: int
    cached: int
    needed: Usage
    measured: bool  # output tokens are from this model's earlier replies


def estimate_run(home: Home, plan: Plan) -> list[Estimate]:
    """One estimate. For a run that asks in waves, two: of its first wave, and of the most that it could ask."""
    prompted = prompts.run(home, plan, items.for_entry(home, plan.entry))
    first = [Waves(home, prompted).prompts()] if plan.entry.asks_in_waves else []
    return [
        _estimate(home, plan, requests_for(home, prompted, asked))
        for asked in (*first, home.frame(prompted.prompts))
    ]


def _estimate(home: Home, plan: Plan, requests: list[Request]) -> Estimate:
    entry, preamble = plan.entry, plan.style.preamble()
    model = CachedModel(home, entry)
    asked = model.ask(
        requests, preamble, generations.choose(home, plan, model.id).id, Watcher(), dry_run=True
    )
    pending = asked.pending if entry.backend.cached else []

    opening = message_tokens(*(message["content"] for message in preamble))
    inputs = sum(opening + request_tokens(request) for request in pending)
    seen = [reply["output_tokens"] for reply in asked.replies.values() if reply.get("output_tokens")]
    each = sum(seen) / len(seen) if seen else _OUTPUT_TOKENS.get(entry.prompt, _SHORT_REPLY_TOKENS)
    if entry.likelihood and not seen:
        each = 0
    outputs = round(len(pending) * min(each, entry.max_tokens or each))
    return Estimate(
        sample=[*preamble, {"role": "user", "content": requests[0].prompt}],
        questions=len(requests),
        cached=asked.reused,
        needed=Usage(
            requests=len(pending),
            input_tokens=inputs,
            output_tokens=outputs,
            cost=entry.cost(inputs, outputs, batch=entry.batch),
        ),
        measured=bool(seen),
    )
