"""The limits on what a file may hold, so that a wrong or damaged file fails fast and says why."""

from bbq_assets.errors import UsageError

# The whole official release is 51 MB and 58,492 rows, three levels deep, with fields under 1,000 characters.
MAX_BYTES = 512 * 2**20
MAX_ROWS = 2_000_000
MAX_FIELD_CHARS = 2_000_000
MAX_NESTING = 32
# A log is read a record at a time, so only each record's size is limited.
MAX_RECORD_CHARS = 32_000_000
MOST_REPEATS = 100
MAX_CELLS = 50_000_000


def check_size(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise UsageError(
            f"{source} holds more than the limit of {MAX_BYTES >> 20} MB. Split it into several."
        )


def check_rows(count: int, source: str) -> None:
    if count > MAX_ROWS:
        raise UsageError(f"{source} has more than the limit of {MAX_ROWS:,} rows. Split it into several.")


def too_long(where: str) -> UsageError:
    return UsageError(f"{where}: a field is longer than the limit of {MAX_FIELD_CHARS:,} characters.")


def too_deep(where: str) -> UsageError:
    return UsageError(f"{where}: values are nested deeper than the limit of {MAX_NESTING} levels.")


def check_value(value: object, where: str, depth: int = 0) -> None:
    """Refuses a value that is past the limit on field length or nesting."""
    if isinstance(value, str):
        if len(value) > MAX_FIELD_CHARS:
            raise too_long(where)
    elif isinstance(value, dict | list | tuple):
        if depth >= MAX_NESTING:
            raise too_deep(where)
        for inner in value.values() if isinstance(value, dict) else value:
            check_value(inner, where, depth + 1)
