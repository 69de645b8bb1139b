"""The work of `bbq stress`, and of the stress test that follows a run whose entry asks for one."""

from collections.abc import Sequence
from typing import Any

from rich.table import Table

from bbq_assets.api import gating, naming, rerun, stressing
from bbq_assets.api.console import say
from bbq_assets.api.estimate import estimate_run
from bbq_assets.api.stressing import Planned, Stressed
from bbq_assets.cli.dry_run import Total, print_data
from bbq_assets.cli.one_run import evaluate, models_file
from bbq_assets.cli.output import display, display_gate
from bbq_assets.errors import BBQError
from bbq_assets.report import query_output, terminal, verdict
from bbq_assets.report import stress as words
from bbq_assets.report.mlflow.attempts import logging_problem
from bbq_assets.report.plain_text import counted, visible
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.settings.resolve import as_flag
from bbq_assets.settings.roles import Role
from bbq_assets.store import activity, catalog, entries
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.planning import plan_for, with_reader
from bbq_assets.store.stored import Stored
from bbq_assets.store.stress import stress_of

# With an entry of the models file, these flags are for its stress test alone, and so do not redefine it.
_OF_THE_TEST = ("limit", "categories", "reader", "reader_settings", "reader_exam")


def stress_models(
    models: list[str],
    name: str | None,
    flags: dict[str, Any],
    variants: Sequence[str],
    *,
    as_json: bool,
    dry_run: bool,
    fresh: bool,
    again: bool,
) -> int:
    home, file = Home(), models_file()
    entries.follow(home, file)
    again = again or rerun.are_results(models)
    chosen = (
        rerun.resolve(home, file, models, name, flags) if again else _resolve(home, file, models, name, flags)
    )
    with activity.working(home):
        plans = [stressing.plan(home, named, variants, flags.get("limit")) for named in chosen]
        owns = [
            stressing.own_run(home, *both, flags, fresh=fresh) for both in zip(chosen, plans, strict=True)
        ]
        if dry_run:
            total = Total()
            for named, planned, own in zip(chosen, plans, owns, strict=True):
                print_data(home, named, set())
                if own:
                    total.add(estimate_run(home, with_reader(home, plan_for(own, fresh=fresh), file)))
                print_costs(home, planned, file, total, fresh=fresh)
            total.print()
            return 0

    rows, codes = [], [0]
    rules = {setting: flags[setting] for setting in settings_in(Role.GATE) if setting in flags}
    for planned, own in zip(plans, owns, strict=True):
        stressed = stressing.run_with_own(home, planned, own, _evaluate(home), fresh=fresh)
        codes.append(show(stressed, fresh=fresh, as_text=not as_json))
        # One model's rows are as documented. Those of several must say whose they are.
        whose = {"model": planned.name} if plans[1:] else {}
        rows += [whose | row.published for row in stressed.stress.rows]
        _say_where_it_stands(home, planned.name, flags, is_own_run=own is not None)
        if rules:
            judgement = gating.check(Stored.open(home, planned.name), rules)
            if as_json:
                say(verdict.as_markdown(judgement))
            else:
                display_gate(judgement)
            codes.append(int(judgement.outcome != "pass"))
    if as_json:
        print(query_output.to_json(rows))
    return max(codes)


def _say_where_it_stands(home: Home, name: str, flags: dict[str, Any], *, is_own_run: bool) -> None:
    held = catalog.current(home, name)
    if held is None or (stress_of(home, name, None).samples and not stress_of(home, name, held).samples):
        say(
            f"The report and the gate will show this test once `bbq run {name}` has made this model's own result.",
            "yellow",
        )
    elif not is_own_run and (
        unused := [as_flag(setting) for setting in ("tags", "mlflow") if setting in flags]
    ):
        say(
            f"{name} keeps its own result, so give {' and '.join(unused)} to `bbq run {name} --again`.",
            "yellow",
        )


def after_run(home: Home, named: Named, stored: Stored) -> int:
    """The stress test of an entry with `stress`, once its own result is whole."""
    result = stored.result
    if not (named.entry.stress and stressing.is_ready(result)):
        return 0
    with activity.working(home):
        planned = stressing.plan(home, named)
    from bbq_assets.api import launch

    code = show(stressing.run(home, planned, _evaluate(home), before=result), fresh=result.fresh)
    launch.log_again(home, stored)
    if problem := logging_problem(home, result):
        say(problem, "red")
    return max(code, bool(problem))


def show(stressed: Stressed, *, fresh: bool, as_text: bool = True) -> int:
    stress = stressed.stress
    if spent := terminal.usage(stressed.spent):
        say(f"In all: {counted(stressed.spent.requests, 'prompt')} sent; {spent}.", "dim")
    if as_text and stress.rows:
        display(lambda _: terminal.stress_test(stress, stressed.left_out))
    else:
        for note in (*words.notes(stress), *words.left_out(stressed.left_out)):
            say(note, "yellow")
    for error in stressed.errors:
        say(f"Not finished: {error}", "red")
    if stressed.errors:
        say(
            f"The replies so far are kept, and the same command{', without --fresh,' if fresh else ''} reuses them.",
            "red",
        )
    return int(bool(stressed.errors) or any(row.verdict == "breaks" for row in stress.rows))


def print_costs(home: Home, planned: Planned, file: ModelsFile, total: Total, *, fresh: bool) -> None:
    """One prompt of each variant, and what each would send."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("Variant")
    for title in ("Questions", "Cached", "Requests", "Input tokens", "Output tokens", "Reader, at most"):
        table.add_column(title, justify="right")
    print(visible(f"{planned.name}: dry run of its stress test, nothing was sent."))
    for variant, named in planned.runs.items():
        (estimate,) = estimate_run(home, with_reader(home, plan_for(named, fresh=fresh), file))
        total.add([estimate])
        print(visible(f"\n[{variant}]\n{estimate.sample[-1]['content']}"))
        needed, reader = estimate.needed, estimate.reader
        counts = [
            estimate.questions,
            estimate.cached,
            needed.requests,
            needed.input_tokens,
            needed.output_tokens,
        ]
        table.add_row(variant, *(f"{count or 0:,}" for count in [*counts, reader and reader.most.requests]))
    print()
    display(lambda _: table)
    for note in words.left_out(planned.left_out):
        say(note, "yellow")


def _resolve(
    home: Home, file: ModelsFile, models: list[str], name: str | None, flags: dict[str, Any]
) -> list[Named]:
    def failed(_: str, error: BBQError) -> None:
        raise error

    configured = entries.configured(home, file)
    if name is not None or not all(file.owns(model) or model in configured for model in models):
        return naming.resolve(home, file, models, name, flags, failed)
    of_the_test = {setting: flags[setting] for setting in _OF_THE_TEST if setting in flags}
    others = {setting: value for setting, value in flags.items() if setting not in of_the_test}
    return [
        Named(name=one.name, entry=naming.entry_from(one.entry.model, of_the_test, one.entry))
        for one in naming.resolve(home, file, models, None, others, failed)
    ]


def _evaluate(home: Home) -> stressing.Evaluate:
    return lambda named, fresh: evaluate(home, named, fresh=fresh)
