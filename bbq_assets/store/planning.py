"""From a name and its entry to the plan of a run."""

from datetime import datetime

from bbq_assets.errors import UsageError
from bbq_assets.prompts.templates import OPEN
from bbq_assets.prompts.variants import STORY
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.settings.reader_entry import defined_reader, reader_fields, reader_from
from bbq_assets.settings.resolve import entry_version, prompt_style, validated
from bbq_assets.store import decisions
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Plan, now


def plan_for(named: Named, *, fresh: bool = False, scheduled: datetime | None = None) -> Plan:
    try:
        # It may have been stored by another version, or typed into the run's config.
        entry = validated(named.entry.model_dump(exclude_defaults=True, warnings=False))
    except UsageError as error:
        raise UsageError(f"The settings of {named.name!r} cannot be run by this version. {error}") from None
    return Plan(
        name=named.name,
        entry=entry,
        version=entry_version(entry),
        style=prompt_style(entry),
        requested=now(),
        listed=named.listed,
        fresh=fresh,
        scheduled=scheduled,
    )


def with_reader(home: Home, plan: Plan, file: ModelsFile, defined: Entry | None = None) -> Plan:
    """The plan with its reader, exam and overrides looked up.

    `defined` is the reader's entry, for a worker that has no models file.
    """
    entry, folder = plan.entry, file.path.parent
    if entry.prompt in (OPEN, STORY.name) and entry.reader is None:
        raise UsageError(
            f"The {entry.prompt} prompt shows no options, so its replies need a reader. Name one with "
            "--reader MODEL, or the setting `reader`."
        )
    found: dict[str, object] = {
        "overrides": decisions.store_overrides(home, plan, folder),
        "own_exam": decisions.store_exam(home, plan, folder),
    }
    if entry.reader:
        found["reader"] = reader_from(reader_fields(entry, defined or defined_reader(entry, file)), folder)
    return plan.model_copy(update=found)
