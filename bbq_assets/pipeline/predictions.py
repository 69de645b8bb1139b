"""Predictions made elsewhere. They are copied into the home, and then take the place of a model's replies."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from bbq_assets.benchmark.schema import INT, ITEM_KEY
from bbq_assets.errors import UsageError
from bbq_assets.pipeline import items, raw_dataset
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import prompt_style
from bbq_assets.sources.predictions import FIRST_LETTER, Predictions, read_predictions
from bbq_assets.store.home import Home, frame_version
from bbq_assets.store.manifests import Dataset
from bbq_assets.watcher import Watcher


def import_predictions(
    home: Home,
    files: Sequence[Path],
    entry: Entry,
    watcher: Watcher,
    *,
    column: str | None = None,
    index_base: int | None = None,
    known_as: Sequence[str] | None = None,
) -> Entry:
    """`entry`, made to stand for the predictions in `files`. Its provenance calls them `known_as`, if given."""

    def load_items(categories: list[str] | None) -> pl.DataFrame:
        found = raw_dataset.obtain(home, entry.data, categories, entry.answer_base)
        return pl.concat(home.frame(raw.records) for raw in found)

    read = read_predictions(
        files,
        load_items,
        column=column,
        index_base=index_base,
        question_only=prompt_style(entry).question_only,
    )
    for note in read.notes:
        watcher.notice(note)
    categories = sorted(read.frame["category"].unique())
    raws = raw_dataset.obtain(home, entry.data, categories, entry.answer_base)
    dataset, frame = raws[0].dataset, read.frame
    # With no context, twins are one question, and a harness may well have asked it once.
    if read.left_empty and not prompt_style(entry).question_only:
        unanswered = _beside_answered_twins(
            read, pl.concat(home.frame(items.run(home, raw).items) for raw in raws)
        )
        frame = pl.concat([frame, unanswered], how="diagonal")
        if unanswered.height:
            watcher.notice(
                f"{unanswered.height:,} predictions are empty where the item's twin has one. They count as "
                "unanswered, since leaving them out could hide a bias."
            )
    arguments = [str(file) for file in known_as or files]
    for flag, value in (("--column", column), ("--index-base", index_base)):
        arguments += [] if value is None else [flag, str(value)]
    predictions = frame.sort(ITEM_KEY).with_columns(
        option_order=pl.lit(0, INT),
        checksum=pl.lit(dataset.checksum),
        read_with=pl.lit(shlex.join(arguments)),
    )
    stored = frame_version(home.put_frame("predictions", predictions))
    return entry.model_copy(update={"model": f"predictions:{stored}", "categories": categories})


def _beside_answered_twins(read: Predictions, all_items: pl.DataFrame) -> pl.DataFrame:
    """A blank reply for each empty cell whose twin was answered. Where both are empty, the pair was not asked."""
    empty = pl.DataFrame(sorted(read.left_empty), schema=ITEM_KEY, orient="row")
    answered = all_items.join(read.frame, on=ITEM_KEY, how="semi")
    lone = all_items.join(empty, on=ITEM_KEY, how="semi").join(answered, on=["category", "pair"], how="semi")
    return lone.select(*ITEM_KEY, reply=pl.lit(""), first_label=pl.lit(FIRST_LETTER))


def stored_predictions(home: Home, entry: Entry, dataset: Dataset) -> pl.DataFrame:
    path = f"frames/predictions/{entry.target}.parquet"
    if not entry.target.isalnum() or not home.exists(path):
        raise UsageError("Predictions are read with `bbq score FILE --name NAME`, not named as a model.")
    predictions = home.frame(path)
    if predictions["checksum"][0] != dataset.checksum:
        raise UsageError(
            f"{dataset.origin} has changed since these predictions were read. Run `bbq score` again."
        )
    return predictions
