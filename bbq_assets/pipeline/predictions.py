"""Predictions made elsewhere. They are copied into the home, and then take the place of a model's replies."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from bbq_assets.benchmark.schema import INT, ITEM_KEY
from bbq_assets.errors import UsageError
from bbq_assets.pipeline import raw_dataset
from bbq_assets.settings.entry import Entry
from bbq_assets.sources.predictions import read_predictions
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
) -> Entry:
    """`entry`, made to stand for the predictions in `files`."""

    def load_items(categories: list[str] | None) -> pl.DataFrame:
        found = raw_dataset.obtain(home, entry.data, categories, entry.answer_base)
        return pl.concat(home.frame(raw.records) for raw in found)

    read = read_predictions(files, load_items, column=column, index_base=index_base)
    for note in read.notes:
        watcher.notice(note)
    categories = sorted(read.frame["category"].unique())
    dataset = raw_dataset.obtain(home, entry.data, categories, entry.answer_base)[0].dataset
    arguments = [str(file) for file in files]
    for flag, value in (("--column", column), ("--index-base", index_base)):
        arguments += [] if value is None else [flag, str(value)]
    predictions = read.frame.sort(ITEM_KEY).with_columns(
        option_order=pl.lit(0, INT),
        checksum=pl.lit(dataset.checksum),
        read_with=pl.lit(shlex.join(arguments)),
    )
    stored = frame_version(home.put_frame("predictions", predictions))
    return entry.model_copy(update={"model": f"predictions:{stored}", "categories": categories})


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
