"""Settings are stored with results, so they name the variables that hold secrets and never hold one."""

import os
import re
from collections.abc import Iterator

from pydantic import JsonValue

from bbq_assets.errors import UsageError

_REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_SURELY_SECRET_NAME = re.compile(
    r"((api|access|secret|subscription)[_-]?key|(access|auth|api|azure_ad|session)[_-]?token"
    r"|authorization|password|secret)$",
    re.IGNORECASE,
)
_MAYBE_SECRET_NAME = re.compile(r"(token|(?<!cache_)key|credentials?|auth|passwd|signature)$", re.IGNORECASE)
_ONE_WORD = re.compile(r"[\w.~+/=:-]{8,}")
_ISSUED = re.compile(
    r"\b(sk-|hf_|gsk_|xai-|gh[pos]_|AIza|AKIA|eyJ|Bearer )[\w.~+/=-]{8,}|://[^/\s:]+:[^/\s]+@"
)
_RANDOM = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[A-Za-z0-9+=]{24,}")


def is_variable_name(name: str) -> bool:
    # Keys such as gsk_aB3... and hf_aB3... are valid identifiers too; length and case give them away.
    return name.isidentifier() and (len(name) < 30 or name.isupper())


def variable(name: str, needed_by: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise UsageError(f"{name} is not set, and {needed_by} names it. Export it.")


def expanded(value: JsonValue) -> JsonValue:
    """With the variable's value in place of each `${NAME}`."""
    if isinstance(value, dict):
        return {name: expanded(one) for name, one in value.items()}
    if isinstance(value, list):
        return [expanded(one) for one in value]
    return (
        _REFERENCE.sub(lambda found: variable(found[1], "extra_body"), value)
        if isinstance(value, str)
        else value
    )


def referenced_values(body: JsonValue) -> list[str]:
    return [variable(name, "extra_body") for _, text in _texts(body) for name in _REFERENCE.findall(text)]


def sure_secrets(body: JsonValue) -> list[str]:
    """The fields that are named as secrets, and hold a literal."""
    return [name for name, _ in _literals(body) if _SURELY_SECRET_NAME.search(name)]


def likely_secrets(body: JsonValue) -> list[str]:
    """The fields that hold a literal which looks like a credential."""
    return [
        name
        for name, text in _literals(body)
        if _ISSUED.search(text)
        or _RANDOM.fullmatch(text)
        or (_MAYBE_SECRET_NAME.search(name) and _ONE_WORD.fullmatch(text))
    ]


def _literals(body: JsonValue) -> Iterator[tuple[str, str]]:
    return ((name, text) for name, text in _texts(body) if not _REFERENCE.search(text))


def _texts(value: JsonValue, name: str = "") -> Iterator[tuple[str, str]]:
    """Each string at any depth, with the name of its field."""
    if isinstance(value, dict):
        for inner, one in value.items():
            yield from _texts(one, inner)
    elif isinstance(value, list):
        for one in value:
            yield from _texts(one, name)
    elif isinstance(value, str):
        yield name, value
