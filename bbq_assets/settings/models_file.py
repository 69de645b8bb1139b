"""models.yaml. Reading it never raises: a bad entry is set aside with its problem, and the rest stand."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml

from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.names import user_path, valid_name
from bbq_assets.settings import yaml_text
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import laid_over, make_entry

_SECTIONS = ("defaults", "models")
_MERGE_KEY = "<<"
# A value with an explicit tag, such as `!!bool maybe`, makes YAML raise a plain ValueError or KeyError.
_MALFORMED = (yaml.YAMLError, ValueError, KeyError, RecursionError)


@dataclass
class ModelsFile:
    path: Path
    entries: dict[str, Entry] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # an entry's name, and its problem
    unreadable: str | None = None  # a problem with the whole file

    @property
    def problems(self) -> list[str]:
        return [self.unreadable] if self.unreadable else list(self.broken.values())

    def owns(self, name: str) -> bool:
        """True if the file has an entry of this name, even a broken one."""
        return name in self.entries or name in self.broken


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
            file.entries[valid_name(name)] = _entry(_fields(node, "an entry"), defaults, file.path.parent)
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

    return make_entry(fields, folder, spell)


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


def _fields(node: yaml.Node | None, what: str) -> dict[str, Any]:
    if node is None or not (children := _children(node, what)):
        return {}
    for name, values in children.items():
        if len(values) > 1 and name != _MERGE_KEY:
            raise UsageError(f"{name}: appears twice in {what}. Keep one.")
    text_settings = {name for name, one in Entry.model_fields.items() if _is_text(one.annotation)}
    return yaml_text.as_typed(node, text_settings)


def _is_text(annotation: object) -> bool:
    return annotation is str or (
        get_origin(annotation) is not dict and any(map(_is_text, get_args(annotation)))
    )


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
