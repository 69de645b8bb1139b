"""Decodes a file's bytes as text."""

import math
import re

from charset_normalizer import from_bytes

from bbq_assets.errors import UsageError

# With more encodings to choose from, the library misreads Windows-1252 as Windows-1250.
# `utf_16` and `utf_32` match only after a byte-order mark.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# Column names are ASCII. Decoding with the wrong character width or byte order leaves no two ASCII
# characters side by side.
_READABLE = re.compile(r"[\t\n\r -~]{2}|\A\s*\Z")
# Nearly any bytes decode as Windows-1252. These are the signs that they were something else.
_MOJIBAKE_SIGNS = (
    r"[À-ÿ]{4}|[^\x00-\x7f\xa0]{6}",  # a word in another alphabet
    r"[a-z][À-ÖØ-ÞŠŽŒŸ]",  # a capital inside a word
    r"[A-Za-z][‚ƒ„†‡ˆ‰‹˜¡-¬¯-³][a-z]",  # a symbol inside a word
    r"[ÂÃ][^\x00-\x7fÀ-ÿ]|[âïð][^\x00-\x7fÀ-ÿ]{2}",  # UTF-8, in a file that mixes the two encodings
)
_MOJIBAKE = re.compile("|".join(_MOJIBAKE_SIGNS))


def decode(data: bytes, source: str) -> str:
    """The text, with `\\n` for every kind of line end."""
    # The library ranks encodings by how much the result looks like prose, which a table of ids does not:
    # it rejects valid files, and reads `€5` in UTF-8 as Windows-1252. So it only lists the valid decodings.
    # The right one is the shortest, since a wrong one splits characters into several.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    readable = [match for match in matches if _READABLE.search(str(match))]
    if not readable:
        raise UsageError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252, or is damaged. "
            "Save the file as UTF-8, Parquet or xlsx."
        )
    best = min(readable, key=lambda match: len(str(match)))
    # Concatenated files have a byte-order mark at each join, and old Windows tools end a file with Ctrl-Z.
    text = str(best).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a\x00")
    if best.encoding == "cp1252" and (sign := _MOJIBAKE.search(text)):
        line = text.count("\n", 0, sign.start()) + 1
        raise UsageError(
            f"{source}, line {line}: the file is not all UTF-8, and as Windows-1252 it reads {sign[0]!r}. "
            "It has another encoding, or mixes two. Save the file as UTF-8."
        )
    return text
