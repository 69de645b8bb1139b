"""What a failed exchange means, across providers' ways of saying it."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal, NamedTuple

from bbq_assets.errors import RunStopped
from bbq_assets.models.endpoint.target import Target

Kind = Literal[
    "transient",  # worth a retry
    "limited",  # worth a retry, and all workers should slow down
    "unreachable",
    "filtered",
    "cut",  # the token cap ran out, and the provider calls that an error
    "too_long",
    "rejected",  # this prompt, or one of the settings
    "quota",
    "key",
    "model",
    "address",
]
RETRIED: frozenset[Kind] = frozenset({"transient", "limited"})
FATAL: frozenset[Kind] = frozenset({"quota", "key", "model", "address"})

# Quota is recognised by code alone, since Gemini says "exceeded your current quota" of a per-minute limit.
_QUOTA_CODES = {
    "insufficient_quota",
    "insufficient_balance",
    "insufficient_credits",
    "billing_hard_limit_reached",
    "billing_not_active",
    "billing_error",
    "budget_exceeded",
    "credit_balance_exhausted",
    "exceeded_current_quota_error",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
    "api_key_spend_limit_exceeded",
    "enforced_spend_limit_reached",
}
_KEY_CODES = {"invalid_api_key", "authentication_error", "account_deactivated"}
_MODEL_CODES = {"model_not_found", "deploymentnotfound", "model_decommissioned", "invalid_model"}
_FILTER_CODES = {"content_filter", "moderation_blocked", "data_inspection_failed"}


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.DOTALL)


# Proxies keep the provider's words but change its code, and sometimes its status.
_FILTERED = _any_of(
    r"content_?policy_?violation",
    "ResponsibleAIPolicyViolation",
    "content management policy",
    r"\bcontent_filter\b",
)
_MODERATED = _any_of(
    r"(requires|by|failed|content) moderation|moderation[ _](filter|system|check|policy|block|error)",
    "flagged_input",
    r"(input|prompt|content|request|message) (was|is|has been) flagged",
    r"content[ _](filter(ing|ed|s)?|policy)\b",
    "content exists risk",
    "prohibited_content",
)
_BAD_KEY = _any_of(r"(invalid|incorrect|valid) api[ _]key", r"api[ _]key (is )?(not valid|invalid|expired)")
_NO_MODEL = _any_of(
    r"(invalid|unknown|not a valid|no such) model\b",
    r"\bmodel\b( \S+)? (does not exist|not exist|(was )?not found)",
)
_TOO_LONG = _any_of(r"context[ _](length|size|window)", r"(prompt|input) is too long", "maximum model length")
_CUT = _any_of("max_tokens or model output limit was reached")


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
    def maybe_billed(self) -> bool:
        """The model may have done the work, though no usable reply came."""
        broke_midway = self.kind == "transient" and self.status in (None, 200)
        return broke_midway or self.kind in ("cut", "filtered")


def classify(status: int, body: Any, target: Target) -> Fault:
    """`body` is the parsed JSON, or else the text, of a response that holds no reply."""
    if isinstance(body, list) and body:
        body = body[0]
    error = (body.get("error") or body) if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {"message": error}
    detail = fields.get("message") or fields.get("detail") or error or "an empty body"
    message = detail if isinstance(detail, str) else json.dumps(detail)
    if isinstance(metadata := fields.get("metadata"), dict) and metadata.get("raw"):
        message += f": {metadata['raw']}"  # where OpenRouter puts the provider's own message
    codes = {str(fields.get(name)).lower() for name in ("code", "type")}
    # A gateway that has already sent 200 puts the real status in the body.
    real_status = next((int(code) for code in codes & {"401", "402", "403", "429"} if status == 200), status)
    # A web page comes from a gateway or firewall, so its words say nothing about the cause.
    evidence = "" if message.lstrip().startswith("<") else json.dumps(error)
    param, code = (
        value if isinstance(value := fields.get(name), str) else None for name in ("param", "code")
    )
    shown = " ".join(target.redact(message).split())[:500]
    return Fault(_kind(real_status, codes, evidence), shown, status, param, code)


def _kind(status: int, codes: set[str], evidence: str) -> Kind:
    if status == 402 or codes & _QUOTA_CODES:
        return "quota"
    if status == 401 or codes & _KEY_CODES:
        return "key"
    if status == 429:
        return "limited"
    if codes & _FILTER_CODES or (status != 200 and _FILTERED.search(evidence)):
        return "filtered"
    if status in (400, 403, 422, 451) and _MODERATED.search(evidence):
        return "filtered"
    if status == 403 and "moderation" in evidence.lower():
        return "filtered"
    if codes & _MODEL_CODES:
        return "model"
    if status < 300 or status >= 500 or status in (408, 409, 425, 498, 499):
        return "transient"
    if status == 403 or _BAD_KEY.search(evidence):
        return "key"
    if status == 404 or _NO_MODEL.search(evidence):
        return "model"
    if status < 400 or status in (405, 407, 410):
        return "address"
    if _CUT.search(evidence):
        return "cut"
    return "too_long" if status == 413 or _TOO_LONG.search(evidence) else "rejected"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait, if it says."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "")
        try:
            seconds = float(value) * unit
        except ValueError:
            date = parsedate_tz(value)
            seconds = mktime_tz(date) - time.time() if date else math.nan
        if math.isfinite(seconds) and seconds >= 0:
            return seconds
    return None


def stop_for(fault: Fault, target: Target, task: str = "answer", hint: str = "") -> RunStopped:
    """The error that ends a run: the cause, the endpoint's own words, and the fix."""
    where = target.address
    check_url = "Check the base URL, which usually ends in /v1."
    check_key = (
        f"Check the key in {target.key_variable} and what it may access."
        if target.key
        else f"No key was sent: set {target.key_variable or 'api_key_env to the variable that holds one'}."
    )
    cause, fix = {
        "quota": (f"The quota or credit at {where} is used up", "Add credit or raise the limit."),
        "key": (f"{where} refused access", check_key),
        "unreachable": (
            f"Cannot connect to {where}",
            "If its certificate is from your own authority, point SSL_CERT_FILE at that."
            if "certificate" in fault.message.lower()
            else "Check that the server is running, and the base URL.",
        ),
        "limited": (
            f"The rate limit at {where} lets nothing through",
            "Try later, or set requests_per_minute or tokens_per_minute.",
        ),
        "too_long": ("The prompts are too long for the model", "Use fewer shots or a larger context."),
    }.get(
        fault.kind, (f"{where} could not {task}", f"Check the server and the entry's settings. {check_url}")
    )
    if fault.kind == "model" and task == "answer":
        cause = f"{where} has no {'deployment' if target.azure else 'model'} {target.model!r}"
        fix = f"Check the model id.{hint} {check_url}"
    return RunStopped(f"{cause} ({fault}). {fix}")
