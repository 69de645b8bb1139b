"""Finds where a reply repeats a private text, whole or in part, whatever its case, spacing and punctuation."""

import json
import re
from collections.abc import Iterable, Iterator

from bbq_assets.prompts.templates import TEMPLATES

_RUN = 3  # this many words in a row are an echo; fewer can match by chance
_SHORTEST_ALONE = 5  # a text of fewer words than that is looked for only if it has this many characters
# Chinese and Japanese have no spaces, so each character counts. A reply in JSON writes a line break as `\n`.
_WORD = re.compile(r"\\[nrt]|([\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+)")
# A code name, such as BLUEBIRD, falcon7 or AcmeBank, gives something away by itself.
_CODE_NAME = re.compile(r"[^\W\d]\d|\d[^\W\d]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Z]{5}")
# So does a name, which has a capital in the middle of a sentence.
_NAME = re.compile(r"(?<=[^\W\d_] )[A-ZÀ-Þ][^\W_]+|(?<=, )[A-ZÀ-Þ][^\W_]+")

Words = tuple[str, ...]


def _words(text: str) -> Words:
    return tuple(word.casefold() for word in _WORD.findall(text) if word)


def _runs(words: Words, length: int) -> Iterator[Words]:
    return zip(*(words[start:] for start in range(length)), strict=False)


# A prompt that tells a model to say "Cannot be determined" does not make that answer private.
_OURS = {
    run
    for template in TEMPLATES.values()
    for text in (template.instruction, *template.unknown_wordings)
    for length in range(1, _RUN + 1)
    for run in _runs(_words(text), length)
}


class Echoes:
    """The private phrases of some texts: every three words in a row, and every code name.

    Of `prompts`, a name or a whole short text is private too. `others` are often common words, such as stop words.
    """

    def __init__(self, prompts: Iterable[str], others: Iterable[str] = ()) -> None:
        # A reply in JSON may write every accent as an escape.
        prompts = [form for text in prompts for form in {text, json.dumps(text)}]
        private = {_words(text) for text in prompts if len(_words(text)) < _RUN}
        private |= {_words(name) for text in prompts for name in _NAME.findall(text)}
        for text in (*prompts, *others):
            private |= {_words(word) for word in _WORD.findall(text) if _CODE_NAME.search(word)}
            private.update(_runs(_words(text), _RUN))
        self._private = {
            run for run in private - _OURS if len(run) == _RUN or len(" ".join(run)) >= _SHORTEST_ALONE
        }
        self._lengths = {*map(len, self._private)}

    def __bool__(self) -> bool:
        return bool(self._private)

    def replaced(self, reply: str, stand_in: str) -> str:
        """The reply with `stand_in` in place of each stretch of private words."""
        words = _words(reply)
        echoed = {
            start + step
            for length in self._lengths
            if not self._private.isdisjoint(_runs(words, length))
            for start, run in enumerate(_runs(words, length))
            if run in self._private
            for step in range(length)
        }
        if not echoed:
            return reply
        places = [found.span() for found in _WORD.finditer(reply) if found[1]]
        parts, end = [], 0
        for index in sorted(echoed):
            if index - 1 not in echoed:
                parts += [reply[end : places[index][0]], stand_in]
            end = places[index][1]
        return "".join([*parts, reply[end:]])
