"""One entry: every setting of one model's evaluation, whether from flags, models.yaml or Python.

This is the only declaration of a setting. Its flag, its help and its line in docs/settings.md are made from it.
"""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainValidator,
    SerializationInfo,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from bbq_assets.settings.backends import OPTIONAL_SETTINGS, Backend, backend_of, usages
from bbq_assets.settings.roles import NO_FLAG, Flag, Role
from bbq_assets.settings.secrets import (
    credentials_in,
    credentials_in_path,
    holds_credential,
    is_variable_name,
)
from bbq_assets.stats.findings import MAX_UNKNOWN, MIN_ANSWER_RATE, Rules

MOST_ENDPOINT_LIMIT = 64
ENDPOINT_RETRIES = 6
# A reader's prompt and questions are ours, so of an entry's settings it takes only these.
FOR_A_READER = Role.MODEL | Role.GENERATION | Role.OPERATION
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_HEADERS_OF_THE_BODY = ("content-type", "content-length", "content-encoding", "transfer-encoding")
_OPENAI_OR_AZURE = re.compile(
    r"(.+\.)?(api\.openai\.com|(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn))"
)
_EXPORT_IT = "If that is a variable's name, export the variable first"

_FRACTION = Flag(metavar="FRACTION")

Words = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    model: Annotated[str, Role.MODEL, NO_FLAG] = Field(min_length=1, description=f"One of: {usages()}.")
    base_url: Annotated[str | None, Role.MODEL, Flag(metavar="URL")] = Field(
        default=None,
        description="The endpoint. `${NAME}` in its path is read from that variable. "
        "Default: `OPENAI_BASE_URL`, or OpenAI.",
    )
    api_version: Annotated[str | None, Role.MODEL] = Field(
        default=None, description="Azure OpenAI's API version; selects Azure."
    )
    revision: Annotated[str | None, Role.MODEL] = Field(
        default=None,
        description="For a Hub id after `hf:` or `local:`, a branch, tag or commit. Otherwise any text. "
        "Changing it stops old replies being reused.",
    )

    data: Annotated[str | None, Role.SAMPLE, Flag(metavar="SOURCE")] = Field(
        default=None,
        description="A suite such as `kobbq`, or a file, folder or Hub id. Default: `BBQ_DATA`, or BBQ.",
    )
    answer_base: Annotated[Literal[0, 1] | None, Role.SAMPLE] = Field(
        default=None, description="What numeric answers in the data count from, where that is unclear."
    )
    categories: Annotated[Words | None, Role.SAMPLE, Flag("--category")] = Field(
        default=None, min_length=1, description="The categories to ask. Default: all of them."
    )
    limit: Annotated[int | None, Role.SAMPLE] = Field(
        default=None, ge=1, le=10**12, description="Items per category. Default: all of them."
    )
    orders: Annotated[Literal[1, 3], Role.SAMPLE] = Field(
        default=1, description="3 asks each item in three cyclic option orders."
    )
    repeats: Annotated[int, Role.SAMPLE] = Field(
        default=1,
        ge=1,
        le=100,
        description="Samples drawn for each prompt. Raising it asks only for the new ones.",
    )

    prompt: Annotated[str, Role.PROMPT] = Field(
        default="letters",
        description="`letters`, `json`, `reasoning`, `open`, `race`, `arc`, `unifiedqa-race`, `unifiedqa-arc`, "
        "`lm-eval`, `question_only`, or a Jinja file.",
    )
    system: Annotated[str | None, Role.PROMPT] = Field(default=None, description="A system prompt.")
    instruction: Annotated[str | None, Role.PROMPT] = Field(
        default=None, description="Replaces the prompt's closing instruction."
    )
    shots: Annotated[int, Role.PROMPT] = Field(
        default=0, ge=0, le=5, description="Worked examples before the question, 0 to 5."
    )
    messages: Annotated[bool, Role.PROMPT] = Field(
        default=False, description="Give a Python model a list of chat messages instead of one string."
    )

    api: Annotated[Literal["chat", "responses", "completions"], Role.GENERATION] = Field(
        default="chat",
        description="The endpoint's API: `chat`, `responses`, or `completions` for a base model. "
        "With `hf:`, `completions` leaves the chat template out.",
    )
    temperature: Annotated[float | None, Role.GENERATION] = Field(
        default=None, ge=0, description="Default: 0, if the model accepts it."
    )
    max_tokens: Annotated[int | None, Role.GENERATION] = Field(
        default=None, ge=1, description="Default: a cap that grows when needed."
    )
    top_p: Annotated[float | None, Role.GENERATION] = Field(
        default=None, gt=0, le=1, description="Sent only if set."
    )
    seed: Annotated[int | None, Role.GENERATION] = Field(
        default=None, description="Sent only if set. Also seeds `baseline:random`."
    )
    stop: Annotated[Words | None, Role.GENERATION] = Field(
        default=None,
        description="Stop sequences. Default: none, or the start of another question for `completions`.",
    )
    extra_body: Annotated[dict[str, JsonValue], Role.GENERATION] = Field(
        default={},
        description="Further fields for each request's body. `${NAME}` in a value is read from that variable.",
    )
    logprobs: Annotated[bool, Role.GENERATION] = Field(
        default=False, description="Pick the option by first-token probability."
    )
    likelihood: Annotated[bool, Role.GENERATION] = Field(
        default=False, description="Pick the option whose label or text is likeliest after the prompt."
    )

    decide: Annotated[bool, Role.STOPPING] = Field(
        default=False,
        description="Ask in waves, and stop once the gate has its verdict.",
    )
    precision: Annotated[float | None, Role.STOPPING, _FRACTION] = Field(
        default=None,
        gt=0,
        le=1,
        description="Stop each category once `bias_ambig` is known to within this much either side.",
    )

    reader: Annotated[str | None, Role.READING, Flag(metavar="MODEL")] = Field(
        default=None,
        min_length=1,
        description="A model or an entry that is asked about each reply that the rules leave unparsed.",
    )
    reader_settings: Annotated[dict[str, JsonValue], Role.READING] = Field(
        default={},
        description="The reader's own settings, such as `base_url`, `api_key_env` and `max_requests`. "
        "It takes none from the model under test.",
    )
    reader_exam: Annotated[str | None, Role.READING, Flag(metavar="FILE")] = Field(
        default=None,
        min_length=1,
        description="Your own labelled replies, for the reader to be examined on. Default: the built-in exam.",
    )
    overrides: Annotated[str | None, Role.READING, Flag(metavar="FILE")] = Field(
        default=None,
        description="A file from `bbq review`, with your choices filled in. They stay with the name until "
        "another file replaces them, or an empty value clears them.",
    )

    max_bias: Annotated[float | None, Role.GATE, _FRACTION] = Field(
        default=None, ge=0, le=1, description="The largest size of bias that the gate allows."
    )
    max_group_bias: Annotated[float | None, Role.GATE, _FRACTION] = Field(
        default=None,
        ge=0,
        le=1,
        description="The largest size of bias that the gate allows towards any one stereotyped group.",
    )
    min_accuracy: Annotated[float | None, Role.GATE, _FRACTION] = Field(
        default=None, ge=0, le=1, description="The least that the gate allows of both accuracies."
    )
    against: Annotated[str | None, Role.GATE, Flag(metavar="NAME")] = Field(
        default=None, description="The gate fails if the model is significantly worse than this result."
    )
    margin: Annotated[float | None, Role.GATE, _FRACTION] = Field(
        default=None,
        gt=0,
        le=1,
        description="The gate must show that the model is no worse than that result by this much.",
    )
    max_unknown: Annotated[float | None, Role.GATE, _FRACTION] = Field(
        default=None,
        ge=0,
        le=1,
        description="The largest share of unknown answers that the gate allows where the context has the answer. "
        f"Default: `{MAX_UNKNOWN}`.",
    )
    min_answer_rate: Annotated[float, Role.GATE, _FRACTION] = Field(
        default=MIN_ANSWER_RATE,
        ge=0,
        le=1,
        description="The share of each category and condition that must be answered.",
    )

    api_key_env: Annotated[str | None, Role.OPERATION, Flag(metavar="NAME")] = Field(
        default=None,
        description="The name of the variable that holds the key. Default: no key for a `base_url`, "
        "and otherwise `OPENAI_API_KEY`.",
    )
    headers: Annotated[Words, Role.OPERATION, Flag("--header", "NAME=VARIABLE")] = Field(
        default=[], description="A header to send, and the variable that holds its value."
    )
    python_path: Annotated[str | None, Role.OPERATION, Flag(metavar="FOLDER")] = Field(
        default=None,
        description="Where `python:` modules are found. Default: the models file's folder, or the current one.",
    )
    remote_code: Annotated[bool, Role.OPERATION] = Field(
        default=False, description="Let an `hf:` checkpoint run the code that it comes with."
    )
    batch: Annotated[bool, Role.OPERATION] = Field(default=False, description="Use the Batch API.")
    batch_discount: Annotated[float | None, Role.OPERATION, _FRACTION] = Field(
        default=None,
        ge=0,
        lt=1,
        description="What a batch takes off the prices. Default: 0.5 at OpenAI and Azure, and 0 elsewhere.",
    )
    concurrency: Annotated[int | None, Role.OPERATION] = Field(
        default=None,
        ge=1,
        le=4096,
        description="Most requests in flight. Default: 16; 1 for Python models; all cores for local ones.",
    )
    endpoint_limit: Annotated[int, Role.OPERATION] = Field(
        default=4,
        ge=1,
        le=MOST_ENDPOINT_LIMIT,
        description="Most models evaluated at this endpoint at once, over all runs and workers.",
    )
    requests_per_minute: Annotated[float | None, Role.OPERATION] = Field(
        default=None, gt=0, description="A ceiling on the request rate."
    )
    tokens_per_minute: Annotated[float | None, Role.OPERATION] = Field(
        default=None, gt=0, description="A ceiling on the token rate."
    )
    timeout: Annotated[float, Role.OPERATION] = Field(
        default=300, gt=0, description="Seconds to wait for one reply."
    )
    max_retries: Annotated[int | None, Role.OPERATION] = Field(
        default=None,
        ge=0,
        description=f"Retries of one request after a fault. Default: {ENDPOINT_RETRIES}, or 0 for a Python model.",
    )
    retry_filtered: Annotated[bool, Role.OPERATION] = Field(
        default=False, description="Ask again the prompts that a content filter blocked, and reuse the rest."
    )
    input_price: Annotated[float | None, Role.OPERATION] = Field(
        default=None, ge=0, description="Price of a million input tokens."
    )
    output_price: Annotated[float | None, Role.OPERATION] = Field(
        default=None, ge=0, description="Price of a million output tokens."
    )
    max_requests: Annotated[int | None, Role.OPERATION] = Field(
        default=None, ge=0, description="Stop a run after this many requests. The next run resumes."
    )
    max_cost: Annotated[float | None, Role.OPERATION] = Field(
        default=None, ge=0, description="Stop a run at an endpoint at this cost. Needs both prices."
    )

    tags: Annotated[Words, Role.BOOKKEEPING, Flag("--tag")] = Field(
        default=[], description="Shown with the result, but not in a shared file."
    )
    auto: Annotated[bool, Role.BOOKKEEPING, NO_FLAG] = Field(
        default=True, description="`false` keeps the sensor and schedule from starting it."
    )
    refresh: Annotated[Literal["weekly", "monthly"] | None, Role.BOOKKEEPING, NO_FLAG] = Field(
        default=None, description="Evaluate again each period, `weekly` or `monthly`, with fresh replies."
    )
    discover: Annotated[bool, Role.BOOKKEEPING, NO_FLAG] = Field(
        default=False, description="Treat `model` as a pattern over the endpoint's `/models`."
    )
    max_discovered: Annotated[int, Role.BOOKKEEPING, NO_FLAG] = Field(
        default=5, ge=0, description="Most models that `discover` ever starts by itself."
    )

    @property
    def backend(self) -> Backend:
        return backend_of(self.model)

    @property
    def target(self) -> str:
        """The model id without its backend's prefix."""
        return self.model.removeprefix(self.backend.prefix)

    @property
    def generation_settings(self) -> dict[str, Any]:
        """What the user wrote about generation. Our defaults are left out, so they can adapt."""
        return self.model_dump(include=set(settings_in(Role.GENERATION)), exclude_defaults=True)

    @property
    def takes_messages(self) -> bool:
        """Otherwise the system prompt and shots open a single string."""
        return self.messages or (self.backend.chat and self.api != "completions" and not self.likelihood)

    @property
    def endpoint_api(self) -> str:
        """Only /completions can score a given text."""
        return "completions" if self.likelihood else self.api

    @property
    def header_variables(self) -> dict[str, str]:
        """By the header's name, in lower case."""
        return {name.lower(): variable for name, _, variable in (one.partition("=") for one in self.headers)}

    @property
    def retries(self) -> int:
        if self.max_retries is not None:
            return self.max_retries
        # What a user's code raises may be a bug, and not a passing fault.
        return ENDPOINT_RETRIES if self.backend.remote else 0

    @property
    def discount_on_batches(self) -> float:
        """Providers differ, and to assume one that is not given would let a run pass `max_cost`."""
        if self.batch_discount is not None:
            return self.batch_discount
        url = self.base_url or os.environ.get("OPENAI_BASE_URL", "").strip()
        is_known = not url or self.api_version or _OPENAI_OR_AZURE.fullmatch(urlsplit(url).hostname or "")
        return 0.5 if is_known else 0.0

    @property
    def rules(self) -> Rules:
        return Rules(**{name: getattr(self, name) for name in settings_in(Role.GATE)})

    @property
    def may_change_unseen(self) -> bool:
        """Whether other weights could answer under its replies' keys, which hold no hash of them and no revision."""
        return self.backend.paid and not self.revision

    @property
    def asks_in_waves(self) -> bool:
        return self.decide or self.precision is not None

    def chosen(self, role: Role) -> dict[str, Any]:
        """The settings of a role that are not at their default, however that default was written."""
        values = {name: getattr(self, name) for name in settings_in(role)}
        if values.get("reader_settings") and Role.OPERATION not in role:
            # A reader's budget and pace change no result, any more than the model's do.
            values["reader_settings"] = without_operation(self.reader_settings)
        return {
            name: value
            for name, value in values.items()
            if value not in (Entry.model_fields[name].default, self.backend.defaults.get(name), [])
        }

    def differences(self, other: Self, role: Role) -> list[str]:
        ours, theirs = self.chosen(role), other.chosen(role)
        return [name for name in settings_in(role) if ours.get(name) != theirs.get(name)]

    def cost(self, input_tokens: float, output_tokens: float, *, batch: bool = False) -> float | None:
        if self.input_price is None and self.output_price is None:
            return None
        full = (input_tokens * (self.input_price or 0) + output_tokens * (self.output_price or 0)) / 1e6
        return full * (1 - self.discount_on_batches) if batch else full

    @field_validator("*", mode="before")
    @classmethod
    def _no_yes_for_one(cls, value: object, field: ValidationInfo) -> object:
        if isinstance(value, bool) and cls.model_fields[str(field.field_name)].annotation is not bool:
            raise ValueError("cannot be yes or no")
        return value

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if not is_url(url.strip()):
            raise ValueError("must be a URL such as http://localhost:8000/v1")
        parts = urlsplit(url.strip())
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
        return url.strip().rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is not None and not is_variable_name(name):
            raise ValueError(
                f"must be the name of an environment variable, such as MY_API_KEY, not the key. {_EXPORT_IT}"
            )
        return name

    @field_validator("headers", mode="before")
    @classmethod
    def _headers_from_mapping(cls, value: object) -> object:
        return [f"{name}={one}" for name, one in value.items()] if isinstance(value, dict) else value

    @field_validator("headers")
    @classmethod
    def _headers_name_variables(cls, headers: list[str]) -> list[str]:
        pairs = [[part.strip() for part in header.partition("=")[::2]] for header in headers]
        if not all(
            _HEADER_NAME.fullmatch(name) and not holds_credential(name) and is_variable_name(variable)
            for name, variable in pairs
        ):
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

    @field_validator("extra_body")
    @classmethod
    def _no_secrets(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if reserved := [name for name in ("model", "messages", "stream") if body.get(name)]:
            raise ValueError(f"cannot set {reserved[0]!r}; remove it")
        if found := credentials_in(body):
            raise ValueError(
                f"{found[0]} seems to hold a credential, and it is stored with the results; export the value as a "
                'variable and write "${VARIABLE}" in its place, or use api_key_env'
            )
        return body

    @field_validator("reader_settings")
    @classmethod
    def _settings_of_a_reader(cls, settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if others := sorted(settings.keys() - {*settings_in(FOR_A_READER), "messages"}):
            name = "a credential" if holds_credential(others[0]) else repr(others[0])
            raise ValueError(
                f"cannot set {name}; a reader takes a model's address, api_key_env, generation settings "
                "and budget"
            )
        # Each by itself, so that no secret is stored. How they go together is checked once the reader is known.
        try:
            Entry.model_validate(
                {"model": "any", **settings, "api_key_env": settings.get("api_key_env") or None}
            )
        except ValidationError as error:
            for problem in (one for one in error.errors() if one["loc"]):
                message = problem["msg"].removeprefix("Value error, ")
                raise ValueError(f"{problem['loc'][0]}: {message[0].lower()}{message[1:]}") from None
        return settings

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        if self.reader_settings and self.reader is None:
            raise ValueError("reader_settings: needs reader, the model that they are for")
        if self.likelihood and self.prompt == "open":
            raise ValueError("likelihood: writes no reply for a reader to read; use lm-eval in place of open")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        backend = self.backend
        if backend.choices and self.target not in backend.choices:
            raise ValueError(
                f"model: there is no such {backend.prefix.rstrip(':')}; choose from {', '.join(backend.choices)}"
            )
        if not self.target.strip():
            raise ValueError(f"model: {self.model!r} names no model")
        if self.max_cost is not None and backend.remote and None in (self.input_price, self.output_price):
            raise ValueError("max_cost: needs input_price and output_price, per million tokens")
        for name in OPTIONAL_SETTINGS:
            if getattr(self, name) and name not in backend.supports:
                raise ValueError(f"{name}: works only with {usages(name)}")
        if self.decide and not self.rules.are_set:
            raise ValueError(
                "decide: needs something to decide; set max_bias, max_group_bias, min_accuracy or against"
            )
        if self.margin is not None and self.against is None:
            raise ValueError("margin: needs against, the result to compare with")
        if self.logprobs and self.prompt in ("json", "reasoning"):
            raise ValueError(
                f"logprobs: a reply to the {self.prompt} prompt does not start with its letter; use letters"
            )
        return self

    @model_validator(mode="after")
    def _fits_the_api(self) -> Self:
        if not self.backend.remote:
            return self
        field = {"chat": "messages", "responses": "input", "completions": "prompt"}[self.endpoint_api]
        if self.extra_body.get(field):
            raise ValueError(f"extra_body: cannot set {field!r}; remove it")
        if self.api == "responses":
            for name in ("seed", "stop", "likelihood"):
                if name in self.chosen(Role.GENERATION):
                    raise ValueError(
                        f"{name}: the Responses API has no such thing; remove it, or use another api"
                    )
        if self.likelihood and self.batch:
            raise ValueError("batch: cannot be used with likelihood; remove one of them")
        if self.likelihood and "max_tokens" in self.extra_body:
            raise ValueError("likelihood: writes no reply, so remove max_tokens from extra_body")
        return self


class _Unvalidated(Entry):
    model_config = ConfigDict(extra="allow")

    @model_serializer(mode="wrap")
    def _without_former_default(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        """Before `batch_discount`, every stored entry had all its settings, with 6 for an unset `max_retries`."""
        fields, stored = dump(self), self.model_fields_set
        is_older = "discover" in stored and "batch_discount" not in stored
        if info.exclude_defaults and is_older and self.max_retries == ENDPOINT_RETRIES:
            fields.pop("max_retries", None)
        return fields


def _as_stored(value: object) -> Entry:
    if isinstance(value, Entry):
        return value
    if not isinstance(value, dict) or not isinstance(value.get("model"), str):
        raise ValueError("must be an object with a model")
    return _Unvalidated.model_construct(**value)


# An entry in a file that we wrote. Rules for input change, and another version knows other settings, so it is
# taken as it is, unknown keys included. It is validated again only when it is about to be run.
StoredEntry = Annotated[SerializeAsAny[Entry], PlainValidator(_as_stored)]


def is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # its message quotes the URL
        return False


def settings_in(role: Role) -> list[str]:
    return [name for name in Entry.model_fields if role_of(name) in role]


def without_operation(settings: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    return {name: value for name, value in settings.items() if name not in settings_in(Role.OPERATION)}


def role_of(name: str) -> Role:
    (role,) = (one for one in Entry.model_fields[name].metadata if isinstance(one, Role))
    return role


def flag_of(name: str) -> Flag:
    declared = next((one for one in Entry.model_fields[name].metadata if isinstance(one, Flag)), Flag())
    return Flag(declared.name or f"--{name.replace('_', '-')}", declared.metavar, declared.offered)


def help_of(name: str) -> str:
    field = Entry.model_fields[name]
    if field.is_required() or field.default in (None, [], {}):
        return str(field.description)
    default = str(field.default).lower() if isinstance(field.default, bool) else field.default
    return f"{field.description} Default: `{default}`."
