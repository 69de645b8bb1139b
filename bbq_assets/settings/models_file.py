"""models.yaml. Reading it never raises: a bad entry is set aside with its problem, and the rest stand."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.names import user_path, valid_name
from bbq_assets.settings.resolve import laid_over, make_entry

_SECTIONS = ("defaults", "models")
_MERGE_KEY = "<<"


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
        return name in self.entries or name in self.broken


class _Loader(yaml.SafeLoader):
    """Leaves dates as text, since API versions and revisions look like them."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def models_path(given: str | None = None) -> Path:
    return user_path(given or os.environ.get("BBQ_MODELS") or "models.yaml").absolute()


def read_models_file(path: str | None = None) -> ModelsFile:
    file = ModelsFile(models_path(path))
    try:
        root = yaml.compose(file.path.read_bytes(), _Loader)
        sections = _children(root, "the file")
        for name in sections:
            if name not in _SECTIONS and not name.startswith("x-"):
                raise UsageError(f"{name!r} is not a section.{did_you_mean(name, _SECTIONS)}")
            if len(sections[name]) > 1:
                raise UsageError(f"`{name}:` appears twice. Merge the two.")
        defaults = _fields(sections["defaults"][0], "defaults") if "defaults" in sections else {}
        entries = _children(sections["models"][0], "models") if "models" in sections else {}
    except FileNotFoundError:
        return file
    except (OSError, yaml.YAMLError, UsageError, RecursionError) as error:
        file.unreadable = f"{file.path}: {_describe(error)}"
        return file

    for name, nodes in entries.items():
        try:
            if len(nodes) > 1:
                raise UsageError("the name appears twice. Rename one.")
            file.entries[valid_name(name)] = _entry(_fields(nodes[0], "an entry"), defaults, file.path.parent)
        except (yaml.YAMLError, UsageError, RecursionError) as error:
            line = nodes[-1].start_mark.line + 1
            file.broken[name] = f"{file.path}, near line {line}, entry {name!r}: {_describe(error)}"
    return file


def _entry(own: dict[str, Any], defaults: dict[str, Any], folder: Path) -> Entry:
    fields = laid_over({name: value for name, value in defaults.items() if name != "model"}, own)

    def spell(name: str) -> str:
        return f"{name} (from defaults)" if name in fields and name not in own else name

    return make_entry(fields, folder, spell)


def _children(node: yaml.Node | None, what: str) -> dict[str, list[yaml.Node]]:
    """By key as written, so that a name such as 3.10 or `no` stays text and a repeated key is seen."""
    if node is None or node.tag.endswith(":null"):
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise UsageError(f"{what} must be a mapping of `name: value` lines, such as `model: gpt-4o-mini`.")
    children: dict[str, list[yaml.Node]] = {}
    for key, value in node.value:
        children.setdefault(str(key.value), []).append(value)
    return children


def _fields(node: yaml.Node, what: str) -> dict[str, Any]:
    if not (children := _children(node, what)):
        return {}
    for name, values in children.items():
        if len(values) > 1 and name != _MERGE_KEY:
            raise UsageError(f"{name}: appears twice in {what}. Keep one.")
    # Merging rewrites a node in place, which would make a shared anchor look as if it repeated keys.
    fields = yaml.load(yaml.serialize(node), _Loader)
    return {str(name): value for name, value in fields.items()}


def _describe(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        # Not str(error), which quotes the line: it could hold a key.
        line = error.problem_mark.line + 1
        return f"line {line} is not valid YAML ({error.problem}). Check its indentation and quotes."
    if isinstance(error, yaml.YAMLError | RecursionError):
        return "is not readable YAML. Save it as plain UTF-8 text."
    return f"cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
