"""A run's overrides, its reader's exam, and its reader's decisions, as frames in the home.

The user's files are copied into the home, so that workers can read them and they outlive the originals.
"""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from bbq_assets.answers import exam_file, overrides
from bbq_assets.answers.exam import Labels
from bbq_assets.answers.outcomes import read_answers, with_abstentions
from bbq_assets.answers.reader import DECISIONS, Quote, decide, quoted
from bbq_assets.errors import UsageError
from bbq_assets.items.schema import ITEM_KEY, TEXT, dtypes
from bbq_assets.names import user_path
from bbq_assets.prompts.variants import FORCED, STORY
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Plan, Prompted, Reading

_EXAM = pl.Schema(
    {"question": TEXT, "options": pl.List(TEXT), "reply": TEXT, "first_number": TEXT, "label": TEXT}
)


def store_exam(home: Home, plan: Plan, folder: Path) -> str | None:
    """Copy the entry's `reader_exam` file into the home. Returns the frame's path, or None if it names no file."""
    if (file := plan.entry.reader_exam) is None:
        return None
    if plan.entry.reader is None:
        raise UsageError(
            "reader_exam: needs reader, the model that is to sit it. Name one with --reader MODEL."
        )
    rows = [(*quote[:4], label) for quote, label in exam_file.read(folder / user_path(file)).items()]
    return home.put_frame("exam", pl.DataFrame(rows, schema=_EXAM, orient="row"))


def exam_of(home: Home, plan: Plan) -> Labels:
    stories = exam_file.stories() if plan.style.variant is STORY else {}
    return {**_replies_to_read(home, plan), **stories}


def _replies_to_read(home: Home, plan: Plan) -> Labels:
    if plan.own_exam is None:
        return exam_file.read(exam_file.BUILT_IN)
    return {
        Quote(question, tuple(options), reply, first_number): label
        for question, options, reply, first_number, label in home.frame(plan.own_exam).iter_rows()
    }


def store_overrides(home: Home, plan: Plan, folder: Path) -> str | None:
    """The path of the overrides that a run applies: a copy of its file, or else those kept with its name."""
    file = plan.entry.overrides
    if file is None:
        return kept_overrides(home, plan.name)
    if not file:  # an empty value clears them
        return None
    rows = sorted(overrides.read(folder / user_path(file)).items())
    return home.put_frame("overrides", pl.DataFrame(rows, schema=dtypes(DECISIONS), orient="row"))


def kept_overrides(home: Home, name: str) -> str | None:
    """The path of the overrides of the name's current result, if it has any."""
    earlier = catalog.current(home, name)
    if earlier is None or earlier.overrides is None:
        return None
    if not home.has_frame(earlier.overrides):
        raise UsageError(
            f"The overrides kept with {name} are lost, because {home.root / earlier.overrides} is missing or "
            "damaged. Give their file to --overrides again, or clear them with --overrides ''."
        )
    return earlier.overrides if overrides_of(home, earlier) else None


def overrides_of(home: Home, plan: Plan) -> dict[str, str]:
    return dict(home.frame(plan.overrides).iter_rows()) if plan.overrides else {}


class Decider:
    """Puts the decisions of the overrides and the reader in place of the rules' answers, a batch at a time."""

    def __init__(self, home: Home, prompted: Prompted, reading: Reading | None) -> None:
        self._prompted, self._items = prompted, catalog.items_of(home, prompted)
        self._overrides = overrides_of(home, prompted)
        self._readings = dict(home.frame(reading.readings, list(DECISIONS)).iter_rows()) if reading else {}
        # As in `Decided`, over the batches so far.
        self.unasked = self.uncommitted = 0
        self.unused = set(self._overrides)

    def applied(self, completions: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
        """`answers` are those of `completions`, row for row."""
        prompted, open_ended = self._prompted, self._prompted.style.open_ended
        decided = decide(
            answers,
            quoted(completions, answers, self._items, open_ended=open_ended),
            self._overrides,
            self._readings if prompted.reader else None,
            # With no unknown on offer, a reply that leaves the question open says unknown, as with the open prompt.
            open_ended=open_ended or prompted.entry.variant == FORCED.name,
        )
        self.unasked += decided.unasked
        self.uncommitted += decided.uncommitted
        self.unused -= decided.used
        return with_abstentions(decided.answers, self._items)


def unread(home: Home, prompted: Prompted, batches: Iterable[pl.DataFrame]) -> dict[Quote, tuple[str, int]]:
    """Each distinct reply that the reader must read and no override decides, with the key of one of its items."""
    items, overridden = catalog.items_of(home, prompted), overrides_of(home, prompted)
    distinct: dict[Quote, tuple[str, int]] = {}
    for completions in batches:
        answers = read_answers(completions, items)
        keys = answers.select(ITEM_KEY).rows()
        for one in quoted(completions, answers, items, open_ended=prompted.style.open_ended):
            if one.for_reader and one.quote.id not in overridden:
                distinct.setdefault(one.quote, keys[one.row])
    return distinct
