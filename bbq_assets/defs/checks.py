"""The step that ends a model's run. It evaluates the checks, and fails the run if its result falls short.

One step does them all, since each further step would slow every run. It comes after the publishing steps, so
what was paid for is always stored and published first.
"""

from collections.abc import Callable, Iterator
from functools import partial

import dagster as dg

from bbq_assets.defs.assets import answers, completions, scores
from bbq_assets.defs.declaring import Prefix, asset_key
from bbq_assets.defs.internals import run_of
from bbq_assets.defs.jobs import CHECK_MODEL, CHECKS_PRIORITY, CHECKS_STEP
from bbq_assets.defs.partitions import MODEL, check_spec
from bbq_assets.defs.resources import Caller, HomeResource
from bbq_assets.errors import UsageError
from bbq_assets.report.shortfalls import shortfalls
from bbq_assets.settings.entry import Entry
from bbq_assets.store import entries, stages
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result

Check = Callable[[Home, Result, Entry], dg.AssetCheckResult | None]
_CHECKS = {"completions": completions.CHECKS, "answers": answers.CHECKS, "scores": scores.CHECKS}


class FellShort(dg.Failure):
    """The run's result is incomplete or has not passed its gate. It is stored and published all the same."""


def definition(prefix: Prefix) -> dg.AssetChecksDefinition:
    published = [asset_key(prefix, name) for name in ("metric_tables", "report")]
    checks: dict[dg.AssetCheckKey, Check] = {}
    specs = []
    for stage, name, description, check in _declared():
        specs.append(check_spec(asset_key(prefix, stage), name, description, MODEL, after=published))
        checks[specs[-1].key] = check

    @dg.multi_asset_check(
        name="__".join([*prefix, CHECKS_STEP]), specs=specs, can_subset=True, op_tags=CHECKS_PRIORITY
    )
    def model_checks(
        context: dg.AssetCheckExecutionContext, home: HomeResource, bbq_caller: dg.ResourceParam[Caller]
    ) -> Iterator[dg.AssetCheckResult]:
        if not context.has_partition_key:
            raise dg.Failure(
                "This run names no model. Materialize rescore_model for one, which checks it too."
            )
        run, key = run_of(context), context.partition_key
        selected = [one for one in checks if one in context.selected_asset_check_keys]
        broken_rules = []
        with home.opened() as store:
            for check in selected:
                result = _result_at(store, check.asset_key.path[-1], key, run.run_id)
                # A caller's flags are its rules. Otherwise they are the entry's as it now stands.
                entry = _current_entry(home, store, result) if bbq_caller.is_blank else result.entry
                if found := checks[check](store, result, entry):
                    yield found._replace(asset_key=check.asset_key, check_name=check.name)
                    if (
                        check.name in scores.RULES
                        and not found.passed
                        and found.severity is dg.AssetCheckSeverity.ERROR
                    ):
                        broken_rules.append(str(found.description))
            reasons = _reasons_to_fail(store, result, broken_rules)
        if reasons and run.job_name != CHECK_MODEL:
            raise FellShort(" ".join([f"{result.name}:", *reasons]), allow_retries=False)

    return model_checks


def _declared() -> Iterator[tuple[str, str, str | None, Check]]:
    """Each check's stage, name, description and function, in the order of the stages."""
    for stage, checks in _CHECKS.items():
        yield from ((stage, check.__name__, check.__doc__, check) for check in checks)
    for rule in scores.RULES:
        description = f"`bbq check` passes with the entry's `{rule}`. It is skipped if the entry sets none."
        yield "scores", rule, description, partial(scores.keeps_rule, rule=rule)


def _result_at(home: Home, stage: str, key: str, run_id: str) -> Result:
    """This run's own, or else the name's current result."""
    value = stages.of_run(home, stage, key, run_id) or stages.latest(home, "scores", key)
    if not isinstance(value, Result):
        raise UsageError(f"{key} has no result to check yet. Materialize the evaluate_model job for it.")
    return value


def _current_entry(resource: HomeResource, home: Home, result: Result) -> Entry:
    try:
        return resource.look_up(home, result.key).entry
    except UsageError:  # it is broken or gone, which is for the check `models_file` to report
        named = entries.saved(home, result.key)
        return named.entry if named else result.entry


def _reasons_to_fail(home: Home, result: Result, broken_rules: list[str]) -> list[str]:
    reasons = list(shortfalls(home, result))
    if not result.complete:
        reasons.append("To ask only for those, materialize it again or re-execute all steps.")
    if broken_rules:
        reasons.append(f"It has not passed its gate ({'; '.join(broken_rules)}).")
    return reasons
