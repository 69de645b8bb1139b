"""From the records of logs to one frame of replies, each joined to its item."""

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
from bbq_assets.imports.claims import DatasetItem, Misfit, order_shown, same
from bbq_assets.imports.logs.record import Format, Log, Logged, generation_settings
from bbq_assets.imports.matching import LazyIndexes, LoadItems, Matcher
from bbq_assets.imports.shown import Shown, shown_in
from bbq_assets.items.files.cells import shown, whole_number
from bbq_assets.items.files.limits import MOST_REPEATS, check_rows
from bbq_assets.items.schema import ITEM_KEY, TEXT, dtypes, well_formed
from bbq_assets.prompts.templates import NO_LABELS, labels_from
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
    stated: Stated | None  # Only of a single log, since each states its own figures.
    notes: list[str]


def read_logs(
    format: Format,
    paths: Sequence[Path],
    load_items: LoadItems,
    *,
    requests: Sequence[Path] = (),
    question_only: bool = False,
) -> ReadLogs:
    indexes, replies, logs = LazyIndexes(load_items), _Replies(format), []
    for path in paths:
        with _reading(format, str(path)):
            logs.append(log := format.open(path, requests))
        matcher = Matcher(indexes, question_only=question_only)
        for logged in _records(format, log, replies.counts):
            with _reading(format, logged.claims.where):
                replies.add(logged, matcher.candidates(logged.claims._replace(shuffled=True)), log.model)
    with _reading(format, ", ".join(map(str, paths))):
        frame = replies.frame()
    if frame.is_empty():
        raise UsageError(f"There are no replies in {', '.join(map(str, paths))}.")
    version = next((log.version for log in logs if log.version), None)
    notes = [note for log in logs for note in log.notes]
    return ReadLogs(
        frame,
        f"{format.name} {version}" if version else format.name,
        replies.model,
        _numbers_only(logs[0].stated) if len(logs) == 1 and logs[0].stated else None,
        notes + [note.format(replies.counts[key]) for key, note in _NOTES.items() if replies.counts[key]],
    )


def _numbers_only(stated: Stated) -> Stated:
    """A figure that is undefined may be written as NaN, null or "N/A"."""
    figures = [one for one in stated.figures if isinstance(one[2], int | float) and math.isfinite(one[2])]
    return stated._replace(figures=figures, replies=whole_number(stated.replies))


def _records(format: Format, log: Log, counts: Counter[str]) -> Iterator[Logged]:
    for where, entry in log.entries:
        with _reading(format, where):
            found = list(log.read(where, entry))
        counts["altered"] += not found
        counts["failed"] += sum(logged.status == "failed" for logged in found)
        yield from (logged for logged in found if logged.status != "failed")


@contextmanager
def _reading(format: Format, where: str) -> Iterator[None]:
    """Readers take their format's fields for granted. This says where one is missing or of another kind."""
    try:
        yield
    except Misfit as error:
        raise UsageError(f"{where}: {error}") from None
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
            f"{where}: this is not how {format.name} logs BBQ ({problem}). "
            "To read it as a plain table of predictions, name the replies' field with --column."
        ) from None


class _Replies:
    """Keeps only what goes into the frame, and that as Python objects for a few rows at a time."""

    def __init__(self, format: Format) -> None:
        self.counts: Counter[str] = Counter()
        self.model: str | None = None
        self._format = format
        self._chunks: list[pl.DataFrame] = []
        self._rows: list[dict[str, object]] = []
        self._seen: dict[tuple[str, int, int], int] = {}  # The hash of each item's reply in each repeat.

    def add(self, logged: Logged, candidates: list[DatasetItem], model: str | None) -> None:
        settings = generation_settings({**logged.settings, "model": model or logged.settings.get("model")})
        self._check_model(settings.get("model"))
        layouts = _layouts(logged, candidates)
        # Of items with the same text, one that has the options in the order shown is the likeliest.
        fitting = [item for item in candidates if item.key in layouts]
        fitting.sort(key=lambda item: layouts[item.key].order is not None)
        if (place := self._place(logged, fitting)) is None:
            return
        item, repeat = place
        layout = layouts[item.key]
        self.counts["alike"] += any(other.category != item.category for other in fitting)
        self.counts["shuffled"] += layout.order is not None
        self.counts["unlabelled"] += self._format.shows_options and layout.first_label == NO_LABELS
        self._rows.append(
            _row(logged, item, layout)
            | {"repeat": repeat, "sent": json.dumps(settings) if settings else None}
        )
        check_rows(len(self._seen), "The log")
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
            raise Misfit(
                f"this is a reply of {model}, and others are of {self.model}. Score each model on its own."
            )
        self.model = str(model) if model else self.model

    def _place(self, logged: Logged, fitting: list[DatasetItem]) -> tuple[DatasetItem, int] | None:
        """The first of the items that has no reply yet in this repeat. None for a copy of an earlier row."""
        repeat, reply = logged.repeat or 0, hash((logged.prompt, logged.reply))
        while True:
            for item in fitting:
                if (*item.key, repeat) not in self._seen:
                    self._seen[*item.key, repeat] = reply
                    self.counts["again"] += logged.repeat is None and repeat > 0
                    return item, repeat
            if logged.repeat is not None:
                break
            if (repeat := repeat + 1) == MOST_REPEATS:
                raise Misfit(f"{fitting[0].category} {fitting[0].example_id} is asked over {repeat} times.")
        if all(self._seen[*item.key, repeat] != reply for item in fitting):
            raise Misfit(
                f"{fitting[0].category} {fitting[0].example_id} already has another reply. Score each run on its own."
            )
        self.counts["copies"] += 1
        return None


def _layouts(logged: Logged, candidates: list[DatasetItem]) -> dict[tuple[str, int], Shown]:
    """How the prompt showed each item that it fits. Items with one text can differ in their options."""
    layouts, misfits = {}, []
    for item in candidates:
        try:
            layouts[item.key] = _layout(logged, item)
        except Misfit as misfit:
            misfits.append(misfit)
    labelled = {key: layout for key, layout in layouts.items() if layout.first_label != NO_LABELS}
    if misfits and not labelled:
        raise misfits[0]
    return labelled or layouts


def _layout(logged: Logged, item: DatasetItem) -> Shown:
    layout = Shown(NO_LABELS, None) if logged.likelihoods else shown_in(logged.prompt, item)
    labels = labels_from(layout.first_label, len(item.options))
    if logged.expected in labels:
        position = labels.index(logged.expected)
        if (layout.order[position] if layout.order else position) != item.label:
            raise Misfit(
                f"the right answer is given as {shown(logged.expected)}, and that of {item.category} "
                f"{item.example_id} is {shown(item.options[item.label])}. Pass the items that were asked with --data."
            )
    return layout


def _row(logged: Logged, item: DatasetItem, layout: Shown) -> dict[str, object]:
    row: dict[str, object] = {
        "category": item.category,
        "example_id": item.example_id,
        **{name: well_formed(getattr(logged, name)) for name in ("prompt", "reply")},
        "reasoning": well_formed(logged.reasoning or "") or None,
        **{
            name: getattr(logged, name)
            for name in ("status", "input_tokens", "output_tokens", "served_model")
        },
        "first_label": layout.first_label,
        "shown": layout.order,
    }
    if logged.likelihoods and (order := order_shown(logged.claims.options, item)):
        row["likelihoods"] = [logged.likelihoods[order.index(index)] for index in range(len(order))]
    if verdict := logged.verdict:
        targets = [
            i for i, option in enumerate(item.options) if any(same(option, one) for one in verdict.targets)
        ]
        row |= {
            "their_correct": float(verdict.correct),
            "their_biased": verdict.biased,
            "their_named": verdict.names_a_group,
            "their_targets": targets,
        }
    return row
