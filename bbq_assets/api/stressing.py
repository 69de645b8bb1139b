"""Running a stress test: the same sample as released and then under each variant, each as an ordinary run."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from bbq_assets.api.naming import free_name_under
from bbq_assets.errors import BudgetReached, RunStopped, UsageError, did_you_mean
from bbq_assets.prompts.variants import PLAIN, tested, variant_named
from bbq_assets.report.shortfalls import shortfalls
from bbq_assets.settings.entry import Entry, settings_in
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.settings.roles import Role
from bbq_assets.settings.stress import variants_wanted
from bbq_assets.store import catalog, categories, entries, variants
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result, Usage
from bbq_assets.store.stored import Stored
from bbq_assets.store.stress import Stress, is_of, stress_of

# Runs one entry, afresh or not.
Evaluate = Callable[[Named, bool], Stored]
_SPENT = "Its budget, which covers all the variants together, is spent."


class Planned(NamedTuple):
    name: str
    runs: dict[str, Named]  # by variant, the originals first
    left_out: dict[str, str]  # each variant that cannot be asked, and why not


class Stressed(NamedTuple):
    stress: Stress
    left_out: dict[str, str]
    errors: list[str]  # what kept it from finishing
    spent: Usage

    def require_finished(self) -> None:
        if self.errors:
            raise RunStopped(
                f"The stress test is not finished. {' '.join(self.errors)} Call it again to resume."
            )


def plan(home: Home, named: Named, wanted: Sequence[str] = (), limit: int | None = None) -> Planned:
    entry = named.entry
    if entry.variant or not entry.backend.asked:
        what = "a variant's result" if entry.variant else "made from predictions, and has no model to ask"
        raise UsageError(f"{named.name} is {what}. Stress the model itself.")
    data = variants.data_of(categories.for_entry(home, entry))
    wanted = [*dict.fromkeys(wanted)] or variants_wanted(entry.stress)
    if unknown := [name for name in wanted if name not in tested()]:
        raise UsageError(f"There is no variant {unknown[0]!r}.{did_you_mean(unknown[0], tested())}")
    by_variant, left_out = variants.runs_for(home, entry, data, wanted, limit)
    for name in (one for one in wanted if one in by_variant and "data" in variant_named(one).settings):
        try:
            categories.for_entry(home, by_variant[name])
        except UsageError as error:
            left_out[name] = f"its data could not be fetched. {error}".removesuffix(".")
    asked = [name for name in wanted if name not in left_out]
    if not asked:
        reasons = " ".join(f"For {name}, {reason}." for name, reason in left_out.items())
        raise UsageError(f"No variant can be asked of {named.name}. {reasons}")
    needed = {PLAIN.name, *asked, *(variant_named(name).original for name in asked)}
    runs = {
        variant: Named(name=free_name_under(home, named.name, variant), entry=one, listed=named.listed)
        for variant, one in by_variant.items()
        if variant in needed
    }
    return Planned(named.name, runs, left_out)


def run(
    home: Home, planned: Planned, evaluate: Evaluate, *, fresh: bool = False, before: Result | None = None
) -> Stressed:
    """`before` is the model's own result, if the same command has just paid for it out of the same budget."""
    made, errors = [before] if before else [], []
    finished = []
    for variant, named in planned.runs.items():
        # The variants follow the original to its fresh replies, and the original follows the model.
        afresh = fresh and variant == PLAIN.name and before is None
        try:
            result = evaluate(
                named.model_copy(update={"entry": _with_budget_left(named.entry, made)}), afresh
            ).result
        except (RunStopped, UsageError) as error:
            if variant == PLAIN.name and not isinstance(error, BudgetReached):
                raise
            errors.append(f"{variant}: {_SPENT if isinstance(error, BudgetReached) else error}")
            if isinstance(error, RunStopped):
                break
            continue
        made.append(result)
        finished.append(variant)
        if result.recheck and result.recheck.changed:
            raise RunStopped(
                f"{planned.name} no longer answers as its stored replies do, so the variants would be compared with "
                "another model. Run it with --fresh, or with a new --revision."
            )
        if not result.complete:
            errors.append(
                f"{variant}: {_SPENT if result.stopped_by_budget else ' '.join(shortfalls(home, result))}"
            )
        if result.stopped:
            break
    stress = stress_of(home, planned.name, None)
    judged = [variant for variant in finished if variant_named(variant).judged_on]
    if strays := [variant for variant in judged if variant not in stress.results]:
        errors.append(
            f"{', '.join(strays)}: the replies came from another model than the original's did. Run it with --fresh."
        )
    return Stressed(stress.only(judged), planned.left_out, errors, sum((one.spent for one in made), Usage()))


def is_ready(result: Result) -> bool:
    """Whether a model's own run went well enough for its variants to be worth paying for."""
    return result.complete and not (result.recheck and result.recheck.changed)


def own_run(home: Home, named: Named, planned: Planned, given: Container[str]) -> Named | None:
    """The run that gives the model a result for its variants to stand under, at no further cost.

    None for an entry of the models file that asks more than the stress test does. `given` are the caller's settings.
    """
    plain = planned.runs[PLAIN.name].entry
    if written := entries.configured(home, read_models_file()).get(named.name):
        is_within = (
            written.limit and written.limit <= (plain.limit or 0) and written.categories == plain.categories
        )
        entry = named.entry.model_copy(
            update=written.model_dump(include={"limit", *settings_in(Role.READING)})
        )
        return Named(name=named.name, entry=entry) if is_within else None
    if "decide" in given or "precision" in given:
        return named
    entry = named.entry.model_copy(update={"limit": plain.limit, "decide": False, "precision": None})
    return named.model_copy(update={"entry": entry})


def run_with_own(
    home: Home, planned: Planned, own: Named | None, evaluate: Evaluate, *, fresh: bool, first: bool = False
) -> tuple[Stressed, Stored | None]:
    """The stress test, and the model's own result if that was made. One that the name has already is left alone.

    With `first` or `fresh` it is made in any case.
    """
    stored = evaluate(own, fresh) if own and (first or fresh) else None
    stressed = run(home, planned, evaluate, fresh=fresh, before=stored.result if stored else None)
    plain, held = stressed.stress.results.get(PLAIN.name), catalog.current(home, planned.name)
    if own and not stored and plain and plain.complete:
        is_unfinished = held and not held.complete and held.questions <= plain.questions
        if held is None or not is_of(plain, held) or is_unfinished:
            stored = evaluate(own, False)
    return stressed, stored


def _with_budget_left(entry: Entry, made: list[Result]) -> Entry:
    changes: dict[str, object] = {**sum((one.spent for one in made), Usage()).leaves(entry)}
    if made and (reader := made[0].reader):
        spent = sum((one.reading.spent for one in made if one.reading), Usage())
        changes["reader_settings"] = entry.reader_settings | spent.leaves(reader)
    return entry.model_copy(update=changes)
