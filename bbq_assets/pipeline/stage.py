"""What a stage declares about itself. `defs` turns that into an asset's description, checks and metadata."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Generic, TypeVar

from bbq_assets.benchmark.schema import Columns
from bbq_assets.settings.names import digest
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Manifest

Value = TypeVar("Value", bound=Manifest)
Facts = Mapping[str, object]


class Markdown(str):
    """A fact that is shown rendered."""


class Rows(list[dict[str, str]]):
    """A fact that is shown as a table."""


class Link(str):
    """A fact that is shown as a link."""


@dataclass(frozen=True)
class Verdict:
    passed: bool
    remark: str | None = None
    facts: Facts = field(default_factory=dict)


@dataclass(frozen=True)
class Check(Generic[Value]):
    name: str
    description: str
    judge: Callable[[Home, Value], Verdict | None]  # None where it does not apply, which is no pass
    only_warns: bool = False
    # Dagster's graph changes a partition's verdict only in a run. False for a check that must follow edits too.
    by_partition: bool = True


@dataclass(frozen=True, kw_only=True)
class Stage(Generic[Value]):
    name: str
    description: str
    # Raised whenever the same inputs would give another output, which Dagster then shows as stale.
    version: str
    value: type[Value]
    # The schema of the value's frame.
    columns: Columns | None = None
    # Finds a partition's latest value. Without it, the IO manager keeps that.
    latest: Callable[[Home, str], Value | None] | None = None
    # For a stage that has no partitions: the one file that it writes in the home.
    file: str | None = None
    # What is shown with each materialization.
    facts: Callable[[Home, Value], Facts]
    checks: Sequence[Check[Value]] = ()


@cache
def benchmark_source() -> str:
    """A hash of the code that parses and scores. In a memo's inputs, it keeps old figures from outliving a fix."""
    sources = sorted(Path(str(files("bbq_assets.benchmark"))).rglob("*.py"))
    return digest([source.read_text(encoding="utf-8") for source in sources])
