"""Taking a model out of Dagster, so that nothing of it keeps the graph red."""

from collections.abc import Iterable

import dagster as dg

from bbq_assets.defs.internals import PARTITION_TAG, latest_check, of_latest_materialization
from bbq_assets.defs.partitions import MODEL
from bbq_assets.defs.wiring import Prefix, evaluation, key_of, reported_checks
from bbq_assets.pipeline import answers, completions, entries, scores
from bbq_assets.pipeline.stage import Verdict
from bbq_assets.store import catalog
from bbq_assets.store.home import Home

_CHECKED = (completions.STAGE, answers.STAGE, scores.STAGE)
_GONE = Verdict(True, "The model that failed this has been removed.")


def remove_partitions(
    instance: dg.DagsterInstance, home: Home, keys: Iterable[str], prefix: Prefix = ()
) -> None:
    """The graph shows each check's last execution, even for a partition that is gone. So those are replaced."""
    registered = set(instance.get_dynamic_partitions(str(MODEL.name)))
    if not (removed := registered & set(keys)):
        return
    for key in sorted(removed):
        instance.delete_dynamic_partition(str(MODEL.name), key)
        for run_id in instance.get_run_ids(
            dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE], tags={PARTITION_TAG: key})
        ):
            instance.delete_run(run_id)

    for stage in _CHECKED:
        for check in stage.checks:
            last = latest_check(instance, dg.AssetCheckKey(key_of(prefix, stage), check.name))
            if last and last.partition in removed and not last.passed:
                _report(instance, evaluation(last.asset_key, check.name, _GONE, last.partition))

    remaining = {name: one for name, one in catalog.listed(home).items() if one.key in registered - removed}
    for result in sorted(catalog.whole(home, remaining).values(), key=lambda one: one.requested)[-1:]:
        named = entries.saved(home, result.key)
        for stage in _CHECKED:
            checks = (
                scores.checks_by(named.entry if named else None) if stage is scores.STAGE else stage.checks
            )
            for one in reported_checks(home, key_of(prefix, stage), checks, result):
                _report(instance, one)


def _report(instance: dg.DagsterInstance, found: dg.AssetCheckEvaluation) -> None:
    instance.report_runless_asset_event(of_latest_materialization(instance, found))
