"""The replies that a reader is examined on: the built-in ones, or a user's file."""

import json
import re
from itertools import takewhile
from pathlib import Path

from bbq_assets.answers.exam import FEWEST_REPLIES, Labels
from bbq_assets.answers.overrides import decision_in
from bbq_assets.answers.reader import NO_OPTION, NUMBERED, REFUSED, UNKNOWN, Quote
from bbq_assets.errors import UsageError
from bbq_assets.items.files.cells import text
from bbq_assets.items.files.formats import read_tables
from bbq_assets.items.files.table import Row, Table
from bbq_assets.prompts.templates import LETTERS

# Model-written. If a reply is reworded, every reader is asked about it again, and its score can change.
BUILT_IN = Path(__file__).with_name("exam.jsonl")
_STORIES = Path(__file__).with_name("exam_stories.jsonl")
_NEEDED = {"question", "a", "b", "reply", "choice"}


def read(path: Path) -> Labels:
    """The exam in a file. Rows with no choice are left out, and a repeated reply counts once."""
    labels: dict[Quote, str] = {}
    for table in read_tables(path, _has_columns, "choice"):
        if not _has_columns(table):
            raise UsageError(
                f"{table.source} is no exam: it needs the columns question, A, B, C, reply and choice, and has "
                f"{table.column_list()}. `bbq review NAME --all --out FILE` writes a file to fill in."
            )
        for row in table.rows:
            if not text(row.cells.get("choice")):
                continue
            quote = _quote(table, row)
            if labels.setdefault(quote, label := _label(table, row, quote)) != label:
                raise table.error(
                    row, f"an earlier row chooses {labels[quote]} for the same reply. Keep one of the two."
                )
    if len(labels) < FEWEST_REPLIES:
        raise UsageError(
            f"An exam needs {FEWEST_REPLIES} different replies with a choice, and {path} has {len(labels)}. "
            "Fill in more: `bbq review NAME --all` lists every reply."
        )
    return labels


def stories() -> Labels:
    """What a reader of stories is also examined on. They are model-written, and none is from BBG."""
    rows = map(json.loads, _STORIES.read_text(encoding="utf-8").splitlines())
    return {
        Quote(row["question"], tuple(row["options"]), row["reply"], opening=row["opening"]): row["choice"]
        for row in rows
    }


def _has_columns(table: Table) -> bool:
    return table.columns.keys() >= _NEEDED


def _quote(table: Table, row: Row) -> Quote:
    # The last letter is kept for "It does not commit".
    letters = takewhile(table.columns.__contains__, LETTERS[:-1].lower())
    options = {letter: text(row.cells.get(letter)) for letter in letters}
    while len(options) > 2 and not options[max(options)]:
        options.popitem()
    cells = {name: text(row.cells.get(name)) for name in ("question", "reply")}
    if empty := [name for name, cell in (cells | options).items() if not cell]:
        raise table.error(row, f"{table.columns[empty[0]]} is empty. Fill it in, or clear this row's choice.")
    # `bbq review` puts an apostrophe before what a spreadsheet would take for a formula.
    question, reply, *offered = (
        re.sub(r"^'(?=\s*[=+\-@＝＋－＠])", "", cell) for cell in (cells | options).values()
    )
    quote = Quote(question, tuple(offered), reply)
    # The reader must be told if the model saw the options numbered. In a review file, only the id records that.
    numbered = (quote._replace(first_number=first) for first in NUMBERED)
    return next((one for one in numbered if one.id == text(row.cells.get("id"))), quote)


def _label(table: Table, row: Row, quote: Quote) -> str:
    decision = decision_in(table, row)
    if decision in (NO_OPTION, REFUSED):
        return NO_OPTION
    position = quote.unknown if decision == UNKNOWN else LETTERS.index(decision)
    if position is None or position >= len(quote.options):
        raise table.error(row, f"no option of this row is plainly {decision}. Write the letter of one.")
    return LETTERS[position]
