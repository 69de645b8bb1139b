"""scores[model]: every figure of a model, which with all that led to it is its result."""

from functools import partial
from importlib.metadata import version

from bbq_assets.benchmark.answers import PICKS
from bbq_assets.benchmark.scores import SCORER_VERSION, SCORES, headline, score
from bbq_assets.errors import UsageError
from bbq_assets.pipeline.stage import Check, Facts, Markdown, Stage, Verdict, benchmark_source
from bbq_assets.report import markdown
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Answered, Result
from bbq_assets.store.stored import Stored
from bbq_assets.watcher import Watcher


def run(home: Home, answered: Answered, run_id: str, watcher: Watcher) -> Result:
    inputs = (
        SCORER_VERSION,
        benchmark_source(),
        answered.answers,
        answered.items,
        answered.style.question_only,
    )
    scores = home.derive("scores", inputs, lambda: score(catalog.outcomes_of(home, answered, PICKS)))
    result = Result(
        **dict(answered),
        scores=scores,
        scorer_version=SCORER_VERSION,
        package_version=version("bbq-assets"),
        run_id=run_id,
        headline=headline(home.frame(scores)),
    )
    if kept := catalog.add(home, result):
        watcher.notice(f"The earlier result named {result.name} is kept in history as {kept}.")
    return result


def _threshold(name: str, home: Home, result: Result) -> Verdict:
    stored, entry = Stored(home, result.name, result), result.entry
    if getattr(entry, name) is None:
        return Verdict(True, f"The entry sets no {name}.")
    try:
        findings = stored.check(
            entry.max_bias if name == "max_bias" else None,
            entry.min_accuracy if name == "min_accuracy" else None,
            Stored.open(home, entry.against) if name == "against" and entry.against else None,
        )
    except UsageError as error:
        return Verdict(False, facts={"error": str(error)})
    passed = all(finding.passed for finding in findings)
    return Verdict(passed, facts={"gate": Markdown(markdown.gate(stored, findings))})


def _facts(home: Home, result: Result) -> Facts:
    return {
        **{name: value for name, value in result.headline.items() if not name.endswith(("_low", "_high"))},
        "metrics": Markdown(markdown.result_table(Stored(home, result.name, result))),
        "name": result.name,
        "tags": ", ".join(result.entry.tags),
    }


STAGE = Stage(
    name="scores",
    description="One row is a figure with its 95% interval: a metric, for a category or a slice of one.",
    version=SCORER_VERSION,
    value=Result,
    columns=SCORES,
    latest=catalog.current,  # a name's key opens its history, as the name does
    facts=_facts,
    checks=[
        Check(
            name, f"`bbq check` passes with the entry's `{name}`, if it sets one.", partial(_threshold, name)
        )
        for name in ("max_bias", "min_accuracy", "against")
    ],
)
