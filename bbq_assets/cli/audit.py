"""`bbq compare`, `bbq check` and `bbq report`: from results to a decision."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bbq_assets.cli.browse import Json, Names
from bbq_assets.errors import UsageError


def compare(a: str, b: str, as_json: Json = False) -> None:
    """Test whether two results differ, on the items that both answered."""
    from bbq_assets.api.console import say
    from bbq_assets.cli.output import display
    from bbq_assets.report import export, terminal
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    home = Home()
    first, second = Stored.open(home, a), Stored.open(home, b)
    compared = first.compare(second)
    if as_json:
        for line in terminal.differing_settings(compared):
            say(line, "yellow")
        print(export.to_json([row._asdict() for row in compared.rows]))
    else:
        display(lambda width: terminal.comparison(compared, first, second, width))


def check(
    name: str,
    max_bias: Annotated[float | None, Option(help="The largest size of bias allowed, as a fraction.")] = None,
    min_accuracy: Annotated[float | None, Option(help="The least of both accuracies, as a fraction.")] = None,
    against: Annotated[
        str | None, Option(metavar="NAME", help="Fail if significantly worse than this result.")
    ] = None,
) -> None:
    """Gate a release: print Markdown, and exit 1 if any category breaks a rule.

    With no option, it applies the thresholds of the result's entry in models.yaml.
    """
    from bbq_assets.api.console import say
    from bbq_assets.benchmark.metrics import ACCURACIES
    from bbq_assets.benchmark.release import ALL
    from bbq_assets.pipeline import entries
    from bbq_assets.report import markdown, terminal
    from bbq_assets.settings.models_file import read_models_file
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    for flag, value in (("--max-bias", max_bias), ("--min-accuracy", min_accuracy)):
        if value is not None and not 0 <= value <= 1:
            raise UsageError(f"{flag} is a fraction from 0 to 1, not {value:g}. For 10 points, write 0.1.")
    home = Home()
    stored = Stored.open(home, name)
    file = read_models_file()
    entry = entries.configured(home, file).get(stored.result.name, stored.result.entry)
    if (max_bias, min_accuracy, against) == (None, None, None):
        if problem := file.unreadable or file.broken.get(stored.result.name):
            raise UsageError(problem)
        max_bias, min_accuracy, against = entry.max_bias, entry.min_accuracy, entry.against
    if (max_bias, min_accuracy, against) == (None, None, None):
        say("No threshold is set, so this checks only that the run is complete and answered.", "yellow")

    other = Stored.open(home, against) if against is not None else None
    findings = stored.check(max_bias, min_accuracy, other)
    notes = []
    if stored.name == stored.result.name and (edited := entries.edited_since(stored.result.entry, entry)):
        notes.append(
            f"{file.path.name} has another {', '.join(edited)} than this result. Run the model to bring it up to date."
        )
        say(notes[0], "yellow")
    if other:
        compared = stored.compare(other)
        shared = sum(row.n for row in compared.rows if row.category == ALL and row.metric in ACCURACIES)
        notes += [
            f"Compared on the {shared:,} items that both answered. With few, even a large gap is not significant.",
            *terminal.differing_settings(compared),
        ]
    print(markdown.gate(stored, findings, against, notes))
    raise typer.Exit(0 if all(finding.passed for finding in findings) else 1)


def report(
    names: Names = None,
    out: Annotated[
        Path, Option(metavar="FILE", help="An .html report, or an .md model-card section.")
    ] = Path("bbq-report.html"),
) -> None:
    """Write one HTML file that opens offline, and print its path."""
    from bbq_assets.report import markdown
    from bbq_assets.report.html import render_report
    from bbq_assets.settings.names import user_path
    from bbq_assets.store.files import replacing
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    render = {".html": render_report, ".htm": render_report, ".md": markdown.model_card}.get(
        out.suffix.lower()
    )
    if render is None:
        raise UsageError(f"--out must end in .html or .md, and {out} does not.")
    content = render(Stored.open_all(Home(), names))
    try:
        with replacing(path := user_path(out).absolute()) as temporary:
            temporary.write_text(content, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    print(path)
