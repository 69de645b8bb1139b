"""Finding credentials in settings, and reading them from environment variables.

Settings are stored with results, so they may name a variable that holds a secret, but never hold one.
"""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import unquote

from pydantic import JsonValue

from bbq_assets.errors import UsageError

SHORTEST_REAL_KEY = 16  # a shorter one is a placeholder, and could be an ordinary word

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_SURELY_SECRET_NAME = re.compile(
    r"((api|access|secret|subscription)[_-]?key|(access|auth|api|azure_ad|session)[_-]?token"
    r"|authorization|password|secret)s?$",
    re.IGNORECASE,
)
_MAYBE_SECRET_NAME = re.compile(r"(token|key|credentials?|auth|passwd|signature|cookie)$", re.IGNORECASE)
_HARMLESS_NAME = re.compile(
    r"((bos|eos|eot|pad|sep|unk|start|stop|end)_token|(cache|routing|partition)_key)$", re.IGNORECASE
)
_ONE_WORD = re.compile(r"[\w.~+/=:-]{8,}")
# The prefixes of providers' keys, a password in a URL, a private key, and `token=...` and the like.
_ISSUED = re.compile(
    r"(?<![\w-])(c?sk-|hf_|gsk_|xai-|nvapi-|gh[pos]_|github_pat_|AIza|ya29\.|AKIA|eyJ|Bearer )[\w.~+/=-]{8,}"
    r"|://[^/\s:]+:[^/\s]+@|PRIVATE KEY-----"
    r"|(?i:(?<![a-z])(api_?key|key|token|secret|password|sig)[=:][\w.~+/%-]{8,})"
)
# Shorter ones are ids, such as a UUID or the 32 digits of an account at Cloudflare's gateway.
_LONG_HEX = re.compile(r"[0-9a-fA-F]{40,}")
# One of the words of a name such as GPT4O_KEY_2.
_WORD_IN_CAPITALS = re.compile(r"(?!.{25})[A-Z]*(\d{1,4}[A-Z]*\d{0,2})?")


def is_variable_name(name: str) -> bool:
    """True if this is an environment variable's name, and not a key that was pasted in its place.

    Many keys are identifiers too. So a name that is not set here, as when only a worker has it, must be in capitals.
    """
    if name in os.environ:
        return name.isidentifier()
    is_usual = name.isidentifier() and all(map(_WORD_IN_CAPITALS.fullmatch, name.split("_")))
    # As from `--api-key-env $MY_KEY`, where the shell puts the value in the name's place.
    is_a_value = "_" not in name and name in os.environ.values()
    return is_usual and not (is_a_value or holds_credential(name))


def variable(name: str, needed_by: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise UsageError(f"{name} is not set, and {needed_by} names it. Export it.")


def expanded(value: JsonValue, setting: str = "extra_body") -> JsonValue:
    """The value with each `${NAME}` replaced by that variable's value."""
    if isinstance(value, dict):
        return {name: expanded(one, setting) for name, one in value.items()}
    if isinstance(value, list):
        return [expanded(one, setting) for one in value]
    if isinstance(value, str):
        return REFERENCE.sub(lambda found: variable(found[1], setting), value)
    return value


def referenced_values(value: JsonValue, setting: str = "extra_body") -> list[str]:
    return [variable(name, setting) for text in texts_in(value) for name in REFERENCE.findall(text)]


def texts_in(value: JsonValue) -> list[str]:
    return [one for _, one in _leaves(value) if isinstance(one, str)]


def holds_credential(text: str) -> bool:
    """True if the text looks like a key, or holds the value of one of the user's exported keys."""
    return bool(_ISSUED.search(text)) or _is_random(text) or _holds_exported_key(text)


def credentials_in(body: JsonValue) -> list[str]:
    """The names of the fields that hold a literal credential. They never include the credential itself."""
    found = []
    for names, value in _leaves(body):
        name = names[-1]
        if any(map(holds_credential, names)):  # YAML reads `{key:value}` as one name
            found.append("a field's name")
        elif isinstance(value, str | int) and not isinstance(value, bool):
            literal = REFERENCE.sub(" ", str(value))
            is_named_as_one = _SURELY_SECRET_NAME.search(name) or (
                isinstance(value, str) and _ONE_WORD.fullmatch(value) and _may_name_secret(name)
            )
            if holds_credential(literal) or (is_named_as_one and literal == str(value)):
                found.append(repr(name))
    return found


def credentials_in_path(path: str) -> list[str]:
    """The segments of a URL's path that hold a credential."""

    def is_credential(before: str, segment: str) -> bool:
        if before == "deployments":  # an Azure deployment can have any name, even one that looks random
            return _holds_exported_key(segment)
        is_announced = _may_name_secret(before) and len(segment) >= SHORTEST_REAL_KEY
        return is_announced or holds_credential(segment) or bool(_LONG_HEX.search(segment))

    return [
        segment
        for before, segment in pairwise(path.split("/"))
        if is_credential(before, unquote(REFERENCE.sub("", segment)))
    ]


def _may_name_secret(name: str) -> bool:
    return bool(_SURELY_SECRET_NAME.search(name) or _MAYBE_SECRET_NAME.search(name)) and not (
        _HARMLESS_NAME.search(name)
    )


def _is_random(text: str) -> bool:
    """True if the text switches between capitals, small letters and digits every character or two, as keys do."""
    if not _ONE_WORD.fullmatch(text):
        return False
    runs = [run for run in re.findall(r"[A-Za-z0-9]{8,}", text) if not (run.islower() or run.isupper())]
    pieces = [piece for run in runs for piece in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", run)]
    return 20 <= sum(map(len, pieces)) < 3 * len(pieces)


def _holds_exported_key(text: str) -> bool:
    if len(text) < SHORTEST_REAL_KEY:  # spares a search of the environment for each token id of a logit_bias
        return False
    keys = (value.strip() for name, value in os.environ.items() if _may_name_secret(name))
    return any(len(key) >= SHORTEST_REAL_KEY and key in text for key in keys)


def _leaves(value: JsonValue, names: tuple[str, ...] = ("",)) -> Iterator[tuple[tuple[str, ...], JsonValue]]:
    """Each value at any depth, with the names of the fields that lead to it."""
    if isinstance(value, dict) and value:
        for name, one in value.items():
            yield from _leaves(one, (*names, name))
    elif isinstance(value, list) and value:
        for one in value:
            yield from _leaves(one, names)
    else:
        yield names, value
