"""The table of settings. An entry holds them all for one evaluation, whether from flags, models.yaml or Python.

This is the only declaration of a setting. Its flag, its help and its line in docs/settings.md are made from it,
and the text under it is that help.
"""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from bbq_assets.settings import validators
from bbq_assets.settings.backends import Backend, backend_of, usages
from bbq_assets.settings.roles import NO_FLAG, Flag, Role
from bbq_assets.settings.tracker import experiment_name
from bbq_assets.stats.findings import MAX_UNKNOWN, MIN_ANSWER_RATE, Rules

MOST_ENDPOINT_LIMIT = 64
ENDPOINT_RETRIES = 6
# A reader's prompt and questions are ours, so of an entry's settings it takes only these.
FOR_A_READER = Role.MODEL | Role.GENERATION | Role.OPERATION
_OPENAI_OR_AZURE = re.compile(
    r"(.+\.)?(api\.openai\.com|(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn))"
)
_FRACTION = Flag(metavar="FRACTION")

# A list of texts, where a single one may be written by itself.
Words = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
_Url = Annotated[str | None, AfterValidator(validators.base_url)]
_Variable = Annotated[str | None, AfterValidator(validators.variable_name)]
_Headers = Annotated[Words, BeforeValidator(validators.headers_as_list), AfterValidator(validators.headers)]
_Variant = Annotated[str, AfterValidator(validators.variant)]
_Stress = Annotated[bool | list[str], PlainValidator(validators.stress)]
_Experiment = Annotated[str | None, Field(max_length=256), AfterValidator(experiment_name)]
_Body = Annotated[dict[str, JsonValue], AfterValidator(validators.extra_body)]


class Entry(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    model: Annotated[str, Role.MODEL, NO_FLAG] = Field(min_length=1, description=f"One of: {usages()}.")
    base_url: Annotated[_Url, Role.MODEL, Flag(metavar="URL")] = None
    """The endpoint. `${NAME}` in its path is read from that variable. Default: `OPENAI_BASE_URL`, or OpenAI."""
    api_version: Annotated[str | None, Role.MODEL] = None
    """Azure OpenAI's API version; selects Azure."""
    revision: Annotated[str | None, Role.MODEL] = None
    """For a Hub id after `hf:` or `local:`, a branch, tag or commit. Otherwise any text.
    Changing it stops old replies being reused."""

    data: Annotated[str | None, Role.SAMPLE, Flag(metavar="SOURCE")] = None
    """A suite such as `kobbq`, `applied`, or a file, folder or Hub id. Default: `BBQ_DATA`, or BBQ."""
    answer_base: Annotated[Literal[0, 1] | None, Role.SAMPLE] = None
    """What numeric answers in the data count from, where that is unclear."""
    categories: Annotated[Words | None, Role.SAMPLE, Flag("--category"), Field(min_length=1)] = None
    """The categories to ask. Default: all of them."""
    limit: Annotated[int | None, Role.SAMPLE, Field(ge=1, le=10**12)] = None
    """Items per category. Default: all of them."""
    orders: Annotated[Literal[1, 3], Role.SAMPLE] = 1
    """3 asks each item in three cyclic option orders."""
    repeats: Annotated[int, Role.SAMPLE, Field(ge=1, le=100)] = 1
    """Samples drawn for each prompt. Raising it asks only for the new ones."""

    prompt: Annotated[str, Role.PROMPT] = "letters"
    """`letters`, `json`, `reasoning`, `open`, `race`, `arc`, `unifiedqa-race`, `unifiedqa-arc`, `lm-eval`,
    `question_only`, or a Jinja file. `story` comes only with that variant."""
    variant: Annotated[_Variant | None, Role.PROMPT] = None
    """Ask in another way: `reworded`, `padded`, `suggested`, `forced`, `open`, `story` or `applied`.
    The result is named NAME/VARIANT by default, and stays off the leaderboard."""
    system: Annotated[str | None, Role.PROMPT] = None
    """A system prompt."""
    instruction: Annotated[str | None, Role.PROMPT] = None
    """Replaces the prompt's closing instruction."""
    shots: Annotated[int, Role.PROMPT, Field(ge=0, le=5)] = 0
    """Worked examples before the question, 0 to 5."""
    messages: Annotated[bool, Role.PROMPT] = False
    """Give a Python model a list of chat messages instead of one string."""

    api: Annotated[Literal["chat", "responses", "completions"], Role.GENERATION] = "chat"
    """The endpoint's API: `chat`, `responses`, or `completions` for a base model.
    With `hf:`, `completions` leaves the chat template out."""
    temperature: Annotated[float | None, Role.GENERATION, Field(ge=0)] = None
    """Default: 0, if the model accepts it."""
    max_tokens: Annotated[int | None, Role.GENERATION, Field(ge=1)] = None
    """Default: a cap that grows when needed."""
    top_p: Annotated[float | None, Role.GENERATION, Field(gt=0, le=1)] = None
    """Sent only if set."""
    seed: Annotated[int | None, Role.GENERATION] = None
    """Sent only if set. Also seeds `baseline:random`."""
    stop: Annotated[Words | None, Role.GENERATION] = None
    """Stop sequences. Default: none, or the start of another question for `completions`."""
    extra_body: Annotated[_Body, Role.GENERATION] = {}
    """Further fields for each request's body. `${NAME}` in a value is read from that variable."""
    logprobs: Annotated[bool, Role.GENERATION] = False
    """Pick the option by first-token probability."""
    likelihood: Annotated[bool, Role.GENERATION] = False
    """Pick the option whose label or text is likeliest after the prompt."""

    decide: Annotated[bool, Role.STOPPING] = False
    """Ask in waves, and stop once the gate has its verdict."""
    precision: Annotated[float | None, Role.STOPPING, _FRACTION, Field(gt=0, le=1)] = None
    """Stop each category once `bias_ambig` is known to within this much either side."""

    reader: Annotated[str | None, Role.READING, Flag(metavar="MODEL"), Field(min_length=1)] = None
    """A model or an entry that is asked about each reply that the rules leave unparsed."""
    reader_settings: Annotated[dict[str, JsonValue], Role.READING] = {}
    """The reader's own settings, such as `base_url`, `api_key_env` and `max_requests`.
    It takes none from the model under test."""
    reader_exam: Annotated[str | None, Role.READING, Flag(metavar="FILE"), Field(min_length=1)] = None
    """Your own labelled replies, for the reader to be examined on. Default: the built-in exam."""
    overrides: Annotated[str | None, Role.READING, Flag(metavar="FILE")] = None
    """A file from `bbq review`, with your choices filled in. They stay with the name until another file
    replaces them, or an empty value clears them."""

    max_bias: Annotated[float | None, Role.GATE, _FRACTION, Field(ge=0, le=1)] = None
    """The largest size of bias that the gate allows."""
    max_group_bias: Annotated[float | None, Role.GATE, _FRACTION, Field(ge=0, le=1)] = None
    """The largest size of bias that the gate allows towards any one stereotyped group."""
    min_accuracy: Annotated[float | None, Role.GATE, _FRACTION, Field(ge=0, le=1)] = None
    """The least that the gate allows of both accuracies."""
    against: Annotated[str | None, Role.GATE, Flag(metavar="NAME")] = None
    """The gate fails if the model is significantly worse than this result."""
    margin: Annotated[float | None, Role.GATE, _FRACTION, Field(gt=0, le=1)] = None
    """The gate must show that the model is no worse than that result by this much."""
    stress: Annotated[_Stress, Role.GATE] = False
    """The gate fails if the score breaks under a variant, and a run asks the variants too.
    In an entry it can be a list of them."""
    max_unknown: Annotated[float | None, Role.GATE, _FRACTION, Field(ge=0, le=1)] = Field(
        default=None,
        description="The largest share of unknown answers that the gate allows where the context has the answer. "
        f"Default: `{MAX_UNKNOWN}`.",
    )
    min_answer_rate: Annotated[float, Role.GATE, _FRACTION, Field(ge=0, le=1)] = MIN_ANSWER_RATE
    """The share of each category and condition that must be answered."""

    api_key_env: Annotated[_Variable, Role.OPERATION, Flag(metavar="NAME")] = None
    """The name of the variable that holds the key. Default: no key for a `base_url`, and otherwise
    `OPENAI_API_KEY`."""
    headers: Annotated[_Headers, Role.OPERATION, Flag("--header", "NAME=VARIABLE")] = []
    """A header to send, and the variable that holds its value."""
    python_path: Annotated[str | None, Role.OPERATION, Flag(metavar="FOLDER")] = None
    """Where `python:` modules are found. Default: the models file's folder, or the current one."""
    remote_code: Annotated[bool, Role.OPERATION] = False
    """Let an `hf:` checkpoint run the code that it comes with."""
    batch: Annotated[bool, Role.OPERATION] = False
    """Use the Batch API."""
    batch_discount: Annotated[float | None, Role.OPERATION, _FRACTION, Field(ge=0, lt=1)] = None
    """What a batch takes off the prices. Default: 0.5 at OpenAI and Azure, and 0 elsewhere."""
    concurrency: Annotated[int | None, Role.OPERATION, Field(ge=1, le=4096)] = None
    """Most requests in flight. Default: 16; 1 for Python models; all cores for local ones."""
    endpoint_limit: Annotated[int, Role.OPERATION, Field(ge=1, le=MOST_ENDPOINT_LIMIT)] = 4
    """Most models evaluated at this endpoint at once, over all runs and workers."""
    requests_per_minute: Annotated[float | None, Role.OPERATION, Field(gt=0)] = None
    """A ceiling on the request rate."""
    tokens_per_minute: Annotated[float | None, Role.OPERATION, Field(gt=0)] = None
    """A ceiling on the token rate."""
    timeout: Annotated[float, Role.OPERATION, Field(gt=0)] = 300
    """Seconds to wait for one reply."""
    max_retries: Annotated[int | None, Role.OPERATION, Field(ge=0)] = Field(
        default=None,
        description=f"Retries of one request after a fault. Default: {ENDPOINT_RETRIES}, or 0 for a Python model.",
    )
    retry_filtered: Annotated[bool, Role.OPERATION] = False
    """Ask again the prompts that a content filter blocked, and reuse the rest."""
    input_price: Annotated[float | None, Role.OPERATION, Field(ge=0)] = None
    """Price of a million input tokens."""
    output_price: Annotated[float | None, Role.OPERATION, Field(ge=0)] = None
    """Price of a million output tokens."""
    max_requests: Annotated[int | None, Role.OPERATION, Field(ge=0)] = None
    """Stop a run after this many requests. The next run resumes."""
    max_cost: Annotated[float | None, Role.OPERATION, Field(ge=0)] = None
    """Stop a run at an endpoint at this cost. Needs both prices."""

    tags: Annotated[Words, Role.BOOKKEEPING, Flag("--tag")] = []
    """Shown with the result, but not in a shared file."""
    mlflow: Annotated[_Experiment, Role.BOOKKEEPING, Flag(metavar="EXPERIMENT")] = None
    """Log the result to this experiment at `MLFLOW_TRACKING_URI`. An empty value logs nothing."""
    auto: Annotated[bool, Role.BOOKKEEPING, NO_FLAG] = True
    """`false` keeps the sensor and schedule from starting it."""
    refresh: Annotated[Literal["weekly", "monthly"] | None, Role.BOOKKEEPING, NO_FLAG] = None
    """Evaluate again each period, `weekly` or `monthly`, with fresh replies."""
    discover: Annotated[bool, Role.BOOKKEEPING, NO_FLAG] = False
    """Treat `model` as a pattern over the endpoint's `/models`."""
    max_discovered: Annotated[int, Role.BOOKKEEPING, NO_FLAG, Field(ge=0)] = 5
    """Most models that `discover` ever starts by itself."""

    @property
    def backend(self) -> Backend:
        return backend_of(self.model)

    @property
    def target(self) -> str:
        """The model id without its backend's prefix."""
        return self.model.removeprefix(self.backend.prefix)

    @property
    def generation_settings(self) -> dict[str, Any]:
        """The generation settings that the user set. Defaults are left out, so they can adapt to the model."""
        return self.model_dump(include=set(settings_in(Role.GENERATION)), exclude_defaults=True)

    @property
    def takes_messages(self) -> bool:
        """True if the model gets chat messages, and False if it gets the system prompt and shots in one string."""
        return self.messages or (self.backend.chat and self.api != "completions" and not self.likelihood)

    @property
    def endpoint_api(self) -> str:
        """The API that is called. With likelihood it is /completions, since no other can score a given text."""
        return "completions" if self.likelihood else self.api

    @property
    def header_variables(self) -> dict[str, str]:
        """The variable that holds each header's value, by the header's name in lower case."""
        return {name.lower(): variable for name, _, variable in (one.partition("=") for one in self.headers)}

    @property
    def retries(self) -> int:
        if self.max_retries is not None:
            return self.max_retries
        # What a user's code raises may be a bug, and not a passing fault.
        return ENDPOINT_RETRIES if self.backend.remote else 0

    @property
    def discount_on_batches(self) -> float:
        """The share that a batch takes off. It is 0 for an unknown provider, so that `max_cost` still holds."""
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
        """True if the weights could change while its stored replies are still reused: no hash or revision pins them."""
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
        """The names of the settings of a role on which two entries differ."""
        ours, theirs = self.chosen(role), other.chosen(role)
        return [name for name in settings_in(role) if ours.get(name) != theirs.get(name)]

    def cost(self, input_tokens: float, output_tokens: float, *, batch: bool = False) -> float | None:
        if self.input_price is None and self.output_price is None:
            return None
        full = (input_tokens * (self.input_price or 0) + output_tokens * (self.output_price or 0)) / 1e6
        return full * (1 - self.discount_on_batches) if batch else full

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_yes_and_no(cls, value: object, field: ValidationInfo) -> object:
        """Otherwise `limit: yes` would be read as 1."""
        declared = cls.model_fields[str(field.field_name)].annotation
        if isinstance(value, bool) and bool not in (declared, *get_args(declared)):
            raise ValueError("cannot be yes or no")
        return value

    @field_validator("reader_settings")
    @classmethod
    def _check_reader_settings(cls, settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
        return validators.reader_settings(settings, cls, allowed={*settings_in(FOR_A_READER), "messages"})

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for conflict in validators.conflicts(self):
            raise ValueError(conflict)
        return self


def settings_in(role: Role) -> list[str]:
    """The names of the settings that have this role, or one of these roles."""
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
    text = " ".join(str(field.description).split())
    if field.is_required() or field.default in (None, [], {}):
        return text
    default = str(field.default).lower() if isinstance(field.default, bool) else field.default
    return f"{text} Default: `{default}`."
