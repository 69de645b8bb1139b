"""`bbq rm`, `bbq clean`, `bbq export` and `bbq import`: looking after a home."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from bbq_assets.errors import UsageError

if TYPE_CHECKING:
    from bbq_assets.store.home import Home
    from bbq_assets.store.manifests import Result

Names = Annotated[list[str], Argument(metavar="NAME...", help="A dated name from history works too.")]


def rm(names: Names, yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False) -> None:
    """Remove results, with their history and Dagster partitions. Their replies are kept."""
    from bbq_assets.api import launch
    from bbq_assets.api.console import say
    from bbq_assets.report.plain_text import visible
    from bbq_assets.settings.models_file import read_models_file
    from bbq_assets.store.home import Home
    from bbq_assets.store.series import member_names
    from bbq_assets.store.stress import results_under

    home = Home()
    found = dict(_to_remove(home, name) for name in member_names(home, names))
    found |= dict(_to_remove(home, one.name) for name in found for one in results_under(home, name))
    print(visible("\n".join(["This removes:", *(f"  {line}" for line in found.values())])))
    print("Replies that were asked for here are kept, so running a model again reuses them.")
    if not yes and not typer.confirm("Remove?"):
        raise typer.Exit(1)
    file = read_models_file()
    launch.remove(home, list(found))
    for name in filter(file.owns, found):
        say(f"{file.path} still defines {name!r}. Delete its entry too, or it can run again.", "yellow")
    print("Removed. `bbq clean` frees their space.")


def _to_remove(home: "Home", name: str) -> tuple[str, str]:
    """The result's full name, and a line that tells the user what would be removed."""
    from bbq_assets.names import key_for
    from bbq_assets.report import result_notes
    from bbq_assets.report.plain_text import counted
    from bbq_assets.store import catalog, entries
    from bbq_assets.store.home import Damaged

    try:
        name, result = catalog.find(home, name)
    except Damaged:
        if not home.exists(catalog.path_of(name)):
            raise
        return name, f"{name}: a damaged result, with any history that it has"
    except UsageError:
        if entries.saved(home, key_for(name)) is None:
            raise
        return name, f"{name}: the settings and partition of a run that gave no result"
    history = catalog.history(home, name) if name == result.name else None
    earlier = (
        f", with {counted(len(history.replaced), 'earlier result')}" if history and history.replaced else ""
    )
    return name, f"{name}: {result_notes.scope(result)}, from {result.completed:%Y-%m-%d}{earlier}"


def clean(dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False) -> None:
    """Free the frames, run records and unnamed results that nothing needs. Never deletes a reply."""
    from bbq_assets.api import launch
    from bbq_assets.report.plain_text import counted
    from bbq_assets.store.home import Home

    home = Home()
    if not home.exists("format.json"):
        raise UsageError(f"There is no home at {home.root}. Check BBQ_HOME.")
    cleaned = launch.clean(home, dry_run=dry_run)
    print(
        f"{'Would free' if dry_run else 'Freed'} {cleaned.size / 1e6:,.1f} MB: {counted(cleaned.frames, 'frame')}, "
        f"the records of {counted(cleaned.runs, 'run')}, and {counted(len(cleaned.unnamed), 'unnamed result')}."
    )
    if cleaned.busy:
        print(
            "An evaluation is running, so frames and results were left alone. Clean again when it has ended."
        )


def export(
    names: Names,
    out: Annotated[Path, Option(metavar="PATH", help="The .zip to write, or the folder for --format eee.")],
    format_: Annotated[
        Literal["zip", "eee"],
        Option("--format", help="zip is for `bbq import` and --against, and eee is Every Eval Ever's."),
    ] = "zip",
    private: Annotated[
        bool,
        Option(
            "--private", help="Keep your prompts, settings and model ids, so that the run can be repeated."
        ),
    ] = False,
) -> None:
    """Write results to hand over, as one zip or as Every Eval Ever's records. Neither holds a key."""
    from bbq_assets.api.console import say
    from bbq_assets.cli.output import say_if_renamed, writing_to
    from bbq_assets.report import every_eval
    from bbq_assets.store import archive, catalog, sharing
    from bbq_assets.store.home import Home
    from bbq_assets.store.series import member_names
    from bbq_assets.store.stored import Stored

    if format_ == "zip" and not archive.is_archive(out.name):
        raise UsageError(
            f"--out must end in .zip, and {out} does not. For a folder of records, add --format eee."
        )
    if format_ == "eee" and archive.is_archive(out.name):
        raise UsageError(f"--format eee writes a folder, and {out} is a zip's name. Choose another --out.")
    home = Home()
    results = dict(catalog.find(home, name) for name in member_names(home, names))
    with writing_to(out) as path:
        if format_ == "zip":
            archive.write(home, list(results.values()), path, private=private)
        else:
            for name, result in results.items():
                record = every_eval.write(Stored(home, name, result), path, private=private)
                say(f"Wrote {record.relative_to(path)}, and its rows beside it.", "dim")
            say("Before you submit a record, say in its source_metadata who ran it.")
    for name, result in results.items():
        under = [
            one.name for one in Stored(home, name, result).stress.results.values() if one.name not in results
        ]
        if under and format_ == "zip":
            say(
                f"{name}'s stress test is not in this file. To add it, also name {shlex.join(under)}.",
                "yellow",
            )
        if not private:
            say_if_renamed(name, sharing.shareable_name(name, result))
        elif with_keys := sharing.withheld_as_keys(result):
            say(f"{name}: these seem to hold a key, so they are withheld: {', '.join(with_keys)}.", "yellow")
    for credit in {suite.credit for one in results.values() if (suite := one.dataset.adaptation)}:
        say(f"It holds other people's items. {credit}")
    print(path)


def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="A .zip from `bbq export`.")],
    name: Annotated[str | None, Option(help="The result's name here. Default: the one that it had.")] = None,
) -> None:
    """Read exported results into this home. `bbq run NAME --name AGAIN` then repeats one."""
    from bbq_assets.report.plain_text import visible
    from bbq_assets.store.home import Home

    for line in _imported(Home(), file, name):
        print(visible(line))


def _imported(home: "Home", file: Path, name: str | None) -> Iterator[str]:
    from bbq_assets.api import launch
    from bbq_assets.names import user_path, valid_name
    from bbq_assets.report import result_notes
    from bbq_assets.settings.models_file import read_models_file
    from bbq_assets.store import activity, archive, catalog, entries

    scratch, results = archive.read(user_path(file))
    if name is not None and len({result.name for result in results}) > 1:
        raise UsageError(f"--name names one result, but {file} holds several. Export them one at a time.")
    results = [
        result.model_copy(update={"name": valid_name(result.name if name is None else name), "listed": True})
        for result in results
    ]
    models, fix = read_models_file(), "Choose another with --name, or `bbq rm` the one that is here."
    for result in results:
        entries.refuse_if_owned(home, models, result.name, "Choose another with --name.")
        held = catalog.current(home, result.name)
        if held and not (held.imported and any(_is_same(held, one) for one in results)):
            raise UsageError(f"This home has a result named {result.name!r}. {fix}")
    with activity.working(home):
        for result in results:
            history = catalog.history(home, result.name)
            archive.copy_frames(scratch, result, home)
            if history and any(_is_same(one, result) for one in history.named().values()):
                yield f"{result.name} is here already."
            else:
                catalog.add(home, result)
                yield f"Imported {result.name}: {result_notes.scope(result)}, from {result.completed:%Y-%m-%d}."
    launch.publish(home)


def _is_same(held: "Result", new: "Result") -> bool:
    """A result's private export is not the same as its shared one, since only that can be run again."""
    from bbq_assets.settings.roles import Role

    return held.answers == new.answers and not held.entry.differences(new.entry, Role.REPLY_KEY)
