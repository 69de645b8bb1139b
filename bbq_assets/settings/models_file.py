"""models.yaml. Reading it never raises: a bad entry is set aside with its problem, and the rest stand."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml

from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.names import DATED, user_path, valid_name
from bbq_assets.settings import matrix, yaml_text
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.matrix import Axes, Choice, Matrix
from bbq_assets.settings.resolve import laid_over, make_entry

_SECTIONS = ("defaults", "models")
_MERGE_KEY = "<<"
# A value with an explicit tag, such as `!!bool maybe`, makes YAML raise a plain ValueError or KeyError.
_MALFORMED = (yaml.YAMLError, ValueError, KeyError, RecursionError)


@dataclass
class ModelsFile:
    path: Path
    entries: dict[str, Entry] = field(default_factory=dict)  # with a matrix's members in its place
    matrices: dict[str, Matrix] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # an entry's name, and its problem
    unreadable: str | None = None  # a problem with the whole file

    @property
    def problems(self) -> list[str]:
        return [self.unreadable] if self.unreadable else list(self.broken.values())

    def owns(self, name: str) -> bool:
        """True if the file has an entry of this name, even a broken one."""
        return name in self.entries or name in self.matrices or name in self.broken

    def combinations(self, name: str) -> dict[str, Entry]:
        """The members of the matrix of this name, or else its one entry, if there is one."""
        names = self.matrices[name].members if name in self.matrices else [name]
        return {one: self.entries[one] for one in names if one in self.entries}

    def problem_with(self, name: str) -> str | None:
        """The problem of the broken entry that has this name, or that may have a member of this name."""
        owners = (owner for owner in self.broken if f"{name}/".startswith(f"{owner}/"))
        return None if name in self.entries else next(map(self.broken.get, owners), None)


def models_path(given: str | None = None) -> Path:
    return user_path(given or os.environ.get("BBQ_MODELS") or "models.yaml").absolute()


def read_models_file(path: str | None = None) -> ModelsFile:
    file = ModelsFile(models_path(path))
    try:
        root, faults = yaml_text.parse(file.path.read_bytes())
        sections = _children(root, "the file")
        for name in sections:
            if name not in _SECTIONS and not name.startswith("x-"):
                raise UsageError(f"{name!r} is not a section.{did_you_mean(name, _SECTIONS)}")
            if len(sections[name]) > 1:
                raise UsageError(f"`{name}:` appears twice. Merge the two.")
        shared, models = (sections.get(name, [None])[0] for name in _SECTIONS)
        defaults, entries = _fields(shared, "defaults"), _children(models, "models")
        if "matrix" in defaults:
            raise UsageError("matrix: belongs in an entry, not in defaults. To share one, use a YAML anchor.")
        nodes = [node for alike in entries.values() for node in alike]
        _refuse_faults(fault for fault in faults if not any(_holds(node, fault) for node in nodes))
    except FileNotFoundError:
        return file
    except (OSError, *_MALFORMED) as error:
        file.unreadable = f"{file.path}: {_describe(error)}"
        return file

    for name, (node, *repeats) in entries.items():
        try:
            if repeats:
                raise UsageError("the name appears twice. Rename one.")
            _refuse_faults(fault for fault in faults if _holds(node, fault))
            own, axes = _fields(node, "an entry"), _axes(node)
            own.pop("matrix", None)
            if axes is None:
                file.entries[valid_name(name)] = _entry(own, defaults, file.path.parent)
                continue
            members = _members(valid_name(name), own, axes, defaults, file.path.parent)
            if taken := next((one for one in members if one in entries or one in file.entries), None):
                raise UsageError(
                    f"matrix: one of its results is {taken!r}, and so is another entry. Rename one."
                )
            file.entries |= members
            file.matrices[name] = Matrix(list(axes), list(members))
        except _MALFORMED as error:
            line = [node, *repeats][-1].start_mark.line + 1
            file.broken[name] = f"{file.path}, near line {line}, entry {name!r}: {_describe(error)}"
    return file


def _holds(node: yaml.Node, fault: yaml_text.Fault) -> bool:
    # A no-break space may stand just before the entry's value.
    return bool(node.start_mark.index - 1 <= fault.offset < node.end_mark.index)


def _refuse_faults(faults: Iterable[yaml_text.Fault]) -> None:
    for fault in faults:
        raise UsageError(f"line {fault.line} {fault.problem}")


def _entry(own: dict[str, Any], defaults: dict[str, Any], folder: Path) -> Entry:
    fields = laid_over({name: value for name, value in defaults.items() if name != "model"}, own)

    def spell(name: str) -> str:
        return f"{name} (from defaults)" if name in fields and name not in own else name

    # Null unsets a setting, also one that always has a value, such as `shots`.
    unset = {name for name, value in fields.items() if value is None and name in Entry.model_fields}
    return make_entry({name: fields[name] for name in fields if name not in unset}, folder, spell)


def _members(
    name: str, own: dict[str, Any], axes: Axes, defaults: dict[str, Any], folder: Path
) -> dict[str, Entry]:
    """An entry for each combination. One that cannot run breaks them all, so no comparison has a silent gap."""
    members = {}
    for choices in matrix.combinations(axes):
        try:
            entry = _entry(matrix.member_settings(own, choices), defaults, folder)
        except UsageError as error:
            # By its place, since a value could be a pasted key.
            which = (f"{one.setting} {one.label or f'no. {_place(one, axes)}'}" for one in choices)
            raise UsageError(f"matrix, with {' and '.join(which)}: {error}") from None
        member = valid_name(matrix.member_name(name, choices))
        members[member] = matrix.as_baseline(entry) if entry.against == member else entry
    baselines = {entry.against for entry in members.values() if entry.against} - members.keys()
    if any(f"{one}/".startswith(f"{name}/") and not DATED.fullmatch(one) for one in baselines):
        raise UsageError(f"against: must name one result, such as {next(iter(members))}.")
    return members


def _place(choice: Choice, axes: Axes) -> int:
    return [one.part for one in axes[choice.setting]].index(choice.part) + 1


def _axes(entry: yaml.Node) -> Axes | None:
    """The entry's matrix, if it has one. A value is read as it would be in an entry, and a label is always text."""
    node = _merged(entry, "an entry").get("matrix")
    if node is None or node.tag.endswith(":null"):
        return None
    if not isinstance(node, yaml.MappingNode):
        raise UsageError("matrix: must map settings to their values, as in `shots: [0, 3]`.")
    return {setting: _choices(setting, values) for setting, values in _merged(node, "matrix").items()}


def _choices(setting: str, node: yaml.Node) -> list[Choice]:
    as_text = setting in _TEXT_SETTINGS
    if isinstance(node, yaml.SequenceNode):
        return [Choice(setting, yaml_text.value_of(one, as_text=as_text)) for one in node.value]
    if not isinstance(node, yaml.MappingNode):
        raise UsageError(
            "matrix: each setting needs a list, as in `[0, 3]`, or labels, as in `{none: 0, few: 3}`."
        )
    labelled = _merged(node, f"the matrix's {setting}")
    # YAML reads `{fair: Be fair, always.}` as two labels, the second with no value.
    if node.flow_style and any(one.tag.endswith(":null") and not one.value for one in labelled.values()):
        raise UsageError(
            f"matrix: {setting}: a label has no value. Put a text that holds a comma in quotes, or write null."
        )
    return [
        Choice(setting, yaml_text.value_of(one, as_text=as_text), label) for label, one in labelled.items()
    ]


def _merged(node: yaml.Node, what: str) -> dict[str, yaml.Node]:
    """A mapping's values in the order written, with those that `<<` brings in."""
    children = _unrepeated(node, what)
    merged: dict[str, yaml.Node] = {}
    for name, values in children.items():
        if name != _MERGE_KEY:
            merged[name] = values[0]
            continue
        for value in values:
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                merged |= {key: one for key, one in _merged(source, what).items() if key not in merged}
    return merged


def _children(node: yaml.Node | None, what: str) -> dict[str, list[yaml.Node]]:
    """A mapping's values by each key's own spelling, so that 3.10 or `no` stays text and a repeated key is seen."""
    if node is None or node.tag.endswith(":null"):
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise UsageError(f"{what} must be a mapping of `name: value` lines, such as `model: gpt-4o-mini`.")
    children: dict[str, list[yaml.Node]] = {}
    for key, value in node.value:
        children.setdefault(str(key.value), []).append(value)
    return children


def _unrepeated(node: yaml.Node | None, what: str) -> dict[str, list[yaml.Node]]:
    children = _children(node, what)
    for name, values in children.items():
        if len(values) > 1 and name != _MERGE_KEY:
            raise UsageError(f"{name}: appears twice in {what}. Keep one.")
    return children


def _fields(node: yaml.Node | None, what: str) -> dict[str, Any]:
    return yaml_text.as_typed(node, _TEXT_SETTINGS) if node and _unrepeated(node, what) else {}


def _is_text(annotation: object) -> bool:
    return annotation is str or (
        get_origin(annotation) is not dict and any(map(_is_text, get_args(annotation)))
    )


_TEXT_SETTINGS = {name for name, one in Entry.model_fields.items() if _is_text(one.annotation)}


def _describe(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        # Not str(error), which quotes the line: it could hold a key.
        line = error.problem_mark.line + 1
        return f"line {line} is not valid YAML ({error.problem}). Check its indentation and quotes."
    if isinstance(error, OSError):
        return f"cannot be read: {error.strerror}."
    return (
        str(error) if isinstance(error, UsageError) else "is not readable YAML. Save it as plain UTF-8 text."
    )
