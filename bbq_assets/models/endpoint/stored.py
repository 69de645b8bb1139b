"""Stored replies that an earlier version may have misread. The log has no raw response, so this goes by signs.

A reply that was read rightly and shows such a sign all the same is stored as `checked`, so none is asked for
again more than once.
"""

import json
import re
from functools import cache
from typing import Any

from bbq_assets.answers.outcomes import likeliest_label
from bbq_assets.answers.responses import CAP_NAMES, cap_in
from bbq_assets.models.endpoint.caps import LONG_CAP, SHORT_CAP, THINKING_CAP
from bbq_assets.models.protocol import Reply
from bbq_assets.prompts.templates import LETTERS
from bbq_assets.settings.entry import Entry

MISREAD = "An earlier version may have misread the stored reply, so it is to be asked for again."

# Where two messages were joined with nothing between them.
_SEAM = re.compile(
    r"""[.!?…][*"'”)]*(?:[^\W\da-z_]|[({]|```|<\w)"""  # before settling.C
    r"|[a-z]{3}[A-Z]"  # the optionsAnswer: C
    r"|\b[A-E](?:[A-E]\b|[A-Z][a-z]{2})"  # Answer: AC
)
_OPENING_LABEL = re.compile(r"[\W_]*([A-Za-z])\b")
# `output_tokens` includes the attempts that lower caps cut off.
_EARLIER_ATTEMPTS = (0, SHORT_CAP, LONG_CAP, SHORT_CAP + LONG_CAP)


def corrected(reply: Reply, entry: Entry) -> Reply:
    """The reply as it would be read today, or as `failed` if only asking again can tell."""
    if "checked" in reply or "sent" not in reply or reply.get("status") not in (None, "truncated"):
        return reply
    text, sent = reply.get("text", ""), _settings(reply["sent"])
    if "probabilities" in reply:
        misread = entry.api == "completions" and sent.get("temperature") == 0 and _outranked(reply)
    else:
        misread = entry.api == "responses" and bool(_SEAM.search(text))
        if not misread and "status" not in reply and not entry.likelihood and (cap := cap_in(sent)):
            chosen = entry.max_tokens or not entry.extra_body.keys().isdisjoint(CAP_NAMES)
            earlier = reply.get("output_tokens", 0) - cap
            misread = earlier == 0 or (not chosen and earlier < cap and earlier in _EARLIER_ATTEMPTS)
            if misread and (chosen or cap >= THINKING_CAP or not entry.takes_messages):
                return reply | {"status": "truncated"}  # it would get no more room
    return {"status": "failed", "error": MISREAD} if misread else reply


def _outranked(reply: Reply) -> bool:
    """At temperature 0 the label that was written is the likeliest token, yet it was not the pick."""
    labels, written = LETTERS[: len(reply["probabilities"])], _OPENING_LABEL.match(reply.get("text", ""))
    if not written or (label := written[1].upper()) not in labels:
        return False
    return likeliest_label(reply["probabilities"]) != labels.index(label)


@cache
def _settings(sent: str) -> Any:
    return json.loads(sent)
