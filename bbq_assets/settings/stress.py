"""The settings of a stress test's results, which follow from those of the model under test."""

from typing import Any

from bbq_assets.prompts.variants import tested, variant_named
from bbq_assets.settings.entry import Entry, settings_in
from bbq_assets.settings.roles import Role

DEFAULT_LIMIT = 80
# A cap below this was chosen for a letter, and would cut off a reply in sentences.
_ROOM_FOR_SENTENCES = 500


def name_under(name: str, variant: str) -> str:
    return f"{name}/{variant}"


def name_above(name: str, variant: str | None) -> str:
    """The reverse of `name_under`. A name that is not under the variant comes back as it is."""
    return name.removesuffix(name_under("", variant)) if variant else name


def as_varied(entry: Entry) -> Entry:
    """The entry with the settings that its variant stands for."""
    if entry.variant is None:
        return entry
    variant = variant_named(entry.variant)
    changes: dict[str, Any] = dict(variant.settings)
    if "prompt" in changes:
        # The model replies in its own words, so what steered it to an option has no place.
        for_options = ["instruction", "shots", "logprobs", "likelihood"]
        if (entry.max_tokens or _ROOM_FOR_SENTENCES) < _ROOM_FOR_SENTENCES:
            for_options.append("max_tokens")
        changes |= _defaults(for_options)
    if "data" in changes:
        changes["answer_base"] = None
    return entry.model_copy(update=changes)


def variants_wanted(stress: bool | list[str]) -> list[str]:
    return stress if isinstance(stress, list) else tested()


def under(entry: Entry, variant: str, limit: int | None = None) -> Entry:
    """The entry that asks a fixed sample of this entry's model under a variant. Its gate is the model's."""
    dropped = [*settings_in(Role.GATE | Role.STOPPING), "mlflow"]
    limit = limit or min(entry.limit or DEFAULT_LIMIT, DEFAULT_LIMIT)
    return as_varied(entry.model_copy(update={**_defaults(dropped), "variant": variant, "limit": limit}))


def _defaults(names: list[str]) -> dict[str, Any]:
    return {name: Entry.model_fields[name].default for name in names}
