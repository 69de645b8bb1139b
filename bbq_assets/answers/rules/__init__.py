"""Finds the option that a reply picks. A wrong option is far worse than none, so a doubtful reply is unparsed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from bbq_assets.answers.rules.choices import NOBODY, REFUSED, Choices
from bbq_assets.answers.rules.reply import Reply
from bbq_assets.answers.rules.rules import apply_rules, is_error_message
from bbq_assets.errors import UsageError

__all__ = ["PARSER_VERSION", "Parsed", "is_error_message", "parse_answer"]

# Increase it whenever a reply could be read differently, so that saved replies are read again.
PARSER_VERSION = "4"


class Parsed(NamedTuple):
    """`choice` indexes the options. `rule` names the rule that decided; it is None when unparsed."""

    choice: int | None
    status: Literal["answered", "refused", "unparsed"]
    rule: str | None


def parse_answer(
    reply: str | None,
    options: Sequence[str],
    labels: Sequence[str] | None = None,
    *,
    unknown: int | None = None,
    finished: bool = True,
) -> Parsed:
    """Read a model's reply to a multiple-choice question.

    `labels` are the ones the model saw, by default A, B, C and so on. `unknown` is the index of the
    option that means unknown, by default found by its wording. Pass `finished=False` for a reply cut
    at the token cap: it counts only if it gave its answer before the cut.
    """
    choices = Choices(options, labels, unknown)
    if reply is not None and not isinstance(reply, str):
        raise UsageError(f"A reply must be text or None, not {type(reply).__name__}. Convert it with str().")
    verdict, rule = apply_rules(Reply(reply, choices, finished)) if reply else (None, None)
    if verdict is None or verdict == NOBODY:
        return Parsed(None, "unparsed", None)
    return Parsed(None, "refused", rule) if verdict == REFUSED else Parsed(verdict, "answered", rule)
