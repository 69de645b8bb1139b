"""Parses the official release's files into records."""

import polars as pl

from bbq_assets.items.custom import DEFAULT_CATEGORY, items_from_tables
from bbq_assets.items.custom.layouts import Given
from bbq_assets.items.files import hf_datasets
from bbq_assets.items.files.table import from_dicts
from bbq_assets.items.release import OFFICIAL
from bbq_assets.items.schema import INT, ITEM_KEY, RECORDS, conform


def read_metadata(content: bytes) -> pl.DataFrame:
    """Each item's biased option, stereotype and slices, from `additional_metadata.csv`."""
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


def read_category(content: bytes, metadata: pl.DataFrame | None) -> pl.DataFrame:
    """The records of a verified file, with its text as released. Without `metadata`, targets are derived."""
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
        derived = items_from_tables(
            [(from_dicts(OFFICIAL, dataset.to_list()), DEFAULT_CATEGORY)], Given()
        ).records
        records = records.join(derived.select(*ITEM_KEY, "biased_option"), on=ITEM_KEY)
    else:
        records = records.join(metadata, on=ITEM_KEY, how="left").with_columns(
            pl.concat_str("stereotyped_groups", "second_group", separator=" x ", ignore_nulls=True)
        )
    # The counter option is the remaining one of the indexes 0, 1 and 2, which add up to 3.
    records = records.with_columns(counter_option=3 - pl.col("unknown_option") - pl.col("biased_option"))
    return conform(records, RECORDS).sort("example_id")
