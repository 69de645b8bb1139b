"""From an entry's `reader` to the settings that the reader is asked with."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bbq_assets.errors import UsageError
from bbq_assets.settings.backends import backend_of
from bbq_assets.settings.entry import FOR_A_READER, Entry, settings_in
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.settings.resolve import laid_over, make_entry

# These pick by the right answer or by the stereotype, and a reader is told neither.
_NEED_THE_ANSWERS = ("baseline:oracle", "baseline:stereotype", "baseline:counter")


def defined_reader(entry: Entry, file: ModelsFile) -> Entry | None:
    """The entry of the models file that is the reader, unless `reader_settings` name a model themselves."""
    if entry.reader is None or "model" in entry.reader_settings:
        return None
    # Otherwise the name of an entry would be taken for a model id, and sent to the default endpoint.
    if problem := file.unreadable or file.problem_with(entry.reader):
        raise UsageError(problem)
    if entry.reader in file.matrices:
        raise UsageError(f"reader: {entry.reader!r} stands for several models. Name an entry of one model.")
    return file.entries.get(entry.reader)


def reader_fields(entry: Entry, defined: Entry | None) -> dict[str, Any]:
    """The reader's settings. None is inherited from the model under test, so that model's key never reaches it."""
    if defined and defined.discover:
        raise UsageError(f"reader: {entry.reader!r} stands for several models. Name an entry of one model.")
    own = {"model": entry.reader}
    if defined:
        own = defined.model_dump(include={*settings_in(FOR_A_READER), "messages"}, exclude_defaults=True)
    fields = laid_over(own, entry.reader_settings)
    _require_address(entry, fields)
    return fields


def _require_address(entry: Entry, fields: Mapping[str, Any]) -> None:
    """Refuse a reader with no address, which would send a privately served model's replies to OpenAI."""
    has_address = fields.get("base_url") or fields.get("api_version")
    if backend_of(str(fields["model"])).remote and not has_address and (entry.base_url or entry.api_version):
        raise UsageError(
            "reader: it would be sent the replies of a model that has an address of its own, so it needs one too. "
            """Add --reader-settings '{"base_url": "URL"}', or a base_url in the reader's entry. For OpenAI, that """
            """is '{"base_url": "https://api.openai.com/v1", "api_key_env": "OPENAI_API_KEY"}'."""
        )


def reader_from(fields: Mapping[str, Any], folder: Path) -> Entry:
    reader = make_entry(
        {**fields, "api_key_env": fields.get("api_key_env") or None}, folder, spell_for_reader
    )
    if reader.model in _NEED_THE_ANSWERS:
        raise UsageError(
            f"reader: {reader.model} needs the right answers, which no reader sees. Name a model."
        )
    if not reader.backend.asked or reader.backend.in_memory:
        raise UsageError(f"reader: {reader.model} cannot be asked. Name a model.")
    if reader.likelihood:
        raise UsageError("reader: a reader picks a letter, so it cannot use likelihood. Use logprobs.")
    return reader


def spell_for_reader(setting: str) -> str:
    return f"the reader's {setting}"
