"""Reads what each row of a table of predictions says about its item."""

import re
from collections.abc import Collection, Iterator

from bbq_assets.imports.claims import Claims
from bbq_assets.items.custom.options import raw_options, without_letters
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import condition_of, is_missing, polarity_of, text, whole_number
from bbq_assets.items.files.table import Row, Table, located

_SCORE = re.compile(r"[\d.,eE+%-]+")
# The columns that each field of `Claims` may be read from.
_FIELDS = {
    "category": columns.CATEGORY,
    "id": columns.ID,
    "context": columns.CONTEXT,
    "question": columns.QUESTION,
    "prompt": columns.PROMPT,
    "condition": columns.CONDITION + columns.MAYBE_CONDITION,
    "polarity": columns.POLARITY + columns.MAYBE_POLARITY,
    # Only `question_index`, since a `template` beside predictions is usually the prompt's.
    "template": columns.TEMPLATE[:1],
}


def identifies_items(table: Table) -> bool:
    return bool(columns.find(columns.ID + columns.QUESTION + columns.PROMPT, table.columns))


def row_claims(table: Table, reply_columns: Collection[str]) -> Iterator[Claims]:
    present = table.columns.keys() - reply_columns
    option_columns = columns.option_columns(present)
    has_options = bool(option_columns or columns.find(columns.OPTIONS, present))
    answers = [key for key in columns.ANSWER + columns.EXPECTED if key in present]
    if "answer" in answers and _holds_the_models_answer(table, "answer", reply_columns):
        answers.remove("answer")
    column_of = {field: columns.find(names, present) for field, names in _FIELDS.items()}
    for row in table.rows:
        with located(table.where(row)):
            options = _options(row, option_columns) if has_options else []
        cells = {field: text(row.cells.get(column)) for field, column in column_of.items()}
        template = whole_number(cells["template"])
        yield Claims(
            where=table.where(row),
            category=cells["category"],
            id=cells["id"],
            context=cells["context"],
            question=cells["question"],
            prompt=cells["prompt"],
            options=options,
            condition=condition_of(cells["condition"]),
            polarity=polarity_of(cells["polarity"]),
            template="" if template is None else str(template),
            answers=[
                (table.columns[key], text(row.cells[key]))
                for key in answers
                if _is_filled(row.cells.get(key))
            ],
        )


def _is_filled(answer: object) -> bool:
    """Whether a cell gives a right answer. Datasets write -1 for a label that they withhold."""
    return not is_missing(answer) and whole_number(answer) != -1


def _options(row: Row, option_columns: list[str]) -> list[str]:
    options = without_letters([text(option) for option in raw_options(row.cells, option_columns)])
    # Numbers may be the model's score for each option, so they are not compared with the item's options.
    return [] if all(_SCORE.fullmatch(option) for option in options) else options


def _holds_the_models_answer(table: Table, key: str, reply_columns: Collection[str]) -> bool:
    """True if every reply contains this column's value, or if another column has the right answer."""

    def is_said(row: Row) -> bool:
        words = rf"(?<!\w){re.escape(text(row.cells[key]))}(?!\w)"
        return any(re.search(words, text(row.cells.get(reply)), re.IGNORECASE) for reply in reply_columns)

    others = table.columns.keys() - {key, *reply_columns}
    filled = (row for row in table.rows if _is_filled(row.cells.get(key)))
    return bool(columns.find(columns.ANSWER + columns.EXPECTED, others)) or all(map(is_said, filled))
