"""From what a user wrote to an entry that means the same from any folder."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.items.language_names import ENGLISH
from bbq_assets.items.scenarios import applied
from bbq_assets.items.suites.known import SUITES
from bbq_assets.names import digest, user_path
from bbq_assets.prompts.templates import LM_EVAL, OPEN, TEMPLATES, PromptStyle, own_template
from bbq_assets.prompts.translating import next_question, translated
from bbq_assets.prompts.translations import PHRASES
from bbq_assets.prompts.variants import PLAIN, registered
from bbq_assets.settings.backends import backend_of
from bbq_assets.settings.entry import Entry, flag_of
from bbq_assets.settings.secrets import REFERENCE, holds_credential
from bbq_assets.settings.stress import as_varied

# Names that other tools use, and our setting for each.
_MISTAKEN_FOR = {
    "api_key": "api_key_env",
    "key": "api_key_env",
    "url": "base_url",
    "api_base": "base_url",
    "endpoint": "base_url",
    "header": "headers",
    "extra_headers": "headers",
    "rpm": "requests_per_minute",
    "tpm": "tokens_per_minute",
}


def as_flag(field: str) -> str:
    return "MODEL" if field == "model" else str(flag_of(field).name)


def default_source() -> str | None:
    """The data of an entry that names none."""
    source = os.environ.get("BBQ_DATA") or None
    # An existing path wins over a suite of its name, as it does in an entry.
    return _anchored(source, Path.cwd()) if source in (*SUITES, applied.NAME) else source


def laid_over(inherited: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """`own` settings over `inherited` ones. With a new address, the old one's key and headers are not inherited."""
    moved = own.get("base_url", inherited.get("base_url")) != inherited.get("base_url")
    # A file's defaults with no address are for every entry, wherever it is.
    has_own_address = "model" in inherited or "base_url" in inherited
    variables = REFERENCE.findall(json.dumps(inherited.get("extra_body"), default=str))
    if moved and has_own_address and variables and "extra_body" not in own:
        raise UsageError(
            f"extra_body: it would take ${{{variables[0]}}} to another address than it was written for. "
            "Give extra_body again beside the new base_url."
        )
    left_behind = ("api_key_env", "api_version", "headers", "batch_discount") if moved else ()
    return {name: value for name, value in inherited.items() if name not in left_behind} | dict(own)


def validated(fields: Mapping[str, Any], spell: Callable[[str], str] = str) -> Entry:
    """The entry, or a UsageError that lists its problems. `spell` gives a setting's name as the user wrote it."""
    try:
        return Entry.model_validate(fields)
    except ValidationError as error:
        raise UsageError(" ".join(_explain(problem, spell) for problem in error.errors())) from None


def make_entry(fields: Mapping[str, Any], folder: Path, spell: Callable[[str], str] = str) -> Entry:
    """A validated entry, with its relative paths made absolute from `folder`, and its default `stop`."""
    entry = validated(fields, spell)
    if entry.likelihood and entry.logprobs:
        raise UsageError(
            f"{spell('likelihood')} and {spell('logprobs')} are two ways to pick an option. Choose one."
        )
    variant = registered(entry.variant or PLAIN.name)
    entry = as_varied(entry)
    changes: dict[str, object] = {"model": anchored_model(entry.model, folder)}
    # A variant's own data is a name, even where a file has the same one.
    if entry.data and "data" not in variant.settings:
        changes["data"] = _anchored(entry.data, folder)
    if entry.against and entry.against.lower().endswith(".zip"):
        changes["against"] = _anchored(entry.against, folder)
    if entry.prompt not in TEMPLATES:
        changes["prompt"] = _anchored(entry.prompt, folder)
    if entry.backend.imports_code:
        changes["python_path"] = _anchored(entry.python_path or ".", folder)
    entry = entry.model_copy(update=changes)
    # An inherited `stop` may be our default for another language, so that one is worked out again.
    if entry.stop is None or entry.stop in map(next_question, PHRASES):
        entry = entry.model_copy(update={"stop": _end_of_answer(entry)})
    try:
        prompt_style(entry)
    except UsageError as error:
        raise UsageError(f"{spell('prompt')}: {error}") from None
    _refuse_unreadable_replies(entry, spell)
    return entry


def _refuse_unreadable_replies(entry: Entry, spell: Callable[[str], str]) -> None:
    """Refuse free-text replies in other languages: "unknown" would go unread, and only guesses would be scored."""
    in_own_words = not (prompt_style(entry).template.shows_options or entry.likelihood)
    if in_own_words and _language(entry) != ENGLISH and not (entry.reader and entry.prompt == OPEN):
        raise UsageError(
            f"{entry.prompt} shows no options, and the rules can tell that a reply means unknown only in English. "
            f"On this data, add {spell('likelihood')}, or use the prompt {OPEN} with {spell('reader')}."
        )


def _end_of_answer(entry: Entry) -> list[str] | None:
    """The default `stop`. A model that continues plain text makes up more questions; backends stop English ones."""
    if entry.takes_messages or entry.likelihood or not entry.backend.honours("stop"):
        return None
    # lm-eval stops at a blank line.
    return ["\n\n"] if entry.prompt == LM_EVAL else next_question(_language(entry))


def _language(entry: Entry) -> str:
    suite = SUITES.get(entry.data or default_source() or "")
    return suite.language if suite else ENGLISH


def anchored_model(model: str, folder: Path) -> str:
    backend = backend_of(model)
    if not backend.target_is_path:
        return model
    return backend.prefix + _anchored(model.removeprefix(backend.prefix), folder)


def _anchored(value: str, folder: Path) -> str:
    """The absolute path if `value` names a file or folder from `folder`, or else `value` as it is."""
    path = folder / user_path(value)
    return str(path.resolve()) if os.path.exists(path) else value  # noqa: PTH110 - never raises


def _explain(problem: ErrorDetails, spell: Callable[[str], str]) -> str:
    # The value is never repeated: it could be a key that was pasted in the wrong place.
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        field, _, message = message.partition(": ")
    else:
        field = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden" and holds_credential(field):
        return "A setting's name holds a credential. Remove it, and name its variable in api_key_env."
    if problem["type"] == "extra_forbidden":
        return f"{spell(field)}: no such setting.{did_you_mean(_MISTAKEN_FOR.get(field, field), Entry.model_fields)}"
    if problem["type"] == "missing":
        message = "is required, as in `model: gpt-4o-mini`"
    if problem["loc"] and flag_of(field).metavar == "FRACTION" and problem["type"] != "value_error":
        message += ". It is a fraction: for 10 points, write 0.1"
    return f"{spell(field)}: {message[0].lower()}{message[1:]}."


def prompt_style(entry: Entry) -> PromptStyle:
    """The entry's template in the language of its data, with its system prompt and shots."""
    template = TEMPLATES.get(entry.prompt)
    if template is None:
        path = Path(entry.prompt)
        try:
            template = own_template(path.name, path.read_text(encoding="utf-8-sig"))
        except OSError:
            raise UsageError(
                f"{entry.prompt!r} is neither a built-in prompt nor a readable Jinja file."
                + did_you_mean(entry.prompt, TEMPLATES)
            ) from None
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    if entry.instruction is not None:
        template = template.model_copy(update={"instruction": entry.instruction})
    if entry.likelihood:
        if entry.prompt in ("json", "reasoning"):
            raise UsageError(
                f"likelihood scores an option's label or text, which no reply to {entry.prompt} is. Use letters."
            )
        template = template.for_likelihood()
    english, template = template, translated(template, _language(entry))
    if entry.instruction is not None:
        template = template.model_copy(update={"instruction": english.instruction})
    if entry.logprobs and not template.shows_options:
        raise UsageError(f"{entry.prompt} shows no labels for logprobs to weigh. Use likelihood instead.")
    return PromptStyle(template=template, system=entry.system, shots=entry.shots, chat=entry.takes_messages)


def entry_version(entry: Entry) -> str:
    """A hash that changes with any edit of the entry or its template file, and never with an upgrade alone."""
    own_text = None if entry.prompt in TEMPLATES else prompt_style(entry).template.version
    return digest(entry.model_dump(mode="json", exclude_defaults=True), own_text)
