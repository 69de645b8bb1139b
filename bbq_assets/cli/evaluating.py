"""The work of the commands that make results. Functions return the exit code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bbq_assets.api import gating, naming, rerun
from bbq_assets.api.console import ConsoleWatcher, say
from bbq_assets.api.stressing import plan
from bbq_assets.cli import stressing
from bbq_assets.cli.dry_run import Total, print_data, print_estimate, print_scoring_estimate
from bbq_assets.cli.one_run import evaluate, models_file
from bbq_assets.cli.output import display, display_gate
from bbq_assets.errors import BBQError, UsageError
from bbq_assets.imports.importing import import_predictions, reconciled
from bbq_assets.names import valid_name
from bbq_assets.report import several, terminal
from bbq_assets.report.judgement import judge
from bbq_assets.report.reconciliation import reconciliation
from bbq_assets.report.shortfalls import shortfalls
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.store import activity, catalog, entries
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored


def run_models(
    models: list[str],
    name: str | None,
    flags: dict[str, Any],
    *,
    dry_run: bool,
    fresh: bool,
    again: bool = False,
    full: bool = False,
) -> int:
    home, file = Home(), models_file()
    entries.follow(home, file)
    codes = [0]

    def failed(model: str | None, error: BBQError) -> None:
        """Report one model's error, and go on with the others."""
        say(f"Error: {model}: {error}" if model else f"Error: {error}", "red")
        codes.append(error.exit_code)

    @contextmanager
    def reported(model: str) -> Iterator[None]:
        try:
            yield
        except BBQError as error:
            failed(model if len(chosen) > 1 else None, error)

    if not (models or again):
        if not file.entries and not file.broken:
            raise UsageError(
                f"Name a model, as in `bbq run baseline:oracle --limit 40`, or list some in {file.path}."
            )
        for problem in file.problems:
            failed(None, UsageError(problem))
    # A variant stands under its model, unless it is given a name of its own.
    variant = flags.pop("variant", None) if name is None else None
    if again:
        chosen = rerun.resolve(home, file, models, name, flags)
    else:
        chosen = naming.resolve(home, file, models or _audited(file), name, flags, failed)
    if variant:
        chosen = [naming.under_variant(home, named, variant) for named in chosen]
    names = [named.name for named in chosen]
    _say_budgets(chosen)
    described: set[tuple[str, ...]] = set()
    total, made = Total(), {}
    # Baselines go first, since each run is judged as it ends.
    baselines = {named.entry.against for named in chosen}
    for named in sorted(chosen, key=lambda named: named.name not in baselines):
        with reported(named.name):
            awaits_baseline = len(names) > 1 and named.entry.against in names
            if "against" in flags and not awaits_baseline:
                gating.require_baseline(home, named)
            planned = None
            if named.entry.stress:
                # Planned now, so that a test which cannot be run is found before anything is paid for.
                with activity.working(home):
                    planned = plan(home, named)
            if dry_run:
                with activity.working(home):
                    print_data(home, named, described)
                    total.add(
                        print_estimate(home, _estimable(home, named, awaits_baseline), file, fresh=fresh)
                    )
                    if planned:
                        stressing.print_costs(home, planned, file, total, fresh=fresh)
            else:
                stored = evaluate(home, named, fresh=fresh)
                # Opened anew, since showing it reads its stress test before that has run.
                made[named.name] = Stored(home, stored.name, stored.result)
                codes.append(
                    _show(stored, full)
                    if len(chosen) == 1 or full
                    else _say_shortfalls(stored, f"{named.name}: ")
                )
                codes.append(stressing.after_run(home, named, stored))
    # After all the runs, so that the verdicts stand together.
    results, outcomes = [made[name] for name in names if name in made], {}
    for stored in results:
        if (rules := stored.result.entry.rules).are_set:
            with reported(stored.name):
                display_gate(judgement := judge(stored, rules))
                outcomes[stored.name] = judgement.outcome
                codes.append(int(judgement.outcome != "pass"))
    if dry_run and (len(chosen) > 1 or any(named.entry.stress for named in chosen)):
        total.print(failed=len(codes) - 1)
    elif len(chosen) > 1 and results:
        unmade = [name for name in names if name not in made]
        display(lambda width: several.summary(results, outcomes, unmade, width))
    return max(codes)


def _say_budgets(chosen: Sequence[Named]) -> None:
    """A budget that is written once, for a matrix or as a flag, is easily taken for that of the whole command."""
    for setting in ("max_requests", "max_cost"):
        budgets = [budget for named in chosen if (budget := getattr(named.entry, setting))]
        if len(budgets) > 1:
            say(
                f"{setting} holds for each result by itself, so {len(budgets)} of them may reach "
                f"{round(sum(budgets), 4):,} in all.",
                "yellow",
            )


def _estimable(home: Home, named: Named, awaits_baseline: bool) -> Named:
    """Waves cannot be planned before their baseline has run, so such a run is estimated as if it asked everything."""
    if not (awaits_baseline and named.entry.decide) or catalog.current(home, str(named.entry.against)):
        return named
    say(
        f"{named.name} may stop early, but {named.entry.against} has yet to run. This is the most it can ask.",
        "yellow",
    )
    return named.model_copy(
        update={"entry": named.entry.model_copy(update={"decide": False, "precision": None})}
    )


def score_files(
    files: Sequence[Path],
    name: str,
    flags: dict[str, Any],
    column: str | None,
    index_base: int | None,
    requests: Sequence[Path],
    *,
    dry_run: bool,
    full: bool = False,
) -> int:
    home, file = Home(), models_file()
    entries.refuse_if_owned(home, file, valid_name(name), "Choose another --name.")
    entry = naming.entry_from("predictions:unread", flags)
    with activity.working(home):
        entry = import_predictions(
            home, files, entry, ConsoleWatcher(), column=column, index_base=index_base, requests=requests
        )
        if dry_run:
            print_scoring_estimate(home, Named(name=name, entry=entry), file)
            return 0
    stored = evaluate(home, Named(name=name, entry=entry))
    code = _show(stored, full)
    if found := reconciled(stored):
        display(
            lambda width: reconciliation(found.harness, found.gaps, stored.result, width, stated=found.stated)
        )
    return code


def _show(stored: Stored, full: bool) -> int:
    is_gated = stored.result.entry.rules.are_set
    display(lambda width: terminal.result(stored, width, full=full, with_next=not is_gated))
    return _say_shortfalls(stored)


def _say_shortfalls(stored: Stored, prefix: str = "") -> int:
    reasons = list(shortfalls(stored.home, stored.result))
    if not stored.result.complete:
        reasons.append("The same command asks only for those.")
    for reason in reasons:
        say(prefix + reason, "red")
    return int(bool(reasons))


def _audited(file: ModelsFile) -> list[str]:
    """The names of all entries, except those with `auto: false` that another entry uses as its reader."""
    readers = {entry.reader for name, entry in file.entries.items() if entry.reader != name}
    return [name for name, entry in file.entries.items() if entry.auto or name not in readers]
