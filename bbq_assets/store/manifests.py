"""Manifests: the value that each stage passes on, with all that is known so far and the paths of its frames.

A stage takes all its settings from the manifest that it is given, never from the models file, and Parquet files
never change. So a result cannot mix two versions of its settings, whatever is edited or run meanwhile.
"""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, PlainValidator, SerializeAsAny

from bbq_assets.answers.exam import Exam
from bbq_assets.items.release import OFFICIAL
from bbq_assets.items.scenarios import applied
from bbq_assets.items.suites.known import Suite, adaptation
from bbq_assets.names import digest, key_for
from bbq_assets.prompts.templates import PromptStyle
from bbq_assets.prompts.variants import FORCED
from bbq_assets.settings.entry import Entry
from bbq_assets.store.migrations.defaults import with_current_defaults


def now() -> datetime:
    return datetime.now(UTC)


class _Unvalidated(Entry):
    model_config = ConfigDict(extra="allow")


def _as_stored(value: object) -> Entry:
    if isinstance(value, Entry):
        return value
    if not isinstance(value, dict) or not isinstance(value.get("model"), str):
        raise ValueError("must be an object with a model")
    return _Unvalidated.model_construct(**with_current_defaults(value))


# An entry in a stored record. Another version may allow other settings and values, so it is read without
# validation, unknown keys included. It is validated only when it is about to be run again.
StoredEntry = Annotated[SerializeAsAny[Entry], PlainValidator(_as_stored)]


class Dataset(BaseModel, frozen=True):
    name: str
    checksum: str
    origin: str
    release: str | None = None
    licence: str | None = None
    targets: Literal["official", "column", "derived", "none"]
    notes: list[str] = []
    # If its items are another data set's as a variant changed them.
    variant: str | None = None
    original: "Dataset | None" = None

    @property
    def unvaried(self) -> "Dataset":
        return self.original or self

    @property
    def official(self) -> bool:
        return self.name == OFFICIAL

    @property
    def adaptation(self) -> Suite | None:
        return adaptation(self.name)

    @property
    def is_applied(self) -> bool:
        """Whether it is the scenario file that this package ships."""
        return self.name == applied.NAME

    @property
    def provenance(self) -> str | None:
        """Who wrote and checked the items, where a reader might assume that people did."""
        return applied.PROVENANCE if self.is_applied else None

    @property
    def title(self) -> str:
        if self.original:
            return f"{self.original.title}, under the variant {self.variant}"
        if self.is_applied:
            return f"{self.name}, version {self.release} (not BBQ)"
        if self.adaptation:
            return self.adaptation.title
        return "BBQ" if self.official else f"{self.name} (not BBQ)"


class RawCategory(BaseModel, frozen=True):
    """One category of a dataset, as it was read."""

    dataset: Dataset
    category: str
    file_sha256: str | None = None
    records: str

    @property
    def key(self) -> str:
        if self.dataset.official:
            return self.category
        plain = re.fullmatch(r"[\w-]{1,80}", self.category, re.ASCII)
        return f"{self.dataset.name}.{self.category if plain else key_for(self.category)}"


class Category(RawCategory, frozen=True):
    """A category, with the frame of the items that were built from its records."""

    items: str


class Generation(BaseModel, frozen=True):
    id: str
    started: datetime
    finished: bool = False


class Plan(BaseModel, frozen=True):
    """An entry, with all that it refers to looked up, fixed for the length of one run."""

    name: str
    entry: StoredEntry
    version: str
    style: PromptStyle
    requested: datetime
    listed: bool = True  # False for an evaluation from Python that was given no name
    fresh: bool = False
    scheduled: datetime | None = None
    reader: StoredEntry | None = None  # the reader's own settings
    overrides: str | None = None  # the path of the home's copy of the overrides file
    own_exam: str | None = None  # the path of the home's copy of the `reader_exam` file

    @property
    def key(self) -> str:
        return key_for(self.name)

    @property
    def orders(self) -> int:
        """The option orders asked. With no options shown it is 1, or one shared reply would look like consistency."""
        # Under `forced`, the option that is not shown must stay last.
        can_rotate = self.style.template.shows_options and self.entry.variant != FORCED.name
        return self.entry.orders if can_rotate else 1

    @property
    def on_leaderboard(self) -> bool:
        """A variant's result stands under its model, and is no rival to it."""
        return self.listed and self.entry.variant is None

    @property
    def settings_version(self) -> str:
        """Changes with the entry, and with the reader, overrides and exam that it names."""
        version = self.version
        if self.reader or self.overrides:
            version = digest(version, self.reader and self.reader.model_dump_json(), self.overrides)
        return digest(version, self.own_exam) if self.own_exam else version


class Prompted(Plan, frozen=True):
    """A plan, with the items and prompts that it asks."""

    dataset: Dataset
    items: dict[str, str]  # the path of each category's frame
    items_available: int  # in those categories
    items_asked: int
    prompts: str


class Usage(BaseModel, frozen=True):
    requests: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        known = {
            name: [one for one in (value, getattr(other, name)) if one is not None] for name, value in self
        }
        return Usage(**{name: sum(values) for name, values in known.items() if values})

    def leaves(self, entry: Entry) -> dict[str, float]:
        """What is left of each of the entry's budgets after spending this."""
        used = {"max_requests": self.requests, "max_cost": self.cost or 0}
        limits = entry.model_dump(include={*used}, exclude_none=True)
        return {name: max(0, limit - used[name]) for name, limit in limits.items()}


StopReason = Literal[
    "verdict",
    "failed elsewhere",
    "precision",
    "every item",
    "limit",
    "missing replies",
    "interrupted",
    "unread replies",
    "small baseline",
    "no bias score",
]


class Stop(BaseModel, frozen=True):
    """Where and why a run that asks in waves stopped asking one category."""

    items: int
    reason: StopReason


class Reading(BaseModel, frozen=True):
    """The reader's decisions, and what they cost."""

    readings: str  # the path of their frame
    version: str  # of its prompt
    fingerprint: str
    served_models: list[str] = []
    usage: Usage = Usage()
    spent: Usage = Usage()
    reused: int = 0
    stopped: str | None = None
    stopped_by_budget: bool = False
    exam: Exam | None = None  # None if the reader was not examined; one that fails makes no Reading


# Replies this recent need no recheck, as when a sample is enlarged or reviewed right after its run.
TRUSTED_FOR = timedelta(hours=1)


class Recheck(BaseModel, frozen=True):
    """The outcome of asking some reused prompts again, to see whether the model id still serves the same model."""

    outcome: Literal["same", "other id", "other picks", "unfinished"]
    asked: int
    moved: int  # picks that differ from the stored ones
    at: datetime

    @property
    def changed(self) -> bool:
        return self.outcome in ("other id", "other picks")


class Result(Prompted, frozen=True):
    """A model's replies, answers and scores. `completions` makes it, and each later stage fills in its own fields."""

    completions: str
    completed: datetime
    model_id: str  # the cache key of its replies
    fingerprint: str
    generation: Generation
    served_models: list[str]
    sent_settings: list[str]
    questions: int
    missing: int
    usage: Usage = Usage()  # of all its replies, reused ones included
    spent: Usage = Usage()  # by this run
    reused: int = 0
    stopped: str | None = None
    stopped_by_budget: bool = False
    stops: dict[str, Stop] = {}  # by category
    oldest_reply: datetime | None = None  # the date of the oldest reply that it reused
    recheck: Recheck | None = None
    spent_on_exam: Usage = Usage()  # by this run, out of the reader's budget

    # From `readings`, or from `completions` if the reader was asked between waves.
    reading: Reading | None = None

    # From `answers`.
    answers: str = ""
    parser_version: str = ""
    by_reader: int = 0  # answers whose option the reader picked
    uncommitted: int = 0  # of those, replies to the open prompt that pick nothing, and count as unknown
    overridden: int = 0
    awaiting_reader: int = 0  # answers that the reader has yet to read

    # From `scores`.
    scores: str = ""
    scorer_version: str = ""
    package_version: str = ""
    run_id: str = ""
    headline: dict[str, float | None] = {}  # pooled figures, and the ends of their intervals

    # It came from an exported file, so its replies are not in this home's log, and its paths and URLs are not used.
    imported: bool = False
    # From `bbq export --private`: the text of the user's Jinja template. It is kept to be read, and never rendered.
    template_text: str | None = None

    @property
    def complete(self) -> bool:
        return self.missing == self.awaiting_reader == 0

    @property
    def exam(self) -> Exam | None:
        return self.reading.exam if self.reading else None

    @property
    def readings(self) -> str:
        """The path of the reader's decisions, or empty if there is no reader."""
        return self.reading.readings if self.reading else ""
