"""model_settings[model]: a name's settings, fixed for the length of one run."""

from contextlib import suppress

import dagster as dg

from bbq_assets.defs.declaring import IO_MANAGER_KEY, Prefix, asset_key, materialization
from bbq_assets.defs.internals import run_of
from bbq_assets.defs.partitions import MODEL
from bbq_assets.defs.resources import HomeResource
from bbq_assets.defs.run_config import SettingsConfig
from bbq_assets.defs.runs import is_repeat_of_automation
from bbq_assets.errors import UsageError
from bbq_assets.items.release import match_categories
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.settings.tracker import tracking_uri
from bbq_assets.store import catalog, categories, entries
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Plan
from bbq_assets.store.planning import plan_for

MODELS_FILE = "models_file"


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(prefix, "model_settings"),
        group_name="evaluation",
        kinds={"yaml"},
        partitions_def=MODEL,
        code_version="1",
        io_manager_key=IO_MANAGER_KEY,
    )
    def model_settings(
        context: dg.AssetExecutionContext, config: SettingsConfig, home: HomeResource
    ) -> dg.MaterializeResult[Plan]:
        """One partition is a model's entry: its id, endpoint, prompt, sample and data. An edit makes it stale."""
        key = context.partition_key
        with home.opened() as store:
            # Its config holds the entry as it was then, which may be the very mistake that was edited away.
            fixed = None if is_repeat_of_automation(run_of(context)) else config.named(key)
            plan = plan_for(fixed or home.look_up(store, key), fresh=config.fresh, scheduled=config.tick())
            return describe(store, begin(store, home.with_reader(store, plan)))

    return model_settings


def begin(home: Home, plan: Plan) -> Plan:
    """Save a new name's settings, so that its first run can be resumed from the UI if it is interrupted."""
    if plan.entry.mlflow:
        tracking_uri()  # a missing tracker is told of before anything is paid for
    # Settings that have given a result are replaced only by `completions`, once the new ones have worked.
    if catalog.current(home, plan.name) is None:
        entries.save_planned(home, plan)
    return plan


def describe(home: Home, plan: Plan) -> dg.MaterializeResult[Plan]:
    facts = {"name": plan.name, "settings": plan.entry.model_dump(mode="json", exclude_defaults=True)}
    return materialization(home, "model_settings", plan, facts)


def models_file_check(prefix: Prefix) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=asset_key(prefix, "model_settings"),
        name=MODELS_FILE,
        description="Every entry of the models file can be run. The sensor keeps this up to date.",
    )
    def models_file(home: HomeResource) -> dg.AssetCheckResult:
        with home.opened() as store:
            return is_runnable(store, home.models_file())

    return models_file


def is_runnable(home: Home, file: ModelsFile) -> dg.AssetCheckResult:
    problems = file.problems + [
        f"{file.path}, entry {name!r}: {problem}"
        for name, entry in file.entries.items()
        if (problem := _unknown_category(home, entry))
    ]
    return dg.AssetCheckResult(
        passed=not problems, description="\n\n".join(problems) or f"{file.path} has no problem."
    )


def _unknown_category(home: Home, entry: Entry) -> str | None:
    available = None
    with suppress(UsageError):  # data that cannot be read here may be readable where the entry runs
        available = categories.names_at_hand(home, entry) if entry.categories else None
    try:
        if available:
            match_categories(entry.categories, available)
    except UsageError as error:
        return str(error)
    return None
