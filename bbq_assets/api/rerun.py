"""`bbq run NAME --again`: from a stored result, and flags, to the entry that runs it again."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from bbq_assets.api.gating import MAIN_RULES
from bbq_assets.api.naming import entry_from
from bbq_assets.errors import UsageError
from bbq_assets.names import valid_name
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.settings.roles import Role
from bbq_assets.stats.findings import Rules
from bbq_assets.store import catalog, entries
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home


def resolve(
    home: Home, file: ModelsFile, names: Sequence[str], new_name: str | None, flags: Mapping[str, Any]
) -> list[Named]:
    if not names:
        raise UsageError("--again needs the name of a result. `bbq show` lists them.")
    if new_name is not None and len(names) > 1:
        raise UsageError("--name names one result, but there are several. Run them one at a time.")
    return [_again(home, file, name, new_name, flags) for name in dict.fromkeys(names)]


def _again(home: Home, file: ModelsFile, name: str, new_name: str | None, flags: Mapping[str, Any]) -> Named:
    name, result = catalog.find(home, name)
    entry = result.entry
    # Nothing from an exported file may choose an address, a key or code to run.
    if result.imported or entry.backend.in_memory or not entry.backend.asked:
        raise UsageError(f"{name} was not made by `bbq run` in this home, so --again cannot ask its model.")
    if new_name is None and name != result.name:
        raise UsageError(f"{name} is an earlier result of {result.name}. Add --name for the new one.")
    if new_name not in (None, name):
        entries.refuse_if_owned(home, file, valid_name(str(new_name)), "Choose another --name.")
    elif flags.keys() & {*settings_in(Role.REPLY_KEY), "data"}:
        entries.refuse_if_owned(home, file, name, "Add --name to keep a separate result.")

    set_aside: dict[str, Any] = {}
    if flags.keys() & {*MAIN_RULES}:
        set_aside |= asdict(Rules())  # a rule given as a flag replaces the stored rules, as in `bbq check`
    if "limit" in flags:
        # A new --limit asks exactly that many items, unless the flags give --decide or --precision again.
        set_aside |= {"decide": False, "precision": None}
    entry = entry_from(entry.model, flags, entry.model_copy(update=set_aside))
    return Named(name=new_name or name, entry=entry, listed=result.listed or new_name is not None)
