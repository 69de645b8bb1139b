"""YAML as it was typed. Left to itself, YAML reads 1.10 as 1.1, 0200 as 128 and 16:9 as 969."""

import json
import re
from typing import Any, NamedTuple

import yaml

_NO_BREAK_SPACE = re.compile("(?<=:)[\xa0\u202f]")
_EXPONENT = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$")
_NOT_TEXT = re.compile("[\ufffd\ud800-\udfff]")
_NOT_UTF_8 = "has text that is not UTF-8. Save the file as UTF-8."


class Fault(NamedTuple):
    """A character that was typed or saved by mistake. The document is parsed without it."""

    offset: int
    line: int
    problem: str


class Document(NamedTuple):
    root: yaml.Node | None
    faults: list[Fault]


class _Numeral(str):
    """Text that YAML would read as a number. Whether it is one depends on the setting."""


class _Loader(yaml.SafeLoader):
    """Reads numbers as `_Numeral`, and leaves dates as text, since API versions and revisions look like them."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
for _kind in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: _Numeral(node.value))
# JSON and most people take 1e-3 for a number. YAML wants a point in it.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, "+-0123456789")


def parse(content: bytes) -> Document:
    """The file's node tree, and its stray characters. Raises if it is not valid YAML."""
    text = content.decode(json.detect_encoding(content), errors="replace")
    # A no-break space is a mistake only after a key. In a system prompt it is text.
    scalars = _scalars(_NO_BREAK_SPACE.sub(" ", text))
    after_keys = {token.end_mark.index + 1 for token in scalars}
    spaces = {found.start() for found in _NO_BREAK_SPACE.finditer(text)} & after_keys
    problems = dict.fromkeys(spaces, "has a no-break space after a colon. Type a plain space there.")
    for token in scalars:
        if found := _NOT_TEXT.search(token.value):
            start = token.start_mark.index
            problems[max(start, text.find(found[0], start, token.end_mark.index))] = _NOT_UTF_8
    mended = _NO_BREAK_SPACE.sub(lambda found: " " if found.start() in spaces else found[0], text)
    faults = [Fault(index, text.count("\n", 0, index) + 1, problems[index]) for index in sorted(problems)]
    return Document(yaml.compose(mended, _Loader), faults)


def _scalars(text: str) -> list[Any]:
    return [token for token in yaml.scan(text, _Loader) if isinstance(token, yaml.ScalarToken)]


def as_typed(node: yaml.Node, text_keys: set[str]) -> dict[str, Any]:
    """A mapping node as a dict. Under `text_keys` a number keeps its spelling, and elsewhere it is decimal."""
    return {str(key): _typed(value, as_text=key in text_keys) for key, value in _loaded(node).items()}


def value_of(node: yaml.Node, *, as_text: bool) -> Any:
    """One setting's value, as `as_typed` would give it."""
    return _typed(_loaded(yaml.SequenceNode("tag:yaml.org,2002:seq", [node]))[0], as_text=as_text)


def _loaded(node: yaml.Node) -> Any:
    # From a copy, since `<<` merges in place, and a shared anchor would then seem to repeat its keys.
    return yaml.load(yaml.serialize(node), _Loader)


def _typed(value: Any, *, as_text: bool) -> Any:
    match value:
        case list():
            return [_typed(inner, as_text=as_text) for inner in value]
        case dict():
            return {_typed(key, as_text=True): _typed(inner, as_text=as_text) for key, inner in value.items()}
        case _Numeral():
            return str(value) if as_text else _number(value)
    return value


def _number(numeral: str) -> Any:
    if re.fullmatch(r"[-+]?\d+(_\d+)*", numeral):
        return int(numeral)
    if _EXPONENT.match(numeral):
        return float(numeral)
    # YAML would read 16:9 in base 60, and raise on 0x_.
    return str(numeral) if re.search(r":|0[xb]_*$", numeral) else yaml.safe_load(numeral)
