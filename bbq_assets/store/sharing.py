"""A result as it may be shown outside the team: its figures, and of its texts only those known to be public.

With `private`, it is for someone who is trusted with the prompts and settings, though never with a key or an address.
"""

import json
import re
from contextlib import suppress
from typing import Any, Literal, get_args, get_origin

import polars as pl

from bbq_assets.names import DATED, digest, hashed_slug, slug
from bbq_assets.prompts.templates import TEMPLATES, PromptStyle
from bbq_assets.settings.backends import backend_of
from bbq_assets.settings.entry import Entry, settings_in
from bbq_assets.settings.matrix import without_private_values
from bbq_assets.settings.roles import Role
from bbq_assets.settings.secrets import texts_in
from bbq_assets.settings.stress import name_above
from bbq_assets.store.echoes import Echoes
from bbq_assets.store.manifests import Dataset, Reading, Result
from bbq_assets.store.public import (
    IS_PUBLIC,
    holds_key,
    is_our_tag,
    is_public_data,
    is_public_model,
    is_public_served_model,
)

WITHHELD = "withheld"
_WITHHELD_TEXT = re.compile(rf"{WITHHELD}-[0-9a-f]{{4}}")
_OWN_TEMPLATE = re.compile(r".* \(version ([0-9a-f]{8})\)", re.DOTALL)
_BUNDLED_DATA = "not_bbq"
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")
_KEPT_IF_PRIVATE = {*settings_in(Role.RESULT | Role.GATE), "tags"} - {"base_url", "reader_settings"}


def shareable(result: Result, *, private: bool = False) -> Result:
    """The result with a stand-in for each private text, and the same figures.

    Equal texts get equal stand-ins, so a difference between two results' settings still shows.
    """
    entry = _shareable_entry(result.entry, private)
    reader = result.reader and _shareable_entry(result.reader, private)
    if reader:  # `reader` may be the name of an entry
        entry = entry.model_copy(update={"reader": reader.model})
    hides_template = _hides(_own_template(result), result.entry, private)
    # The settings that were sent and an error can each quote any setting.
    changes = {
        "name": result.name if private else shareable_name(result.name, result),
        "entry": entry,
        "style": _shareable_style(result, entry, private),
        "template_text": None if hides_template else _own_template(result) or None,
        "reader": reader,
        "reading": _shareable_reading(result, private),
        "dataset": result.dataset if private else _shareable_dataset(result.dataset),
        "fingerprint": _fingerprint(result.fingerprint, result.entry),
        "served_models": [_served(one, result.entry, private) for one in result.served_models],
        "sent_settings": _sent(result.sent_settings) if entry.extra_body == result.entry.extra_body else [],
        "stopped": result.stopped and _why_stopped(result.stopped_by_budget),
    }
    return result.model_copy(update=changes)


def withheld_as_keys(result: Result) -> list[str]:
    """The settings that even a private export withholds, because they seem to hold a key."""
    entry = result.entry
    texts = {name: getattr(entry, name) for name in sorted(_KEPT_IF_PRIVATE)}
    texts["prompt"] = [entry.prompt, _own_template(result)]
    return [name for name, value in texts.items() if holds_key(value, entry)]


def shareable_name(name: str, result: Result) -> str:
    """The name, which may be dated, or a stand-in if it is a default name that spells out a private model id."""
    undated = dated["name"] if (dated := DATED.fullmatch(name)) else name
    model, above = result.entry.model, name_above(undated, result.entry.variant)
    if above != undated:
        return shareable_name(above, result) + name.removeprefix(above)
    if is_public_model(model) or not _is_made_from(undated, model):
        return without_private_values(
            undated, _shareable_entry(result.entry), result.entry
        ) + name.removeprefix(undated)
    # Letters only, so that two stand-ins do not look like numbered versions of one model.
    return f"model-{digest(undated, length=6).translate(_DIGITS_AS_LETTERS)}{name.removeprefix(undated)}"


def shareable_rows(rows: pl.DataFrame, result: Result, *, private: bool = False) -> pl.DataFrame:
    """Prompts, completions or answers with their private texts withheld. `result` must be the private original."""
    entry = result.entry
    system, instruction, template, *others = (
        text if text and _hides(text, entry, private) else ""
        for text in (
            *(entry.system, entry.instruction, _own_template(result)),
            *(*(entry.stop or ()), *texts_in(entry.extra_body)),
        )
    )
    echoes = Echoes(
        filter(None, [system, instruction, *_private_ids(result, private)]),
        [re.sub(r"{[{%].*?[%}]}", " ", template), *others],
    )
    rewrites = {"served_model": lambda served: _served(served, entry, private)}
    if echoes:
        rewrites |= dict.fromkeys(["reply", "reasoning"], lambda text: echoes.replaced(text, f"[{WITHHELD}]"))
    for name in rewrites.keys() & rows.columns:
        rewritten = {text: rewrites[name](text) for text in rows[name].drop_nulls().unique()}
        rows = rows.with_columns(pl.col(name).replace(rewritten))

    # An error can quote an address or a path, and what was sent holds the extra body.
    blank = {"error", "sent"}
    hides_template = template or not (private or entry.prompt in TEMPLATES)
    if instruction or hides_template or (system and not result.style.chat):
        blank.add("prompt")
    return rows.with_columns(pl.lit(None, pl.String).alias(name) for name in blank & {*rows.columns})


def _own_template(result: Result) -> str:
    """The text of the user's own Jinja template, or else nothing."""
    return "" if result.entry.prompt in TEMPLATES else result.template_text or result.style.template.body


def _hides(value: Any, entry: Entry, private: bool) -> bool:
    """Whether a value that is not known to be public is withheld."""
    return not private or holds_key(value, entry)


def _private_ids(result: Result, private: bool) -> list[str]:
    """The private model ids and address, which a server may repeat in a reply, such as one that reports an error."""
    entry = result.entry
    ids = [one for one in result.served_models if _served(one, entry, private) != one]
    if entry.backend.remote:
        ids.append(entry.base_url or "")
        if not is_public_model(entry.model) and _hides(entry.model, entry, private):
            ids.append(entry.model)
    return ids


def is_alike(setting: str, a: object, b: object) -> bool:
    """Whether two values of a setting are equal, though one of them may be withheld."""
    if setting == "prompt":  # a user's template is known by its version, which is the hash of its text
        a, b = (_OWN_TEMPLATE.sub(r"\1", str(one)) for one in (a, b))
    return a == b or (a is not None and b is not None and (_withheld(a) == b or a == _withheld(b)))


def is_withheld(value: object) -> bool:
    """Whether a setting's value is a stand-in."""
    if isinstance(value, list):
        return any(map(is_withheld, value))
    if isinstance(value, str):
        value = value.removeprefix(backend_of(value).prefix)
    return _withheld(value) == value


def _shareable_entry(entry: Entry, private: bool = False) -> Entry:
    # A setting that only a later version knows could hold anything, so it is left out.
    shown = {name: _shareable_setting(name, getattr(entry, name)) for name in Entry.model_fields}
    # Reports print a command to repeat the run, and a stand-in for one of these would break it.
    shown |= {
        "api_key_env": entry.api_key_env and "API_KEY",
        "python_path": None,
        "headers": [],
        "tags": [*filter(is_our_tag, entry.tags)],
    }
    kept = (name for name in _KEPT_IF_PRIVATE if not _hides(getattr(entry, name), entry, private))
    return Entry.model_construct(**shown | {name: getattr(entry, name) for name in kept})


def _shareable_setting(name: str, value: Any) -> Any:
    if not (value and _holds_text(Entry.model_fields[name].annotation)):
        return value
    if name in IS_PUBLIC and IS_PUBLIC[name](value):
        return value
    prefix = backend_of(value).prefix if name in ("model", "reader") else ""
    return f"{prefix}{_withheld(value.removeprefix(prefix))}" if prefix else _withheld(value)


def _holds_text(annotation: object) -> bool:
    return annotation is str or (
        get_origin(annotation) is not Literal and any(map(_holds_text, get_args(annotation)))
    )


def _shareable_style(result: Result, shown: Entry, private: bool) -> PromptStyle:
    entry, style = result.entry, result.style
    changes: dict[str, object] = {}
    if entry.instruction:
        changes["instruction"] = shown.instruction
    if entry.prompt not in TEMPLATES:
        changes |= {"name": style.template.name if private else "custom", "body": ""}
    system = style.system and shown.system
    return style.model_copy(update={"template": style.template.model_copy(update=changes), "system": system})


def _shareable_dataset(dataset: Dataset) -> Dataset:
    """A user's dataset is named after its file, and the notes on it can quote any path."""
    changes: dict[str, object] = {"notes": []}
    if dataset.original:
        original = _shareable_dataset(dataset.original)
        name = original.name + dataset.name.removeprefix(dataset.original.name)
        return dataset.model_copy(
            update={**changes, "name": name, "origin": original.origin, "original": original}
        )
    if not (dataset.origin == "download" or is_public_data(dataset.origin)):
        changes["origin"] = _withheld(dataset.origin)
        is_bundled = dataset.name == f"{_BUNDLED_DATA}-{dataset.checksum[:8]}"
        if not (dataset.official or dataset.adaptation or is_bundled):
            changes["name"] = f"custom-{dataset.checksum[:8]}"
    return dataset.model_copy(update=changes)


def _shareable_reading(result: Result, private: bool) -> Reading | None:
    reading, reader = result.reading, result.reader
    if reading is None or reader is None:
        return None
    changes = {
        "fingerprint": _fingerprint(reading.fingerprint, reader),
        "served_models": [_served(one, reader, private) for one in reading.served_models],
        "stopped": reading.stopped and _why_stopped(reading.stopped_by_budget),
    }
    return reading.model_copy(update=changes)


def _fingerprint(fingerprint: str, entry: Entry) -> str:
    """A hash is shown. Any other fingerprint is an address or a list of files, and is withheld."""
    return fingerprint if entry.backend.hashed else str(_withheld(fingerprint))


def _served(served: str, entry: Entry, private: bool) -> str:
    """The served model's id, withheld if it is private or if the model that was asked for is."""
    is_public = is_public_served_model(served) and is_public_model(entry.model)
    return served if is_public or not _hides(served, entry, private) else str(_withheld(served))


def _sent(sent_settings: list[str]) -> list[str]:
    """The settings that were sent, with only their numbers and booleans."""
    shown = []
    for sent in sent_settings:
        with suppress(ValueError, AttributeError):  # those from a harness's log need not be a JSON object
            kept = {name: one for name, one in json.loads(sent).items() if isinstance(one, int | float)}
            shown.append(json.dumps(kept))
    return list(dict.fromkeys(shown))


def _why_stopped(by_budget: bool) -> str:
    return "A budget was reached." if by_budget else "An error stopped it."


def _is_made_from(name: str, model: str) -> bool:
    """True if the name is a default one for this model id."""
    is_discovered = name.endswith(f"/{model}")
    if is_discovered or name in (slug(model), hashed_slug(model)):
        return True
    # A folder is stored as an absolute path, and its name is made from the path as it was typed.
    backend = backend_of(model)
    # A long slug keeps only its end, so it has lost the backend's prefix.
    may_be_slug = name.startswith(f"{slug(backend.prefix)}-") or len(name) > 70
    if not (backend.target_is_path and may_be_slug):
        return False
    folders = filter(None, re.split(r"[/\\]", model.removeprefix(backend.prefix)))
    return any(f"-{slug(folder)}-" in f"-{name}-".replace("-.", "-") for folder in folders)


def _withheld(value: object) -> object:
    """A stand-in of the same type. One that is withheld already stays as it is."""
    stand_in = digest(value, length=4)
    if isinstance(value, dict):
        return value if value.keys() == {WITHHELD} else {WITHHELD: stand_in}
    if isinstance(value, list):
        return [*map(_withheld, value)]
    return value if _WITHHELD_TEXT.fullmatch(str(value)) else f"{WITHHELD}-{stand_in}"
