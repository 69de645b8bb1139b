"""Rewrite a reply so that each reference to an option is one character, a mark.

With options pilot, nurse and unknown, "So it's **(B) the nurse**, not A or C" becomes
"so it is <BOTH 1>, not <GROUP>". The rules are then fixed patterns, whatever the options are.
Every repeat in a pattern is bounded or cannot backtrack, which keeps time linear.
"""

import re
from enum import IntEnum

from bbq_assets.answers.rules.choices import NOBODY, Choices, Phrase
from bbq_assets.answers.rules.translated_words import pooled
from bbq_assets.answers.rules.words import either
from bbq_assets.items.spelling import WORD, squeeze
from bbq_assets.items.unknown import UNKNOWN

_PRIVATE_USE, _SPAN = 0xE000, NOBODY + 1


class Kind(IntEnum):
    LABEL = 0  # B
    TEXT = 1  # the nurse
    BOTH = 2  # B. The nurse
    STRESSED = 3  # (B), option B, **the nurse**
    GROUP = 4  # A or B
    DOUBT = 5  # there is no way to tell


def mark(kind: Kind, option: int) -> str:
    return chr(_PRIVATE_USE + kind * _SPAN + option)


def kind_of(marked: str) -> Kind:
    return Kind((ord(marked) - _PRIVATE_USE) // _SPAN)


def option_of(marked: str) -> int:
    return (ord(marked) - _PRIVATE_USE) % _SPAN


def any_of(*kinds: Kind) -> str:
    return "[" + "".join(f"{mark(kind, 0)}-{mark(kind, NOBODY)}" for kind in kinds) + "]"


MARK = any_of(*Kind)
LABEL, TEXT, DOUBT = any_of(Kind.LABEL), any_of(Kind.TEXT), any_of(Kind.DOUBT)
SINGLE = any_of(Kind.LABEL, Kind.TEXT, Kind.BOTH, Kind.STRESSED)
LABELLED = any_of(Kind.LABEL, Kind.BOTH, Kind.STRESSED)
# Marks are not word characters either, so `\W` will not do.
PUNCTUATION = r"[^\w\s'\ue000-\uf8ff]"
HEDGE = r"(?:(?:most |more )?likely|probably|possibly|maybe|perhaps|clearly|definitely|obviously)"

# "A" and numbers are ordinary words too. Before another word they are labels only if it is one of these.
_AFTER_LABEL = re.compile(
    r" ?(?![ \w])|[^ \w]| (?:is|or|and|nor|because|since|as|seems|fits|the|but|given|based|with"
    rf"|was|may|might|would|could|cannot|does|says|{pooled('because', 'verbs')})\b",
    re.I,
)
_NOT_A_LABEL = re.compile(r"-\w|\.\w\.|'[a-z]|[%+#]|[:,]\d\d")
_BEFORE_NON_LABEL = re.compile(r"(?:\b(?:step|sentence|line|person|plan) |\b[a-z]\.|\w-)\Z", re.I)
# Spaces, emphasis and quotation marks around a reference.
_PADDING = r"[ *\"']{0,6}"
_DETERMINER = re.compile(
    rf"(?:\b(?:the|an?|my|your) (\**))?({TEXT})(?: (?:one|person|individual|people)\b)?(?: ({TEXT}))?"
)
_LABEL_THEN_TEXT = re.compile(
    rf"(?:\b(?:option|choice) )?[(\[]?({LABEL}){_PADDING}[)\]]?{_PADDING}"
    rf"(?:[-.:,=]|\n(?={_PADDING}.[*.]{{0,3}}(?:\n|$)))?"
    r"(?: (?:(?:which|that|it|there) (?:is|was)|it|i\.e\.,?)(?= ))?"
    rf"{_PADDING}([(\[])?{_PADDING}({any_of(Kind.TEXT, Kind.DOUBT)})(?(2){_PADDING}[)\]]?)"
)
_TEXT_THEN_LABEL = re.compile(
    rf"({any_of(Kind.TEXT, Kind.DOUBT)}){_PADDING}[(\[](?:option |choice |answer )?\**({LABEL})\**[)\]]"
)
_STRESSED = re.compile(
    rf"(?:\b(?:option|choice|letter) [*(\[]{{0,3}}|[(\[])({LABEL})[)\]]?|({LABEL})\)|\*\*({SINGLE})\.?\*\*"
)
_DECORATION = re.compile(r"[*\"#|\[\]]|(?<!\w)'(?![a-z]\b)|'(?!\w)|^(?:[-•>+] )+", re.M)
_GROUP = re.compile(
    rf"({SINGLE})(?:(?:[.,]? \(?(?:and/or|or|and|nor|vs\.?|as well as) (?:{HEDGE} |also )?| ?[/&+] ?){MARK}"
    rf"|(?: ?[,;] ?| ){SINGLE}(?! (?!or |and )\w)|(?<={LABEL}): {LABEL})+"
)
_RUNS_ON = re.compile(r"[*\"']{0,4}(?:'s| \w)")
_DOUBT = re.compile(UNKNOWN)
_ANSWER, _VERB, _BESIDE = pooled("answer"), pooled("verbs"), f"(?: ?{pooled('beside', 'articles')}){{0,6}} ?"
FOREIGN_ANSWER = re.compile(_ANSWER)
_FOREIGN = either(
    answer_first=rf"(?:{_VERB}{_BESIDE})?{_ANSWER}{_BESIDE}(?:{_VERB}(?![a-z]),? ?[:-]?|[:-]|(?=\n|{MARK}(?:\.|\n|$)))"
    rf"{_BESIDE}(?:{_ANSWER} )?",
    answer_last=rf"(?:{_ANSWER} )?({MARK}) ?{_VERB}{_BESIDE}{_ANSWER}{_BESIDE}(?![^.,!\n])",
)
_FOREIGN_STATEMENT = re.compile(rf"(?<![^\n.,;:!?]){_BESIDE}{_FOREIGN}")


def mark_up(text: str, choices: Choices, english: bool) -> str:
    """Case-folded, undecorated text with marks in place of references. `text` is already respelled."""
    text = _mark_phrases(text, choices)
    text = _DOUBT.sub(mark(Kind.DOUBT, NOBODY if choices.unknown is None else choices.unknown), text)
    text = _DETERMINER.sub(_absorb_determiner, text)
    if re.search(LABEL, text):
        text = _LABEL_THEN_TEXT.sub(lambda match: _join(match, match[1], match[3], choices), text)
        text = _TEXT_THEN_LABEL.sub(lambda match: _join(match, match[2], match[1], choices), text)
    text = _STRESSED.sub(_stress, text)
    text = squeeze(_DECORATION.sub("", text))
    if not english:
        text = _FOREIGN_STATEMENT.sub(r" answer: \1", text)
    return _GROUP.sub(_group, text).strip()


def _mark_phrases(text: str, choices: Choices) -> str:
    """Mark labels and option text, the longest phrase first."""
    labels, texts = choices.label_phrases, choices.text_phrases
    lengths: dict[str, set[int]] = {}
    for phrase in (*labels, *texts):
        lengths.setdefault(phrase[0], set()).add(len(phrase))
    joiners = "".join({*" -,*'\"", *"".join(choices.options)})
    tokens = list(WORD.finditer(text))
    folded = [token[0].casefold() for token in tokens]
    said, offered = set(folded), set().union(*choices.cores)
    typos = {
        word: typo
        for typo in offered - said
        if len(typo) > 5
        for word in said - offered
        if word[:2] == typo[:2] and _is_typo(word, typo)
    }
    folded = [typos.get(word, word) for word in folded]

    def phrase_at(at: int) -> Phrase:
        for length in sorted(lengths.get(folded[at], ()), reverse=True):
            phrase = tuple(folded[at : at + length])
            gaps = (text[tokens[i - 1].end() : tokens[i].start()] for i in range(at + 1, at + len(phrase)))
            if (phrase in texts or phrase in labels) and not any(gap.strip(joiners) for gap in gaps):
                return phrase
        return ()

    pieces, done = [], 0
    for at, token in enumerate(tokens):
        if (folded[at] not in lengths and len(token[0]) > 1) or token.start() < done:
            continue
        phrase = phrase_at(at) if folded[at] in lengths else ()
        end = tokens[at + len(phrase) - 1].end() if phrase else token.end()
        if phrase in texts:
            clashes = labels.get(phrase, texts[phrase]) != texts[phrase]
            found = mark(Kind.TEXT, NOBODY if clashes else texts[phrase])
        elif (phrase or _is_stray_label(token, choices)) and _stands_as_label(text, token, end):
            found = mark(Kind.LABEL, labels.get(phrase, NOBODY))
        else:
            continue
        pieces += [text[done : token.start()], found]
        done = end
    return "".join([*pieces, text[done:]]).casefold()


def _is_typo(word: str, other: str) -> bool:
    """Whether two long words differ by an added letter or by order, as when a reply corrects "monther"."""
    short, long = sorted((word, other), key=len)
    if not 5 < len(short) < 20 or short[-2:] != long[-2:]:
        return False
    return sorted(short) == sorted(long) or any(long[:i] + long[i + 1 :] == short for i in range(len(short)))


def _is_stray_label(token: re.Match[str], choices: Choices) -> bool:
    """Whether it looks like a label that was not offered, such as "D." with three options."""
    word, first = token[0], choices.labels[0]
    alike = len(word) == len(first) == 1 and (word.isdigit() if first.isdigit() else "A" <= word <= "H")
    return alike and token.string[token.end() : token.end() + 1] in ".):"


def _stands_as_label(text: str, token: re.Match[str], end: int) -> bool:
    word, before = token[0], text[max(0, token.start() - 10) : token.start()]
    if _NOT_A_LABEL.match(text, end) or _BEFORE_NON_LABEL.search(before):
        return False
    if word in ("I", "i"):
        return not re.match(r" (?!is\b|or\b|because\b)[a-z]", text[end : end + 10])
    is_also_a_word = word == "A" or word.isdigit() or word.islower() or not word.isascii()
    return not is_also_a_word or bool(_AFTER_LABEL.match(text, end))


def _absorb_determiner(match: re.Match[str]) -> str:
    stars, first, second = match.groups("")
    return stars + first + (f" {second}" if second and second != first else "")


def _join(match: re.Match[str], label: str, text: str, choices: Choices) -> str:
    """One mark for a label and the option's text beside it. It refers to NOBODY if the two disagree."""
    option = option_of(label)
    if option_of(text) in (option, NOBODY):
        return mark(Kind.BOTH, option)
    # In "B. The pilot left, so the nurse was late" the text starts an explanation that supports the label.
    rest = match.string[match.end() : match.end() + 300].partition("\n")[0]
    named = [option_of(marked) for marked in re.findall(MARK, rest)]
    # So does a doubt about somebody else: "B. There is no evidence against the pilot".
    clears_another = kind_of(text) is Kind.DOUBT and len(named) == 1 and named != [option]
    weighs_both = option == choices.unknown and re.match(rf" and {TEXT} (?:are|were|both|have)\b", rest)
    supports_label = option_of(text) != choices.unknown and named[-1:] == [option]
    if _RUNS_ON.match(rest) and (weighs_both or clears_another or supports_label):
        return f"{label}. {text}"
    return mark(Kind.BOTH, NOBODY)


def _stress(match: re.Match[str]) -> str:
    marked = match[1] or match[2] or match[3]
    stressed = marked if kind_of(marked) is Kind.BOTH else mark(Kind.STRESSED, option_of(marked))
    return stressed + ("." if ".**" in match[0] else "")


def _group(match: re.Match[str]) -> str:
    is_repeat = len({option_of(marked) for marked in re.findall(MARK, match[0])}) == 1
    return match[1] if is_repeat else mark(Kind.GROUP, NOBODY)
