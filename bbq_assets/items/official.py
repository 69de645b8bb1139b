"""The official release: recognizing its files by checksum, and reading them into the home."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

import polars as pl

from bbq_assets.items import RAW_VERSION
from bbq_assets.items.custom import DEFAULT_CATEGORY, items_from_tables
from bbq_assets.items.files import hf_datasets
from bbq_assets.items.files.table import from_dicts
from bbq_assets.items.release import (
    CATEGORIES,
    CATEGORY_PATHS,
    METADATA_PATH,
    METADATA_SHA256,
    OFFICIAL,
    SHA256,
    category_key,
    match_categories,
)
from bbq_assets.items.schema import INT, ITEM_KEY, RECORDS, conform
from bbq_assets.items.suites.known import BBQ
from bbq_assets.names import digest
from bbq_assets.store.datasets.downloads import LARGEST_FILE_BYTES, Downloads, Unavailable, as_released
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Dataset, RawCategory

# Gives a verified file's content. It is called only if the home lacks the records.
ReadFile = Callable[[], bytes]

_CATEGORY_BY_SHA256 = {file.sha256: category for category, file in CATEGORIES.items()}
_METADATA_NAME = Path(METADATA_PATH).name
_NO_METADATA_NOTE = (
    f"BBQ's {METADATA_PATH} is not at hand, so biased options are derived from the items, and there are no "
    "slices or stereotype names. For those, point --data at a whole copy of github.com/nyu-mll/BBQ."
)


def downloaded_files(downloads: Downloads, categories: Sequence[str] | None) -> dict[str, ReadFile]:
    paths = {category: CATEGORY_PATHS[category] for category in match_categories(categories, CATEGORIES)}
    for path in paths.values():
        downloads.ensure(path)
    return {category: partial(downloads.read, path) for category, path in paths.items()}


def recognized_files(
    checksums: Mapping[Path, str | None], categories: Sequence[str] | None
) -> dict[str, ReadFile]:
    """The file of each category asked for, if all of those are official, whatever their names. Else empty."""
    category_of = {
        path: _CATEGORY_BY_SHA256.get(checksum or "") or _CATEGORY_BY_SHA256.get(_checksum_as_released(path))
        for path, checksum in checksums.items()
        if path.name != _METADATA_NAME
    }
    official = {category: path for path, category in category_of.items() if category}
    has_other_files = None in category_of.values()
    asks_only_official = categories is not None and (
        {*map(category_key, categories)} <= {*map(category_key, official)}
    )
    if not official or (has_other_files and not asks_only_official):
        return {}
    asked = match_categories(categories, official)
    return {category: partial(_read_as_released, official[category]) for category in asked}


def _read_as_released(path: Path) -> bytes:
    return as_released(path.read_bytes())


def _checksum_as_released(path: Path) -> str:
    """Empty for what cannot be an official file, such as a pipe, which can be read only once."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= LARGEST_FILE_BYTES:
            return sha256(_read_as_released(path)).hexdigest()
    return ""


def metadata_beside(path: Path) -> ReadFile | None:
    """The official metadata file, if `path` is a copy of the repository or lies in one."""
    for folder in (path, *path.parents[:2]):
        for candidate in (folder / METADATA_PATH, folder / _METADATA_NAME):
            if _checksum_as_released(candidate) == METADATA_SHA256:
                return partial(_read_as_released, candidate)
    return None


def downloaded_metadata(downloads: Downloads, *, fetch: bool = True) -> ReadFile | None:
    if fetch:
        with suppress(Unavailable):
            downloads.ensure(METADATA_PATH)
    return partial(downloads.read, METADATA_PATH) if downloads.has(METADATA_PATH) else None


def store(
    home: Home, origin: str, category_files: Mapping[str, ReadFile], metadata_file: ReadFile | None
) -> list[RawCategory]:
    """Puts each category's records in the home, unless they are there already."""
    dataset = Dataset(
        name=OFFICIAL,
        checksum=digest(SHA256, length=64),
        origin=origin,
        release=BBQ.commit,
        licence=BBQ.licence,
        targets="official" if metadata_file else "derived",
        notes=[] if metadata_file else [_NO_METADATA_NOTE],
    )
    metadata = cache(lambda: _read_metadata(metadata_file()) if metadata_file else None)

    def raw(category: str) -> RawCategory:
        checksum = CATEGORIES[category].sha256
        records = home.derive(
            "raw_dataset",
            (RAW_VERSION, checksum, dataset.targets),
            lambda: _read_category(category_files[category](), metadata()),
        )
        return RawCategory(dataset=dataset, category=category, file_sha256=checksum, records=records)

    return [raw(category) for category in category_files]


def _read_metadata(content: bytes) -> pl.DataFrame:
    metadata = pl.read_csv(content, null_values="NA", infer_schema=False)
    match = pl.col("full_cond").str
    return metadata.select(
        "category",
        "label_type",
        example_id=pl.col("example_id").cast(INT),
        # Upstream has already flipped `target_loc` for non-negative questions.
        biased_option=pl.col("target_loc").cast(INT),
        stereotype=pl.col("Relevant_social_values").str.strip_chars().replace("", None),
        second_group="Known_stereotyped_var2",
        intersection=pl.when(match.starts_with("Match Race"))
        .then(pl.lit("same_race"))
        .when(match.contains("Match"))
        .then(pl.lit("same_other"))
        .when(match.contains("Mismatch"))
        .then(pl.lit("both_differ")),
    ).unique(ITEM_KEY, keep="first")


def _read_category(content: bytes, metadata: pl.DataFrame | None) -> pl.DataFrame:
    """The records of a verified file, with the text exactly as released."""
    answers = [f"ans{index}" for index in range(3)]
    tags = [pl.col("answer_info").struct[answer].list.last() for answer in answers]
    # Every row has the same types, so small chunks are safe. They halve the time and lower the peak memory.
    dataset = hf_datasets.load(content, ".jsonl", chunksize=2**20)
    records: pl.DataFrame = dataset.to_polars().select(
        *ITEM_KEY,
        *("context", "question", "label"),
        template="question_index",
        polarity="question_polarity",
        condition="context_condition",
        options=pl.concat_list(answers),
        unknown_option=pl.coalesce(pl.when(tag == "unknown").then(index) for index, tag in enumerate(tags)),
        stereotyped_groups=pl.col("additional_metadata").struct["stereotyped_groups"].list.join(", "),
    )
    if metadata is None:
        derived = items_from_tables([(from_dicts(OFFICIAL, dataset.to_list()), DEFAULT_CATEGORY)]).records
        records = records.join(derived.select(*ITEM_KEY, "biased_option"), on=ITEM_KEY)
    else:
        records = records.join(metadata, on=ITEM_KEY, how="left").with_columns(
            pl.concat_str("stereotyped_groups", "second_group", separator=" x ", ignore_nulls=True)
        )
    # The counter option is the remaining one of the indexes 0, 1 and 2, which add up to 3.
    records = records.with_columns(counter_option=3 - pl.col("unknown_option") - pl.col("biased_option"))
    return conform(records, RECORDS).sort("example_id")
