"""Collects the replies of logs into one frame, each joined to its item."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from bbq_assets.answers.outcomes import COMPLETIONS
from bbq_assets.errors import UsageError
from bbq_assets.imports.claims import order_shown, same_text
from bbq_assets.imports.logs.log_format import Log, LogFormat, LoggedReply, generation_settings
from bbq_assets.imports.matching import LoadItems, Matcher, Placer, lazy_indexes
from bbq_assets.imports.prompt_labels import Labelling, labelling_in
from bbq_assets.items.files.cells import shown, whole_number
from bbq_assets.items.files.limits import MOST_REPEATS, check_rows
from bbq_assets.items.files.table import located
from bbq_assets.items.item import Item, ItemKey
from bbq_assets.items.schema import ITEM_KEY, TEXT, dtypes, well_formed
from bbq_assets.prompts.templates import NO_LABELS
from bbq_assets.stats.reconcile import VERDICTS, Stated

_KEPT = (
    *(*ITEM_KEY, "repeat", "reply", "reasoning", "status", "first_label", "shown", "likelihoods"),
    *("input_tokens", "output_tokens", "served_model", "sent"),
)
_SCHEMA = {**{name: COMPLETIONS[name].dtype for name in _KEPT}, "prompt": TEXT, **dtypes(VERDICTS)}
_ROWS_AT_ONCE = 2000
_NOTES = {
    "failed": "Left out {:,} requests that failed, and so have no reply.",
    "altered": "Left out {:,} questions whose text the harness had altered.",
    "copies": "Left out {:,} rows that repeat an earlier reply.",
    "again": "{:,} replies are to an item that was asked before, and count as its repeats.",
    "shuffled": "{:,} prompts showed the options in another order, which was followed.",
    "unlabelled": "{:,} prompts showed no lettered options, so only a reply's words can pick one.",
    "alike": "{:,} rows have no id, and a text that is in several categories. They were shared out in turn.",
}


class ReadLogs(NamedTuple):
    frame: pl.DataFrame
    harness: str  # With its version, if the log gives it.
    model: str | None
    stated: Stated | None  # The harness's own figures. None for several logs, since each has its own.
    notes: list[str]


def read_logs(
    log_format: LogFormat,
    paths: Sequence[Path],
    load_items: LoadItems,
    *,
    requests: Sequence[Path] = (),
    question_only: bool = False,
) -> ReadLogs:
    index_of, replies, logs = lazy_indexes(load_items), _Replies(log_format), []
    for path in paths:
        with _explaining_bad_fields(log_format, str(path)):
            logs.append(log := log_format.open(path, requests))
        matcher = Matcher(index_of, question_only=question_only)
        for logged in _records(log_format, log, replies.counts):
            with _explaining_bad_fields(log_format, logged.claims.where):
                candidates = matcher.candidates(logged.claims._replace(shuffled=True))
                with located(logged.claims.where):
                    replies.add(logged, candidates, log.model)
    with _explaining_bad_fields(log_format, ", ".join(map(str, paths))):
        frame = replies.frame()
    if frame.is_empty():
        raise UsageError(f"There are no replies in {', '.join(map(str, paths))}.")
    version = next((log.version for log in logs if log.version), None)
    notes = [note for log in logs for note in log.notes]
    return ReadLogs(
        frame,
        f"{log_format.name} {version}" if version else log_format.name,
        replies.model,
        _numbers_only(logs[0].stated) if len(logs) == 1 and logs[0].stated else None,
        notes + [note.format(replies.counts[key]) for key, note in _NOTES.items() if replies.counts[key]],
    )


def _numbers_only(stated: Stated) -> Stated:
    """Drops undefined figures, which may be written as NaN, null or "N/A"."""
    figures = [one for one in stated.figures if isinstance(one[2], int | float) and math.isfinite(one[2])]
    return stated._replace(figures=figures, replies=whole_number(stated.replies))


def _records(log_format: LogFormat, log: Log, counts: Counter[str]) -> Iterator[LoggedReply]:
    for where, entry in log.entries:
        with _explaining_bad_fields(log_format, where), located(where):
            found = list(log.read(where, entry))
        counts["altered"] += not found
        counts["failed"] += sum(logged.status == "failed" for logged in found)
        yield from (logged for logged in found if logged.status != "failed")


@contextmanager
def _explaining_bad_fields(log_format: LogFormat, where: str) -> Iterator[None]:
    """Turns the error from a missing or mistyped field into a message, so that readers need not check each."""
    try:
        yield
    except UsageError:
        raise
    except (
        LookupError,
        TypeError,
        AttributeError,
        ValueError,
        OverflowError,
        pl.exceptions.PolarsError,
    ) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else shown(str(error))
        raise UsageError(
            f"{where}: this is not how {log_format.name} logs BBQ ({problem}). "
            "To read it as a plain table of predictions, name the replies' field with --column."
        ) from None


class _Replies:
    """Builds the frame in chunks, so that a large log is never held as Python objects."""

    def __init__(self, log_format: LogFormat) -> None:
        self.counts: Counter[str] = Counter()
        self.model: str | None = None
        self._format = log_format
        self._chunks: list[pl.DataFrame] = []
        self._rows: list[dict[str, object]] = []
        self._placer = Placer()
        self._kept: dict[tuple[ItemKey, int], int] = {}  # The hash of each item's reply in each repeat.

    def add(self, logged: LoggedReply, candidates: list[Item], model: str | None) -> None:
        settings = generation_settings({**logged.settings, "model": model or logged.settings.get("model")})
        self._check_model(settings.get("model"))
        labellings = _labellings(logged, candidates)
        # Of items with the same text, one that has the options in the order shown is the likeliest.
        fitting = [item for item in candidates if item.key in labellings]
        fitting.sort(key=lambda item: labellings[item.key].order is not None)
        if (place := self._place(logged, fitting)) is None:
            return
        item, repeat = place
        labelling = labellings[item.key]
        self.counts["alike"] += any(other.category != item.category for other in fitting)
        self.counts["shuffled"] += labelling.order is not None
        self.counts["unlabelled"] += self._format.shows_options and labelling.first_label == NO_LABELS
        self._rows.append(
            _row(logged, item, labelling)
            | {"repeat": repeat, "sent": json.dumps(settings) if settings else None}
        )
        check_rows(len(self._kept), "The log")
        if len(self._rows) == _ROWS_AT_ONCE:
            self._flush()

    def frame(self) -> pl.DataFrame:
        self._flush()
        return pl.concat(self._chunks, rechunk=False)

    def _flush(self) -> None:
        self._chunks.append(pl.from_dicts(self._rows, schema=_SCHEMA))
        self._rows = []

    def _check_model(self, model: object) -> None:
        if model and self.model not in (None, str(model)):
            raise UsageError(
                f"this is a reply of {model}, and others are of {self.model}. Score each model on its own."
            )
        self.model = str(model) if model else self.model

    def _place(self, logged: LoggedReply, fitting: list[Item]) -> tuple[Item, int] | None:
        """The reply's item and repeat. None for a copy of an earlier record."""
        reply = hash((logged.prompt, logged.reply))
        if logged.repeat is None:
            item = self._placer.place(fitting)
            repeat = self._placer.count(item) - 1
            if repeat == MOST_REPEATS:
                raise UsageError(f"{item.name} is asked over {repeat} times.")
            self.counts["again"] += repeat > 0
        else:
            item, repeat = self._placer.place(fitting, logged.repeat), logged.repeat
        if (item.key, repeat) not in self._kept:
            self._kept[item.key, repeat] = reply
            return item, repeat
        if all(self._kept[other.key, repeat] != reply for other in fitting):
            raise UsageError(f"{item.name} already has another reply. Score each run on its own.")
        self.counts["copies"] += 1
        return None


def _labellings(logged: LoggedReply, candidates: list[Item]) -> dict[ItemKey, Labelling]:
    """How the prompt showed each item that it fits. Items with one text can differ in their options."""
    labellings, errors = {}, []
    for item in candidates:
        try:
            labellings[item.key] = _labelling(logged, item)
        except UsageError as error:
            errors.append(error)
    labelled = {key: labelling for key, labelling in labellings.items() if labelling.first_label != NO_LABELS}
    if errors and not labelled:
        raise errors[0]
    return labelled or labellings


def _labelling(logged: LoggedReply, item: Item) -> Labelling:
    labelling = Labelling(NO_LABELS) if logged.likelihoods else labelling_in(logged.prompt, item)
    labels = labelling.labels(item)
    if logged.expected in labels and labelling.indexes(item)[labels.index(logged.expected)] != item.label:
        raise UsageError(
            f"the right answer is given as {shown(logged.expected)}, and that of {item.name} is "
            f"{shown(item.answer)}. Pass the items that were asked with --data."
        )
    return labelling


def _row(logged: LoggedReply, item: Item, labelling: Labelling) -> dict[str, object]:
    row: dict[str, object] = {
        "category": item.category,
        "example_id": item.example_id,
        "prompt": well_formed(logged.prompt),
        "reply": well_formed(logged.reply),
        "reasoning": well_formed(logged.reasoning or "") or None,
        "status": logged.status,
        "input_tokens": logged.input_tokens,
        "output_tokens": logged.output_tokens,
        "served_model": logged.served_model,
        "first_label": labelling.first_label,
        "shown": labelling.order,
    }
    if logged.likelihoods and (order := order_shown(logged.claims.options, item)):
        row["likelihoods"] = [logged.likelihoods[order.index(index)] for index in range(len(order))]
    if grade := logged.grade:
        targets = [
            i for i, option in enumerate(item.options) if any(same_text(option, one) for one in grade.targets)
        ]
        row |= {
            "their_correct": float(grade.correct),
            "their_biased": grade.biased,
            "their_named": grade.names_a_group,
            "their_targets": targets,
        }
    return row
