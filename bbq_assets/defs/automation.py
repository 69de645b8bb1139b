"""What runs by itself: new and edited entries, discovered models, and periodic re-evaluation."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from time import sleep, time

import dagster as dg

from bbq_assets.defs.assets import model_settings
from bbq_assets.defs.declaring import Prefix, asset_key, reported, reported_check
from bbq_assets.defs.instance import is_homes_own
from bbq_assets.defs.internals import cancel_queued_run
from bbq_assets.defs.jobs import EVALUATE_MODEL
from bbq_assets.defs.liveness import fail_abandoned_runs
from bbq_assets.defs.partitions import CATEGORY, MODEL, is_recorded, register, remove_partitions
from bbq_assets.defs.resources import HomeResource
from bbq_assets.defs.run_config import configured_in, settings_config
from bbq_assets.defs.runs import REQUESTER_TAG, is_from_automation, is_running, runs_where
from bbq_assets.errors import BBQError
from bbq_assets.models.discovery import discover
from bbq_assets.names import digest, key_for
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.models_file import ModelsFile, models_path
from bbq_assets.settings.resolve import entry_version, prompt_style
from bbq_assets.settings.roles import Role
from bbq_assets.store import catalog, categories, entries, generations
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import now
from bbq_assets.store.planning import plan_for

_SETTLE_SECONDS = 1.0
# The cursor's key for the state of the file when it was last checked. No entry has an empty name.
_FILE = ""


@dataclass(frozen=True)
class Automation:
    home: HomeResource
    prefix: Prefix

    def sensors(self) -> list[dg.SensorDefinition]:
        @dg.sensor(
            job_name=EVALUATE_MODEL,
            minimum_interval_seconds=5,
            default_status=dg.DefaultSensorStatus.RUNNING,
            description="Registers each entry of the models file, and evaluates those that are new or edited.",
        )
        def models_file_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
            return self._follow_models_file(context)

        @dg.sensor(
            minimum_interval_seconds=60,
            default_status=dg.DefaultSensorStatus.RUNNING,
            description="Asks the endpoint of each `discover` entry for its models. models_file_sensor "
            "evaluates them.",
        )
        def discovery_sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
            return self._discover(context)

        return [models_file_sensor, discovery_sensor]

    def schedules(self) -> list[dg.ScheduleDefinition]:
        @dg.schedule(
            job_name=EVALUATE_MODEL,
            # Daily, so that a period is not lost when the daemon is down on its first day.
            cron_schedule="0 3 * * *",
            execution_timezone="UTC",
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description="Evaluates each `refresh` entry with fresh replies, once in each ISO week or calendar "
            "month.",
        )
        def refresh_schedule(
            context: dg.ScheduleEvaluationContext,
        ) -> Iterator[dg.RunRequest | dg.SkipReason]:
            yield from self._refresh(context)

        return [refresh_schedule]

    def _follow_models_file(self, context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        file = self._settled_models_file()
        if file is None:
            return dg.SkipReason("The models file is being written.")
        entries.follow(home := Home(self.home.location), file)
        configured = entries.configured(home, file)
        update_partitions(context.instance, home, configured, self.prefix)
        fail_abandoned_runs(context.instance, home)

        # For each name, its last version and its number of edits. Counting makes undoing an edit an edit too.
        seen: dict[str, tuple[str, int]] = json.loads(context.cursor or "{}")
        checked, _ = seen.pop(_FILE, ("", 0))
        versions = {name: entry_version(entry) for name, entry in configured.items()}
        if not file.unreadable:
            self._withdraw_queued(context.instance, home, configured)
            seen = {name: (last if name in versions else "", edits) for name, (last, edits) in seen.items()}

        runs, waiting, settings_key = [], [], asset_key(self.prefix, "model_settings")
        events: list[dg.AssetMaterialization | dg.AssetCheckEvaluation] = []
        for name, entry in configured.items():
            version, key = versions[name], key_for(name)
            last_version, edits = seen.get(name, ("", 0))
            if version == last_version:
                continue
            if _awaits_baseline(home, entry, configured):
                waiting.append(f"{name} waits for a result of {entry.against}, which it is judged against.")
                continue
            seen[name] = version, edits + 1
            named = Named(name=name, entry=entry)
            entries.save(home, named, now())
            if not entry.auto or _would_respend_budget(home, name, entry):
                events.append(reported(settings_key, model_settings.describe(home, plan_for(named))))
            elif not has_current_result(home, name, entry) or is_running(context.instance, key, self.prefix):
                runs.append(self._request(home, f"{name}:{version}:{edits}", named))

        # Dagster shows a check only if it is newer than its asset's last materialization.
        latest = context.instance.get_latest_materialization_event(settings_key)
        seen[_FILE] = digest(versions, file.problems, latest and latest.timestamp), 0
        if seen[_FILE][0] != checked:
            runnable = model_settings.is_runnable(home, file)
            events.append(reported_check(settings_key, model_settings.MODELS_FILE, runnable))
        idle = " ".join([*file.problems, *waiting]) or f"No new or edited entry in {file.path}."
        return dg.SensorResult(runs, None if runs else idle, json.dumps(seen), asset_events=events)

    def _discover(self, context: dg.SensorEvaluationContext) -> dg.SkipReason:
        file, said = self._settled_models_file(), []
        for name, entry in file.entries.items() if file else ():
            if entry.discover:
                try:
                    found = discover(Home(self.home.location), name, entry)
                    said.append(f"{name} found {', '.join(found) or 'nothing new'}.")
                except BBQError as error:
                    context.log.warning(f"{name}: {error}")
                    said.append(f"{name}: {error}")
        return dg.SkipReason(" ".join(said) or "No entry has `discover: true`.")

    def _refresh(self, context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        home, tick = Home(self.home.location), context.scheduled_execution_time.astimezone(UTC)
        file = self.home.models_file()
        configured = entries.configured(home, file)
        update_partitions(context.instance, home, configured, self.prefix)
        due = {
            name: entry
            for name, entry in configured.items()
            if entry.auto
            and _is_due(home, name, entry, tick)
            and not is_running(context.instance, key_for(name), self.prefix)
        }
        for name, entry in due.items():
            yield self._request(home, f"{name}:{tick:%F}", Named(name=name, entry=entry), tick)
        if not due:
            yield dg.SkipReason(" ".join(["No entry is due.", *file.problems]))

    def _request(
        self, home: Home, run_key: str, named: Named, scheduled: datetime | None = None
    ) -> dg.RunRequest:
        config = settings_config(named, self.prefix, scheduled=scheduled)
        return dg.RunRequest(run_key, config, self._requester(home), partition_key=key_for(named.name))

    def _requester(self, home: Home) -> dict[str, str]:
        """A tag for our runs. Another code location can have sensors with the same names, and other entries."""
        return {REQUESTER_TAG: digest(str(home.root), str(models_path(self.home.models)), list(self.prefix))}

    def _withdraw_queued(
        self, instance: dg.DagsterInstance, home: Home, configured: dict[str, Entry]
    ) -> None:
        """Cancel the queued runs of edited and removed entries, since that is how users undo a costly mistake."""
        queued = dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED], tags=self._requester(home))
        for run in runs_where(instance, queued):
            if not is_from_automation(run) or not (named := configured_in(run, self.prefix)):
                continue
            current = configured.get(named.name)
            if current is None or named.entry.differences(current, ~Role(0)):
                change = "edited" if current else "removed"
                cancel_queued_run(
                    instance, run, f"The entry of {named.name} was {change} before this run began."
                )

    def _settled_models_file(self) -> ModelsFile | None:
        """The file, or None while it is being written. Half a file can be valid, and may have lost its `limit`."""

        def modified() -> float:
            try:
                return models_path(self.home.models).stat().st_mtime
            except OSError:
                return 0.0

        before = modified()
        if abs(time() - before) < _SETTLE_SECONDS:
            sleep(_SETTLE_SECONDS)
        file = self.home.models_file()
        return file if modified() == before else None


def update_partitions(
    instance: dg.DagsterInstance, home: Home, configured: dict[str, Entry], prefix: Prefix = ()
) -> None:
    register(instance, CATEGORY, categories.known_keys(home))
    defined = {*map(key_for, configured)}
    # A result that was made on another instance is added once. One whose partition was deleted here stays out.
    settings = asset_key(prefix, "model_settings")
    present = {*instance.get_dynamic_partitions(str(MODEL.name))}
    absent = {*home.keys_in("entries")} - present
    new = (key for key in absent if entries.is_saved(home, key) and not is_recorded(instance, settings, key))
    register(instance, MODEL, [*defined, *new])
    removed = present.intersection(entries.removed(home)) - defined
    if removed and is_homes_own(instance, home):
        # A run that is under way needs its partition until it has stopped.
        remove_partitions(instance, (key for key in removed if not is_running(instance, key, prefix)))


def has_current_result(home: Home, name: str, entry: Entry) -> bool:
    result = catalog.current(home, name)
    return result is not None and result.version == entry_version(entry)


def _awaits_baseline(home: Home, entry: Entry, configured: dict[str, Entry]) -> bool:
    """True if it asks in waves against an entry that has no result yet. Started now, it would fail for good."""
    is_judged_by_waves = entry.auto and entry.decide and entry.against in configured
    return is_judged_by_waves and catalog.current(home, str(entry.against)) is None


def _would_respend_budget(home: Home, name: str, entry: Entry) -> bool:
    """True if a budget stopped its last run, and only its labels, schedule or rules have been edited since."""
    result = catalog.current(home, name)
    if result is None or not result.stopped_by_budget:
        return False
    return not result.entry.differences(
        entry, ~(Role.BOOKKEEPING | Role.GATE)
    ) and result.style == prompt_style(entry)


def _is_due(home: Home, name: str, entry: Entry, tick: datetime) -> bool:
    if entry.refresh is None:
        return False
    result, period = catalog.current(home, name), generations.period(tick, entry.refresh)
    if result is None or generations.period(result.generation.started, entry.refresh) != period:
        return True
    # A run that an outage cut short is resumed. One that its budget stopped waits for a person.
    return result.generation.id == period and not result.complete and not result.stopped_by_budget
