"""model_settings[model]: a name's settings, fixed for the length of one run."""

from datetime import datetime

from bbq_assets.errors import UsageError
from bbq_assets.pipeline import entries
from bbq_assets.pipeline.entries import Named
from bbq_assets.pipeline.stage import Facts, Stage
from bbq_assets.settings.resolve import entry_version, prompt_style, validated
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Plan, now


def run(home: Home, planned: Plan) -> Plan:
    # So that an interrupted first run can be resumed from the UI. Settings that have given a result are
    # replaced only by `completions`, once the new ones have worked.
    if catalog.current(home, planned.name) is None:
        entries.save_planned(home, planned)
    return planned


def plan(named: Named, *, fresh: bool = False, scheduled: datetime | None = None) -> Plan:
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


def _facts(_: Home, planned: Plan) -> Facts:
    return {"name": planned.name, "settings": planned.entry.model_dump(mode="json", exclude_defaults=True)}


STAGE = Stage(
    name="model_settings",
    description="One partition is a model's entry: its id, endpoint, prompt, sample and data. Editing it "
    "makes that model stale.",
    version="1",
    value=Plan,
    facts=_facts,
)
