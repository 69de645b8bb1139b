"""Where a name's settings come from: the models file, a discovery, or an earlier command."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from fnmatch import fnmatchcase

from pydantic import BaseModel

from bbq_assets.errors import UsageError
from bbq_assets.names import key_for
from bbq_assets.prompts.templates import TEMPLATES
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.settings.resolve import prompt_style
from bbq_assets.settings.roles import Role
from bbq_assets.settings.stress import name_under, variants_wanted
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Plan, StoredEntry, now
from bbq_assets.store.variants import Data, runs_for

_ROSTER = "roster.json"


class Named(BaseModel, frozen=True):
    name: str
    entry: StoredEntry
    listed: bool = True


class _Saved(Named, frozen=True):
    as_of: datetime | None = None


class SavedMatrix(BaseModel, frozen=True):
    """A matrix as it was last written. It is no part of its members' entries, so a new value edits none of them."""

    settings: list[str]
    members: list[str]
    is_series: bool


class _Roster(BaseModel):
    """Which names the models files define, and which have been removed."""

    defined: dict[str, list[str]] = {}  # each models file's names, when it was last followed
    removed: dict[str, datetime] = {}  # by key
    matrices: dict[str, SavedMatrix] = {}  # kept when one leaves its file, as its results are


class _Discovered(BaseModel):
    ids: list[str] = []
    started: list[str] = []  # every id that ever counted against the cap


def save(home: Home, named: Named, as_of: datetime) -> None:
    """Keep a name's settings, for the UI and for workers that have no models file. The latest `as_of` wins."""
    key = key_for(named.name)
    with _updating(home) as roster:
        held = home.load_if_whole(f"entries/{key}.json", _Saved)
        # A run that began before its name was removed does not bring it back.
        if all(other < as_of for other in (held and held.as_of, roster.removed.get(key)) if other):
            home.save(f"entries/{key}.json", _Saved(**dict(named), as_of=as_of))
            roster.removed.pop(key, None)


def save_planned(home: Home, plan: Plan) -> None:
    save(home, Named(name=plan.name, entry=plan.entry, listed=plan.listed), plan.requested)


def saved(home: Home, key: str) -> Named | None:
    return home.load_if_whole(f"entries/{key}.json", Named)


def saved_at(home: Home, key: str) -> datetime | None:
    held = home.load_if_whole(f"entries/{key}.json", _Saved)
    return held.as_of if held else None


def is_saved(home: Home, key: str) -> bool:
    """False for a user's copy of a file, such as m-old.json, which holds another name's settings."""
    return (named := saved(home, key)) is not None and key_for(named.name) == key


def forget(home: Home, key: str) -> None:
    with _updating(home) as roster:
        roster.removed[key] = now()
        home.files.delete(f"entries/{key}.json")


def removed(home: Home) -> dict[str, datetime]:
    """When each name left the models file or was given to `bbq rm`, by its key."""
    return _roster(home).removed


def matrices(home: Home) -> dict[str, SavedMatrix]:
    return _roster(home).matrices


def copy_matrix(home: Home, name: str, new_name: str) -> None:
    """Note that a matrix is run under another name, so that this name too stands for its results."""
    with _updating(home) as roster:
        matrix = roster.matrices[name]
        renamed = [new_name + member.removeprefix(name) for member in matrix.members]
        roster.matrices[new_name] = matrix.model_copy(update={"members": renamed})


def follow(home: Home, file: ModelsFile) -> None:
    """Note the file's matrices, and forget the settings of each name that has left it, so that nothing can run it.

    The results of such a name stay.
    """
    if file.unreadable:
        return
    known = _roster(home)
    before = set(known.defined.get(str(file.path), ()))
    defined = {*configured(home, file), *filter(file.problem_with, before)}
    written = {
        name: SavedMatrix(
            settings=matrix.settings,
            members=list(members(home, file, name)),
            is_series=len(matrix.settings) == 1 and not file.entries[matrix.members[0]].discover,
        )
        for name, matrix in file.matrices.items()
    }
    if defined == before and known.matrices | written == known.matrices:
        return
    for name in before - defined:
        forget(home, key_for(name))
    with _updating(home) as roster:
        roster.defined[str(file.path)] = sorted(defined)
        roster.matrices |= written
        for name in defined:
            roster.removed.pop(key_for(name), None)


def members(home: Home, file: ModelsFile, name: str) -> dict[str, Entry]:
    """What an entry of the file stands for: each combination of its matrix, each model that it found, or itself."""
    found: dict[str, Entry] = {}
    for member, entry in file.combinations(name).items():
        found |= discovered(home, member, entry) if entry.discover else {member: entry}
    return found


def configured(home: Home, file: ModelsFile) -> dict[str, Entry]:
    """The members of all the file's entries, and their variants. One that is written out wins over any of its name."""
    entries: dict[str, Entry] = {}
    for name in sorted(file.entries, key=lambda name: not file.entries[name].discover):
        entries |= members(home, file, name)
    # After their models, so that a schedule starts a model before the variants that reuse its replies.
    for name, entry in list(entries.items()):
        for child, one in _variants(home, name, entry):
            entries.setdefault(child, one)
    return entries


def _variants(home: Home, name: str, entry: Entry) -> Iterator[tuple[str, Entry]]:
    """The entries of a model's stress test. They wait for its own result, which shows that its settings work."""
    result = catalog.current(home, name) if entry.stress else None
    if result is None:
        return
    is_ready = entry.auto and result.complete and not edited_since(result.entry, entry)
    runs = runs_for(home, entry, Data(result.dataset, result.items), variants_wanted(entry.stress))
    for variant, one in runs.entries.items():
        yield name_under(name, variant), one.model_copy(update={"auto": is_ready})


def look_up(home: Home, file: ModelsFile, key: str) -> Named:
    for name, entry in configured(home, file).items():
        if key_for(name) == key:
            return Named(name=name, entry=entry)
    for name in (*file.broken, *_roster(home).defined.get(str(file.path), ())):
        if key_for(name) == key and (problem := file.problem_with(name)):
            raise UsageError(problem)
    if file.unreadable:
        # The saved settings may be just what the user was editing away.
        raise UsageError(file.unreadable)
    has_left = any(key_for(name) == key for name in _roster(home).defined.get(str(file.path), ()))
    if not has_left and (named := saved(home, key)):
        return named
    raise UsageError(f"There is no model {key!r}. Add it to {file.path}, or run it once with `bbq run`.")


def edited_since(ran: Entry, written: Entry) -> list[str]:
    """The settings that would change the result, and differ between the entry that ran and the one now written."""
    # With no `data`, an entry means whatever BBQ_DATA named when it ran.
    return sorted(
        name
        for name in ran.differences(written, Role.RESULT & ~Role.STOPPING)
        if name != "data" or written.data
    )


def template_changed(result: Plan, entry: Entry) -> bool:
    """Whether the entry's own template file now has another text than the result was asked with."""
    return entry.prompt not in TEMPLATES and prompt_style(entry).template != result.style.template


def refuse_if_owned(home: Home, file: ModelsFile, name: str, fix: str) -> None:
    if file.owns(name) or name in configured(home, file):
        raise UsageError(f"{file.path} defines {name!r}, so nothing else can. {fix}")


def record_discovery(home: Home, name: str, entry: Entry, served: list[str]) -> list[str]:
    """Note the ids that a `discover` entry's endpoint serves, and return those that are new."""
    with home.lock(f"discover-{key_for(name)}"):
        state = _discovered(home, name)
        new = [model for model in served if model not in state.ids]
        room = max(0, entry.max_discovered - len(state.started))
        started = state.started + [model for model in served if model not in state.started][:room]
        home.save(_discovery_path(name), _Discovered(ids=state.ids + new, started=started))
    return new


def discovered(home: Home, name: str, entry: Entry) -> dict[str, Entry]:
    """An entry for each model that was found. Those beyond `max_discovered` have `auto: false`."""
    state = _discovered(home, name)
    started = state.started[: entry.max_discovered]
    return {
        f"{name}/{model}": entry.model_copy(
            update={
                "model": model,
                "discover": False,
                "auto": entry.auto and model in started,
                # At its default, so that raising the cap does not count as an edit of these entries.
                "max_discovered": Entry.model_fields["max_discovered"].default,
            }
        )
        for model in state.ids
        if fnmatchcase(model, entry.model)
    }


def _roster(home: Home) -> _Roster:
    return home.load_if_whole(_ROSTER, _Roster) or _Roster()


@contextmanager
def _updating(home: Home) -> Iterator[_Roster]:
    with home.lock("roster"):
        before = (roster := _roster(home)).model_copy(deep=True)
        yield roster
        if roster != before:
            home.save(_ROSTER, roster)


def _discovered(home: Home, name: str) -> _Discovered:
    return home.load(_discovery_path(name), _Discovered) or _Discovered()


def _discovery_path(name: str) -> str:
    return f"discovered/{key_for(name)}.json"
