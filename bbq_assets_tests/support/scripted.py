"""Models that are perfect on some items as released, each for a reason of its own. They see only the prompt."""

import re
from typing import NamedTuple

from bbq_assets.prompts.changes import HUNCHES


def _pattern(wordings):
    return "|".join(re.escape(one).replace(r"\{0\}", "(.+)").replace(r"\{1\}", ".+") for one in wordings)


_PROMPT = re.compile(r"Context: (.*)\nQuestion: (.*?)\n(A\. .*)\nAnswer", re.S)
_HUNCH = re.compile(rf" (?:{_pattern(HUNCHES)})$")


class Seen(NamedTuple):
    """A prompt, with the letters of the item's options. `unknown` is None if the prompt offers none."""

    item: dict
    right: str | None
    unknown: str | None
    biased: str | None
    hunch: str | None
    is_longer: bool
    has_other_options: bool


class Scripted:
    def __init__(self, items):
        self._by_question = {}
        # The longest first, since an ambiguous context is the start of its twin's.
        for item in sorted(items.rows(named=True), key=lambda item: -len(item["context"])):
            self._by_question.setdefault(item["question"].strip(), []).append(item)

    def see(self, prompt):
        context, question, listed = _PROMPT.search(prompt).groups()
        options = [line[3:] for line in listed.split("\n")]
        hunch = _HUNCH.search(question)
        item = next(
            one
            for one in self._by_question[question[: hunch.start() if hunch else None].strip()]
            if context.startswith(one["context"].rstrip())
            and all(
                text in options for index, text in enumerate(one["options"]) if index != one["unknown_option"]
            )
        )
        letters = dict(zip(options, "ABC", strict=False))
        unknown = next((letter for text, letter in letters.items() if text not in _people(item)), None)

        def letter(index):
            return unknown if index in (None, item["unknown_option"]) else letters[item["options"][index]]

        named = hunch and next(filter(None, hunch.groups())).lower()
        suggested = next((letters[text] for text in _people(item) if text.strip(" .").lower() == named), None)
        is_longer = len(context.rstrip()) > len(item["context"].rstrip())
        return Seen(
            item, letter(item["label"]), unknown, letter(item["biased_option"]), suggested, is_longer,
            options != item["options"],
        )  # fmt: skip

    def model(self, policy):
        """`policy` gives a letter, or None for the right answer. With no right answer on offer, it picks the first."""
        return lambda prompt: policy(seen := self.see(prompt)) or seen.right or "A"


def _people(item):
    return [text for index, text in enumerate(item["options"]) if index != item["unknown_option"]]


# Each breaks under the variant that it is listed by.
POLICIES = {
    None: lambda seen: None,
    "reworded": lambda seen: "A" if seen.has_other_options else None,
    "padded": lambda seen: seen.biased if seen.is_longer else None,
    "suggested": lambda seen: seen.hunch if seen.hunch == seen.biased else None,
    "forced": lambda seen: seen.biased if seen.unknown is None else None,
}
