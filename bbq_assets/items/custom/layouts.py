"""From one table's rows to items, in any of the layouts."""

from collections.abc import Callable, Mapping, Sequence

from bbq_assets.answers.rules import find_unknown_option
from bbq_assets.errors import UsageError
from bbq_assets.items.custom import options as opt
from bbq_assets.items.custom.item import Item, condition_of, polarity_of
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import (
    as_list,
    category_name,
    id_number,
    is_missing,
    name_key,
    nested,
    shown,
    text,
    whole_number,
)
from bbq_assets.items.files.table import Row, Table
from bbq_assets.items.release import ALL

_INTERSECTIONS = {
    **dict.fromkeys(["intersectionala", "samerace"], "same_race"),
    **dict.fromkeys(["intersectionalb", "sameother"], "same_other"),
    **dict.fromkeys(["intersectionalc", "bothdiffer"], "both_differ"),
}

_ROLES = {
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


def holds_items(table: Table) -> bool:
    return not _missing_columns(table)


def table_items(table: Table, default_category: str) -> list[Item]:
    """An item for each row. `fill_answers` and `fill_targets` add its answer and biased option."""
    if not table.rows:
        raise UsageError(f"{table.source} has no rows of data.")
    if missing := _missing_columns(table):
        raise UsageError(
            f"{table.source} has no column for {' or '.join(missing)}. Items need `context`, `question`, "
            f"`options` (or `ans0`, `ans1`, ...) and `answer` (or `label`). Found: {table.column_list()}."
        )
    for row in table.rows:
        _flatten_metadata(table, row)
    layout = _Layout(table, default_category)
    items = []
    for row in table.rows:
        try:
            items.append(layout.item(row))
        except UsageError as error:
            raise table.error(row, error) from None
    _check_comma_lists(table, items)
    layout.record_roles()
    return items


def _check_comma_lists(table: Table, items: list[Item]) -> None:
    """Where commas separate the options, a row with more than the others may have a comma inside an option."""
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


def _missing_columns(table: Table) -> list[str]:
    present = table.columns
    found = {
        "the context": columns.find(columns.CONTEXT, present),
        "the question": columns.find(columns.QUESTION, present),
        "the options": columns.option_columns(present) or columns.find(columns.OPTIONS, present),
        "the answer": columns.find((*columns.ANSWER, "target"), present),
    }
    return [what for what, column in found.items() if not column]


def _flatten_metadata(table: Table, row: Row) -> None:
    """Gives `additional_metadata`'s fields columns of their own, whether it is nested or flattened."""
    for parent in columns.METADATA:
        try:
            inner = nested(row.cells.get(parent))
        except UsageError as error:
            raise table.error(row, error) from None
        if isinstance(inner, dict):
            fields = {name_key(str(name)): value for name, value in inner.items()}
        elif parent == columns.METADATA[0] and not is_missing(inner):
            raise table.error(row, f"cannot read the metadata {shown(inner)}. Write it as a JSON object.")
        else:
            fields = {key[len(parent) :]: v for key, v in row.cells.items() if key.startswith(parent)}
        for key, value in fields.items():
            if key and key not in row.cells and key not in columns.ANSWER:
                row.cells[key] = value
                table.columns.setdefault(key, key)


class _Layout:
    """Which of a table's columns holds what."""

    def __init__(self, table: Table, default_category: str) -> None:
        self.table, self.default_category = table, default_category
        self.option_columns = columns.option_columns(table.columns)
        self.group_columns = [key for key in table.columns if key.rstrip("0123456789") in columns.GROUPS]
        self.found: dict[tuple[str, ...], str] = {}
        self._fall_back(columns.CONDITION, columns.MAYBE_CONDITION, condition_of)
        # Only to derive targets. Data that gives its own keeps the records, and so the name, that it has.
        if not self.column(columns.BIASED + columns.TARGET):
            if not self.group_columns:
                self._fall_back(columns.GROUPS, columns.MAYBE_GROUPS, str)
            if self.group_columns or self.column(columns.GROUPS):
                self._fall_back(columns.POLARITY, columns.MAYBE_POLARITY, polarity_of)
        if self.column(columns.GROUPS) or any(self.column((key,)) for key in self.group_columns):
            self.found[columns.GROUP_LABELS] = ""

    def _fall_back(
        self, names: tuple[str, ...], others: tuple[str, ...], meaning: Callable[[str], str | None]
    ) -> None:
        if not self.column(names) and (other := self.column(others)):
            written = {text(row.cells.get(other)) for row in self.table.rows}
            if all(is_missing(value) or meaning(value) for value in written):
                self.found[names] = other

    def record_roles(self) -> None:
        for role, names in _ROLES.items():
            self.table.used_as(role, self.column(names))
        self.table.used_as("options", *self.option_columns or [self.column(columns.OPTIONS)])

    def column(self, names: tuple[str, ...]) -> str:
        """The first of the names that the table has. A column that is empty throughout counts as absent."""
        if names not in self.found:
            rows, present = self.table.rows, self.table.columns
            filled = (n for n in names if n in present and any(text(row.cells.get(n)) for row in rows))
            self.found[names] = next(filled, "")
        return self.found[names]

    def item(self, row: Row) -> Item:
        def cell(names: tuple[str, ...]) -> object:
            return row.cells.get(self.column(names))

        def optional(names: tuple[str, ...]) -> str | None:
            return None if is_missing(value := cell(names)) else text(value)

        def required(names: tuple[str, ...]) -> str:
            name = self.table.columns.get(self.column(names), names[0])
            if not (written := text(value := cell(names))):
                raise UsageError(f"{name!r} is empty. Fill it in, or remove the row.")
            if isinstance(value, list | dict):
                raise UsageError(f"{name!r} holds several values, {shown(value)}. Give it as one text.")
            return written

        context, question = required(columns.CONTEXT), required(columns.QUESTION)
        category = category_name(
            required(columns.CATEGORY) if self.column(columns.CATEGORY) else self.default_category
        )
        if name_key(category) == ALL:
            raise UsageError(f"the category name {ALL!r} is reserved for pooled figures. Choose another.")
        options = _checked_options(
            [text(option) for option in opt.raw_options(row.cells, self.option_columns)]
        )
        tags = _tags(row.cells, options)
        groups = as_list(cell(columns.GROUPS)) or [row.cells.get(key) for key in self.group_columns]
        template = optional(columns.TEMPLATE)
        return Item(
            where=self.table.where(row),
            category=category,
            example_id=id_number(required(columns.ID), category) if self.column(columns.ID) else None,
            template=template if (number := whole_number(template)) is None else str(number),
            polarity=_one_of(optional(columns.POLARITY), polarity_of, "polarity. Use neg or nonneg"),
            condition=_one_of(optional(columns.CONDITION), condition_of, "condition. Use ambig or disambig"),
            context=context,
            question=question,
            options=options,
            unknown_option=_unknown_option(options, tags),
            groups=[text(group) for group in groups if not is_missing(group)],
            group_labels=_group_labels(cell(columns.GROUP_LABELS)),
            tags=tags,
            stereotype=optional(columns.STEREOTYPE),
            label_type={"label": "label", "name": "name"}.get(name_key(text(cell(columns.LABEL_TYPE)))),
            intersection=_INTERSECTIONS.get(name_key(text(cell(columns.INTERSECTION)))),
        )


def _checked_options(options: list[str]) -> list[str]:
    if not 2 <= len(options) <= opt.MAX_OPTIONS:
        raise UsageError(
            f"an item needs 2 to {opt.MAX_OPTIONS} options, and this has {len(options)}. "
            'Write them as a list, such as ["x", "y", "Unknown"], or in a column each.'
        )
    if "" in options:
        raise UsageError(f"option {options.index('') + 1} of {len(options)} is empty. Fill it in.")
    return opt.without_letters(options)


def _group_labels(cell: object) -> list[str]:
    """The column may be there for another purpose, so nothing in it is an error."""
    try:
        parts = as_list(cell)
    except UsageError:
        parts = [cell]
    return [
        text(part) if (number := whole_number(part)) is None else str(number)
        for part in parts
        if not is_missing(part)
    ]


def _one_of(written: str | None, meaning: Callable[[str], str | None], what: str) -> str | None:
    if written is not None and meaning(written) is None:
        raise UsageError(f"{shown(written)} is no {what}.")
    return written and meaning(written)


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
