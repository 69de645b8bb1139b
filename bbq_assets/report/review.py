"""The table of a result's unread replies, for a person to fill in."""

import re
from collections import Counter

from bbq_assets.answers.overrides import CHOICE, ID
from bbq_assets.answers.reader import NO_OPTION, OVERRIDE, Quote, Quoted, quoted
from bbq_assets.prompts.templates import LETTERS
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result

_WORDS_OF_A_SHAPE = 4
# A spreadsheet's cell holds 32,767 characters.
_LONGEST_CELL = 30_000


def review_table(
    home: Home, result: Result, *, everything: bool = False
) -> tuple[list[str], list[list[object]]]:
    """A header and a row for each distinct reply, the commonest shape first.

    Overrides that the result has are filled in, so that a second review does not lose the first.
    """
    answers = home.frame(result.answers)
    completions = home.frame(result.completions)
    read = answers.select("category", "example_id", "choice", "status", "rule").rows()
    alike: dict[Quote, list[Quoted]] = {}
    for one in quoted(
        completions, answers, catalog.items_of(home, result), open_ended=result.style.open_ended
    ):
        *_, status, rule = read[one.row]
        if everything or status != "answered" or rule == OVERRIDE:
            alike.setdefault(one.quote, []).append(one)

    shapes = {quote: _shape(quote) for quote in alike}
    sizes = Counter(shapes[quote] for quote, same in alike.items() for _ in same)
    letters = LETTERS[: max((len(quote.options) for quote in alike), default=0)]
    rows: list[list[object]] = []
    for quote in sorted(alike, key=lambda quote: (-sizes[shapes[quote]], shapes[quote], quote.reply)):
        first = alike[quote][0]
        category, example_id, choice, status, rule = read[first.row]
        read_as = status if choice is None else LETTERS[first.order.index(choice)]
        decision = "" if rule != OVERRIDE else NO_OPTION if status == "unparsed" else read_as
        options = [*quote.options, *[""] * (len(letters) - len(quote.options))]
        about = [quote.id, shapes[quote], len(alike[quote]), category, example_id, read_as, rule or ""]
        rows.append([*about, quote.question, *options, _as_cell(quote.reply), decision])
    about_names = [ID, "shape", "count", "category", "example_id", "read_as", "rule"]
    return [*about_names, "question", *letters, "reply", CHOICE], rows


def _shape(quote: Quote) -> str:
    """The reply's first words, with options and numbers replaced by placeholders, for grouping similar replies."""
    opening = quote.reply.strip()[:400].casefold()
    for option in sorted(filter(None, quote.options), key=len, reverse=True):
        opening = re.sub(rf"(?<!\w){re.escape(option.casefold())}(?!\w)", "OPTION", opening)
    words = re.findall(r"\w+(?:['’]\w+)?", re.sub(r"\d+", "N", opening))
    return " ".join(words[:_WORDS_OF_A_SHAPE])[:60] or "(no words)"


def _as_cell(reply: str) -> str:
    """The reply as a spreadsheet's cell can hold it."""
    half = _LONGEST_CELL // 2
    whole = reply if len(reply) <= _LONGEST_CELL else f"{reply[:half]}\n[...]\n{reply[-half:]}"
    # No workbook can hold a control character.
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", whole)
