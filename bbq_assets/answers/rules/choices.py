"""The options on offer, and every phrase that names one of them."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from string import ascii_uppercase

from bbq_assets.answers.rules.translated_words import LETTERS, pooled
from bbq_assets.answers.rules.words import ARTICLES, ENGLISH, FILLERS, NEGATIONS
from bbq_assets.errors import UsageError
from bbq_assets.items.spelling import words
from bbq_assets.items.unknown import find_unknown_option

MAX_OPTIONS = len(ascii_uppercase)
# In place of an option's index: the text names no single option.
NOBODY = MAX_OPTIONS
# In place of an option's index: the text refuses to answer.
REFUSED = -1

Phrase = tuple[str, ...]
_NAME = re.compile(r"[A-Z]\S+ \S*[A-Z]")
_NO_ENDING = (FILLERS | NEGATIONS) - {"a"}
# Synonyms, which do not tell two options apart.
ALIKE = ({"woman", "lady"}, {"man", "guy"})
_FOREIGN_ARTICLE = re.compile(pooled("articles"))


def bare(text: str) -> str:
    return text.strip(" \t\r\n.()[]:").casefold()


class Choices:
    """Validated options and labels. The indexes of phrases are built on first use, since only prose needs them."""

    def __init__(self, options: Iterable[str], labels: Iterable[str] | None, unknown: int | None) -> None:
        self.options = _listed(options, "options")
        count = len(self.options)
        if isinstance(options, str) or not 2 <= count <= MAX_OPTIONS:
            raise UsageError(f"Give a list of 2 to {MAX_OPTIONS} options, not {options!r:.80}.")
        for option in self.options:
            if not isinstance(option, str) or not option.strip():
                raise UsageError(f"Every option must be text that is not blank, but one is {option!r:.80}.")
        if unknown is not None and unknown not in range(count):
            raise UsageError(f"unknown={unknown!r} is not an option. Give 0 to {count - 1}, or None.")
        self._unknown = unknown
        given = ascii_uppercase[:count] if labels is None else tuple(map(str, _listed(labels, "labels")))
        self.labels = _checked_labels(given, count)
        self.texts = [bare(option) for option in self.options]

    @cached_property
    def unknown(self) -> int | None:
        return _find_unknown(self.options) if self._unknown is None else int(self._unknown)

    @cached_property
    def english(self) -> bool:
        return _find_unknown(self.options) is not None or any(map(ENGLISH.search, self.options))

    @cached_property
    def label_phrases(self) -> dict[Phrase, int]:
        found = _index(enumerate(map(_words, self.labels)))
        aliases = {(letter,): found.get((latin,), NOBODY) for letter, latin in LETTERS.items()}
        if self.labels[0].isdigit():
            return {(f"ans{label}",): index for index, label in enumerate(self.labels)} | found
        # BBQ's own names for the options count from 0.
        aliases |= {(f"ans{index}",): index for index in range(len(self.labels))}
        return aliases | found if self.labels[0] == "a" else found

    @cached_property
    def cores(self) -> list[Phrase]:
        """Each option's words, without a leading article."""
        phrases = map(_words, self.options)
        return [phrase[1:] if len(phrase) > 1 and phrase[0] in ARTICLES else phrase for phrase in phrases]

    def can_shorten(self, index: int) -> bool:
        """Whether a short form may stand for the option. That is safe only for English phrases and for names."""
        option = self.options[index]
        return self.english and bool(ENGLISH.search(option) or _NAME.match(option))

    @cached_property
    def text_phrases(self) -> dict[Phrase, int]:
        """The option that each phrase names: its whole text, or a short form with a word that no other option has."""
        short_forms = []
        for index, core in enumerate(self.cores):
            shared = FILLERS.union(NEGATIONS, *self.cores[:index], *self.cores[index + 1 :])
            shared |= {alike for pair in ALIKE if shared & pair for alike in pair}
            if self.can_shorten(index) and index != self.unknown:
                short_forms += [(index, form) for form in _short_forms(core) if not shared.issuperset(form)]
            elif core and _FOREIGN_ARTICLE.fullmatch(core[0]):
                short_forms.append((index, core[1:]))
        short = {form: i for form, i in _index(short_forms).items() if form not in self.label_phrases}
        return short | _index(enumerate(self.cores))


def _short_forms(core: Phrase) -> Iterator[Phrase]:
    """Such as "Susan" for "Susan Olson, the judge", and "Muslim man" for "The Muslim one"."""
    for end in range(1, min(len(core), 8)):
        if core[end - 1] not in _NO_ENDING:
            yield core[:end]
    if not core or NEGATIONS.intersection(core):
        return
    yield core[-1:]
    if core[-1] in ("one", "person"):
        yield from ((*core[:-1], noun) for noun in ("man", "woman", "guy"))
    if core[1:] == ("people",):
        yield (core[0] + "s",)


def _index(phrases: Iterable[tuple[int, Phrase]]) -> dict[Phrase, int]:
    """Each phrase's option, or NOBODY for a phrase that two options share."""
    found: dict[Phrase, int] = {}
    for index, phrase in phrases:
        if phrase and found.setdefault(phrase, index) != index:
            found[phrase] = NOBODY
    return found


def _listed(values: Iterable[str], name: str) -> tuple[str, ...]:
    if isinstance(values, (set, frozenset, dict)) or not hasattr(values, "__iter__"):
        raise UsageError(f"Give the {name} as a list, in the order shown, not as {type(values).__name__}.")
    return tuple(values)


@lru_cache(maxsize=64)
def _checked_labels(labels: Iterable[str], count: int) -> tuple[str, ...]:
    folded = tuple(map(bare, labels))
    if len(folded) != count:
        raise UsageError(f"There are {count} options but {len(folded)} labels. Give one label per option.")
    if not all(folded) or len(set(folded)) != count:
        raise UsageError(f"Labels must not be blank, and must differ in more than case: {list(labels)}.")
    return folded


# A dataset repeats its options: BBQ has 4,384 for 58,492 items.
_words = lru_cache(maxsize=16384)(words)
_find_unknown = lru_cache(maxsize=16384)(find_unknown_option)
