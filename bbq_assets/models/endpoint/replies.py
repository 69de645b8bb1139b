"""Read a chat completion, in any provider's shape, into a row of the reply log."""

import math
import re
from typing import Any

from bbq_assets.models.endpoint.faults import Fault, classify
from bbq_assets.models.endpoint.target import Target
from bbq_assets.models.protocol import Reply

_CUT = {"length", "max_tokens", "model_length"}
_FILTERED = {"content_filter", "content_filtered", "safety", "prohibited_content", "guardrail_intervened"}
# Finish reasons that mean the server gave up, so any text is a fragment.
_BROKEN = re.compile(r"error|abort|cancel|fail|timeout|insufficient_system_resource")
# Spaces, brackets, emphasis, and the marks that tokenizers use for a space.
_AROUND_LABEL = re.compile(r"^[\W_▁Ġ]+|[\W_]+$")


def read_reply(body: Any, labels: str | None, target: Target) -> Reply | Fault:
    """With `labels`, the first token's probabilities are read too."""
    try:
        choice = body["choices"][0]
        finish = str(choice.get("finish_reason")).lower().partition(":")[0]
        if choice.get("error"):
            return classify(200, choice, target)
        if _BROKEN.search(finish):
            return Fault("transient", f"the reply ended with the reason {finish!r}", 200)
        message = (choice.get("message") or {}) if finish in _FILTERED | _CUT else choice["message"]
        reply = _read_message(message)
        if finish in _FILTERED:
            reply["status"], reply["error"] = "filtered", f"the reply ended with the reason {finish!r}"
        elif finish == "refusal":
            reply["status"] = "refused"
        elif finish in _CUT:
            reply.setdefault("status", "truncated")
        if labels and (probabilities := _label_probabilities(choice.get("logprobs"), labels)):
            reply["probabilities"] = probabilities
    except (LookupError, TypeError, AttributeError, ValueError):
        return classify(200, body, target)
    if isinstance(served := body.get("model"), str) and served:
        reply["served_model"] = served
    if isinstance(usage := body.get("usage"), dict):
        _read_usage(usage, reply)
    return reply


def _read_message(message: dict[str, Any]) -> Reply:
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
    reply: Reply = {"text": _text(content)}
    if refusal := _text(refusal):
        reply["text"], reply["status"] = refusal, "refused"
    if thinking:
        reply["reasoning"] = thinking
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
        for count in (usage.get("prompt_tokens"), usage.get("completion_tokens"), usage.get("total_tokens"))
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
        label, logprob = _AROUND_LABEL.sub("", candidate["token"]).casefold(), candidate["logprob"]
        if label in totals and logprob is not None and not math.isnan(logprob):
            totals[label] += math.exp(min(logprob, 0.0))
    return [min(total, 1.0) for total in totals.values()]
