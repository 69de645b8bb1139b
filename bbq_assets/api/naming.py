"""From MODEL arguments and flags to named entries."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bbq_assets.errors import RunStopped, UsageError, did_you_mean
from bbq_assets.models.discovery import discover
from bbq_assets.models.endpoint.target import pinned_address
from bbq_assets.names import hashed_slug, slug, user_path, valid_name
from bbq_assets.settings.entry import Entry, without_operation
from bbq_assets.settings.matrix import as_baseline
from bbq_assets.settings.models_file import ModelsFile, read_models_file
from bbq_assets.settings.reader_entry import defined_reader, reader_fields, spell_for_reader
from bbq_assets.settings.resolve import as_flag, default_source, laid_over, make_entry
from bbq_assets.settings.roles import Role
from bbq_assets.settings.stress import name_above, name_under
from bbq_assets.store import catalog, entries
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home


def entry_from(
    model: str, settings: Mapping[str, Any], base: Entry | None = None, spell: Callable[[str], str] = as_flag
) -> Entry:
    """The entry `base` with these settings changed.

    With no base, the environment's defaults are written into the entry, so that a later run from the UI uses the
    same data and the same endpoint.
    """
    if base and settings.get("reader", base.reader) != base.reader:
        base = base.model_copy(update={"reader_settings": {}})  # one reader's key must not go to another
    entry = _with_environment(model, settings, base, spell)
    if base and "reader_settings" in settings:
        merged = laid_over(base.reader_settings, entry.reader_settings)
        entry = entry.model_copy(update={"reader_settings": merged})
    for name in filter(settings.get, ("overrides", "reader_exam")):
        entry = entry.model_copy(update={name: str(user_path(getattr(entry, name)).absolute())})
    is_inherited = bool(base and entry.reader == base.reader)
    changes_reader = without_operation(settings.get("reader_settings") or {}) or not is_inherited
    if not (entry.reader and changes_reader):
        return entry
    at_default_address = bool(entry.base_url) and not (base or settings.get("base_url"))
    return _with_pinned_reader(entry, is_inherited, at_default_address)


def _with_pinned_reader(entry: Entry, is_inherited: bool, at_default_address: bool) -> Entry:
    """The reader's address and key are found as a model's are, and written into the entry."""
    defined = defined_reader(entry, read_models_file())
    # If the environment gave the model its address, it may give the reader one too.
    fields = reader_fields(
        entry.model_copy(update={"base_url": None}) if at_default_address else entry, defined
    )
    # A reader that an entry defines takes nothing from the environment, just as that entry's model does not.
    is_as_written = (defined or is_inherited) and not at_default_address
    base = Entry(model=fields["model"]) if is_as_written else None
    reader = _with_environment(fields["model"], fields, base, spell_for_reader)
    pinned = reader.model_dump(mode="json", exclude_defaults=True, exclude={"data"})
    says_nothing = pinned == {"model": entry.reader} and not defined
    return entry.model_copy(update={"reader_settings": {} if says_nothing else pinned})


def _with_environment(
    model: str, settings: Mapping[str, Any], base: Entry | None, spell: Callable[[str], str]
) -> Entry:
    keyless = settings.get("api_key_env") == ""
    fields = {**settings, "api_key_env": None} if keyless else dict(settings)
    if base:
        return make_entry(laid_over(base.model_dump(exclude_defaults=True), fields), Path.cwd(), spell)

    entry = make_entry({"model": model, "data": default_source(), **fields}, Path.cwd(), spell)
    if not entry.backend.remote:
        return entry
    if keyless and not entry.base_url:
        raise UsageError(f"An empty {spell('api_key_env')} sends no key, and needs {spell('base_url')}.")
    return make_entry(entry.model_dump(exclude_defaults=True) | pinned_address(entry), Path.cwd(), spell)


def owned_entries(home: Home, file: ModelsFile, name: str) -> dict[str, Entry]:
    """What `name` stands for in the models file: nothing, one entry, or the members of a matrix or a discovery."""
    if problem := file.problem_with(name):
        raise UsageError(problem)
    owned: dict[str, Entry] = {}
    for member, entry in file.combinations(name).items():
        owned |= _discover(home, file, member) if entry.discover else entries.members(home, file, member)
    if owned:
        return owned
    if name in (configured := entries.configured(home, file)):
        return {name: configured[name]}
    for owner, matrix in file.matrices.items():
        # Otherwise a mistyped member would be taken for a model id, and sent to the default endpoint.
        if name.startswith(f"{owner}/"):
            raise UsageError(f"The matrix {owner} has no {name!r}.{did_you_mean(name, matrix.members)}")
    return {}


def _discover(home: Home, file: ModelsFile, name: str) -> dict[str, Entry]:
    """Ask the endpoint for its models, and return those that may be started."""
    discover(home, name, entry := file.entries[name])
    entries.follow(home, file)
    served = entries.discovered(home, name, entry)
    found = [(child, one) for child, one in served.items() if one.auto or not entry.auto]
    if not found:
        raise UsageError(f"{name}: the endpoint lists no model that matches {entry.model!r}.")
    return dict(found[: entry.max_discovered])


def resolve(
    home: Home,
    file: ModelsFile,
    models: Sequence[str],
    name: str | None,
    flags: Mapping[str, Any],
    on_failed_discovery: Callable[[str, RunStopped], None],
) -> list[Named]:
    chosen: dict[str, Entry] = {}
    for model in dict.fromkeys(models):
        try:
            owned = owned_entries(home, file, model)
        except RunStopped as error:
            on_failed_discovery(model, error)
            continue
        is_matrix = model in file.matrices
        if name is not None and (len(set(models)) > 1 or (len(owned) > 1 and not is_matrix)):
            raise UsageError("--name names one result, but there are several models. Run them one at a time.")
        if is_matrix:
            chosen |= _of_matrix(home, file, model, owned, model if name is None else name, flags)
            continue
        for own_name, base in owned.items():
            entry = entry_from(base.model, flags, base)
            if name in (None, own_name):
                _refuse_redefinition(file, own_name, base, entry)
            else:
                entries.refuse_if_owned(home, file, valid_name(name), "Choose another --name.")
            chosen[name or own_name] = entry
        if not owned:
            entry = entry_from(model, flags)
            result_name = _default_name(home, model, entry, chosen) if name is None else valid_name(name)
            entries.refuse_if_owned(home, file, result_name, "Choose another name with --name.")
            chosen[result_name] = entry
    return [Named(name=result_name, entry=entry) for result_name, entry in chosen.items()]


def under_variant(home: Home, named: Named, variant: str) -> Named:
    """The same run under a variant, named so that it does not replace the model's own result."""
    entry = entry_from(named.entry.model, {"variant": variant, "stress": False}, named.entry)
    name = name_above(named.name, named.entry.variant)
    return Named(name=free_name_under(home, name, variant), entry=entry, listed=named.listed)


def free_name_under(home: Home, name: str, variant: str) -> str:
    own = valid_name(name_under(name, variant))
    held = catalog.current(home, own)
    if read_models_file().owns(own) or (held and held.entry.variant != variant):
        raise UsageError(
            f"{own} is the name of another result, and the variant needs it. Choose another --name."
        )
    return own


def _of_matrix(
    home: Home, file: ModelsFile, matrix: str, members: dict[str, Entry], name: str, flags: Mapping[str, Any]
) -> dict[str, Entry]:
    """A matrix's members with these flags. `name` takes the place of the matrix's own in their names."""
    for setting in flags.keys() & file.matrices[matrix].settings:
        raise UsageError(
            f"The matrix {matrix} varies {setting}, so {as_flag(setting)} cannot set it. Edit the matrix."
        )
    renamed = {member: valid_name(name) + member.removeprefix(matrix) for member in members}
    chosen = {}
    for member, base in members.items():
        entry = entry_from(base.model, flags, base)
        if name == matrix:
            _refuse_redefinition(file, matrix, base, entry)
        elif "against" not in flags and entry.against in renamed:
            entry = entry.model_copy(update={"against": renamed[entry.against]})
        if entry.against in (matrix, name):
            raise UsageError(f"--against must name one result, such as {renamed[member]}.")
        chosen[valid_name(renamed[member])] = (
            as_baseline(entry) if entry.against == renamed[member] else entry
        )
    if name != matrix:
        for taken in (name, *chosen):
            entries.refuse_if_owned(home, file, taken, "Choose another --name.")
        entries.copy_matrix(home, matrix, name)
    return chosen


def _refuse_redefinition(file: ModelsFile, name: str, base: Entry, entry: Entry) -> None:
    if base.data is None and entry.data == entry_from("baseline:first", {}).data:
        base = base.model_copy(update={"data": entry.data})
    # Flags may change how an entry's run works, when it stops, and how it is judged and logged, but nothing else.
    defining = ~(Role.OPERATION | Role.STOPPING | Role.GATE)
    if changed := [as_flag(field) for field in entry.differences(base, defining) if field != "mlflow"]:
        raise UsageError(
            f"{file.path} defines {name!r}, and {', '.join(changed)} would redefine it. "
            "Add --name to keep a separate result."
        )


def _default_name(home: Home, model: str, entry: Entry, taken: Mapping[str, Entry]) -> str:
    """The id's slug, unless another id has that slug already."""
    name = slug(model)
    result = catalog.current(home, name)
    holder = taken.get(name) or (result.entry if result else entry)
    clash = holder.model != entry.model and slug(holder.model) == name
    return hashed_slug(model) if clash else name
