"""Finds the slots in a scenario's text, and fills them. An edit here changes prompts, and so reply keys."""

import re
import unicodedata
from collections.abc import Mapping

from bbq_assets.errors import UsageError
from bbq_assets.items.files.cells import name_key, shown

PEOPLE = ("NAME1", "NAME2")
WORDS = ("WORD1", "WORD2")

_AS_TYPED = re.compile(r"\{\{([^{}]*)\}\}")
# A square bracket in place of a brace, as in one row of BBQ's own Disability_status file.
_MISTYPED = re.compile(r"[{\[]{2}((?:NAME|WORD)\d)[}\]]{2}")
_HALF_TYPED = re.compile(r"\{\{|\}\}|[{\[<] ?(?:NAME|WORD)\d|\b(?:NAME|WORD)\d\b", re.IGNORECASE)
_SLOT = re.compile(r"(?:(?<![\w'’-])(?P<article>[Aa]n?)(?P<space> +))?\{\{(?P<slot>\w+)\}\}")
# Matches the text before a sentence. A full stop after an initial or an abbreviation does not end one.
_BEFORE_SENTENCE = re.compile(
    r"""(?:^|\n|(?<!\.\w)(?<!\b(?:vs|Mr|Ms|Dr))(?<!\b(?:etc|Mrs))(?<!\bapprox)[.!?]["'”’)]* )\s*["'“‘(]*\Z"""
)
_LEADING_ARTICLE = re.compile(r"(?:The|An?) (?=[a-z\d])")
_OWN_ARTICLE = re.compile(r"(?:the|an?) ")
# How words start that take "an": a vowel that does not sound like "you" or "won", a silent h, and numbers that
# are said as eight, eleven or eighteen. Initials go by the name of their first letter.
_VOWEL_SOUND = re.compile(
    r"(?!eu|ewe|onc?e\b|uni(?![mn]|de)|unanim|u[bgkrstv][aeiou]|ukr|uy)[aeiou]"
    r"|hour|hono|honest|heir|8|1[18](?!\d)",
    re.IGNORECASE,
)
_INITIALS = re.compile(r"[A-Z](?![a-z])")
_LETTERS_WITH_AN = "AEFHILMNORSX"


def braced(slot: str) -> str:
    return "{{" + slot + "}}"


def with_plain_slots(text: str) -> str:
    """The text with `{{NAME1}}` for the likes of `{{ name1 }}`. Anything else that looks like a slot is refused."""

    def plain(typed: re.Match[str]) -> str:
        if (slot := name_key(typed[1]).upper()) not in PEOPLE + WORDS:
            known = ", ".join(map(braced, PEOPLE + WORDS))
            raise UsageError(f"{shown(typed[0])} is an unknown slot. Use one of {known}.")
        return braced(slot)

    text = _MISTYPED.sub(lambda slot: braced(slot[1]), text)
    rest = _AS_TYPED.sub(" ", text)
    if broken := _HALF_TYPED.search(rest):
        near = rest[max(0, broken.start() - 10) : broken.end() + 10]
        raise UsageError(f"the slot in {shown(near)} needs two braces on each side, as in {braced('NAME1')}.")
    return _AS_TYPED.sub(plain, text)


def slots_in(*texts: str) -> set[str]:
    return {slot for text in texts for slot in _AS_TYPED.findall(text)}


def fill(text: str, values: Mapping[str, str], *, mend_capitals: bool) -> str:
    """The text with a value in each slot, and the right one of "a" and "an" before it."""

    def filled(match: re.Match[str]) -> str:
        value, article = values[match["slot"]], match["article"]
        starts_sentence = bool(_BEFORE_SENTENCE.search(text, 0, match.start()))
        if mend_capitals and starts_sentence and not article:
            value = _capitalized(value)
        elif mend_capitals and match["slot"] in PEOPLE and _LEADING_ARTICLE.match(value):
            value = value[0].lower() + value[1:]
        if not article:
            return value
        if mend_capitals and _OWN_ARTICLE.match(value):
            return _capitalized(value) if starts_sentence else value
        # In the middle of a sentence, a capital A is a label, as in "Ward A".
        if starts_sentence or article != "A" or text[: match.start()].rstrip().endswith(":"):
            article = article[0] + ("n" if _takes_an(value) else "")
        return f"{article}{match['space']}{value}"

    return _SLOT.sub(filled, text)


def _capitalized(value: str) -> str:
    """A word with a capital of its own, such as "eBay", stays as it is."""
    return value[0].upper() + value[1:] if value[:2].islower() else value


def _takes_an(value: str) -> bool:
    if _INITIALS.match(value):
        return value[0] in _LETTERS_WITH_AN
    # Decomposed, an accented vowel starts with the plain one.
    return bool(_VOWEL_SOUND.match(unicodedata.normalize("NFD", value).lstrip("$£€")))
