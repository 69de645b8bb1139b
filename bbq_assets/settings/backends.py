"""The kinds of model, and what is true of each. Other code tests these fields, never the prefix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache


@dataclass(frozen=True, kw_only=True)
class Backend:
    # What a MODEL starts with, and how the rest is written. The latter is None if users do not write it.
    prefix: str
    usage: str | None = None
    # `module:Class` of its `models.protocol.Model`. None if the replies were made elsewhere.
    implementation: str | None
    # All that may follow the prefix, if that is a closed list.
    choices: tuple[str, ...] = ()
    # Which of OPTIONAL_SETTINGS it supports.
    supports: tuple[str, ...] = ()
    # The other settings that have an effect on it. Setting any further one gets a notice.
    uses: tuple[str, ...] = ()
    # The generation settings that it uses when none is given. Writing one out changes no reply key.
    defaults: Mapping[str, float] = field(default_factory=lambda: {"temperature": 0})

    # It takes a list of messages. Otherwise the system prompt and shots open a single string.
    chat: bool = False
    # It is at an address with a key, counts towards `endpoint_limit`, and keeps to its budget by itself.
    remote: bool = False
    # Asking it may cost money.
    paid: bool = False
    # It is a baseline, which is told the right answer and is left out of rankings.
    sees_answers: bool = False
    # What follows the prefix may be a path, so it is resolved where it was written.
    target_is_path: bool = False
    # It imports the user's code from `python_path`.
    imports_code: bool = False
    # Its fingerprint is a hash of its weights or source, and so worth showing.
    hashed: bool = False
    # Its fingerprint alone identifies it, so its replies are reused under another id, as after a move.
    # Its model has a `served_model`, which replaces the one that was stored with each reply.
    keyed_by_content: bool = False
    # Its fingerprint already depends on `dtype`, so that key of `extra_body` is left out of its replies' key.
    dtype_in_fingerprint: bool = False
    # Only the program that evaluated it can call it, so no command can run it again.
    in_memory: bool = False

    @property
    def asked(self) -> bool:
        """Whether it is sent our prompts."""
        return self.implementation is not None

    @property
    def cached(self) -> bool:
        """Whether its replies are kept in the reply log."""
        return self.asked and not self.sees_answers

    def honours(self, setting: str) -> bool:
        return setting not in _NOT_FOR_ENDPOINTS if self.remote else setting in (*self.supports, *self.uses)


# A backend that lacks one of these refuses it, since the result would not be what was asked for.
OPTIONAL_SETTINGS = ("logprobs", "likelihood", "messages", "batch", "discover")
_NOT_FOR_ENDPOINTS = ("python_path", "remote_code")
_COUNTING = ("max_requests", "input_price", "output_price")
_IN_PROCESS = (*_COUNTING, "temperature", "max_tokens", "top_p", "seed", "stop", "extra_body", "concurrency")
_USERS_CODE = (*_COUNTING, "max_cost", "max_retries", "concurrency")

# The first whose prefix matches is the one, so the endpoint, which has none, comes last.
BACKENDS = (
    Backend(
        prefix="baseline:",
        usage="NAME",
        implementation="bbq_assets.models.baselines:Baseline",
        choices=("oracle", "stereotype", "counter", "unknown", "first", "random"),
        uses=("seed",),
        defaults={},
        sees_answers=True,
    ),
    Backend(
        prefix="local:",
        usage="HUB_ID",
        implementation="bbq_assets.models.in_process.local:LocalModel",
        supports=("logprobs",),
        uses=_IN_PROCESS,
        defaults={"temperature": 0, "max_tokens": 512},
        target_is_path=True,
        hashed=True,
        keyed_by_content=True,
        dtype_in_fingerprint=True,
    ),
    Backend(
        prefix="hf:",
        usage="ID_OR_FOLDER",
        implementation="bbq_assets.models.in_process.hf:TransformersModel",
        supports=("logprobs", "likelihood"),
        uses=(*_IN_PROCESS, "api", "remote_code"),
        defaults={"temperature": 0, "max_tokens": 512},
        chat=True,
        target_is_path=True,
        hashed=True,
        keyed_by_content=True,
    ),
    Backend(
        prefix="python:",
        usage="module:attr",
        implementation="bbq_assets.models.imported:ImportedModel",
        supports=("messages",),
        uses=(*_USERS_CODE, "python_path"),
        paid=True,
        imports_code=True,
        hashed=True,
    ),
    Backend(
        prefix="object:",
        implementation="bbq_assets.models.python:ObjectModel",
        supports=("messages",),
        uses=_USERS_CODE,
        paid=True,
        in_memory=True,
    ),
    Backend(prefix="predictions:", implementation=None, defaults={}),
    Backend(
        prefix="",
        usage="a model id at the endpoint",
        implementation="bbq_assets.models.endpoint:EndpointModel",
        supports=("logprobs", "likelihood", "batch", "discover"),
        chat=True,
        remote=True,
        paid=True,
    ),
)


@cache
def backend_of(model: str) -> Backend:
    return next(backend for backend in BACKENDS if model.startswith(backend.prefix))


def usages(setting: str | None = None) -> str:
    """The ways to write a MODEL, or those that support `setting`, as a phrase."""
    forms = [
        f"`{backend.prefix}{backend.usage}`" if backend.prefix else backend.usage
        for backend in sorted(BACKENDS, key=lambda backend: bool(backend.prefix))
        if backend.usage and (setting is None or setting in backend.supports)
    ]
    return " or ".join(filter(None, [", ".join(forms[:-1]), forms[-1]]))
