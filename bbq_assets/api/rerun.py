"""`bbq run NAME`, where NAME is a result: from that result, and flags, to the entry that runs it again."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from bbq_assets.api.console import say
from bbq_assets.api.gating import MAIN_RULES
from bbq_assets.api.imported_entry import imported_entry
from bbq_assets.api.naming import entry_from
from bbq_assets.errors import UsageError
from bbq_assets.names import DATED, key_for, slug, user_path, valid_name
from bbq_assets.report.plain_text import listing
from bbq_assets.settings.entry import Entry, settings_in
from bbq_assets.settings.models_file import ModelsFile, read_models_file
from bbq_assets.settings.roles import Role
from bbq_assets.stats.findings import Rules
from bbq_assets.store import archive, catalog, entries
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result
from bbq_assets.store.series import member_names


def are_results(words: Sequence[str]) -> bool:
    """Whether these MODEL arguments name results, so that they mean what they would with --again."""
    home, file = Home(), read_models_file()
    results = [word for word in words if _is_result(home, file, word)]
    if results and (others := [word for word in words if word not in results]):
        raise UsageError(
            f"{results[0]} is a result to repeat, and {others[0]} is a model to ask. Run them one at a time."
        )
    for word in results:
        say(
            f"{word} is taken as a result's name. For a model of that id, write `bbq run --model {word}`.",
            "dim",
        )
    return bool(results)


def require_model(home: Home, file: ModelsFile, word: str) -> None:
    """For callers that cannot repeat a result: refuses one's name, which would be sent out as a model's id."""
    held = catalog.current(home, word)
    if not (held and held.entry.model == word) and _is_result(home, file, word):
        raise UsageError(
            f"{word!r} names a result, and is not its model's id. Repeat it with `bbq run {word}`. For a model of "
            f"that id, give it an entry in {file.path.name}."
        )


def _is_result(home: Home, file: ModelsFile, word: str) -> bool:
    """False for an entry, and for a model id whose own result has it as its name."""
    if file.unreadable or file.owns(word) or word in entries.configured(home, file):
        return False
    if dated := DATED.fullmatch(word):
        return home.exists(catalog.path_of(dated["name"]))
    if result := catalog.current(home, word):
        return result.imported or result.entry.model != word
    if saved := entries.saved(home, key_for(word)):
        # Its run gave no result. If it had its default name, the word may be that id with a typo put right.
        return word not in (saved.entry.model, slug(saved.entry.model))
    if word in entries.matrices(home):
        return True
    if members := [name for name in catalog.listed(home) if name.startswith(f"{word}/")]:
        raise UsageError(
            f"{word} is no model's id here, but the start of these results' names: {listing(members, 4)}. Repeat each "
            f"by its name. For a model of that id, write `bbq run --model {word}`."
        )
    if archive.is_archive(word) and user_path(word).is_file():
        raise UsageError(f"{word} is a file. To repeat its run, `bbq import` it and run the result's name.")
    return home.exists(catalog.path_of(word))  # a damaged result


def resolve(
    home: Home, file: ModelsFile, names: Sequence[str], new_name: str | None, flags: Mapping[str, Any]
) -> list[Named]:
    """`flags` may hold `model`, to be asked in place of the result's own."""
    if not names:
        raise UsageError("--again needs the name of a result. `bbq show` lists them.")
    names = member_names(home, names)
    if new_name is not None and len(names) > 1:
        raise UsageError("--name names one result, but there are several. Run them one at a time.")
    return [_again(home, file, name, new_name, flags) for name in dict.fromkeys(names)]


def _again(home: Home, file: ModelsFile, name: str, new_name: str | None, flags: Mapping[str, Any]) -> Named:
    name, held = _find(home, name)
    if not held.entry.backend.asked:
        raise UsageError(
            f"{name} holds predictions that were made elsewhere, so it has no model to ask again."
        )
    if new_name is None and name != held.name:
        raise UsageError(f"{name} is an earlier result of {held.name}. Add --name for the new one.")
    if new_name not in (None, name):
        entries.refuse_if_owned(home, file, valid_name(str(new_name)), "Choose another --name.")
    elif flags.keys() & {*settings_in(Role.REPLY_KEY), "data"}:
        entries.refuse_if_owned(home, file, name, "Add --name to keep a separate result.")

    entry = _without_replaced(held.entry, flags)
    if isinstance(held, Result) and held.imported:
        if new_name is None or new_name == held.name:
            raise UsageError(
                f"{name} was imported, and a run under its name would replace it. Add --name for the new result."
            )
        entry = imported_entry(home, name, held.model_copy(update={"entry": entry}), flags)
    elif entry.backend.in_memory:
        raise UsageError(f"{name} is of a Python object, which only its own program can ask again.")
    else:
        entry = entry_from(entry.model, flags, entry)
        say(f"{name} is run again with its own settings, so the model is {entry.model}.")
    return Named(name=new_name or name, entry=entry, listed=held.listed or new_name is not None)


def _find(home: Home, name: str) -> tuple[str, Result | Named]:
    """The result and its full name, or else the settings of a run that has left no readable result."""
    if catalog.current(home, name) is None and (saved := entries.saved(home, key_for(name))):
        return name, saved
    return catalog.find(home, name)


def _without_replaced(entry: Entry, flags: Mapping[str, Any]) -> Entry:
    set_aside: dict[str, Any] = {}
    if flags.keys() & {*MAIN_RULES}:
        set_aside |= asdict(Rules())  # a rule given as a flag replaces the stored rules, as in `bbq check`
    if "limit" in flags:
        # A new --limit asks exactly that many items, unless the flags give --decide or --precision again.
        set_aside |= {"decide": False, "precision": None}
    return entry.model_copy(update=set_aside)
