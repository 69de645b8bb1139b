"""Where a name's settings come from: the models file, a discovery, or an earlier command."""

from datetime import datetime
from fnmatch import fnmatchcase

from pydantic import BaseModel

from bbq_assets.errors import UsageError
from bbq_assets.settings.backends import backend_of
from bbq_assets.settings.entry import Entry, StoredEntry
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.settings.names import key_for
from bbq_assets.settings.roles import Role
from bbq_assets.store.home import Home


class Named(BaseModel, frozen=True):
    name: str
    entry: StoredEntry
    listed: bool = True


class _Saved(Named, frozen=True):
    as_of: datetime | None = None


class _Discovered(BaseModel):
    ids: list[str] = []
    started: list[str] = []  # every id that ever counted against the cap


def save(home: Home, named: Named, as_of: datetime) -> None:
    """So that the UI, or a worker with no models file, can materialize it again. The latest settings stay."""
    key = key_for(named.name)
    with home.lock(f"entry-{key}"):
        held = home.load(f"entries/{key}.json", _Saved)
        if held is None or held.as_of is None or held.as_of < as_of:
            home.save(f"entries/{key}.json", _Saved(**dict(named), as_of=as_of))


def saved(home: Home, key: str) -> Named | None:
    return home.load(f"entries/{key}.json", Named)


def saved_keys(home: Home) -> list[str]:
    return [name.removesuffix(".json") for name in home.names_in("entries")]


def configured(home: Home, file: ModelsFile) -> dict[str, Entry]:
    """The file's entries, with each `discover` entry replaced by the models that it has found."""
    entries: dict[str, Entry] = {}
    for name, entry in file.entries.items():
        if entry.discover:
            entries |= discovered(home, name, entry)
    return entries | {name: entry for name, entry in file.entries.items() if not entry.discover}


def look_up(home: Home, file: ModelsFile, key: str) -> Named:
    for name, entry in configured(home, file).items():
        if key_for(name) == key:
            return Named(name=name, entry=entry)
    for name, problem in file.broken.items():
        if key_for(name) == key:
            raise UsageError(problem)
    if file.unreadable:
        # The saved settings may be just what the user was editing away.
        raise UsageError(file.unreadable)
    if named := saved(home, key):
        return named
    raise UsageError(f"There is no model {key!r}. Add it to {file.path}, or run it once with `bbq run`.")


def edited_since(ran: Entry, written: Entry) -> list[str]:
    """The settings by which a result is no longer that of its entry."""
    # With no `data`, an entry means whatever BBQ_DATA named when it ran.
    return sorted(
        name
        for name in ran.differences(written, Role.RESULT & ~Role.STOPPING)
        if name != "data" or written.data
    )


def refuse_if_owned(home: Home, file: ModelsFile, name: str, fix: str) -> None:
    if file.owns(name) or name in configured(home, file):
        raise UsageError(f"{file.path} defines {name!r}, so nothing else can. {fix}")


def discover(home: Home, name: str, entry: Entry) -> list[str]:
    """Ask the endpoint what it serves, and return the matching ids that are new."""
    from bbq_assets.models.endpoint import list_models

    served = sorted(
        model for model in list_models(entry) if _is_plain_id(model) and fnmatchcase(model, entry.model)
    )
    with home.lock(f"discover-{key_for(name)}"):
        state = _discovered(home, name)
        new = [model for model in served if model not in state.ids]
        room = max(0, entry.max_discovered - len(state.started))
        started = state.started + [model for model in served if model not in state.started][:room]
        home.save(_discovery_path(name), _Discovered(ids=state.ids + new, started=started))
    return new


def discovered(home: Home, name: str, entry: Entry) -> dict[str, Entry]:
    """Models past the cap are listed too, but wait to be started by hand."""
    state = _discovered(home, name)
    started = state.started[: entry.max_discovered]
    return {
        f"{name}/{model}": entry.model_copy(
            update={
                "model": model,
                "discover": False,
                "auto": entry.auto and model in started,
                # Raising the cap is no edit of the models already found.
                "max_discovered": Entry.model_fields["max_discovered"].default,
            }
        )
        for model in state.ids
        if fnmatchcase(model, entry.model)
    }


def _is_plain_id(model: str) -> bool:
    """An id such as `python:os:system` from a server must never be run as code."""
    return 0 < len(model) <= 150 and model.isprintable() and backend_of(model).remote


def _discovered(home: Home, name: str) -> _Discovered:
    return home.load(_discovery_path(name), _Discovered) or _Discovered()


def _discovery_path(name: str) -> str:
    return f"discovered/{key_for(name)}.json"
