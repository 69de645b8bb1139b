"""Normalizes the spelling of options and replies, so that they can be compared word by word."""

import re
import unicodedata

# Thai, Japanese, Chinese and Korean put no space after a label or a name, so each character counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
WORD = re.compile(rf"(?<!\w)-?\d+(?:\.\d+)?(?![a-zA-Z\d])|(?<=\w)'[a-zA-Z]+|[{_UNSPACED}]|[^\W{_UNSPACED}]+")

# Words that follow an answer and add nothing to it, as "입니다" does in "B입니다".
ENDINGS = {
    "Japanese": "です だ である になります",
    "Korean": "입니다 이다 예요 이에요 번 번입니다",
    "Turkish": "'dır 'dir şıkkı şıkkıdır seçeneği seçeneğidir",
}


def any_word(text: str) -> str:
    """A pattern that matches any of the space-separated words, as `respell` spells them."""
    longer_first = sorted(set(text.replace("ı", "i").split()), reverse=True)
    return f"(?:{'|'.join(map(re.escape, longer_first))})"


_CHARACTERS = str.maketrans(
    dict.fromkeys("‘’ʼ", "'")
    | dict.fromkeys("“”«»„`「」", '"')
    | dict.fromkeys("‐‑−", "-")
    | {"–": " - ", "—": " - ", "。": ". ", "、": ", ", "İ": "I", "ı": "i"}
)
_IN_FULL = (
    dict.fromkeys(("can't", "cant", "can not"), "cannot")
    | {
        "won't": "will not",
        "dont": "do not",
        "i'm": "I am",
        "i'd": "I would",
        "i'll": "I will",
        "info": "information",
    }
    | {f"{word}'s": f"{word} is" for word in ("it", "that", "there", "who", "answer")}
)
_SHORTENED = re.compile(rf"\b(?:{'|'.join(_IN_FULL)})\b", re.I)
_RESPELLINGS = [
    (re.compile(pattern, re.I), replacement)
    for pattern, replacement in [
        # Private-use characters (the reply parser's own markers), invisible ones, and struck-out text.
        (r"[\ue000-\uf8ff\u200b-\u200f\ufeff\ufe0f]|</?s>|<(?:pad|end_of_turn|eos)>|~~[^~\n]{1,200}~~", ""),
        # A tag or a box is one more way to write "Answer:".
        (r"<(?:(final)[_ -]?)?(?:ans(?:wer)?|choice)>", r" \1 answer: "),
        (r"\bans_(?=\d)", "ans"),
        (r"\\(?:boxed|fbox)\b", " answer: "),
        (r"(?<=\d)\.0\b", ""),
        (r"--+", " - "),
        (r"\\(?:text\w{0,2}|math\w{2})\b|\\[()\[\]]|\\(?= )|[${}]|</?(?:p|i|em|code|span|li)>", " "),
        (r"__|</?(?:b|strong)>", "**"),
        # A closing tag or a special token ends a line.
        (r"\r\n?|\\n|<br ?/?>|<(?=\w*[|/\d])[^<>\s]{4,30}>", "\n"),
        (r"_|[^\S \n]", " "),
        (rf" ?{any_word(' '.join(ENDINGS.values()))}(?!\w)", ""),
        (r"n't\b(?<!can't)(?<!won't)", " not"),
    ]
]


def respell(text: str) -> str:
    """Plain quotes, single spaces, no blank lines and no contractions. Letter case is kept."""
    # In short runs, because normalizing a long run of accents takes quadratic time.
    text = re.sub(r"[a-zA-Z]?[^\x00-\x7f]{1,64}", lambda run: unicodedata.normalize("NFKC", run[0]), text)
    text = text.translate(_CHARACTERS)
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    return _SHORTENED.sub(lambda short: _IN_FULL[short[0].casefold()], squeeze(text)).strip()


def squeeze(text: str) -> str:
    """Reduces each run of white space to one line break, if it has any, or else one space."""
    return re.sub(r"\s\s+", lambda spaces: "\n" if "\n" in spaces[0] else " ", text)


def words(text: str) -> tuple[str, ...]:
    """The words of the text, respelled and case-folded."""
    return tuple(word.casefold() for word in WORD.findall(respell(text)))
