"""What an operator sees of the models file: whether it can be read, and whether a result is that of its entry."""

from collections.abc import Iterator

import dagster as dg

from bbq_assets.defs.internals import of_latest_materialization, shown_evaluation
from bbq_assets.defs.resources import HomeResource
from bbq_assets.defs.wiring import Prefix, evaluation, key_of, reported_checks
from bbq_assets.pipeline import model_settings, scores
from bbq_assets.pipeline.stage import Verdict
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.store import catalog
from bbq_assets.store.home import Home

MODELS_FILE = "models_file"


def models_file_check(prefix: Prefix) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=key_of(prefix, model_settings.STAGE),
        name=MODELS_FILE,
        description="Every entry of the models file can be read. The sensor keeps this up to date.",
    )
    def models_file(home: HomeResource) -> dg.AssetCheckResult:
        with home.opened() as store:
            verdict = _readable(home.models_file(store))
        return dg.AssetCheckResult(passed=verdict.passed, description=verdict.remark)

    return models_file


def on_reading(
    instance: dg.DagsterInstance, prefix: Prefix, file: ModelsFile
) -> Iterator[dg.AssetCheckEvaluation]:
    """The check's evaluation, if it has anything new to say."""
    new = evaluation(key_of(prefix, model_settings.STAGE), MODELS_FILE, _readable(file))
    last = shown_evaluation(instance, new.asset_check_key)
    if last is None or last.description != new.description:
        yield new


def on_edit(
    instance: dg.DagsterInstance, home: Home, prefix: Prefix, name: str, entry: Entry
) -> Iterator[dg.AssetCheckEvaluation]:
    """Dagster's graph marks no partition as stale, so the checks of `scores` are judged again by the new entry."""
    if result := catalog.current(home, name):
        for found in reported_checks(home, key_of(prefix, scores.STAGE), scores.checks_by(entry), result):
            yield of_latest_materialization(instance, found)


def _readable(file: ModelsFile) -> Verdict:
    return Verdict(not file.problems, "\n\n".join(file.problems) or f"{file.path} has no problem.")
