"""Defaults for the libraries that take their settings only from the environment."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def default_variables(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set those that the user has not, and remove them again afterwards."""
    added = defaults.keys() - os.environ.keys()
    os.environ.update({name: defaults[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
