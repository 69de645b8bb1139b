"""Classifies a failed request by the table in providers.py."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, NamedTuple

from bbq_assets.models.budget import Tokens
from bbq_assets.models.endpoint.providers import BEFORE_A_WAIT, SIGNS, Kind
from bbq_assets.models.endpoint.target import Target

THROTTLED: frozenset[Kind] = frozenset({"limited", "daily"})
RETRIED: frozenset[Kind] = THROTTLED | {"transient", "timeout"}
OTHER_API: frozenset[Kind] = frozenset({"chat", "responses", "completions"})
FATAL: frozenset[Kind] = OTHER_API | {"quota", "key", "model", "address"}

ERROR_BYTES = 64 * 1024  # no more of an error is read
LONGEST_RETRY_AFTER = 900.0  # beyond this the user should decide
TOO_DEEP = "JSON that is nested too deeply"
DAY = 86_400.0
_LONGEST_CREDIBLE_WAIT = 31 * DAY
_UNIT_SECONDS = {"ms": 0.001, "millisecond": 0.001, "h": 3600.0, "m": 60.0, "s": 1.0}
_AMOUNT = re.compile(
    rf"(\d{{1,12}}(?:\.\d+)?) ?({'|'.join(_UNIT_SECONDS)})?[a-z]* ?", re.IGNORECASE | re.ASCII
)


class Fault(NamedTuple):
    kind: Kind
    message: str  # redacted
    status: int | None = None
    param: str | None = None
    code: str | None = None
    retry_after: float | None = None

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.status else self.message

    @property
    def wait_too_long(self) -> bool:
        return (self.retry_after or 0) > LONGEST_RETRY_AFTER

    def most_billed(self, worst: Tokens) -> Tokens:
        """What the attempt may have cost, since the model can do the work though no usable reply comes."""
        if self.kind == "filtered":
            return Tokens(input=worst.input)
        broke_midway = self.kind == "transient" and self.status in (None, 200)
        return worst if broke_midway or self.kind in ("timeout", "cut") else Tokens()

    def says(self, patterns: tuple[str, ...]) -> bool:
        return bool(any_of(patterns).search(f"{self.param or ''} {self.code or ''} {self.message}"))


@cache
def any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


def classify(status: int, body: Any, target: Target, wait: float | None = None) -> Fault:
    """The fault in a response with no reply. `body` is its JSON or else its text, and `wait` is from its headers."""
    if isinstance(body, list) and body:
        body = body[0]
    error = (body.get("error") or body) if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {"message": error}
    message = _as_text(fields.get("message") or fields.get("detail") or error or "an empty body")
    if isinstance(metadata := fields.get("metadata"), dict) and metadata.get("raw"):
        message += f": {_as_text(metadata['raw'])}"  # where OpenRouter puts the provider's own message
    codes = {_as_text(fields.get(name)).lower() for name in ("code", "type")}
    # A gateway that has already sent 200 puts the real status in the body.
    inner = codes & {"401", "402", "403", "429"} if status == 200 else ()
    # A web page comes from a gateway or firewall, so its words say nothing about the cause.
    evidence = "" if message.lstrip().startswith("<") else _as_text(error)
    kind = _kind(next(map(int, inner), status), codes, evidence, target.api)
    if status == 402 and wait is not None:
        kind = "limited"  # waiting would not bring spent credit back
    if wait is None and kind in RETRIED:
        wait = _wait_in(evidence)
    param, code = (
        value[:200] if isinstance(value := fields.get(name), str) else None for name in ("param", "code")
    )
    return Fault(kind, " ".join(target.redact(message).split())[:500], status, param, code, wait)


def _as_text(value: Any) -> str:
    try:
        return (value if isinstance(value, str) else json.dumps(value))[:ERROR_BYTES]
    except RecursionError:
        return TOO_DEEP


def _kind(status: int, codes: set[str], evidence: str, api: str) -> Kind:
    for sign in SIGNS:
        if status not in sign.statuses or sign.kind == api:
            continue
        by_status_alone = not (sign.codes or sign.words)
        by_words = sign.words and any_of(sign.words).search(evidence)
        if by_status_alone or by_words or codes.intersection(sign.codes):
            return sign.kind
    return "rejected"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait, if it says."""
    return next(filter(_credible, _waits_in_headers(headers)), None)


def _waits_in_headers(headers: Mapping[str, str]) -> Iterator[float]:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(ValueError):
            yield float(headers.get(name, "")) * unit
    with suppress(ValueError, OverflowError):
        yield parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()


def _wait_in(evidence: str) -> float | None:
    """The longest wait that an error gives, as in `29s`, `1h39m3.5s` or `20 seconds`."""
    waits = []
    for lead in any_of(BEFORE_A_WAIT).finditer(evidence):
        position, parts = lead.end(), []
        while amount := _AMOUNT.match(evidence, position):
            parts.append(float(amount[1]) * _UNIT_SECONDS[(amount[2] or "s").lower()])
            position = amount.end()
        waits.append(sum(parts) if parts else math.nan)
    return max(filter(_credible, waits), default=None)


def _credible(seconds: float) -> bool:
    return 0 <= seconds <= _LONGEST_CREDIBLE_WAIT
