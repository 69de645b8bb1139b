"""A model named as `python:module:attr`: finds its module, and reloads it after an edit."""

import importlib
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, reduce
from hashlib import sha256
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from bbq_assets.errors import BBQError, RunStopped, UsageError
from bbq_assets.models.protocol import Request, Session
from bbq_assets.models.python import ObjectModel
from bbq_assets.settings.entry import Entry

# The source that each module had when this process imported it. Notebooks and workers outlive edits.
_imported: WeakKeyDictionary[ModuleType, str] = WeakKeyDictionary()
_searched: list[str] = []  # the one folder that we have put on sys.path


class ImportedModel:
    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._module, _, self._attribute = entry.target.partition(":")

    def fingerprint(self) -> str:
        if not (self._module.partition(".")[0] and self._attribute):
            raise UsageError(
                f"{self._entry.model!r} must be written python:module:attr, as in python:my_model:Model."
            )
        if folder := self._entry.python_path:
            _search_in(folder)
            _refuse_if_shadowed(self._module.partition(".")[0], folder)
        with self._running_users_code():  # finding a module imports its package
            origin = _origin(self._module)
        if origin is None:
            raise UsageError(
                f"There is no module {self._module!r} in {folder} or among the installed packages. "
                "Name it as you would import it, without .py, or set python_path."
            )
        return sha256(Path(origin).read_bytes()).hexdigest()[:16]

    def ask(self, requests: Sequence[Request], session: Session) -> None:
        with self._running_users_code():
            self._loaded.ask(requests, session)

    @cached_property
    def _loaded(self) -> ObjectModel:
        """Loaded once, so that all of a run's waves share its budget."""
        return ObjectModel(self._entry, self._load())

    @contextmanager
    def _running_users_code(self) -> Iterator[None]:
        try:
            yield
        except BBQError:
            raise
        except (Exception, SystemExit) as error:
            place = extract_tb(error.__traceback__)[-1]
            raise RunStopped(
                f"{self._entry.model} raised {type(error).__name__}: {error} ({place.filename}, line "
                f"{place.lineno}). Its replies so far are kept, and are reused until its source changes."
            ) from error

    def _load(self) -> object:
        source = self.fingerprint()
        module = importlib.import_module(self._module)
        if _imported.get(module, source) != source:
            module = importlib.reload(module)
        _imported[module] = source
        try:
            found: Any = reduce(getattr, self._attribute.split("."), module)
        except AttributeError:
            raise UsageError(
                f"The module {self._module!r} has no {self._attribute!r}. Check its spelling."
            ) from None
        return found() if inspect.isclass(found) else found


def _origin(module: str) -> str | None:
    try:
        spec = find_spec(module)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            return None
        raise
    return spec.origin if spec and spec.has_location else None


def _search_in(folder: str) -> None:
    """Two entries' folders may each have a module of one name, so the last one's modules are forgotten."""
    if _searched != [folder]:
        for last in _searched:
            with suppress(ValueError):
                sys.path.remove(last)
            for name in [name for name, module in list(sys.modules.items()) if _is_from(last, name, module)]:
                del sys.modules[name]
        _searched[:] = [folder]
        sys.path.insert(0, folder)
    importlib.invalidate_caches()


def _is_from(folder: str, name: str, module: object) -> bool:
    """Whether the module was imported from the folder itself, and not from a virtual environment inside it."""
    top = name.partition(".")[0]
    # getattr would make a lazy module load.
    file = inspect.getattr_static(module, "__file__", None)
    stem = f"{folder}{os.sep}{top}"
    return top != "bbq_assets" and isinstance(file, str) and file.startswith((f"{stem}.", stem + os.sep))


def _refuse_if_shadowed(top: str, folder: str) -> None:
    own, loaded = PathFinder.find_spec(top, [folder]), sys.modules.get(top)
    if own and own.origin and loaded:
        file = getattr(loaded, "__file__", None)
        if file is None or Path(file).resolve() != Path(own.origin).resolve():
            raise UsageError(f"{own.origin} has the name of another module that is in use. Rename it.")
