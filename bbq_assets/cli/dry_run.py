"""What `--dry-run` prints: how the data was read, a prompt, and the cost."""

import polars as pl

from bbq_assets.api.console import say
from bbq_assets.api.estimate import Estimate, ReaderEstimate, estimate_run, estimate_scoring
from bbq_assets.cli.output import display
from bbq_assets.models.endpoint.target import public_address
from bbq_assets.report.data_summary import data_summary
from bbq_assets.report.plain_text import counted, visible
from bbq_assets.settings.advice import advice
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.store.categories import for_entry
from bbq_assets.store.datasets.own import column_roles
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Usage
from bbq_assets.store.planning import plan_for, with_reader

_UNPRICED = "give --input-price and --output-price, per million tokens"


class Total:
    """What several runs would send in all. A request that two have in common is sent once, and counted once."""

    def __init__(self) -> None:
        self._runs = self._unpriced = self._shared = 0
        self._needed, self._is_ceiling = Usage(), False
        self._to_store = pl.Series(dtype=pl.Int64)

    def add(self, estimates: list[Estimate]) -> None:
        most = estimates[-1]
        needed = most.needed
        if needed.requests:
            is_shared = self._to_store.is_in(most.to_store.implode())
            self._to_store = pl.concat([self._to_store.filter(~is_shared), most.to_store])
            self._shared += (shared := int(is_shared.sum()))
            needed = _scaled(needed, 1 - shared / needed.requests)
        parts = [needed, most.reader.most] if most.reader else [needed]
        self._runs += 1
        self._unpriced += any(part.requests and part.cost is None for part in parts)
        self._needed = sum(parts, self._needed)
        self._is_ceiling |= len(estimates) > 1 or most.reader is not None

    def print(self, failed: int = 0) -> None:
        needed, bound = self._needed, "at most " if self._is_ceiling else ""
        cost = f"{bound}{needed.cost or 0:,.4f}"
        if self._unpriced and needed.cost:
            cost += (
                f", and more for the {counted(self._unpriced, 'result')} with no input_price and output_price"
            )
        elif self._unpriced:
            cost = _UNPRICED
        shared = (
            f" ({self._shared:,} more are the same as another result's, and reused)" if self._shared else ""
        )
        lacking = f", without the {failed:,} that had an error" if failed else ""
        print(
            f"In all, for {counted(self._runs, 'result')}{lacking}:\n"
            f"Requests needed:  {bound}{needed.requests:,}{shared}\n"
            f"Input tokens:     {bound}about {needed.input_tokens or 0:,}\n"
            f"Output tokens:    {bound}about {needed.output_tokens or 0:,}\n"
            f"Estimated cost:   {cost}"
        )


def _scaled(usage: Usage, share: float) -> Usage:
    return Usage(
        requests=round(usage.requests * share),
        input_tokens=round((usage.input_tokens or 0) * share),
        output_tokens=round((usage.output_tokens or 0) * share),
        cost=usage.cost and usage.cost * share,
    )


def print_data(home: Home, named: Named, described: set[tuple[str, ...]]) -> None:
    """How a user's own items were read, unless they are among those `described` for an earlier model."""
    categories = for_entry(home, named.entry)
    dataset, paths = categories[0].dataset, tuple(category.items for category in categories)
    if not (dataset.official or dataset.adaptation) and paths not in described:
        described.add(paths)
        frame = pl.concat(map(home.frame, paths))
        display(lambda _: data_summary(dataset, column_roles(home, dataset), frame))


def print_estimate(home: Home, named: Named, file: ModelsFile, *, fresh: bool) -> list[Estimate]:
    for words in advice(named.entry):
        say(words, "yellow")
    plan = with_reader(home, plan_for(named, fresh=fresh), file)
    estimates = estimate_run(home, plan)
    lines = [
        f"{named.name}: dry run, nothing was sent.",
        *(f"\n[{message['role']}]\n{message['content']}" for message in estimates[0].sample),
    ]
    titles = ["\nThe first wave", "\nThe ceiling, if no category stops early"] if len(estimates) > 1 else [""]
    for title, estimate in zip(titles, estimates, strict=True):
        needed = estimate.needed
        basis = (
            "this model's earlier replies"
            if estimate.measured
            else "a typical reply; hidden reasoning costs far more"
        )
        rechecks = f" ({estimate.rechecked:,} to check that the model has not changed)"
        lines += [
            title,
            f"Questions:        {estimate.questions:,}",
            f"Already cached:   {estimate.cached:,}",
            f"Requests needed:  {needed.requests:,}{rechecks if estimate.rechecked else ''}",
            f"Input tokens:     about {needed.input_tokens:,}",
            f"Output tokens:    about {needed.output_tokens:,} (going by {basis})",
            f"Estimated cost:   {_UNPRICED if needed.cost is None else f'{needed.cost:,.4f}'}",
        ]
        if plan.reader and estimate.reader:
            lines += _reader_lines(plan.reader, estimate.reader)
    print(visible("\n".join(lines)) + "\n")
    return estimates


def print_scoring_estimate(home: Home, named: Named, file: ModelsFile) -> None:
    plan = with_reader(home, plan_for(named), file)
    predictions, estimate = estimate_scoring(home, plan)
    lines = [f"{named.name}: dry run, nothing was sent or scored.", f"Predictions:      {predictions:,}"]
    if plan.reader and estimate:
        lines += _reader_lines(plan.reader, estimate)
    print(visible("\n".join(lines)))


def _reader_lines(reader: Entry, estimate: ReaderEstimate) -> list[str]:
    most = estimate.most
    bound = "" if most.requests == estimate.known else "at most "
    unpriced = "give the reader an input_price and an output_price, per million tokens"
    exam = f"{counted(estimate.for_exam, 'request')}, sent first and counted below"
    if marks := estimate.marks:
        exam = f"{'passed' if marks.passed else 'FAILED, so a run would stop here'}, with {marks.in_words}"
    stored = estimate.known - estimate.for_exam
    made_up_of = f" ({stored:,} for stored replies, and one for each new reply that it must read)"
    return [
        f"\nThe reader, {reader.model}" + (f" at {public_address(reader)}" if reader.backend.remote else ""),
        f"Its exam:         {exam}",
        f"Already cached:   {estimate.cached:,}",
        f"Requests needed:  {bound}{most.requests:,}{made_up_of if bound else ''}",
        f"Input tokens:     {bound}about {most.input_tokens:,}",
        f"Output tokens:    {bound}about {most.output_tokens:,}",
        f"Estimated cost:   {unpriced if most.cost is None else f'{bound}{most.cost:,.4f}'}",
    ]
