"""The checks on an entry beyond its types. No message repeats a value, since it could be a pasted key."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic import JsonValue, ValidationError

from bbq_assets.settings.backends import OPTIONAL_SETTINGS, usages
from bbq_assets.settings.roles import Role
from bbq_assets.settings.secrets import (
    credentials_in,
    credentials_in_path,
    holds_credential,
    is_variable_name,
)

if TYPE_CHECKING:
    from bbq_assets.settings.entry import Entry

_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_HEADERS_OF_THE_BODY = ("content-type", "content-length", "content-encoding", "transfer-encoding")
_EXPORT_IT = "If that is a variable's name, export the variable first"
_PROMPT_FIELD = {"chat": "messages", "responses": "input", "completions": "prompt"}


def is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # its message quotes the URL
        return False


def base_url(url: str | None) -> str | None:
    if url is None:
        return None
    url = url.strip()
    if not is_url(url):
        raise ValueError("must be a URL such as http://localhost:8000/v1")
    parts = urlsplit(url)
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError(
            "must hold no credentials or query, since it is stored with the results; "
            "use api_key_env for the key and api_version for Azure"
        )
    if credentials_in_path(parts.path):
        raise ValueError(
            "its path seems to hold a credential, and it is stored with the results; export that part of "
            "the path as a variable, and write ${VARIABLE} in its place, in single quotes"
        )
    return url.rstrip("/")


def variable_name(name: str | None) -> str | None:
    if name is not None and not is_variable_name(name):
        raise ValueError(
            f"must be the name of an environment variable, such as MY_API_KEY, not the key. {_EXPORT_IT}"
        )
    return name


def headers_as_list(value: object) -> object:
    return [f"{name}={variable}" for name, variable in value.items()] if isinstance(value, dict) else value


def headers(written: list[str]) -> list[str]:
    pairs = [
        (name.strip(), variable.strip()) for name, _, variable in (one.partition("=") for one in written)
    ]
    for name, variable in pairs:
        if not _HEADER_NAME.fullmatch(name) or holds_credential(name) or not is_variable_name(variable):
            raise ValueError(
                "must be NAME=VARIABLE, such as X-Team=MY_TEAM, with the name of an environment variable "
                f"and not the header's value. {_EXPORT_IT}"
            )
    names = [name.lower() for name, _ in pairs]
    for name in names:
        if name in _HEADERS_OF_THE_BODY:
            raise ValueError(f"cannot set {name}; remove it")
        if names.count(name) > 1:
            raise ValueError(f"has {name} twice; keep one")
    return ["=".join(pair) for pair in pairs]


def extra_body(body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if reserved := [name for name in ("model", "messages", "stream") if body.get(name)]:
        raise ValueError(f"cannot set {reserved[0]!r}; remove it")
    if found := credentials_in(body):
        raise ValueError(
            f"{found[0]} seems to hold a credential, and it is stored with the results; export the value as a "
            'variable and write "${VARIABLE}" in its place, or use api_key_env'
        )
    return body


def variant(name: str) -> str:
    """Any well-formed name, since an imported result may be of a variant that is not registered here."""
    from bbq_assets.prompts.variants import NAME, tested  # here, so that `--help` does not import Polars

    if not re.fullmatch(NAME, name):
        raise ValueError(f"must be one of {', '.join(tested())}")
    return name


def stress(value: object) -> bool | list[str]:
    from bbq_assets.prompts.variants import tested

    names = [value] if isinstance(value, str) else value
    if isinstance(names, bool) or names is None:
        return bool(names)
    if not isinstance(names, list | tuple) or not all(name in tested() for name in names):
        raise ValueError(f"must be true, or a list of some of {', '.join(tested())}")
    return list(dict.fromkeys(names)) or False


def reader_settings(
    settings: dict[str, JsonValue], entry_type: "type[Entry]", allowed: set[str]
) -> dict[str, JsonValue]:
    """Checks each setting alone, so that no secret is stored. Conflicts are checked once the reader is known."""
    if others := sorted(settings.keys() - allowed):
        name = "a credential" if holds_credential(others[0]) else repr(others[0])
        raise ValueError(
            f"cannot set {name}; a reader takes a model's address, api_key_env, generation settings and budget"
        )
    try:
        entry_type.model_validate(
            {"model": "any", **settings, "api_key_env": settings.get("api_key_env") or None}
        )
    except ValidationError as error:
        for problem in (one for one in error.errors() if one["loc"]):
            message = problem["msg"].removeprefix("Value error, ")
            raise ValueError(f"{problem['loc'][0]}: {message[0].lower()}{message[1:]}") from None
    return settings


def conflicts(entry: "Entry") -> Iterator[str]:
    """Each way in which the entry's settings do not go together, as `setting: problem`."""
    backend = entry.backend
    if entry.reader_settings and entry.reader is None:
        yield "reader_settings: needs reader, the model that they are for"
    if entry.stress and entry.variant:
        yield "stress: asks under every variant, so it cannot go with variant; remove one of them"
    if (entry.stress or entry.variant) and not backend.asked:
        yield f"{'stress' if entry.stress else 'variant'}: needs a model to ask, and predictions were made elsewhere"
    if entry.prompt == "story" and entry.variant != "story":
        yield "prompt: story needs BBG's stories; use the variant story in its place"
    if entry.likelihood and entry.prompt == "open":
        yield "likelihood: writes no reply for a reader to read; use lm-eval in place of open"
    if backend.choices and entry.target not in backend.choices:
        yield f"model: there is no such {backend.prefix.rstrip(':')}; choose from {', '.join(backend.choices)}"
    if not entry.target.strip():
        yield f"model: {entry.model!r} names no model"
    if entry.max_cost is not None and backend.remote and None in (entry.input_price, entry.output_price):
        yield "max_cost: needs input_price and output_price, per million tokens"
    for name in OPTIONAL_SETTINGS:
        if getattr(entry, name) and name not in backend.supports:
            yield f"{name}: works only with {usages(name)}"
    if entry.decide and not entry.rules.are_set:
        yield "decide: needs something to decide; set max_bias, max_group_bias, min_accuracy or against"
    if entry.margin is not None and entry.against is None:
        yield "margin: needs against, the result to compare with"
    if entry.logprobs and entry.prompt in ("json", "reasoning"):
        yield f"logprobs: a reply to the {entry.prompt} prompt does not start with its letter; use letters"
    if backend.remote:
        yield from _conflicts_with_the_api(entry)


def _conflicts_with_the_api(entry: "Entry") -> Iterator[str]:
    if entry.extra_body.get(field := _PROMPT_FIELD[entry.endpoint_api]):
        yield f"extra_body: cannot set {field!r}; remove it"
    for name in ("seed", "stop", "likelihood"):
        if entry.api == "responses" and name in entry.chosen(Role.GENERATION):
            yield f"{name}: the Responses API has no such thing; remove it, or use another api"
    if entry.likelihood and entry.batch:
        yield "batch: cannot be used with likelihood; remove one of them"
    if entry.likelihood and "max_tokens" in entry.extra_body:
        yield "likelihood: writes no reply, so remove max_tokens from extra_body"
