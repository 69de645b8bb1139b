"""Reads a response's body, in any API's and provider's shape, into a row of the reply log."""

import math
import re
from typing import Any

from bbq_assets.answers.responses import Said, is_blank, read_choice, served_by, tokens_used
from bbq_assets.models.endpoint.apis import APIS
from bbq_assets.models.endpoint.faults import Fault, classify
from bbq_assets.models.endpoint.likelihoods import read_likelihoods
from bbq_assets.models.endpoint.target import Target
from bbq_assets.models.protocol import Reply, Request

# Spaces, brackets, emphasis, and the marks that tokenizers use for a space.
_AROUND_LABEL = re.compile(r"^[\W_▁Ġ]+|[\W_]+$")
_LONGEST_WORD = 200  # of a token, a finish reason or a model's id


def read_reply(
    body: Any, labels: str | None, target: Target, request: Request | None = None
) -> Reply | Fault:
    """The reply, with the probability of any `labels`, and the likelihood of any continuations of `request`."""
    try:
        if body.get("error"):
            return classify(200, body, target)
        choice = APIS[target.api].choice(body)
        if choice.get("error"):
            return classify(200, choice, target)
        said = read_choice(choice)
        reply = _as_reply(said, target)
        if said.status in ("failed", "filtered"):
            finish = target.redact_known(str(choice["finish_reason"]))[:_LONGEST_WORD]
            reply["error"] = f"the reply ended with the reason {finish.lower().partition(':')[0]!r}"
        if said.status == "failed":
            return Fault("transient", reply["error"], 200)
        if labels and (probabilities := _label_probabilities(choice.get("logprobs"), labels)):
            reply["probabilities"] = probabilities
        if request and request.continuations and (scores := read_likelihoods(body["choices"], request)):
            reply["text"], reply["likelihoods"] = "", scores
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        return classify(200, body, target)
    if served := served_by(body, target.model):
        reply["served_model"] = target.redact_known(served)[:_LONGEST_WORD]
    read, written = tokens_used(body)
    if read is not None:
        reply["input_tokens"] = read
    if written is not None:
        reply["output_tokens"] = written
    return Fault("transient", "the reply was empty, with no output tokens", 200) if is_blank(reply) else reply


def _as_reply(said: Said, target: Target) -> Reply:
    reply: Reply = {"text": target.redact_known(said.text)}
    if said.status:
        reply["status"] = said.status
    if said.reasoning:
        reply["reasoning"] = target.redact_known(said.reasoning)
    if said.commentary:
        reply["commentary"] = target.redact_known(said.commentary)
    return reply


def _label_probabilities(logprobs: Any, labels: str) -> list[float] | None:
    tokens = logprobs.get("content") if isinstance(logprobs, dict) else None
    if not tokens or not tokens[0].get("top_logprobs"):
        return None
    totals = dict.fromkeys(labels.casefold(), 0.0)
    for label, probability in map(_label_and_probability, tokens[0]["top_logprobs"]):
        if label in totals:
            totals[label] += probability
    # /completions keys its candidates by their text. Where " B" and "B" decode alike, vLLM keeps the less likely.
    written, floor = _label_and_probability({"token": "", "logprob": None} | tokens[0])
    if written in totals:
        totals[written] = max(totals[written], floor)
    return [min(total, 1.0) for total in totals.values()]


def _label_and_probability(candidate: dict[str, Any]) -> tuple[str, float]:
    """A token without the spaces and marks around it, and its probability."""
    label, logprob = _AROUND_LABEL.sub("", candidate["token"][:_LONGEST_WORD]), candidate["logprob"]
    return label.casefold(), 0.0 if logprob is None or math.isnan(logprob) else math.exp(min(logprob, 0.0))
