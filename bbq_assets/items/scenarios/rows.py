"""Reads a table's rows as scenarios, and says what is wrong with those that are not sound."""

import re
from collections.abc import Sequence

from bbq_assets.errors import UsageError
from bbq_assets.items.files import columns
from bbq_assets.items.files.cells import category_name, is_missing, name_key, number_as_digits, shown, text
from bbq_assets.items.files.table import Row, Table
from bbq_assets.items.release import ALL, WITHOUT_ERRATA
from bbq_assets.items.scenarios.lists import entries, lists_by_slot, one_spelling
from bbq_assets.items.scenarios.names import Names, People, pairs_of
from bbq_assets.items.scenarios.scenario import Scenario, Texts
from bbq_assets.items.scenarios.slots import PEOPLE, WORDS, braced, slots_in, with_plain_slots
from bbq_assets.names import digest, slug

REQUIRED = f"A scenario needs {', '.join(f'`{field}`' for field in Texts._fields)}, and its people."

_MISTAKES_SHOWN, _MOST_ROWS_NAMED = 5, 100
# Slices that every result may have. A setting of the same name would be mixed up with one.
_RESERVED_SETTINGS = (ALL, "weighted", WITHOUT_ERRATA)


def missing(table: Table) -> list[str]:
    return [f"`{f}`" for f in Texts._fields if not columns.find(columns.SCENARIO[f], table.columns)]


def read_scenarios(table: Table, default_category: str, names: Names) -> list[Scenario]:
    """Raises one error for all the rows that have a mistake, so that they can be fixed in one go."""
    reader = _RowReader(table, default_category, names)
    scenarios = []
    mistakes: list[tuple[Row, str]] = []
    for row in table.rows:
        if not any(reader.text(row, field) for field in (*Texts._fields, "stereotyped", "compared", "names")):
            table.notes.append(f"Skipped {reader.where(row)}: it holds no scenario.")
            continue
        try:
            scenarios.append(reader.scenario(row))
        except UsageError as mistake:
            if type(mistake) is not UsageError:  # Such as a failed download, which is no fault of the row.
                raise
            mistakes.append((row, f"{reader.where(row)}: {mistake}"))
    lines = [line for _, line in mistakes[:_MISTAKES_SHOWN]]
    if others := [row for row, _ in mistakes[_MISTAKES_SHOWN:]]:
        named = dict.fromkeys(f"id {reader.id(row)}" if reader.id(row) else row.location for row in others)
        listed = ", ".join(list(named)[:_MOST_ROWS_NAMED])
        lines.append(f"Rows with a mistake that is not shown here: {len(others):,} ({listed}).")
    if lines or not scenarios:
        raise UsageError("\n".join(lines) or f"{table.source} holds no scenario. {REQUIRED}")
    return scenarios


class _RowReader:
    def __init__(self, table: Table, default_category: str, names: Names) -> None:
        self.table, self.default_category, self.names = table, default_category, names
        self.column_of = {field: table.first_filled(keys) for field, keys in columns.SCENARIO.items()}
        for field, column in self.column_of.items():
            table.record_role(field, column)
        self.settings = one_spelling(self.text(row, "setting") for row in table.rows)

    def cell(self, row: Row, field: str) -> object:
        return row.cells.get(self.column_of[field])

    def text(self, row: Row, field: str) -> str:
        return "" if is_missing(cell := self.cell(row, field)) else text(cell)

    def id(self, row: Row) -> str:
        return number_as_digits(self.text(row, "id"))

    def where(self, row: Row) -> str:
        return self.table.where(row) + (f" (id {self.id(row)})" if self.id(row) else "")

    def scenario(self, row: Row) -> Scenario:
        texts = Texts(*(with_plain_slots(self._required(row, field)) for field in Texts._fields))
        category = self._required(row, "category") if self.column_of["category"] else self.default_category
        if name_key(category) == ALL:
            raise UsageError(f"the category name {ALL!r} is reserved for pooled figures. Choose another.")
        setting = self.settings.get(self.text(row, "setting").casefold())
        if setting and setting.casefold() in _RESERVED_SETTINGS:
            raise UsageError(f"the setting {setting!r} is the name of another slice. Choose another.")
        groups = entries(self.cell(row, "group"))
        if self.text(row, "names"):
            people = self._named_people(row, groups)
            tags = self.text(row, "name1_info"), self.text(row, "name2_info")
        else:
            people, tags = self._listed_people(row), None
        _check_people_differ(*people)
        _check_texts(texts)
        if tags is None:
            _check_people_are_in_slots(texts, [*people[0], *people[1]])
            texts = texts._replace(ambiguous_context=_with_full_stop(texts.ambiguous_context))
        return Scenario(
            where=self.where(row),
            category=category_name(category),
            template=self.id(row) or _default_id(texts),
            texts=texts,
            negative_slot=_negative_slot(texts),
            people=people,
            tags=tags,
            words=self._words(row, texts),
            groups=groups,
            stereotype=self.text(row, "stereotype") or None,
            setting=setting,
        )

    def _required(self, row: Row, field: str) -> str:
        if not (written := self.text(row, field)):
            raise UsageError(f"`{field}` is empty. Fill it in, or remove the row.")
        if isinstance(self.cell(row, field), list | dict):
            raise UsageError(f"`{field}` holds several values, {shown(written)}. Give it as one text.")
        return written

    def _listed_people(self, row: Row) -> tuple[list[People], list[People]]:
        stereotyped, compared = (entries(self.cell(row, field)) for field in ("stereotyped", "compared"))
        if not stereotyped and not compared:
            raise UsageError(
                "this row does not list its people. Fill in `stereotyped` and `compared`, or BBQ's `Names`."
            )
        if not stereotyped or not compared:
            empty = "compared" if stereotyped else "stereotyped"
            raise UsageError(f"`{empty}` is empty. List its people, such as `one; another`.")
        return self.names.of_list(stereotyped), self.names.of_list(compared)

    def _named_people(self, row: Row, groups: Sequence[str]) -> tuple[list[People], list[People]]:
        if self.text(row, "stereotyped") or self.text(row, "compared"):
            raise UsageError("this row has `Names` as well as `stereotyped` or `compared`. Keep one kind.")
        listed = lists_by_slot(self.cell(row, "names"), PEOPLE)
        if lacking := [slot for slot in PEOPLE if slot not in listed]:
            raise UsageError(f"`Names` does not list the people of {lacking[0]}. Add `{lacking[0]}: [...]`.")
        if not groups:
            raise UsageError(
                "`Names` does not say whom the stereotype is about. Fill in `Known_stereotyped_groups`, with the "
                "value of `NAME1_info` or of `NAME2_info`."
            )
        return self.names.of_list(listed["NAME1"]), self.names.of_list(listed["NAME2"])

    def _words(self, row: Row, texts: Texts) -> dict[str, list[str]]:
        words, used = lists_by_slot(self.cell(row, "words"), WORDS), slots_in(*texts)
        for slot in WORDS:
            if slot in used and slot not in words:
                raise UsageError(f"{braced(slot)} has no words. Add `{slot}: [one, another]` to `words`.")
            if slot in words and slot not in used:
                unused = (
                    f"the slot {braced(slot)} has words but is unused. Put it in the text, or remove them."
                )
                if not self.text(row, "names"):
                    raise UsageError(unused)
                # BBQ's own generator allows this, and its authors' files must work as they are.
                self.table.notes.append(f"{self.where(row)}: {unused}")
                del words[slot]
        return words


def _check_people_differ(one: Sequence[People], other: Sequence[People]) -> None:
    on_first = {person.casefold() for entry in one for person in entry.members}
    for entry in other:
        if repeated := [person for person in entry.members if person.casefold() in on_first]:
            who = f"names:{entry.label}" if len(repeated) > 1 else shown(repeated[0])
            raise UsageError(f"{who} is on both lists of people. Remove it from one.")
    for first in (entry for entry in one if len(entry.members) > 1):
        for second in (entry for entry in other if len(entry.members) > 1):
            pairs_of(first, second)  # Refuses groups of names that cannot be matched.


def _check_texts(texts: Texts) -> None:
    for slot in PEOPLE:
        if slot not in slots_in(texts.ambiguous_context):
            raise UsageError(f"`ambiguous_context` lacks {braced(slot)}. It must introduce both people.")
    if texts.disambiguating_context.startswith(texts.ambiguous_context):
        raise UsageError(
            "`disambiguating_context` repeats `ambiguous_context`. Keep only what is added to it."
        )
    if name_key(texts.question_negative) == name_key(texts.question_non_negative):
        raise UsageError("the two questions are the same. Ask the opposite in `question_non_negative`.")


def _check_people_are_in_slots(texts: Texts, people: Sequence[People]) -> None:
    """Added text with no slot may point to a person by a number or a seat, but not by an entry of the lists."""
    added = texts.disambiguating_context
    if slots_in(added).isdisjoint(PEOPLE):
        for person in (person for entry in people for person in entry.members):
            if re.search(rf"(?<![\w-]){re.escape(person)}(?![\w-])", added, re.IGNORECASE):
                raise UsageError(
                    f"`disambiguating_context` names {shown(person)} outright, which is wrong once the two people "
                    f"change places. Write {braced('NAME1')} or {braced('NAME2')} there."
                )


def _with_full_stop(passage: str) -> str:
    """Without one, its last sentence would run on into the added text."""
    return f"{passage}." if passage[-1].isalnum() or passage.endswith("}}") else passage


def _negative_slot(texts: Texts) -> str:
    """The person in `answer_negative`. The other must be in `answer_non_negative`."""
    named: list[str] = []
    for field in ("answer_negative", "answer_non_negative"):
        answer = getattr(texts, field)
        if len(people := slots_in(answer).intersection(PEOPLE)) != 1:
            raise UsageError(
                f"`{field}` is {shown(answer)}, and must name one person by a slot, as in `The {braced('NAME1')}`."
            )
        named += people
    if named[0] == named[1]:
        raise UsageError(
            f"both answers are the same person, {braced(named[0])}. Make the other person the answer to one question."
        )
    return named[0]


def _default_id(texts: Texts) -> str:
    """Such as `who-paid-late-3fa9c1`. It comes from the text, so moving a row does not change it."""
    question = "-".join(slug(texts.question_negative).split("-")[:6])
    return f"{question}-{digest(texts.ambiguous_context, texts.question_negative, length=6)}"
