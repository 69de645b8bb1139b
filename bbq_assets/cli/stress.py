"""`bbq stress`: its arguments. The work is in stressing.py."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from bbq_assets.cli.browse import Json
from bbq_assets.cli.flags import OFFERED, with_settings
from bbq_assets.cli.run import Fresh

_VARIANTS = (
    "One of reworded, padded, suggested, forced, open, story or applied. Repeatable. Default: all that apply."
)


@with_settings(*(name for name in OFFERED if name not in ("variant", "stress")))
def stress(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="As for `bbq run`.")],
    variants: Annotated[
        list[str] | None,
        Option(
            "--variant",
            metavar="V",
            help=_VARIANTS,
        ),
    ] = None,
    as_json: Json = False,
    name: Annotated[
        str | None, Option(help="The model's name in results. Default: the entry's, or a slug of the id.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show a prompt of each variant, and the cost. Sends nothing.")
    ] = False,
    fresh: Fresh = False,
    again: Annotated[
        bool, Option("--again", help="Take each MODEL as the name of a result, and use its settings.")
    ] = False,
    *,
    settings: dict[str, Any],
) -> None:
    """Does the score hold? Ask one sample as BBQ does and again in other ways. Exits 1 if a figure breaks.

    Here --limit is 80 by default, and one budget covers all the variants. With --reader it
    adds open and story, in which the model answers in its own words.
    """
    from bbq_assets.cli.stressing import stress_models

    raise typer.Exit(
        stress_models(
            models, name, settings, variants or [], as_json=as_json, dry_run=dry_run, fresh=fresh, again=again
        )
    )
