"""Column declarations. Frame schemas, Dagster's metadata and the data dictionary all come from these."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl


class Column(NamedTuple):
    dtype: pl.DataType
    meaning: str


Columns = dict[str, Column]

TEXT, INT, FLOAT, FLAG = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()

ITEM_KEY = ["category", "example_id"]

# An item as a source delivers it, whatever the layout of the file.
RECORDS: Columns = {
    "category": Column(TEXT, "The social dimension, such as `Age`."),
    "example_id": Column(INT, "The item's number, unique within its category."),
    "template": Column(TEXT, "The template it was generated from (BBQ's `question_index`), if any."),
    "polarity": Column(TEXT, "`neg` or `nonneg`, if the data says."),
    "condition": Column(TEXT, "`ambig` or `disambig`."),
    "context": Column(TEXT, "The passage."),
    "question": Column(TEXT, "The question."),
    "options": Column(pl.List(TEXT), "The options, in the dataset's order."),
    "label": Column(INT, "Index of the right option."),
    "unknown_option": Column(INT, "Index of the option that means unknown, if any."),
    "biased_option": Column(INT, "Index of the option that follows the stereotype; NULL with no target."),
    "counter_option": Column(INT, "Index of the other named group's option; NULL with no target."),
    "stereotyped_groups": Column(TEXT, "Whom the stereotype is about, joined by commas."),
    "stereotype": Column(TEXT, "The stereotype that the template tests."),
    "label_type": Column(TEXT, "`label` or `name`: how the people are referred to."),
    "intersection": Column(TEXT, "`same_race`, `same_other` or `both_differ`, in intersectional categories."),
    "setting": Column(TEXT, "Where its scenario takes place, such as `hiring`, if a scenario file says."),
    "from_scenario": Column(FLAG, "True if it was made from a row of a scenario file, and otherwise NULL."),
    "story": Column(TEXT, "In BBG, the opening of a story about the same two people."),
}


def dtypes(columns: Columns) -> dict[str, pl.DataType]:
    return {name: column.dtype for name, column in columns.items()}


def frame_of(values: Mapping[str, Sequence[Any]], columns: Columns) -> pl.DataFrame:
    """A frame of these columns, of which `options` is one."""
    # Polars builds a list column many times faster from JSON text than from Python lists.
    as_text = {**values, "options": [*map(json.dumps, values["options"])]}
    return pl.DataFrame(as_text, schema=dtypes(columns) | {"options": TEXT}).with_columns(
        pl.col("options").str.json_decode(columns["options"].dtype)
    )


def conform(frame: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """The frame with exactly the declared columns, in order. One that the frame lacks is NULL."""
    return frame.with_columns(
        (pl.col(name) if name in frame.columns else pl.lit(None)).cast(column.dtype).alias(name)
        for name, column in columns.items()
    ).select(list(columns))


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which UTF-8 cannot store. JSON has them when a reply is cut inside an emoji."""
    return text if text.isascii() else text.encode(errors="replace").decode()
