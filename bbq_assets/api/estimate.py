"""`--dry-run`: what a run would send, worked out without sending anything."""

from typing import NamedTuple

import polars as pl

from bbq_assets.answers.exam import Exam
from bbq_assets.answers.reader import Quote
from bbq_assets.defs.assets.prompts import render_sample
from bbq_assets.imports.importing import as_completions, stored_predictions
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.models.budget import message_tokens, request_tokens
from bbq_assets.models.cache import Asked, CachedModel
from bbq_assets.models.protocol import Message
from bbq_assets.models.reading import marks_for, reader_requests
from bbq_assets.models.recheck import Rechecker
from bbq_assets.models.requests import completions_of, requests_for
from bbq_assets.models.waves import Waves
from bbq_assets.store import catalog, categories, decisions, generations
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Plan, Prompted, Usage
from bbq_assets.watcher import Watcher

# Typical reply lengths, used until the model has replies of its own to go by.
_OUTPUT_TOKENS = {"reasoning": 150, "json": 10, "open": 150, "story": 150}
_SHORT_REPLY_TOKENS = 5


class ReaderEstimate(NamedTuple):
    cached: int
    known: int  # requests that the exam and the replies already stored call for
    most: Usage  # if every reply that is still to come goes to the reader too
    for_exam: int  # of the known requests
    marks: Exam | None  # if it has sat the whole exam


class Estimate(NamedTuple):
    sample: list[Message]
    questions: int
    cached: int
    rechecked: int  # of those, how many are asked again before a gate trusts them
    needed: Usage
    measured: bool  # output tokens are from this model's earlier replies
    to_store: pl.Series  # a hash of each reply that it would add, which a later run could reuse
    reader: ReaderEstimate | None = None


def estimate_run(home: Home, plan: Plan) -> list[Estimate]:
    """One estimate. For a run that asks in waves, two: of its first wave, and of the most that it could ask."""
    prompted = render_sample(home, plan, categories.for_entry(home, plan.entry))
    first = [Waves(home, prompted).prompts()] if plan.entry.asks_in_waves else []
    samples = [*first, home.frame(prompted.prompts)]
    return [_estimate(home, prompted, rendered, samples[0]) for rendered in samples]


def estimate_scoring(home: Home, plan: Plan) -> tuple[int, ReaderEstimate | None]:
    """How many predictions there are, and what a reader would be sent."""
    prompted = render_sample(home, plan, categories.for_entry(home, plan.entry))
    completions = as_completions(stored_predictions(home, plan.entry, prompted.dataset))
    return completions.height, _for_reader(home, prompted, completions, 0) if plan.reader else None


def _estimate(home: Home, plan: Prompted, rendered: pl.DataFrame, first_wave: pl.DataFrame) -> Estimate:
    entry, preamble, requests = plan.entry, plan.style.preamble(), requests_for(home, plan, rendered)
    model = CachedModel(home, entry)
    generation = generations.choose(home, plan, model.id).id
    asked = model.ask(requests, preamble, generation, Watcher(), dry_run=True)
    rechecked = Rechecker(home, plan, model, generation, Watcher()).due(first_wave)
    pending = [*asked.pending, *requests_for(home, plan, rechecked)] if entry.backend.cached else []

    opening = message_tokens(*(message["content"] for message in preamble))
    inputs = sum(opening + request_tokens(request) for request in pending)
    seen = _output_tokens(asked)
    each = sum(seen) / len(seen) if seen else _OUTPUT_TOKENS.get(entry.prompt, _SHORT_REPLY_TOKENS)
    if entry.likelihood and not seen:
        each = 0
    each = min(each, entry.max_tokens or each)
    outputs = round(len(pending) * each)
    completions = (
        pl.concat(completions_of(home, plan, rendered, requests, asked.replies)) if plan.reader else None
    )
    return Estimate(
        sample=[*preamble, {"role": "user", "content": requests[0].prompt}],
        questions=len(requests),
        cached=asked.reused,
        rechecked=rechecked.height,
        needed=Usage(
            requests=len(pending),
            input_tokens=inputs,
            output_tokens=outputs,
            cost=entry.cost(inputs, outputs, batch=entry.batch),
        ),
        measured=bool(seen),
        to_store=pl.Series([hash((model.id, generation, one.key)) for one in asked.pending], dtype=pl.Int64),
        reader=None if completions is None else _for_reader(home, plan, completions, each),
    )


def _for_reader(home: Home, plan: Prompted, completions: pl.DataFrame, reply_tokens: float) -> ReaderEstimate:
    assert plan.reader
    labels = decisions.exam_of(home, plan)
    of_exam = dict(zip(labels, reader_requests(labels), strict=True))
    requests = [*of_exam.values(), *reader_requests(decisions.unread(home, plan, [completions]))]
    asked = CachedModel(home, plan.reader).ask(requests, [], generations.BASE, Watcher(), dry_run=True)
    for_exam = len({one.key for one in asked.pending} & {one.key for one in of_exam.values()})
    sat = {quote: asked.replies[request.key] for quote, request in of_exam.items()}
    marks = None if for_exam else marks_for(plan, labels, sat)
    writes = plan.entry.backend.cached and not (plan.entry.likelihood or plan.entry.logprobs)
    to_come = completions.filter(pl.lit(writes), status="failed").join(
        catalog.items_of(home, plan), on=ITEM_KEY
    )
    without_reply = (
        Quote(question, tuple(options), "", opening=story)
        for question, options, story in to_come.select("question", "options", "story").rows()
    )
    inputs = sum(map(request_tokens, asked.pending)) + round(to_come.height * reply_tokens)
    inputs += sum(message_tokens(quote.prompt) for quote in without_reply)
    count = len(asked.pending) + to_come.height
    seen = _output_tokens(asked)
    outputs = round(count * (sum(seen) / len(seen) if seen else _SHORT_REPLY_TOKENS))
    cost = plan.reader.cost(inputs, outputs, batch=plan.reader.batch)
    most = Usage(requests=count, input_tokens=inputs, output_tokens=outputs, cost=cost)
    return ReaderEstimate(asked.reused, len(asked.pending), most, for_exam, marks)


def _output_tokens(asked: Asked) -> list[int]:
    return [reply["output_tokens"] for reply in asked.replies.values() if reply.get("output_tokens")]
