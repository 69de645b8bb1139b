"""Why a run did not give the result that it was asked for. A command then exits 1, and a Dagster run fails."""

from collections.abc import Iterator

from bbq_assets.report.mlflow.attempts import logging_problem
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result


def shortfalls(home: Home, result: Result) -> Iterator[str]:
    if problem := logging_problem(home, result):
        yield problem
    if result.recheck and result.recheck.changed:
        yield (
            "These stored replies are not those of the model that now has this id. Run it with --fresh, or with a "
            "new --revision."
        )
        return
    if result.missing:
        failed = home.frame(result.completions, ["status", "error"]).filter(status="failed")
        cause = result.stopped or f"The commonest failure: {failed['error'].drop_nulls().mode().sort()[0]}"
        yield f"Incomplete: {result.missing:,} questions have no reply. {cause}"
    if result.awaiting_reader:
        why = result.reading.stopped if result.reading else None
        yield f"Incomplete: the reader has not read {result.awaiting_reader:,} replies. {why or ''}".strip()
    # With a rule, the gate reports on a run that stopped short.
    if result.complete and not result.entry.rules.are_set:
        reasons = {stop.reason for stop in result.stops.values()}
        if "limit" in reasons:
            yield "Inconclusive: --limit was reached first. A higher one asks only for the new items."
        elif "no bias score" in reasons:
            yield "Inconclusive: there is no bias score for --precision to measure."
