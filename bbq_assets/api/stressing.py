"""Running a stress test: the same sample as released and then under each variant, each as an ordinary run."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bbq_assets.errors import BudgetReached, RunStopped, UsageError, did_you_mean
from bbq_assets.names import valid_name
from bbq_assets.prompts.variants import PLAIN, tested, variant_named
from bbq_assets.report.shortfalls import shortfalls
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.settings.stress import name_under, variants_wanted
from bbq_assets.store import catalog, categories, variants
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


def plan(home: Home, named: Named, wanted: Sequence[str] = (), limit: int | None = None) -> Planned:
    entry = named.entry
    if entry.variant or not entry.backend.asked:
        what = "a variant's result" if entry.variant else "made from predictions, and has no model to ask"
        raise UsageError(f"{named.name} is {what}. Stress the model itself.")
    data = variants.data_of(categories.for_entry(home, entry))
    wanted = [*dict.fromkeys(wanted)] or variants_wanted(entry.stress)
    if unknown := [name for name in wanted if name not in tested()]:
        raise UsageError(f"There is no variant {unknown[0]!r}.{did_you_mean(unknown[0], tested())}")
    entries, left_out = variants.runs_for(home, entry, data, wanted, limit)
    for name in (one for one in wanted if one in entries and "data" in variant_named(one).settings):
        try:
            categories.for_entry(home, entries[name])
        except UsageError as error:
            left_out[name] = f"its data could not be fetched. {error}".removesuffix(".")
    asked = [name for name in wanted if name not in left_out]
    if not asked:
        reasons = " ".join(f"For {name}, {reason}." for name, reason in left_out.items())
        raise UsageError(f"No variant can be asked of {named.name}. {reasons}")
    needed = {PLAIN.name, *asked, *(variant_named(name).original for name in asked)}
    runs = {
        variant: Named(name=_free_name(home, named.name, variant), entry=one, listed=named.listed)
        for variant, one in entries.items()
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


def lacks_own_result(home: Home, name: str) -> bool:
    """Whether the name has no whole result of the model that was just stressed, for its variants to stand under."""
    plain, own = (catalog.current(home, one) for one in (name_under(name, PLAIN.name), name))
    if plain is None or not plain.complete:
        return False
    return own is None or not is_of(plain, own) or (not own.complete and own.questions <= plain.questions)


def _free_name(home: Home, name: str, variant: str) -> str:
    own = valid_name(name_under(name, variant))
    held = catalog.current(home, own)
    if read_models_file().owns(own) or (held and held.entry.variant != variant):
        raise UsageError(
            f"{own} is the name of another result, and the stress test needs it. Choose another --name."
        )
    return own


def _with_budget_left(entry: Entry, made: list[Result]) -> Entry:
    changes: dict[str, object] = {**sum((one.spent for one in made), Usage()).leaves(entry)}
    if made and (reader := made[0].reader):
        spent = sum((one.reading.spent for one in made if one.reading), Usage())
        changes["reader_settings"] = entry.reader_settings | spent.leaves(reader)
    return entry.model_copy(update=changes)
