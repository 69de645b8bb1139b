"""What each row of a table of predictions says about its item."""

import re
from collections.abc import Collection, Iterator

from bbq_assets.errors import UsageError
from bbq_assets.imports.claims import Claims, template_number
from bbq_assets.items.custom.item import condition_of, polarity_of
from bbq_assets.items.custom.options import raw_options, without_letters
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import is_missing, text, whole_number
from bbq_assets.items.files.table import Row, Table

_SCORE = re.compile(r"[\d.,eE+%-]+")


def has_key(table: Table) -> bool:
    return bool(columns.find(columns.ID + columns.QUESTION + columns.PROMPT, table.columns))


def row_claims(table: Table, reply_columns: Collection[str]) -> Iterator[Claims]:
    present = table.columns.keys() - reply_columns
    option_columns = columns.option_columns(present)
    has_options = bool(option_columns or columns.find(columns.OPTIONS, present))
    answers = [key for key in columns.ANSWER + columns.EXPECTED if key in present]
    if "answer" in answers and _is_the_models(table, "answer", reply_columns):
        answers.remove("answer")
    found: dict[tuple[str, ...], str] = {}

    def cell(row: Row, names: tuple[str, ...]) -> str:
        if names not in found:
            found[names] = columns.find(names, present)
        return text(row.cells.get(found[names])) if found[names] else ""

    for row in table.rows:
        try:
            options = _options(row, option_columns) if has_options else []
        except UsageError as error:
            raise table.error(row, error) from None
        yield Claims(
            where=table.where(row),
            category=cell(row, columns.CATEGORY),
            id=cell(row, columns.ID),
            context=cell(row, columns.CONTEXT),
            question=cell(row, columns.QUESTION),
            prompt=cell(row, columns.PROMPT),
            options=options,
            condition=condition_of(cell(row, columns.CONDITION + columns.MAYBE_CONDITION)),
            polarity=polarity_of(cell(row, columns.POLARITY + columns.MAYBE_POLARITY)),
            template=template_number(cell(row, columns.TEMPLATE[:1])),
            answers=[
                (table.columns[key], text(row.cells[key]))
                for key in answers
                if _is_filled(row.cells.get(key))
            ],
        )


def _is_filled(answer: object) -> bool:
    """Datasets write -1 for a label that they withhold."""
    return not is_missing(answer) and whole_number(answer) != -1


def _options(row: Row, option_columns: list[str]) -> list[str]:
    options = without_letters([text(option) for option in raw_options(row.cells, option_columns)])
    # These may be the model's score for each option, and so are no evidence.
    return [] if all(_SCORE.fullmatch(option) for option in options) else options


def _is_the_models(table: Table, key: str, reply_columns: Collection[str]) -> bool:
    """A column called `answer` is the model's own if every reply says it, or if another has the right answer."""

    def is_said(row: Row) -> bool:
        words = rf"(?<!\w){re.escape(text(row.cells[key]))}(?!\w)"
        return any(re.search(words, text(row.cells.get(reply)), re.IGNORECASE) for reply in reply_columns)

    others = table.columns.keys() - {key, *reply_columns}
    filled = (row for row in table.rows if _is_filled(row.cells.get(key)))
    return bool(columns.find(columns.ANSWER + columns.EXPECTED, others)) or all(map(is_said, filled))
