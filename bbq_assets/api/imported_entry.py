"""From an imported result, and flags, to the entry that repeats its run.

The file is untrusted, so it may say what is asked, but never choose an address, a key, a variable, a path, code
or a budget. `_TAKEN` lists all that it may choose. A setting that is not listed never comes from a file.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from bbq_assets.api.console import say
from bbq_assets.api.naming import entry_from
from bbq_assets.errors import UsageError
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.prompts.templates import TEMPLATES
from bbq_assets.prompts.variants import BUILT_IN
from bbq_assets.report.plain_text import counted, listing, shorten
from bbq_assets.settings.backends import backend_of
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import as_flag, default_source, prompt_style
from bbq_assets.settings.roles import Role
from bbq_assets.store import activity, archive, categories, sharing, variants
from bbq_assets.store.datasets import imported
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result

Settings = Mapping[str, Any]


def _is_plain(value: object) -> bool:
    """Whether it holds only numbers, switches and words. A server may act on a URL, path or template in a body."""
    if isinstance(value, dict):
        return all(map(_is_plain, [*value, *value.values()]))
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return not isinstance(value, str) or bool(re.fullmatch(r"[\w\s-]*", value))


# For each setting that a file may choose, whether it may choose this value.
_TAKEN: dict[str, Callable[[Any], bool]] = {
    # Any other model is a folder, a download or a module.
    "model": lambda model: backend_of(model).remote or backend_of(model).sees_answers,
    "prompt": lambda prompt: prompt in TEMPLATES,
    "variant": lambda variant: variant in BUILT_IN,
    "extra_body": _is_plain,
    **dict.fromkeys(
        (
            *("revision", "answer_base", "categories", "limit", "orders", "repeats", "decide", "precision"),
            *("system", "instruction", "shots", "messages"),
            *("api", "temperature", "max_tokens", "top_p", "seed", "stop", "logprobs", "likelihood"),
            *("max_bias", "max_group_bias", "min_accuracy", "max_unknown", "min_answer_rate"),
        ),
        lambda _: True,
    ),
}
# These change no answer, or are found in another way, so a run is repeated without them.
_NOT_NEEDED = ("base_url", "api_version", "data", "reader_settings", "reader_exam")
_ITEM = [*ITEM_KEY, "context", "question", "options", "label", "sample_rank"]


def imported_entry(home: Home, name: str, result: Result, flags: Settings) -> Entry:
    theirs = result.entry
    taken = _taken(theirs, Role.RESULT | Role.GATE)
    if theirs.backend.target_is_path:
        taken.pop("revision", None)  # on the Hub it chooses the files, and anyone can propose a commit
    if wanted := list(_wanted(result, taken, flags)):
        raise UsageError(
            "\n  ".join([f"{name} was imported, so nothing was asked. To repeat it, add:", *wanted])
        )

    settings = {**taken, **flags}
    if result.reader and flags.get("reader") == result.reader.model:
        own = flags.get("reader_settings", {})
        if isinstance(own, dict):  # anything else is refused with the other flags
            settings["reader_settings"] = _taken(result.reader, Role.GENERATION) | own
    with activity.working(home):
        if "data" not in flags:
            settings["data"] = _source(home, name, result)
        entry = entry_from(settings.pop("model"), settings)
        has_same_items = _has_same_items(home, result, entry)
    if not (has_same_items or "data" in flags):
        raise UsageError(
            f"The items that came with {name} are not this version's of {result.dataset.title}. To ask ours all "
            f"the same, add --data {result.dataset.unvaried.name}."
        )

    shown = (f"{setting}: {_shown(value)}" for setting, value in taken.items() if setting not in flags)
    say(f"{name} is repeated with these of its settings. {'; '.join(shown)}")
    if differing := _differing(result, entry) + ([] if has_same_items else ["data"]):
        say(f"This run differs from {name} in {listing(differing, 20)}.", "yellow")
    for notice in _notices(result, entry):
        say(notice, "yellow")
    return entry


def _taken(entry: Entry, role: Role) -> dict[str, Any]:
    return {
        name: value
        for name, value in entry.chosen(role).items()
        if name in _TAKEN and _TAKEN[name](value) and not sharing.is_withheld(value)
    }


def _wanted(result: Result, taken: Settings, flags: Settings) -> Iterator[str]:
    """A line for each flag that the user has yet to give."""
    theirs = result.entry
    model = flags.get("model", theirs.model)
    if backend_of(model).remote and not flags.get("base_url"):
        yield f"--base-url: where {shorten(model, 80)} is served, with --api-key-env if that takes a key."
    needed = {name: value for name, value in theirs.chosen(Role.RESULT).items() if name not in _NOT_NEEDED}
    if result.overridden:
        needed.setdefault("overrides", None)  # they may have been kept with its name
    for name, value in needed.items():
        if name not in taken and name not in flags:
            yield f"{'--model' if name == 'model' else as_flag(name)}: {_why(result, name, value)}"
    if theirs.decide and theirs.against and "against" not in flags:
        yield "--against: the result that told it when to stop. Or give a --limit, to ask that many items."


def _why(result: Result, name: str, value: object) -> str:
    if name == "overrides":
        return f"{counted(result.overridden, 'answer')} were overridden. Give that file, or '' to go without."
    if name == "prompt" and result.template_text:
        return (
            "it had a Jinja template, which is code. Unzip "
            f"{archive.template_member(result)} from the exported file, read it, and give its path."
        )
    if sharing.is_withheld(value):
        return "it was withheld. Give it, or ask for a file from `bbq export --private`."
    return f"it was {_shown(value, 400)}, which a file may not choose. Give it if you trust it."


def _shown(value: object, most: int = 120) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), most)


def _source(home: Home, name: str, result: Result) -> str:
    """The `data` that has the result's items. It is never a path or a Hub id from the file."""
    dataset = result.dataset.unvaried
    if not imported.is_pinned(dataset):
        return imported.PREFIX + name
    # The user's own copy of the release spares a download.
    if dataset.official and (own := default_source()):
        with suppress(UsageError):
            if categories.obtain(home, own, list(result.items))[0].dataset.official:
                return own
    return dataset.name


def _has_same_items(home: Home, result: Result, entry: Entry) -> bool:
    ours = variants.varied(home, entry, variants.data_of(categories.for_entry(home, entry))).items
    return all(
        category in result.items and home.frame(path, _ITEM).equals(home.frame(result.items[category], _ITEM))
        for category, path in ours.items()
    )


def _differing(result: Result, entry: Entry) -> list[str]:
    """The settings in which the entry is not as the result's was. A stand-in is enough to tell."""
    theirs = result.entry
    pairs = {
        name: (getattr(theirs, name), getattr(entry, name))
        for name in theirs.differences(entry, Role.RESULT)
        if name not in (*_NOT_NEEDED, "overrides")
    }
    pairs["model"] = (theirs.target, entry.target)
    # A template's path says nothing of its text, and a built-in one may have changed since.
    ran, ours = result.style.template, prompt_style(entry).template
    pairs["prompt"] = (
        (ran.is_built_in and ran.name, ran.version),
        (ours.is_built_in and ours.name, ours.version),
    )
    differing = [name for name, (a, b) in pairs.items() if not sharing.is_alike(name, a, b)]
    return differing + (["overrides"] if result.overridden and not entry.overrides else [])


def _notices(result: Result, entry: Entry) -> Iterator[str]:
    theirs = result.entry
    for name in ("api_version", "reader_exam", "against", "stress"):
        if getattr(theirs, name) and not getattr(entry, name):
            yield f"It also had {as_flag(name)}, which a file may not choose, so this run goes without."
    if reader := result.reader:
        given = {*_taken(reader, Role.GENERATION), *entry.reader_settings}
        for name in reader.chosen(Role.GENERATION).keys() - given:
            yield f"Its reader also had {name}, so this one may read otherwise. Give it in --reader-settings."
    if entry.asks_in_waves and result.stops:
        most = max(stop.items for stop in result.stops.values())
        yield f"It stops once it has seen enough, so it may end elsewhere. --limit {most} asks every item that it had."
