"""Join a stream of server-sent events into the response that was asked for. Some gateways always stream."""

import json
from typing import Any

_TEXTS = ("content", "reasoning_content", "reasoning", "refusal")


def is_stream(text: str) -> bool:
    return text.lstrip().startswith(("data:", "event:", "id:", ":"))


def joined(text: str) -> Any:
    """A stream that broke off, or cannot be read, becomes an error."""
    payloads = [line[5:].strip() for line in text.split("\n") if line.startswith("data:")]
    try:
        events = [json.loads(payload, strict=False) for payload in payloads if payload not in ("", "[DONE]")]
        whole = _join(events, ended="[DONE]" in payloads)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        whole = None
    return whole or {"error": "the server streams though it was not asked to, and its stream was not whole"}


def _join(events: list[dict[str, Any]], ended: bool) -> Any:
    if failure := next((event for event in events if event.get("error")), None):
        return failure
    last = events[-1]
    if last.get("type") in ("response.completed", "response.incomplete", "response.failed"):
        return last["response"]
    pieces = [event["choices"][0] for event in events if event.get("choices")]
    pieces = [piece for piece in pieces if not piece.get("index")]
    finish = next((piece["finish_reason"] for piece in pieces if piece.get("finish_reason")), None)
    if not (finish or ended):
        return None
    deltas = [piece.get("delta") or piece.get("message") or {} for piece in pieces]
    choice = {
        "message": {name: "".join(delta.get(name) or "" for delta in deltas) for name in _TEXTS},
        "text": "".join(piece.get("text") or "" for piece in pieces),
        "logprobs": next((piece["logprobs"] for piece in pieces if piece.get("logprobs")), None),
        "finish_reason": finish,
    }
    about = {name: event[name] for event in events for name in ("model", "usage") if event.get(name)}
    return {"choices": [choice], **about}
