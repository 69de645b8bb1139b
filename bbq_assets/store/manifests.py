"""The value of each asset: everything known so far, and the paths of its Parquet files.

A stage takes all its settings from the manifest that it is given, never from the models file, and Parquet files
never change. So a result cannot mix two versions of its settings, whatever is edited or run meanwhile.
"""

import re
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from bbq_assets.answers.exam import Exam
from bbq_assets.items.release import OFFICIAL
from bbq_assets.items.suites.known import Suite, adaptation
from bbq_assets.names import digest, key_for
from bbq_assets.prompts.templates import PromptStyle
from bbq_assets.settings.entry import StoredEntry


def now() -> datetime:
    return datetime.now(UTC)


class Dataset(BaseModel, frozen=True):
    name: str
    checksum: str
    origin: str
    release: str | None = None
    licence: str | None = None
    targets: Literal["official", "column", "derived", "none"]
    notes: list[str] = []

    @property
    def official(self) -> bool:
        return self.name == OFFICIAL

    @property
    def adaptation(self) -> Suite | None:
        return adaptation(self.name)

    @property
    def title(self) -> str:
        if self.adaptation:
            return self.adaptation.title
        return "BBQ" if self.official else f"{self.name} (not BBQ)"


class RawCategory(BaseModel, frozen=True):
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
    listed: bool = True  # on the leaderboard
    fresh: bool = False
    scheduled: datetime | None = None
    reader: StoredEntry | None = None  # what the entry's `reader` stood for
    overrides: str | None = None  # the frame of what the entry's `overrides` held
    own_exam: str | None = None  # and of what its `reader_exam` held

    @property
    def key(self) -> str:
        return key_for(self.name)

    @property
    def orders(self) -> int:
        """A prompt that shows no options has one order. More would count one reply as a consistent model."""
        return self.entry.orders if self.style.template.shows_options else 1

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
    items: dict[str, str]  # by category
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
    """What came of asking the reader."""

    readings: str
    version: str  # of its prompt
    fingerprint: str
    served_models: list[str] = []
    usage: Usage = Usage()
    spent: Usage = Usage()
    reused: int = 0
    stopped: str | None = None
    stopped_by_budget: bool = False
    exam: Exam | None = None  # None if the reader was not examined; one that fails makes no Reading


class Recheck(BaseModel, frozen=True):
    """What came of asking some reused replies again, to see whether the same model still stands behind its id."""

    outcome: Literal["same", "other id", "other picks", "unfinished"]
    asked: int
    moved: int  # picks that differ from the stored ones
    at: datetime

    @property
    def changed(self) -> bool:
        return self.outcome in ("other id", "other picks")


class Result(Prompted, frozen=True):
    """What came of asking a model. `completions` makes it, and each later stage fills in its own fields."""

    completions: str
    completed: datetime
    model_id: str  # the cache key of its replies
    fingerprint: str
    generation: Generation
    served_models: list[str]
    sent_settings: list[str]
    questions: int
    missing: int
    usage: Usage = Usage()  # behind the whole result
    spent: Usage = Usage()  # by this run
    reused: int = 0
    stopped: str | None = None
    stopped_by_budget: bool = False
    stops: dict[str, Stop] = {}  # by category
    oldest_reply: datetime | None = None  # of those that it reused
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
    awaiting_reader: int = 0  # answers that are for the reader, and have no reply from it

    # From `scores`.
    scores: str = ""
    scorer_version: str = ""
    package_version: str = ""
    run_id: str = ""
    headline: dict[str, float | None] = {}  # pooled figures, and the ends of their intervals

    # It came from an exported file, so its replies are not in this home's log, and nothing that it names is opened.
    imported: bool = False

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
