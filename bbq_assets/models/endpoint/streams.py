"""Joins a stream of server-sent events into the response that was asked for. Some gateways always stream."""

import json
from typing import Any

_TEXTS = ("content", "reasoning_content", "reasoning", "refusal")
_ABOUT = ("model", "usage", "provider", "openrouter_metadata")


def is_stream(text: str) -> bool:
    return text.lstrip().startswith(("data:", "event:", "id:", ":"))


def joined(text: str) -> Any:
    """The whole response, or an error if the stream broke off or cannot be read."""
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
    for event in reversed(events):
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            return {"status": event["type"].removeprefix("response.")} | event["response"]
        if event.get("type") == "error":
            return {"error": event}
    pieces = [event["choices"][0] for event in events if event.get("choices")]
    pieces = [piece for piece in pieces if not piece.get("index")]
    finish = next((piece["finish_reason"] for piece in pieces if piece.get("finish_reason")), None)
    if not (finish or ended):
        return None
    deltas = [piece.get("delta") or piece.get("message") or {} for piece in pieces]
    choice = {
        "message": {name: "".join(delta.get(name) or "" for delta in deltas) for name in _TEXTS},
        "text": "".join(piece.get("text") or "" for piece in pieces),
        "logprobs": _joined_logprobs(pieces),
        "finish_reason": finish,
    }
    about = {name: event[name] for event in events for name in _ABOUT if event.get(name)}
    return {"choices": [choice], **about}


def _joined_logprobs(pieces: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Each piece has the lists of its own tokens, and the label need not be in the first."""
    lists: dict[str, list[Any]] = {}
    for piece in pieces:
        for name, values in (piece.get("logprobs") or {}).items():
            if isinstance(values, list):
                lists.setdefault(name, []).extend(values)
    return lists
