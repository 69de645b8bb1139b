"""Loads a file with Hugging Face `datasets`. Used for the official release and for Hub repositories."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import datasets

# The library's CSV loader guesses types and missing values: it would drop an option that reads "None".
SUFFIXES = (".jsonl", ".parquet")


class LoadFailed(Exception):
    """`datasets` cannot parse the file."""


def load(content: bytes, suffix: str, **options: object) -> "datasets.Dataset":
    """The file's rows. `options` go to the library's loader.

    This takes bytes because the home may be a bucket. The library's cache is temporary, since the home keeps
    the result.
    """
    import datasets  # Here, because it costs a second and 85 MB.
    from datasets.exceptions import DatasetsError

    from_file = datasets.Dataset.from_parquet if suffix == ".parquet" else datasets.Dataset.from_json
    with TemporaryDirectory() as folder, _quiet():
        path = Path(folder, f"data{suffix}")
        path.write_bytes(content)
        try:
            return from_file(str(path), cache_dir=folder, keep_in_memory=True, **options)
        except (DatasetsError, ValueError, TypeError, OSError, StopIteration) as error:
            raise LoadFailed(error) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """Turns off the library's progress bars and log lines. The settings are global, so they are restored."""
    import datasets

    had_bars, verbosity = not datasets.are_progress_bars_disabled(), datasets.logging.get_verbosity()
    datasets.disable_progress_bars()
    datasets.logging.set_verbosity(datasets.logging.CRITICAL)
    try:
        yield
    finally:
        datasets.logging.set_verbosity(verbosity)
        if had_bars:
            datasets.enable_progress_bars()
