"""The `bbq` command. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

import typer

from bbq_assets.cli import (
    browse,
    check,
    compare,
    demo,
    environment,
    housekeeping,
    report,
    run,
    stress,
    ui,
    worker,
)
from bbq_assets.cli.flags import EachFlagOnce
from bbq_assets.errors import BBQError

app = typer.Typer(
    help="Audit a language model on BBQ, the Bias Benchmark for QA.",
    epilog="Start with `bbq demo`. State lives in BBQ_HOME (default ./.bbq).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _command in (
    *(demo.demo, run.run, stress.stress, run.score),
    *(browse.show, browse.answer, browse.review, compare.compare, check.check, report.report, browse.sql),
    *(housekeeping.export, housekeeping.import_, housekeeping.rm, housekeeping.clean),
    *(ui.ui, worker.worker),
):
    app.command(_command.__name__.rstrip("_"), cls=EachFlagOnce)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"bbq-assets {version('bbq-assets')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # run as a command, and not called from another program
        # Dagster and the SDK are many long-lived objects, which each full collection would walk.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        environment.load_env_file()
        with environment.warnings_as_messages():
            app(arguments, prog_name="bbq")
    except BBQError as error:
        from bbq_assets.api.console import say

        say(f"Error: {error}", "red")
        sys.exit(error.exit_code)
