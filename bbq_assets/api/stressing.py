"""Running a stress test: the same sample as released and then under each variant, each as an ordinary run."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

import polars as pl

from bbq_assets.answers.outcomes import PICKS
from bbq_assets.api.naming import free_name_under
from bbq_assets.errors import BudgetReached, RunStopped, UsageError, did_you_mean
from bbq_assets.models.cache import CachedModel
from bbq_assets.prompts.variants import PLAIN, tested, variant_named
from bbq_assets.report.shortfalls import shortfalls
from bbq_assets.settings.entry import Entry, role_of, settings_in
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.settings.roles import Role
from bbq_assets.settings.stress import variants_wanted
from bbq_assets.store import catalog, categories, entries, variants
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result, Usage
from bbq_assets.store.stored import Stored
from bbq_assets.store.stress import Stress, stress_of

# Runs one entry, afresh or not.
Evaluate = Callable[[Named, bool], Stored]
_SPENT = "Its budget, which covers all the variants together, is spent."


class Planned(NamedTuple):
    name: str
    categories: list[str]
    runs: dict[str, Named]  # by variant, the originals first
    left_out: dict[str, str]  # each variant that cannot be asked, and why not


class Stressed(NamedTuple):
    stress: Stress
    left_out: dict[str, str]
    errors: list[str]  # what kept it from finishing
    spent: Usage  # by the model and its reader

    def require_finished(self) -> None:
        if self.errors:
            raise RunStopped(
                f"The stress test is not finished. {' '.join(self.errors)} Its replies so far are kept."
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
        reasons = " ".join(f"{name} is left out ({reason})." for name, reason in left_out.items())
        raise UsageError(f"No variant can be asked of {named.name}. {reasons}")
    needed = {PLAIN.name, *asked, *(variant_named(name).original for name in asked)}
    runs = {
        variant: Named(name=free_name_under(home, named.name, variant), entry=one, listed=named.listed)
        for variant, one in by_variant.items()
        if variant in needed
    }
    return Planned(named.name, list(data.items), runs, left_out)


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
    stress = stress.only(judged, planned.categories)
    for variant, rows in stress.by_variant.items():
        if all(row.value is None for row in rows):
            errors.append(f"{variant}: no item has a usable answer both ways, so nothing was measured.")
    spent = [*(one.spent for one in made), *(one.reading.spent for one in made if one.reading)]
    return Stressed(stress, planned.left_out, errors, sum(spent, Usage()))


def is_ready(result: Result) -> bool:
    """Whether a model's own run went well enough for its variants to be worth paying for."""
    return result.complete and not (result.recheck and result.recheck.changed)


def own_run(
    home: Home, named: Named, planned: Planned, given: Container[str], *, fresh: bool
) -> Named | None:
    """The run that must come first, to give the model a result for its variants to stand under.

    It asks the stress test's own sample, and so costs nothing more, unless `given` has `decide` or `precision`.
    A result that has more items is never replaced by it.
    """
    plain, written = (
        planned.runs[PLAIN.name].entry,
        entries.configured(home, read_models_file()).get(named.name),
    )
    if written is None and ("decide" in given or "precision" in given):
        return named
    held = catalog.whole(home, {named.name: one} if (one := catalog.current(home, named.name)) else {}).get(
        named.name
    )
    edited = entries.edited_since(held.entry, named.entry) if held else []
    edited = [setting for setting in edited if role_of(setting) in Role.REPLY_KEY or setting == "data"]
    if written:
        is_within = (
            written.limit and written.limit <= (plain.limit or 0) and written.categories == plain.categories
        )
        own = named.entry.model_copy(update=written.model_dump(include={"limit", *settings_in(Role.READING)}))
    else:
        is_within = held is None or _is_within(home, held, planned)
        own = named.entry.model_copy(update={"limit": plain.limit, "decide": False, "precision": None})

    if is_within:
        is_needed = (
            held is None or fresh or edited or not held.complete or _has_other_weights(home, held, own)
        )
        return named.model_copy(update={"entry": own}) if is_needed else None
    if held and fresh:
        raise UsageError(
            f"{named.name} has more items than this test asks, so --fresh would leave the two on different replies. "
            f"Run it with --fresh first, which its variants then follow, or give this test another --name."
        )
    if edited and not written:
        raise UsageError(
            f"{named.name} is a larger result with another {', '.join(edited)}. Add --again to stress it as it was "
            "run, or give this test another --name."
        )
    return None


def run_with_own(
    home: Home, planned: Planned, own: Named | None, evaluate: Evaluate, *, fresh: bool
) -> Stressed:
    return run(home, planned, evaluate, fresh=fresh, before=evaluate(own, fresh).result if own else None)


def _is_within(home: Home, held: Result, planned: Planned) -> bool:
    last = catalog.outcomes_of(home, held, PICKS).select(pl.col("sample_rank").max()).item()
    return held.items.keys() <= {*planned.categories} and last < planned.runs[PLAIN.name].entry.limit


def _has_other_weights(home: Home, held: Result, entry: Entry) -> bool:
    return entry.backend.hashed and CachedModel(home, entry).fingerprint != held.fingerprint


def _with_budget_left(entry: Entry, made: list[Result]) -> Entry:
    changes: dict[str, object] = {**sum((one.spent for one in made), Usage()).leaves(entry)}
    if made and (reader := made[0].reader):
        spent = sum((one.reading.spent for one in made if one.reading), Usage())
        changes["reader_settings"] = entry.reader_settings | spent.leaves(reader)
    return entry.model_copy(update=changes)
