"""`bbq run` and `bbq score`: their arguments. The work is in evaluating.py."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from bbq_assets.cli.browse import Full
from bbq_assets.cli.flags import OFFERED, with_settings
from bbq_assets.settings.backends import BACKENDS, usages
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.roles import Role

Fresh = Annotated[bool, Option("--fresh", help="Ask again instead of reusing replies. Old ones are kept.")]

_CHOICES = [f"After {one.prefix} comes one of {', '.join(one.choices)}." for one in BACKENDS if one.choices]
_MODELS = (
    f"An entry of models.yaml, a result to repeat, {usages()}. {' '.join(_CHOICES)} Default: every entry."
).replace("`", "")


@with_settings(*OFFERED)
def run(
    models: Annotated[list[str] | None, Argument(metavar="[MODEL]...", help=_MODELS)] = None,
    name: Annotated[
        str | None, Option(help="The result's name. Default: the entry's, or a slug of the id.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show how your data was read, a prompt and the cost. Sends nothing.")
    ] = False,
    fresh: Fresh = False,
    again: Annotated[
        bool,
        Option(
            "--again",
            help="Take each MODEL as the name of a result, and run it with its own settings and these flags.",
        ),
    ] = False,
    model_id: Annotated[
        str | None,
        Option(
            "--model",
            metavar="MODEL",
            help="The model to ask with a result's settings. By itself, a model that a result is named after.",
        ),
    ] = None,
    full: Full = False,
    *,
    settings: dict[str, Any],
) -> None:
    """Evaluate models. Replies are kept, so a repeated or interrupted run asks only for what is missing.

    With a rule such as --max-bias, it exits 0 only if the gate passes.
    """
    from bbq_assets.api import rerun
    from bbq_assets.cli.evaluating import run_models

    if model_id is None:
        again = again or rerun.are_results(models or [])
    elif models:
        again, settings = True, settings | {"model": model_id}
    else:
        models = [model_id]
    raise typer.Exit(
        run_models(models or [], name, settings, dry_run=dry_run, fresh=fresh, again=again, full=full)
    )


@with_settings("prompt", "data", "answer_base", "tags", "mlflow", *settings_in(Role.READING))
def score(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="A table of predictions (JSONL, JSON, CSV, TSV, Parquet or xlsx), or a log of lm-eval, Inspect, "
            "HELM, deepeval or an OpenAI batch.",
        ),
    ],
    name: Annotated[str, Option(help="The result's name.")],
    column: Annotated[
        str | None,
        Option(help="The column that holds the answers, or a dotted path into it. Default: prediction."),
    ] = None,
    index_base: Annotated[
        int | None, Option(metavar="0|1", min=0, max=1, help="What numeric predictions count from.")
    ] = None,
    requests: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The requests of a batch whose output is scored. Repeatable."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Read the files, and show what a reader would cost. Scores nothing.")
    ] = False,
    full: Full = False,
    *,
    settings: dict[str, Any],
) -> None:
    """Score predictions or a log that were made elsewhere.

    --prompt names the prompt that they answered. Only question_only and open are scored differently.
    """
    from bbq_assets.cli.evaluating import score_files

    raise typer.Exit(
        score_files(files, name, settings, column, index_base, requests or [], dry_run=dry_run, full=full)
    )
