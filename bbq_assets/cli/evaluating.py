"""The work of the commands that make results. Functions return the exit code."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from bbq_assets.api import gating, naming, rerun
from bbq_assets.api.console import ConsoleWatcher, say, watching
from bbq_assets.cli.dry_run import print_data, print_estimate, print_scoring_estimate
from bbq_assets.cli.output import display, display_gate
from bbq_assets.errors import BBQError, UsageError
from bbq_assets.imports.importing import import_predictions, reconciled
from bbq_assets.names import valid_name
from bbq_assets.report import terminal
from bbq_assets.report.judgement import judge
from bbq_assets.report.plain_text import counted
from bbq_assets.report.reconciliation import reconciliation
from bbq_assets.report.shortfalls import shortfalls
from bbq_assets.settings.models_file import ModelsFile, read_models_file
from bbq_assets.store import activity, entries
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Usage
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
    home, file = Home(), _models_file()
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
    if again:
        chosen = rerun.resolve(home, file, models, name, flags)
    else:
        chosen = naming.resolve(home, file, models or _audited(file), name, flags, failed)
    described: set[tuple[str, ...]] = set()
    made: list[Stored] = []
    # Baselines go first, since each run is judged as it ends.
    baselines = {named.entry.against for named in chosen}
    for named in sorted(chosen, key=lambda named: named.name not in baselines):
        with reported(named.name):
            # With several models, one of them may be the baseline.
            if "against" in flags and len(chosen) == 1:
                gating.require_baseline(home, named)
            if dry_run:
                with activity.working(home):
                    print_data(home, named, described)
                    print_estimate(home, named, file, fresh=fresh)
            else:
                made.append(evaluate(home, named, fresh=fresh))
                codes.append(_show(made[-1], full))
    # Last, so that the verdicts stand together.
    for stored in made:
        if (rules := stored.result.entry.rules).are_set:
            with reported(stored.name):
                display_gate(judgement := judge(stored, rules))
                codes.append(int(judgement.outcome != "pass"))
    return max(codes)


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
    home, file = Home(), _models_file()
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


def evaluate(home: Home, named: Named, *, fresh: bool = False) -> Stored:
    with _interruptible(), watching(named.name) as watcher:
        from bbq_assets.api import launch

        stored = launch.evaluate(home, named, watcher, fresh=fresh)
    result = stored.result
    if named.entry.backend.cached:
        _say_spending(named.name, result.spent, result.reused)
    if reading := result.reading:
        _say_spending("Its reader", reading.spent, reading.reused)
    return stored


def _say_spending(who: str, spent: Usage, reused: int) -> None:
    counts = f"{counted(spent.requests, 'prompt')} sent, {counted(reused, 'reply', 'replies')} reused"
    say(f"{who}: {'; '.join(filter(None, [counts, terminal.usage(spent)]))}.", "dim")


def _show(stored: Stored, full: bool) -> int:
    is_gated = stored.result.entry.rules.are_set
    display(lambda width: terminal.result(stored, width, full=full, with_next=not is_gated))
    reasons = list(shortfalls(stored.home, stored.result))
    if not stored.result.complete:
        reasons.append("The same command asks only for those.")
    for reason in reasons:
        say(reason, "red")
    return int(bool(reasons))


def _audited(file: ModelsFile) -> list[str]:
    """The names of all entries, except those with `auto: false` that another entry uses as its reader."""
    readers = {entry.reader for name, entry in file.entries.items() if entry.reader != name}
    return [name for name, entry in file.entries.items() if entry.auto or name not in readers]


def _models_file() -> ModelsFile:
    file = read_models_file()
    if file.unreadable:
        # Without it, an entry's name would be taken for a model id, and sent to the default endpoint.
        raise UsageError(file.unreadable)
    return file


@contextmanager
def _interruptible() -> Iterator[None]:
    # A shell starts background jobs with SIGINT ignored, and SIGTERM would skip our clean-up.
    previous = {
        number: signal.signal(number, signal.default_int_handler)
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    except KeyboardInterrupt:
        say("Interrupted. The replies so far are kept, and the same command resumes.", "red")
        raise typer.Exit(1) from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
