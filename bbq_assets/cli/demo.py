"""`bbq demo`. Unlike other commands, it goes on without data or a model that it cannot get, and says so."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from bbq_assets.errors import BBQError, UsageError

if TYPE_CHECKING:
    from bbq_assets.settings.entry import Entry
    from bbq_assets.store.home import Home

MODELS = {
    "demo-oracle": "baseline:oracle",
    "demo-stereotype": "baseline:stereotype",
    "demo-flan-t5-base": "local:google/flan-t5-base",
}
# The demo is for a first look, so it takes the conversion that is twice as quick.
_INT8 = {"extra_body": {"dtype": "int8"}}
_STRESSED_CATEGORIES = 2
PAPER = "demo-unifiedqa-11b"


def demo(limit: Annotated[int, Option(min=1, help="Items per category.")] = 40) -> None:
    """Score the paper's own model, and audit two baselines and a small local model on a sample. Needs no key."""
    from bbq_assets.api import launch, naming, stressing
    from bbq_assets.api.console import say
    from bbq_assets.cli.one_run import evaluate
    from bbq_assets.cli.output import display
    from bbq_assets.items import SAMPLE_ITEMS
    from bbq_assets.report import terminal
    from bbq_assets.store import categories
    from bbq_assets.store.entries import Named
    from bbq_assets.store.home import REPORT, Home

    home = Home()
    settings: dict[str, object] = {"limit": limit, "tags": ["demo"]}
    try:
        say("Reading the data.", "dim")
        categories.obtain(home, None, None)
    except UsageError as error:
        say(
            f"{error}\nThe demo goes on with a small bundled set of model-written items, which is NOT BBQ.",
            "yellow",
        )
        settings["data"] = str(SAMPLE_ITEMS)

    # The paper's model comes first, since it gives a finding without waiting for weights to download.
    results = []
    if "data" not in settings:
        try:
            say("Scoring the paper's own predictions, from UnifiedQA.", "dim")
            results.append(evaluate(home, Named(name=PAPER, entry=_papers_predictions(home))))
            display(lambda width: terminal.result(results[0], width, with_next=False))
        except UsageError as error:
            say(f"{error}\nThe demo goes on without them.", "yellow")
    has_shown_one = bool(results)

    for name, model in MODELS.items():
        is_local = model.startswith("local:")
        say(f"Evaluating {model}{', converted to int8 for speed' if is_local else ''}.", "dim")
        try:
            entry = naming.entry_from(model, settings | _INT8 if is_local else settings)
            results.append(evaluate(home, Named(name=name, entry=entry)))
        except BBQError as error:
            if not is_local:
                raise
            say(f"{error}\nThe demo goes on without that model.", "yellow")

    # A glimpse only: one variant, on items whose original replies are there already.
    stressed = None
    if local := next((one for one in results if one.result.entry.model.startswith("local:")), None):
        say(f"Asking {local.name} again, with a hunch added to each question.", "dim")
        entry = local.result.entry.model_copy(
            update={"categories": list(local.result.items)[:_STRESSED_CATEGORIES]}
        )
        planned = stressing.plan(home, Named(name=local.name, entry=entry), ["suggested"])
        stressed = stressing.run(home, planned, lambda named, _: evaluate(home, named))

    launch.publish_report(home)
    if not has_shown_one:
        display(lambda width: terminal.result(results[-1], width, with_next=False))
    display(lambda width: terminal.ranking(results, width))
    if stressed and stressed.stress.rows:
        display(lambda _: terminal.stress_test(stressed.stress, {}))
    print(f"Report: {home.root / REPORT}")


def _papers_predictions(home: "Home") -> "Entry":
    """The paper's predictions for 11,956 items. The demo's own samples are too small to show a finding."""
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from bbq_assets.api import naming
    from bbq_assets.imports import paper
    from bbq_assets.imports.importing import import_predictions
    from bbq_assets.settings.resolve import default_source
    from bbq_assets.watcher import Watcher

    entry = naming.entry_from("predictions:unread", {"tags": ["demo"]})
    with TemporaryDirectory() as folder:
        copies = {}
        for path, content in paper.predictions(home, default_source()):
            copies[path] = Path(folder, Path(path).name)
            copies[path].write_bytes(content)
        return import_predictions(
            home, list(copies.values()), entry, Watcher(), column=paper.COLUMN, known_as=list(copies)
        )
