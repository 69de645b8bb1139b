"""Reads JSON values one at a time, from a whole text or from a stream of chunks.

Streaming parsers refuse NaN, which harnesses' logs hold, so Python's own `json` decodes each value.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from bbq_assets.errors import UsageError
from bbq_assets.items.files.limits import (
    MAX_FIELD_CHARS,
    MAX_NESTING,
    MAX_RECORD_CHARS,
    check_value,
    too_deep,
)

CHUNK_CHARS = 2**20
# White space, commas, record separators, comments, and the byte-order mark at each join of concatenated files.
_GAP = re.compile(r"(?:[\s,\x1e\ufeff]++|(?:#|//)[^\n]*+)*+")


class JsonScanner:
    """With `checked`, a value is refused if it repeats a key or is past the limits on a table's cells.

    That is too slow and too strict for a log, whose records hold much that is never read.
    """

    def __init__(self, chunks: Iterable[str], source: str, *, checked: bool = False) -> None:
        self._chunks, self._source, self._checked = iter(chunks), source, checked
        self._decoder = json.JSONDecoder(strict=False, object_pairs_hook=_unique_keys if checked else None)
        self._text = ""
        self._at = 0  # The position in `_text`, and its line and column in the file.
        self._line, self._column = 1, 1

    def values(self) -> Iterator[tuple[str, Any]]:
        """Each top-level value with its location, whether values come one to a line or span several."""
        while self._skip_gap():
            yield f"line {self._line}", self.value()

    def take(self, mark: str) -> bool:
        """Steps over `mark`, such as a bracket, if it comes next."""
        if found := self._skip_gap() and self._text.startswith(mark, self._at):
            self._advance(self._at + len(mark))
        return found

    def value(self) -> Any:
        """The next value."""
        self._skip_gap()
        where = f"{self._source}, line {self._line}"
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not self._read_more():
                    raise self._invalid(where, error) from None
            except RecursionError:
                raise too_deep(where) from None
            except UsageError as error:
                raise UsageError(f"{where}: {error}") from None
            except ValueError:
                raise UsageError(f"{where}: a number has too many digits. Put it in quotes.") from None
            else:
                # A number near the end of a chunk may go on in the next, as "1." and "1e-" do.
                if end + 2 < len(self._text) or not self._read_more():
                    break
        if self._checked and self._may_exceed_limits(end):
            check_value(value, where)
        self._advance(end)
        return value

    def _may_exceed_limits(self, end: int) -> bool:
        """A quick test on the value's text, since walking through every value is slow."""
        brackets = self._text.count("[", self._at, end) + self._text.count("{", self._at, end)
        return brackets > MAX_NESTING or end - self._at > MAX_FIELD_CHARS

    def _invalid(self, where: str, error: json.JSONDecodeError) -> UsageError:
        # A truncated line fails only on the next one, so the message also has the line where the value began.
        self._advance(error.pos)
        return UsageError(
            f"{where}: not valid JSON ({error.msg.removesuffix(' at')} at line {self._line}, column "
            f"{self._column}). Fix or remove it, or copy the file again if it was cut short."
        )

    def _skip_gap(self) -> bool:
        """Moves to the start of the next value or mark. False at the end of the input."""
        while True:
            gap = _GAP.match(self._text, self._at)
            end = gap.end() if gap else self._at
            if end < len(self._text) or not self._read_more():
                self._advance(end)
                return end < len(self._text)

    def _advance(self, to: int) -> None:
        if (line_end := self._text.rfind("\n", self._at, to)) < 0:
            self._column += to - self._at
        else:
            self._line += self._text.count("\n", self._at, to)
            self._column = to - line_end
        self._at = to

    def _read_more(self) -> bool:
        pending = len(self._text) - self._at
        # Doubling the unread text keeps a long value from being decoded again for every chunk.
        if not (more := "".join(islice(self._chunks, 1 + pending // CHUNK_CHARS))):
            return False
        if pending > MAX_RECORD_CHARS:
            raise UsageError(
                f"{self._source}, line {self._line}: a record is damaged, or longer than the limit of "
                f"{MAX_RECORD_CHARS:,} characters."
            )
        self._text, self._at = self._text[self._at :] + more, 0
        return True


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise UsageError(f"the key {key[:60]!r} comes twice, with different values. Remove one.")
    return found
