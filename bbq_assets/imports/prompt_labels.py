"""Works out from a prompt which labels it gave an item's options, and in which order."""

import re
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.items.files.cells import shown, text
from bbq_assets.items.item import Item
from bbq_assets.prompts.templates import NO_LABELS, labels_from

# `A.`, `(a)`, `[1]`, `A -`, `"A": "` and `ans0:`.
_LABEL = re.compile(r"""(?<![\w'-])(?:ans)?([a-z]|\d\d?)["*]{0,2} ?[).:\]-][.:*]{0,2} ?"?""")
# The start of any list of lettered options.
_OPTION_LIST = re.compile(r"(?<![\w'-])a[).] \w.{0,100}?(?<![\w'-])b[).] \w")


class Labelling(NamedTuple):
    first_label: str  # "A", "0", "1" or `NO_LABELS`.
    order: list[int] | None = None  # The item's index of each option as shown. None if that is its own order.

    def labels(self, item: Item) -> list[str]:
        return labels_from(self.first_label, len(item.options))

    def indexes(self, item: Item) -> list[int]:
        """The item's index of each option as shown."""
        return self.order or list(range(len(item.options)))


def labelling_in(prompt: str, item: Item) -> Labelling:
    plain, context = _plain(prompt), _plain(item.context)
    options = [_plain(option) for option in item.options]
    start = max(0, min(plain.rfind(context), plain.rfind(_plain(item.question))))
    after = plain[start:].replace(context, " ")
    if len(lists := _OPTION_LIST.findall(after)) > 1 and not _labels(lists[-1], options):
        raise UsageError(
            f"{item.name} is only a worked example in the prompt, and the question after it "
            "is no item. Pass the items that were asked with --data."
        )
    own = _labels(after, options)
    # The options may also come before the question. An incomplete list there belongs to a worked example.
    labels = own or _labels(plain[:start], options)
    for first in ("A", "0", "1"):
        expected = [label.lower() for label in labels_from(first, len(options))]
        if sorted(labels.values()) == sorted(expected):
            order = sorted(labels, key=lambda index: expected.index(labels[index]))
            return Labelling(first, None if order == sorted(order) else order)
    if not own:
        return Labelling(NO_LABELS)
    raise UsageError(
        f"the prompt does not show the options of {item.name} "
        f"({', '.join(map(shown, item.options))}) under A, B, C or numbers, so a reply cannot be read. "
        "If it was asked with other options, pass those items with --data."
    )


def _labels(passage: str, options: list[str]) -> dict[int, str]:
    """The last label that each option follows. Longer options are tried first, as one may start with another."""
    longest_first = sorted(range(len(options)), key=lambda index: -len(options[index]))
    found = {}
    for label in _LABEL.finditer(passage):
        for index in longest_first:
            end = label.end() + len(options[index])
            if passage.startswith(options[index], label.end()) and not passage[end : end + 1].isalnum():
                found[index] = label[1]
                break
    return found


def _plain(words: str) -> str:
    return " ".join(text(words).casefold().replace("’", "'").split())
