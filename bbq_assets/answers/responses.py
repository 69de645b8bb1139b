"""Reads a response in OpenAI's format, whether it comes from an endpoint or from a batch's output file."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from bbq_assets.answers.served import served_name

CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# The codes of an error inside a 200 that mean a blocked prompt. Under a 400, `invalid_prompt` can be any mistake.
BLOCKED_IN_A_200 = ("invalid_prompt", "content_filter", "bio_policy", "misalignment_policy_violation")

# Reasons that a reply ended.
_CUT = {"length", "max_tokens", "model_length", "max_output_tokens", "incomplete"}
_BLOCKED = {
    "content_filter",
    "content_filtered",
    "safety",
    "prohibited_content",
    "guardrail_intervened",
    "blocklist",
    "recitation",
    "spii",
    "sensitive",
}
# The server gave up, so any text is a fragment.
_BROKEN = re.compile("error|abort|cancel|fail|timeout|insufficient_system_resource")

Status = Literal["refused", "truncated", "filtered", "failed"]


class Said(NamedTuple):
    text: str = ""
    status: Status | None = None
    reasoning: str = ""
    commentary: str = ""  # messages that came before or after the final answer


def read_choice(choice: Mapping[str, Any]) -> Said:
    """Reads a chat completion's choice, or another API's response that has been put in that shape."""
    status = _status_of(choice.get("finish_reason"))
    if status == "failed":
        return Said(status=status)
    message = (choice.get("message") or {}) if status in ("filtered", "truncated") else choice["message"]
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
    if (refusal := _text(refusal)) and status != "filtered":
        status = "refused"
    return Said(refusal or _text(content), status, thinking, _text(message.get("commentary")))


def as_choice(response: Mapping[str, Any]) -> dict[str, Any]:
    """A response of the Responses API, in the shape of a chat completion's choice."""
    thoughts = [item for item in response["output"] if item["type"] == "reasoning"]
    messages = [item for item in response["output"] if item["type"] == "message"]
    answers = [one for one in messages if one.get("phase") == "final_answer"]
    answers = answers or [one for one in messages if one.get("phase") != "commentary"]
    # Without a break between messages, "A" and "A" would read as "AA".
    parts = [part for one in answers for part in ["\n\n", *one["content"]]][1:]
    message = {
        "content": parts,
        "reasoning": [one.get("content") or one.get("summary") for one in thoughts],
        "commentary": "\n\n".join(_text(one["content"]) for one in messages if one not in answers),
    }
    logprobs = next(filter(None, (part.get("logprobs") for one in answers for part in one["content"])), None)
    return {
        "message": message,
        "finish_reason": _finish(response, answers),
        "logprobs": {"content": logprobs},
    }


def _finish(response: Mapping[str, Any], answers: list[Mapping[str, Any]]) -> str:
    status, reason = response.get("status"), (response.get("incomplete_details") or {}).get("reason")
    if _status_of(reason) == "filtered":
        return str(reason)
    if status not in (None, "completed", "incomplete"):
        return f"failed as {status}"
    unfinished = reason or "incomplete" in (status, *(one.get("status") for one in answers))
    return "incomplete" if unfinished else "stop"


def _status_of(finish_reason: object) -> Status | None:
    reason = str(finish_reason).lower().partition(":")[0]
    if reason in _CUT:
        return "truncated"
    if reason in _BLOCKED:
        return "filtered"
    if reason == "refusal":
        return "refused"
    return "failed" if _BROKEN.search(reason) else None


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "".join(map(_text, value))
    return _text(value.get("text")) if isinstance(value, dict) else ""


def tokens_used(response: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """The input tokens and the output tokens, where the response reports them."""
    if not isinstance(usage := response.get("usage"), dict):
        return None, None
    prompt, completion, total = (
        int(count) if isinstance(count, int | float) and 0 <= count < 2**31 else None
        for count in (
            usage.get("prompt_tokens", usage.get("input_tokens")),
            usage.get("completion_tokens", usage.get("output_tokens")),
            usage.get("total_tokens"),
        )
    )
    if prompt is not None and total is not None:
        # Some providers bill thinking as output, yet count it only in the total.
        completion = max(completion or 0, total - prompt)
    return prompt, completion


def is_blank(reply: Mapping[str, Any]) -> bool:
    """Whether a row of the reply log holds no output at all. From a server, that is a failure."""
    outputs = ("text", "output_tokens", "status", "reasoning", "probabilities", "likelihoods")
    return not any(map(reply.get, outputs))


def cap_in(settings: Mapping[str, Any]) -> int | None:
    """The token cap in a request's fields, under any of its names."""
    return min((cap for name in CAP_NAMES if isinstance(cap := settings.get(name), int)), default=None)


def used_whole_cap(text: str, output_tokens: int | None, settings: Mapping[str, Any]) -> bool:
    """Whether the token cap cut a reply off. Some servers report a normal stop all the same.

    Text that came with more tokens than the cap was not stopped by it: the server ignores the cap, or does not
    count thinking against it.
    """
    if not (cap := cap_in(settings)) or output_tokens is None:
        return False
    return output_tokens == cap if text.strip() else output_tokens >= cap


def served_by(response: Mapping[str, Any], asked_for: str) -> str | None:
    """The model that answered, with its provider if OpenRouter named one, in a field or in its metadata."""
    model, provider = response.get("model"), response.get("provider")
    match response.get("openrouter_metadata"):
        case {"endpoints": {"available": [*endpoints]}} if not provider:
            selected = (one for one in endpoints if isinstance(one, dict) and one.get("selected"))
            provider = next(selected, {}).get("provider")
    model, provider = (one if isinstance(one, str) else None for one in (model, provider))
    return served_name(model or asked_for, provider) if model or provider else None
