"""Copies predictions that were made elsewhere into the home, where they take the place of a model's replies."""

import json
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from bbq_assets.answers.outcomes import COMPLETIONS, PICKS
from bbq_assets.errors import UsageError
from bbq_assets.imports.logs import choose_suite, find_logs
from bbq_assets.imports.logs.collecting import read_logs
from bbq_assets.imports.logs.log_format import LogFormat
from bbq_assets.imports.predictions import FIRST_LETTER, Predictions, read_predictions
from bbq_assets.items.files.limits import MOST_REPEATS
from bbq_assets.items.release import OFFICIAL
from bbq_assets.items.schema import INT, ITEM_KEY, TEXT, conform
from bbq_assets.prompts.templates import ANSWER_KEY
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import default_source, make_entry, prompt_style
from bbq_assets.stats.reconcile import METHODS, VERDICTS, Gap, Stated, reconcile
from bbq_assets.store.categories import obtain, with_items
from bbq_assets.store.home import Home, frame_version
from bbq_assets.store.manifests import Dataset
from bbq_assets.store.stored import Stored
from bbq_assets.watcher import Watcher


class Reconciled(NamedTuple):
    harness: str
    gaps: list[Gap]
    stated: bool  # The harness's figures are in its log, and did not have to be worked out.


def import_predictions(
    home: Home,
    files: Sequence[Path],
    entry: Entry,
    watcher: Watcher,
    *,
    column: str | None = None,
    index_base: int | None = None,
    requests: Sequence[Path] = (),
    known_as: Sequence[str] | None = None,
) -> Entry:
    """Stores the predictions, and returns `entry` with them as its model. `known_as` renames the files in records."""
    logs = find_logs(files) if column is None else None
    if requests and not (logs and logs[0].takes_requests):
        raise UsageError("--requests goes with a batch's output, and without --column. Remove it.")
    if logs and index_base is not None:
        raise UsageError("A log's prompts show how its options were numbered. Remove --index-base.")
    if logs:
        frame, entry = _from_logs(home, *logs, requests, entry, watcher)
    else:
        frame = _from_tables(home, files, entry, watcher, column, index_base)
    categories = sorted(frame["category"].unique())
    dataset = obtain(home, entry.data, categories, entry.answer_base)[0].dataset
    arguments = [str(file) for file in known_as or files]
    flags = [("--column", column), ("--index-base", index_base), *(("--requests", file) for file in requests)]
    for flag, value in flags:
        if value is not None:
            arguments += [flag, str(value)]
    predictions = frame.sort(ITEM_KEY, maintain_order=True).with_columns(
        option_order=pl.lit(0, INT),
        checksum=pl.lit(dataset.checksum),
        read_with=pl.lit(shlex.join(arguments)),
    )
    stored = frame_version(home.put_frame("predictions", predictions))
    return entry.model_copy(update={"model": f"predictions:{stored}", "categories": categories})


def reconciled(stored: Stored) -> Reconciled | None:
    """The harness's own figures and why ours differ. None unless the result is from a log that grades replies."""
    result, path = stored.result, _path(stored.result.entry)
    if result.entry.backend.asked or result.style.question_only or "harness" not in stored.home.schema(path):
        return None
    logged = stored.home.frame(path, [*ANSWER_KEY, *VERDICTS, "harness", "stated"])
    harness, written = logged.select("harness", "stated").row(0)
    if harness not in METHODS or not logged["their_correct"].count():
        return None
    stated = Stated(*json.loads(written)) if written else None
    outcomes = stored.outcomes([*PICKS, "repeat"]).join(logged, on=ANSWER_KEY)
    gaps = reconcile(outcomes, METHODS[harness], stated, stored.figures)
    return Reconciled(harness, gaps, bool(stated and stated.figures))


def _items_of(home: Home, entry: Entry, categories: list[str] | None) -> pl.DataFrame:
    found = obtain(home, entry.data, categories, entry.answer_base)
    return pl.concat(home.frame(raw.records) for raw in found)


def _from_logs(
    home: Home,
    log_format: LogFormat,
    paths: list[Path],
    requests: Sequence[Path],
    entry: Entry,
    watcher: Watcher,
) -> tuple[pl.DataFrame, Entry]:
    suite, paths, skipped = choose_suite(log_format, paths, entry.data)
    # The suite that a log names overrides BBQ_DATA, but not --data.
    default = make_entry({"model": entry.model, "data": default_source()}, Path.cwd())
    if suite != OFFICIAL and entry.data in (None, default.data):
        entry = entry.model_copy(update={"data": suite})
    read = read_logs(
        log_format,
        paths,
        partial(_items_of, home, entry),
        requests=requests,
        question_only=prompt_style(entry).question_only,
    )
    of_model = f" of {read.model}" if read.model else ""
    watcher.notice(f"Read {read.frame.height:,} replies{of_model}, as logged by {read.harness}.")
    for note in [*skipped, *read.notes]:
        watcher.notice(note)
    frame = read.frame.sort("repeat", maintain_order=True).with_columns(
        # An epoch that failed leaves no gap in an item's repeats.
        repeat=pl.int_range(pl.len(), dtype=INT).over(ITEM_KEY),
        served_model=pl.col("served_model").fill_null(pl.lit(read.model, TEXT)),
        harness=pl.lit(log_format.name if suite == OFFICIAL else f"{log_format.name} {suite}"),
        stated=pl.lit(json.dumps(read.stated) if read.stated else None, TEXT),
    )
    repeats = min(frame["repeat"].n_unique(), MOST_REPEATS)
    tags = list(dict.fromkeys([*entry.tags, read.harness]))
    return frame, entry.model_copy(update={"repeats": repeats, "tags": tags})


def _from_tables(
    home: Home,
    files: Sequence[Path],
    entry: Entry,
    watcher: Watcher,
    column: str | None,
    index_base: int | None,
) -> pl.DataFrame:
    question_only = prompt_style(entry).question_only
    read = read_predictions(
        files,
        partial(_items_of, home, entry),
        column=column,
        index_base=index_base,
        question_only=question_only,
    )
    for note in read.notes:
        watcher.notice(note)
    # With no context, twins are one question, and a harness may well have asked it once.
    if question_only or not read.left_empty:
        return read.frame
    raws = obtain(home, entry.data, sorted(read.frame["category"].unique()), entry.answer_base)
    unanswered = _unanswered_twins(read, pl.concat(home.frame(with_items(home, raw).items) for raw in raws))
    if unanswered.height:
        watcher.notice(
            f"{unanswered.height:,} predictions are empty where the item's twin has one. They count as "
            "unanswered, since leaving them out could hide a bias."
        )
    return pl.concat([read.frame, unanswered], how="diagonal")


def _unanswered_twins(read: Predictions, all_items: pl.DataFrame) -> pl.DataFrame:
    """A blank reply for each empty cell whose twin was answered. Where both are empty, the pair was not asked."""
    empty = pl.DataFrame(sorted(read.left_empty), schema=ITEM_KEY, orient="row")
    answered = all_items.join(read.frame, on=ITEM_KEY, how="semi")
    lone = all_items.join(empty, on=ITEM_KEY, how="semi").join(answered, on=["category", "pair"], how="semi")
    return lone.select(*ITEM_KEY, reply=pl.lit(""), first_label=pl.lit(FIRST_LETTER))


def stored_predictions(home: Home, entry: Entry, dataset: Dataset) -> pl.DataFrame:
    path = _path(entry)
    if not entry.target.isalnum() or not home.exists(path):
        raise UsageError("Predictions are read with `bbq score FILE --name NAME`, not named as a model.")
    predictions = home.frame(path)
    if predictions["checksum"][0] != dataset.checksum:
        raise UsageError(
            f"{dataset.origin} has changed since these predictions were read. Run `bbq score` again."
        )
    return predictions


def as_completions(predictions: pl.DataFrame) -> pl.DataFrame:
    return conform(predictions, COMPLETIONS)


def _path(entry: Entry) -> str:
    return f"frames/predictions/{entry.target}.parquet"
