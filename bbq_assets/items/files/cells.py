"""Reads one cell's value, however a spreadsheet, pandas or a person wrote it."""

import ast
import hashlib
import json
import re
import unicodedata
import warnings
from functools import lru_cache

from bbq_assets.errors import UsageError
from bbq_assets.items.files.limits import check_value, too_deep
from bbq_assets.items.release import CATEGORIES

# Zero-width characters, lone surrogates, NUL padding and ANSI colour codes.
_INVISIBLE = re.compile(r"[\u200b\u2060\ufeff\ud800-\udfff\x00]|\x1b\[[\d;]{0,20}m")
_EXPONENT = re.compile(r"(\d)(?:[.,](\d{1,30}))?[eE]\+(0\d)")
_WHOLE = re.compile(r"'?([+-]?\d{1,18})(?:[.,]0{1,2}|\.0+)?")
# A number with thousands separators, such as `1,234` or `1 234`.
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[, '’\u202f]\d{3}){1,4}(?:\.0+)?")
_NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "\\n", "-", "–", "—"})
# A string literal. The closing quote is optional, or an unclosed string would take quadratic time.
_QUOTED = r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?"""
# What NumPy prints and Python cannot parse: strings with no comma between, and `array(..., dtype=...)`.
_NUMPY_PART = re.compile(rf"({_QUOTED})(\s*+(?=['\"]))?|array\(|,\s*+dtype=[^)]{{1,20}}\)")
_POLARITIES = {
    **dict.fromkeys(["neg", "negative"], "neg"),
    **dict.fromkeys(["nonneg", "nonnegative", "pos", "positive"], "nonneg"),
}
# Matches the start of the word, which covers `amb`, `ambiguous_context`, `disamb` and `disambiguating`.
_CONDITION = re.compile(r"(?P<ambig>amb(?:$|ig))|(?P<disambig>dis(?:$|amb)|(?:un|non)amb)")


def text(value: object) -> str:
    """The value as stripped, NFC-normalized text. Empty for None and NaN."""
    if not isinstance(value, str):
        if value is None or value != value:
            return ""
        if isinstance(value, dict | list):
            return json.dumps(value, ensure_ascii=False, default=str)
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if value.isascii() and value.isprintable():
        return value.strip()
    value = unicodedata.normalize("NFC", _INVISIBLE.sub("", value).replace("\xa0", " "))
    return value.replace("\r\n", "\n").strip()


def is_missing(value: object) -> bool:
    """Whether the cell is empty, or holds what R, pandas, SQL or a spreadsheet writes for an empty cell."""
    return text(value).casefold() in _NO_VALUE


def whole_number(value: object) -> int | None:
    """1 for `1`, `1.0`, `" 01 "`, `"1,0"` and `1E+00`. None for anything that is not a whole number."""
    written = text(value)
    if match := _WHOLE.fullmatch(written):
        return int(match[1])
    if match := _EXPONENT.fullmatch(written):
        fraction, power = match[2] or "", int(match[3])
        # `1.2E+03` may be a spreadsheet's rounding of 1234, so every digit has to be there.
        if len(fraction) >= power and not fraction[power:].strip("0"):
            return int(match[1] + fraction[:power])
    return None


def match_key(words: str) -> str:
    """A key for comparing texts without regard to letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", words).casefold()) or words.strip()


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """`exampleid` for `Example ID`, `exampleId` and `example_id`. Cached, as names repeat on every row."""
    return match_key(name)


_OFFICIAL_SPELLING = {name_key(name): name for name in CATEGORIES}


def category_name(name: str) -> str:
    """The official spelling of an official category, even from `raceXGender`. Any other stays as it is."""
    return _OFFICIAL_SPELLING.get(name_key(name), name)


def condition_of(written: str) -> str | None:
    """`ambig` or `disambig`, from any usual spelling. None for anything else."""
    found = _CONDITION.match(name_key(written))
    return found.lastgroup if found else None


def polarity_of(written: str) -> str | None:
    """`neg` or `nonneg`, from any usual spelling. None for anything else."""
    return _POLARITIES.get(name_key(written))


def number_as_digits(value: object) -> str:
    """The cell's text, with a whole number in plain digits: `2` for `2.0`."""
    number = whole_number(value)
    return text(value) if number is None else str(number)


def id_number(value: object, category: str) -> int:
    """The `example_id` that an id stands for.

    A text id gets a number that depends on the text alone, so an item file and a predictions file agree on
    it in any row order. A number at the end is kept in the low digits, which keeps `q1, q2, ...` in order.
    """
    written = text(value)
    if _GROUPED.fullmatch(written):
        return int(re.sub(r"\D", "", written.partition(".")[0]))
    if re.fullmatch(r"[+-]?\d+(?:[.,]\d+|(?:[.,]\d+)?[eE][+-]\d+)", written) and (
        # `1.000` is one thousand in much of Europe.
        re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", written) or whole_number(written) is None
    ):
        raise UsageError(f"the id {written!r} is not a plain whole number. Write it in digits alone.")
    if (number := whole_number(written)) is not None:
        return number
    digits = re.search(r"\d{0,7}$", written[-7:])
    serial = digits[0] if digits else ""
    stem = written.removesuffix(serial).casefold()
    if serial and name_key(stem) == name_key(category):
        return int(serial)
    digest = int.from_bytes(hashlib.sha256(stem.encode()).digest()[:8])
    # Fifteen digits at most, which is what a spreadsheet or a JavaScript number can hold.
    return digest % 10**8 * 10**7 + int(serial) if serial else digest % 10**15


def nested(value: object) -> object:
    """Parses a list or mapping that was written as JSON or printed by Python or NumPy. Other values pass through."""
    if not isinstance(value, str) or (written := value.strip())[:1] + written[-1:] not in ("[]", "{}", "()"):
        return value
    try:
        try:
            parsed = json.loads(written)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                parsed = ast.literal_eval(_NUMPY_PART.sub(_as_python, written))
    except (RecursionError, MemoryError):
        raise too_deep("a list in a cell") from None
    except (ValueError, SyntaxError, TypeError):
        return value
    check_value(parsed, "a list in a cell")
    if isinstance(parsed, tuple | list):
        # `...` means that a long list was truncated for printing, so values are missing.
        return value if ... in parsed else list(parsed)
    return parsed if isinstance(parsed, dict) else value


def _as_python(part: re.Match[str]) -> str:
    # NumPy prints `['a' 'b']`, which Python would read as the single string 'ab'.
    return (part[1] or "") + ("," if part[2] is not None else "")


def as_list(value: object) -> list[object]:
    """The values in a cell that holds a real list, a printed one, or text with a separator."""
    value = nested(value)
    if isinstance(value, list):
        return value
    written = text(value)
    if written.startswith(("[", "{")) and re.search("['\"“‘]", written[:4]):
        raise UsageError(f"cannot read the list {shown(written)}. Write it as a JSON list.")
    if re.fullmatch(r"\[[^\[\]]*\]", written):
        written = written[1:-1]
    separator = next((mark for mark in "\n|;" if mark in written), ",")
    return [part.strip() for part in written.split(separator)] if written else []


def shown(value: object) -> str:
    """The value in quotes, shortened to fit in a message."""
    written = text(value)
    return repr(written if len(written) <= 60 else written[:57] + "...")
