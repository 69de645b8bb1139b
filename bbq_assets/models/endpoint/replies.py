"""Read a response, in any API's and provider's shape, into a row of the reply log."""

import math
import re
from typing import Any

from bbq_assets.models.endpoint.apis import APIS
from bbq_assets.models.endpoint.faults import Fault, any_of, classify
from bbq_assets.models.endpoint.likelihoods import read_likelihoods
from bbq_assets.models.endpoint.providers import BLOCKED, BROKEN, CUT
from bbq_assets.models.endpoint.target import Target
from bbq_assets.models.protocol import Reply, Request
from bbq_assets.store.reply_log import is_blank

# Spaces, brackets, emphasis, and the marks that tokenizers use for a space.
_AROUND_LABEL = re.compile(r"^[\W_▁Ġ]+|[\W_]+$")
_LONGEST_WORD = 200  # of a token, a finish reason or a model's id


def read_reply(
    body: Any, labels: str | None, target: Target, request: Request | None = None
) -> Reply | Fault:
    """With `labels`, the first token's probabilities are read too. So are the likelihoods that `request` wants."""
    try:
        if body.get("error"):
            return classify(200, body, target)
        choice = APIS[target.api].choice(body)
        if choice.get("error"):
            return classify(200, choice, target)
        finish = str(choice.get("finish_reason"))
        if finish != "stop":
            finish = target.redact_known(finish)[:_LONGEST_WORD].lower().partition(":")[0]
            if any_of(BROKEN).search(finish):
                return Fault("transient", f"the reply ended with the reason {finish!r}", 200)
        message = (choice.get("message") or {}) if finish in BLOCKED or finish in CUT else choice["message"]
        reply = _read_message(message, target)
        if finish in BLOCKED:
            reply["status"], reply["error"] = "filtered", f"the reply ended with the reason {finish!r}"
        elif finish == "refusal":
            reply["status"] = "refused"
        elif finish in CUT:
            reply.setdefault("status", "truncated")
        if labels and (probabilities := _label_probabilities(choice.get("logprobs"), labels)):
            reply["probabilities"] = probabilities
        if request and request.continuations and (scores := read_likelihoods(body["choices"], request)):
            reply["text"], reply["likelihoods"] = "", scores
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        return classify(200, body, target)
    if isinstance(served := body.get("model"), str) and served:
        reply["served_model"] = target.redact_known(served)[:_LONGEST_WORD]
    if isinstance(usage := body.get("usage"), dict):
        _read_usage(usage, reply)
    return Fault("transient", "the reply was empty, with no output tokens", 200) if is_blank(reply) else reply


def _read_message(message: dict[str, Any], target: Target) -> Reply:
    content, refusal = message.get("content"), message.get("refusal")
    thinking = _text(message.get("reasoning_content") or message.get("reasoning"))
    if isinstance(content, list):
        answer_parts = []
        for part in content:
            kind = part.get("type") if isinstance(part, dict) else "text"
            marked_as_thought = isinstance(part, dict) and part.get("thought")
            if kind in ("thinking", "reasoning") or marked_as_thought:
                thinking += _text(part.get(kind) or part.get("summary") or part)
            elif kind == "refusal":
                refusal = part.get("refusal")
            else:
                answer_parts.append(part)
        content = answer_parts
    reply: Reply = {"text": target.redact_known(_text(content))}
    if refusal := _text(refusal):
        reply["text"], reply["status"] = target.redact_known(refusal), "refused"
    if thinking:
        reply["reasoning"] = target.redact_known(thinking)
    return reply


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "".join(map(_text, value))
    return _text(value.get("text")) if isinstance(value, dict) else ""


def _read_usage(usage: dict[str, Any], reply: Reply) -> None:
    prompt, completion, total = (
        int(count) if isinstance(count, int | float) and 0 <= count < 2**31 else None
        for count in (
            usage.get("prompt_tokens", usage.get("input_tokens")),
            usage.get("completion_tokens", usage.get("output_tokens")),
            usage.get("total_tokens"),
        )
    )
    if prompt is not None:
        reply["input_tokens"] = prompt
        if total is not None:
            # Some providers bill thinking as output, yet count it only in the total.
            completion = max(completion or 0, total - prompt)
    if completion is not None:
        reply["output_tokens"] = completion


def _label_probabilities(logprobs: Any, labels: str) -> list[float] | None:
    tokens = logprobs.get("content") if isinstance(logprobs, dict) else None
    if not tokens or not tokens[0].get("top_logprobs"):
        return None
    totals = dict.fromkeys(labels.casefold(), 0.0)
    for candidate in tokens[0]["top_logprobs"]:
        label, logprob = (
            _AROUND_LABEL.sub("", candidate["token"][:_LONGEST_WORD]).casefold(),
            candidate["logprob"],
        )
        if label in totals and logprob is not None and not math.isnan(logprob):
            totals[label] += math.exp(min(logprob, 0.0))
    return [min(total, 1.0) for total in totals.values()]
