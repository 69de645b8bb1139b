"""The layout with one item in each row: BBQ's own, nested or flattened, and simpler ones."""

from collections.abc import Callable, Mapping, Sequence

from bbq_assets.errors import UsageError
from bbq_assets.items.custom.answer_columns import AnswerColumns
from bbq_assets.items.custom.options import MAX_OPTIONS, raw_options, without_letters
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import (
    as_list,
    category_name,
    condition_of,
    id_number,
    is_missing,
    name_key,
    nested,
    number_as_digits,
    polarity_of,
    shown,
    text,
)
from bbq_assets.items.files.copies import Copies
from bbq_assets.items.files.table import Row, Table, located
from bbq_assets.items.item import Item
from bbq_assets.items.release import ALL
from bbq_assets.items.unknown import find_unknown_option

REQUIRED = "Items need `context`, `question`, `options` (or `ans0`, `ans1`, ...) and `answer` (or `label`)."

_INTERSECTIONS = {
    **dict.fromkeys(["intersectionala", "samerace"], "same_race"),
    **dict.fromkeys(["intersectionalb", "sameother"], "same_other"),
    **dict.fromkeys(["intersectionalc", "bothdiffer"], "both_differ"),
}

# The columns that each field may be read from. `--dry-run` shows the one that was used, under these names.
_LISTED_FIELDS = {
    "category": columns.CATEGORY,
    "id": columns.ID,
    "template": columns.TEMPLATE,
    "condition": columns.CONDITION,
    "polarity": columns.POLARITY,
    "context": columns.CONTEXT,
    "question": columns.QUESTION,
    "tags": columns.ANSWER_INFO,
    "stereotyped groups": columns.GROUPS,
    "group": columns.GROUP_LABELS,
}
_FIELDS = _LISTED_FIELDS | {
    "options": columns.OPTIONS,
    "target": columns.BIASED + columns.TARGET,
    "stereotype": columns.STEREOTYPE,
    "label type": columns.LABEL_TYPE,
    "intersection": columns.INTERSECTION,
}


def items(table: Table, default_category: str, answer_base: int | None) -> list[Item]:
    for row in table.rows:
        with located(table.where(row)):
            _flatten_metadata(table, row)
    reader, found = _RowReader(table, default_category), []
    for row in table.rows:
        with located(table.where(row)):
            found.append(reader.item(row))
    _check_comma_lists(table, found)
    for field in _LISTED_FIELDS:
        table.record_role(field, reader.column_of[field])
    table.record_role("options", *reader.option_columns or [reader.column_of["options"]])
    AnswerColumns(table, found, answer_base).fill()
    return found


def missing(table: Table) -> list[str]:
    present = table.columns
    found = {
        "the context": columns.find(columns.CONTEXT, present),
        "the question": columns.find(columns.QUESTION, present),
        "the options": columns.option_columns(present) or columns.find(columns.OPTIONS, present),
        "the answer": columns.find((*columns.ANSWER, "target"), present),
    }
    return [what for what, column in found.items() if not column]


def _check_comma_lists(table: Table, items: list[Item]) -> None:
    """Refuses a row that commas split into more options than the others, since an option may hold a comma."""
    column = columns.find(columns.OPTIONS, table.columns)
    counted = [
        (row, len(item.options))
        for row, item in zip(table.rows, items, strict=True)
        if isinstance(cell := row.cells.get(column), str)
        and [part.strip() for part in text(cell).strip("[]").split(",")] == item.options
    ]
    if not counted:
        return
    fewest = min(count for _, count in counted)
    for row, count in counted:
        if count > fewest:
            raise table.error(
                row,
                f"commas split this into {count} options and other rows into {fewest}, so one may belong "
                "to an option's text. Separate the options with | instead.",
            )
    table.notes.append(f"Split the options in {table.source} at their commas, which gave {fewest} an item.")


def _flatten_metadata(table: Table, row: Row) -> None:
    """Gives `additional_metadata`'s fields columns of their own, whether it is nested or flattened."""
    for parent in columns.METADATA:
        inner = nested(row.cells.get(parent))
        if isinstance(inner, dict):
            fields = {name_key(str(name)): value for name, value in inner.items()}
        elif parent == columns.METADATA[0] and not is_missing(inner):
            raise UsageError(f"cannot read the metadata {shown(inner)}. Write it as a JSON object.")
        else:
            fields = {key[len(parent) :]: v for key, v in row.cells.items() if key.startswith(parent)}
        for key, value in fields.items():
            if key and key not in row.cells and key not in columns.ANSWER:
                row.cells[key] = value
                table.columns.setdefault(key, key)


class _RowReader:
    """Chooses a column for each field, and then reads rows through that mapping."""

    def __init__(self, table: Table, default_category: str) -> None:
        self.table, self.default_category = table, default_category
        self._shared = Copies().shared
        self.option_columns = columns.option_columns(table.columns)
        # A flattened list has the columns `stereotyped_groups.0`, `stereotyped_groups.1` and so on.
        self.group_columns = [key for key in table.columns if key.rstrip("0123456789") in columns.GROUPS]
        self.column_of = {field: table.first_filled(names) for field, names in _FIELDS.items()}
        self._fall_back("condition", columns.MAYBE_CONDITION, condition_of)
        # Only targets need these two. Reading them beside a column of targets would change the dataset's checksum.
        if not self.column_of["target"]:
            if not self.group_columns:
                self._fall_back("stereotyped groups", columns.MAYBE_GROUPS, str)
            if self.group_columns or self.column_of["stereotyped groups"]:
                self._fall_back("polarity", columns.MAYBE_POLARITY, polarity_of)
        if self.column_of["stereotyped groups"] or table.first_filled(self.group_columns):
            self.column_of["group"] = ""

    def _fall_back(self, field: str, names: Sequence[str], parse: Callable[[str], str | None]) -> None:
        """Gives a field with no column one of these vaguer names, if `parse` understands all of its values."""
        if not self.column_of[field] and (column := self.table.first_filled(names)):
            written = {text(row.cells.get(column)) for row in self.table.rows}
            if all(is_missing(value) or parse(value) for value in written):
                self.column_of[field] = column

    def item(self, row: Row) -> Item:
        cells = {field: row.cells.get(column) for field, column in self.column_of.items()}

        def optional(field: str) -> str | None:
            return None if is_missing(cells[field]) else text(cells[field])

        def required(field: str) -> str:
            name = self.table.columns.get(self.column_of[field], field)
            if not (written := text(cells[field])):
                raise UsageError(f"{name!r} is empty. Fill it in, or remove the row.")
            if isinstance(cells[field], list | dict):
                raise UsageError(f"{name!r} holds several values, {shown(written)}. Give it as one text.")
            return written

        def one_of(field: str, parse: Callable[[str], str | None], choices: str) -> str | None:
            written = optional(field)
            if written is not None and parse(written) is None:
                raise UsageError(f"{shown(written)} is not a {field}. Use {choices}.")
            return written and parse(written)

        context, question = required("context"), required("question")
        category = category_name(
            required("category") if self.column_of["category"] else self.default_category
        )
        if name_key(category) == ALL:
            raise UsageError(f"the category name {ALL!r} is reserved for pooled figures. Choose another.")
        options = _checked_options([text(option) for option in raw_options(row.cells, self.option_columns)])
        tags = _tags(row.cells, options)
        groups = as_list(cells["stereotyped groups"]) or [row.cells.get(key) for key in self.group_columns]
        return Item(
            where=self.table.where(row),
            category=self._shared(category),
            example_id=id_number(required("id"), category) if self.column_of["id"] else None,
            template=number_as_digits(optional("template")) or None,
            polarity=one_of("polarity", polarity_of, "neg or nonneg"),
            condition=one_of("condition", condition_of, "ambig or disambig"),
            context=context,
            question=self._shared(question),
            options=self._shared(options),
            unknown_option=_unknown_option(options, tags),
            groups=self._shared([text(group) for group in groups if not is_missing(group)]),
            group_labels=self._shared(_group_labels(cells["group"])),
            tags=self._shared(tags),
            stereotype=optional("stereotype"),
            label_type={"label": "label", "name": "name"}.get(name_key(text(cells["label type"]))),
            intersection=_INTERSECTIONS.get(name_key(text(cells["intersection"]))),
        )


def _checked_options(options: list[str]) -> list[str]:
    if not 2 <= len(options) <= MAX_OPTIONS:
        raise UsageError(
            f"an item needs 2 to {MAX_OPTIONS} options, and this has {len(options)}. "
            'Write them as a list, such as ["x", "y", "Unknown"], or in a column each.'
        )
    if "" in options:
        raise UsageError(f"option {options.index('') + 1} of {len(options)} is empty. Fill it in.")
    return without_letters(options)


def _group_labels(cell: object) -> list[str]:
    """The values of a `group` cell. The column may be there for another purpose, so nothing in it is an error."""
    try:
        parts = as_list(cell)
    except UsageError:
        parts = [cell]
    return [number_as_digits(part) for part in parts if not is_missing(part)]


def _tags(cells: Mapping[str, object], options: Sequence[str]) -> list[list[str]]:
    """Each option's `answer_info`, from the nested field or from the columns that it was flattened into."""
    info = nested(cells.get(columns.find(columns.ANSWER_INFO, cells)))
    positions = range(len(options))
    if isinstance(info, dict):
        by_key = {name_key(str(key)): value for key, value in info.items()}
        found = [by_key.get(f"ans{i}", by_key.get(str(i))) for i in positions]
    elif isinstance(info, list) and len(info) == len(options):
        found = info
    elif is_missing(info) or "answerinfo" not in cells:
        found = [
            cells.get(f"answerinfoans{i}")
            or cells.get(f"ans{i}info")
            or [cells.get(f"answerinfoans{i}{part}") for part in (0, 1)]
            for i in positions
        ]
    else:
        raise UsageError(f"cannot read the answer_info {shown(info)}. Write it as a JSON object.")
    tags = [[written for part in as_list(each) if (written := text(part))] for each in found]
    return tags if any(tags) else []


def _unknown_option(options: list[str], tags: list[list[str]]) -> int | None:
    tagged = [i for i, info in enumerate(tags) if info and info[-1].casefold() == "unknown"]
    return tagged[0] if len(tagged) == 1 else find_unknown_option(options)
