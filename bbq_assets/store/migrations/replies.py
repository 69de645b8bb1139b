"""Replies that an earlier version stored: where to find them, and which of them it may have misread.

The log has no raw responses, so a misread can only be told by its signs. A new reply that shows such a sign is
stored as `checked`, so that no prompt is asked again more than once.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import combinations
from typing import Any

from bbq_assets.answers.outcomes import likeliest_label
from bbq_assets.answers.responses import CAP_NAMES, cap_in, is_blank
from bbq_assets.errors import UsageError
from bbq_assets.prompts.templates import LETTERS
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.roles import Role
from bbq_assets.settings.secrets import expanded

Row = dict[str, Any]

MISREAD = "An earlier version may have misread the stored reply, so it is to be asked for again."

# Where two messages of the Responses API were joined with nothing between them.
_JOINED_MESSAGES = re.compile(
    r"""[.!?…][*"'”)]*(?:[^\W\da-z_]|[({]|```|<\w)"""  # before settling.C
    r"|[a-z]{3}[A-Z]"  # the optionsAnswer: C
    r"|\b[A-E](?:[A-E]\b|[A-Z][a-z]{2})"  # Answer: AC
)
_OPENING_LABEL = re.compile(r"[\W_]*([A-Za-z])\b")
# The default caps were 256, 4,096 and 32,768, and `output_tokens` includes the attempts that lower ones cut off.
_TOKENS_OF_CUT_ATTEMPTS = (0, 256, 4096, 256 + 4096)
_HIGHEST_DEFAULT_CAP = 32768


def equivalent_settings(entry: Entry) -> Iterator[dict[str, Any]]:
    """Each spelling of the entry's generation settings that its replies may be keyed by, the likeliest first."""
    yield from _with_defaults_written_out(entry)
    # A value of extra_body may since have been moved into a variable, as a credential now must be.
    with suppress(UsageError):  # the variable is unset, which matters only if there is something to ask
        if entry.backend.remote and (body := expanded(entry.extra_body)) != entry.extra_body:
            yield from _with_defaults_written_out(entry.model_copy(update={"extra_body": body}))


def _with_defaults_written_out(entry: Entry) -> Iterator[dict[str, Any]]:
    """A default that the user wrote out, such as temperature 0, was once part of the key."""
    yield entry.generation_settings
    chosen, defaults = entry.chosen(Role.GENERATION), entry.backend.defaults
    unset = [name for name in defaults if name not in chosen]
    for count in range(len(unset) + 1):
        for names in combinations(unset, count):
            written = Entry.model_validate({"model": entry.model} | {name: defaults[name] for name in names})
            yield chosen | written.generation_settings


def migrated(row: Row, entry: Entry) -> Row:
    """The row as this version would have stored it, or as `failed` if only asking again can tell."""
    if not entry.backend.remote or "checked" in row:
        return row
    if is_blank(row):
        return {"status": "failed", "error": "The stored reply is empty, so it is to be asked for again."}
    if "sent" not in row or row.get("status") not in (None, "truncated"):
        return row
    misread, sent = {"status": "failed", "error": MISREAD}, _parsed(row["sent"])
    if "probabilities" in row:
        is_greedy = entry.api == "completions" and sent.get("temperature") == 0
        return misread if is_greedy and _picked_another_label_than_it_wrote(row) else row
    if entry.api == "responses" and _JOINED_MESSAGES.search(row.get("text", "")):
        return misread
    if "status" in row or entry.likelihood or not (cap := cap_in(sent)):
        return row

    # A reply that used its whole cap was cut off, though the server called it finished.
    is_users_cap = entry.max_tokens or not entry.extra_body.keys().isdisjoint(CAP_NAMES)
    beyond_cap = row.get("output_tokens", 0) - cap
    if beyond_cap not in ((0,) if is_users_cap else _TOKENS_OF_CUT_ATTEMPTS) or beyond_cap >= cap:
        return row
    would_get_more_room = not is_users_cap and cap < _HIGHEST_DEFAULT_CAP and entry.takes_messages
    return misread if would_get_more_room else row | {"status": "truncated"}


def exempted(row: Row, entry: Entry) -> Row:
    """A new row, marked as `checked` if `migrated` would otherwise take it for an old mistake."""
    return row if migrated(row, entry) == row else row | {"checked": True}


def _picked_another_label_than_it_wrote(row: Row) -> bool:
    labels, written = LETTERS[: len(row["probabilities"])], _OPENING_LABEL.match(row.get("text", ""))
    if not written or (label := written[1].upper()) not in labels:
        return False
    return likeliest_label(row["probabilities"]) != labels.index(label)


@cache
def _parsed(sent: str) -> Any:
    return json.loads(sent)
