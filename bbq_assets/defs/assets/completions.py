"""completions[model]: a reply to each prompt. Only this stage and `readings` can cost money."""

import json
from functools import partial
from typing import Any

import dagster as dg

from bbq_assets.answers.outcomes import COMPLETIONS
from bbq_assets.answers.served import served_models
from bbq_assets.defs.cluster.retries import ON_ASKING_QUEUE
from bbq_assets.defs.declaring import (
    IO_MANAGER_KEY,
    Prefix,
    asset_key,
    column_schema,
    concluded,
    materialization,
)
from bbq_assets.defs.partitions import MODEL
from bbq_assets.defs.resources import Caller, HomeResource
from bbq_assets.defs.step_watcher import StepWatcher
from bbq_assets.errors import BudgetReached, RunStopped
from bbq_assets.imports.importing import as_completions, stored_predictions
from bbq_assets.items.schema import ITEM_KEY, well_formed
from bbq_assets.models import cache_keys
from bbq_assets.models.cache import Asked, CachedModel
from bbq_assets.models.reading import Reader
from bbq_assets.models.recheck import Rechecker
from bbq_assets.models.requests import completions_of, requests_for
from bbq_assets.models.waves import Waves
from bbq_assets.prompts.templates import ANSWER_KEY
from bbq_assets.report import result_notes
from bbq_assets.settings.advice import advice
from bbq_assets.settings.entry import Entry
from bbq_assets.store import entries, generations
from bbq_assets.store.home import Home, Rows
from bbq_assets.store.manifests import Generation, Prompted, Result, Usage, now
from bbq_assets.watcher import Watcher


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(prefix, "completions"),
        ins={"prompts": dg.AssetIn(asset_key(prefix, "prompts"))},
        op_tags=ON_ASKING_QUEUE,
        group_name="evaluation",
        kinds={"openai", "parquet"},
        partitions_def=MODEL,
        code_version="1",
        io_manager_key=IO_MANAGER_KEY,
        metadata=column_schema(COMPLETIONS),
    )
    def completions(
        context: dg.AssetExecutionContext,
        prompts: Prompted,
        home: HomeResource,
        bbq_caller: dg.ResourceParam[Caller],
    ) -> dg.MaterializeResult[Result]:
        """One row is the model's reply to a prompt. It asks only for the replies that the reply log lacks."""
        with home.opened() as store:
            watcher = StepWatcher(context, store, prompts, bbq_caller.watcher)
            return concluded(
                context, store, gather_replies(store, prompts, watcher, bbq_caller.model), describe
            )

    return completions


def gather_replies(home: Home, prompted: Prompted, watcher: Watcher, given: object = None) -> Result:
    """Ask the model, or read its predictions. `given` is the model object of a call from Python."""
    asked = prompted.entry.backend.asked
    completed = _ask(home, prompted, watcher, given) if asked else _read_predictions(home, prompted)
    # These settings have worked, so they are the ones that the UI runs for this name from now on.
    entries.save_planned(home, prompted)
    return completed


def _ask(home: Home, prompted: Prompted, watcher: Watcher, given: object) -> Result:
    waves, model = Waves(home, prompted), CachedModel(home, prompted.entry, given)
    generation, preamble = generations.begin(home, prompted, model.id), prompted.style.preamble()
    for words in advice(prompted.entry):
        watcher.notice(words)
    if prompted.entry.decide and prompted.entry.against and prompted.entry.margin is None:
        watcher.notice(
            "Without a margin, only a regression can end this run early: to pass, it asks all that "
            f"{prompted.entry.against} was asked. With one, it can pass early too."
        )
    # The reader sits its exam now, so that an unfit or unreachable one is found before the model is paid for.
    reader = Reader(home, prompted, prompted.reader, watcher) if prompted.reader else None
    rechecker = Rechecker(home, prompted, model, generation.id, watcher)
    recheck = rechecker.run(waves.prompts())
    # A changed model's replies must not join the old one's.
    only_stored = recheck is not None and recheck.changed
    asked = Asked()
    while True:
        requests = requests_for(home, prompted, waves.prompts())
        new = (request for request in requests if request.key not in asked.replies)
        asked = asked.followed_by(model.ask(new, preamble, generation.id, watcher, dry_run=only_stored))
        _require_progress(asked)
        batches = partial(completions_of, home, prompted, waves.prompts(ANSWER_KEY), requests, asked.replies)
        reading = reader.read(batches()) if reader and prompted.entry.asks_in_waves else None
        if not waves.advance(batches(), reading, interrupted=asked.stop is not None and asked.missing > 0):
            break

    if waves.stops:
        prompts = waves.prompts()
        sample = {"prompts": home.put_frame("prompts", prompts), "items_asked": prompts.n_unique(ITEM_KEY)}
        prompted = prompted.model_copy(update=sample)
    stop = asked.stop if asked.missing else None
    completed = _completed(
        home,
        prompted,
        batches(),
        stops=waves.stops,
        recheck=recheck,
        reading=reading,
        spent_on_exam=reader.spent_on_exam if reader else Usage(),
        oldest_reply=asked.oldest_reused,
        model_id=model.id,
        fingerprint=model.fingerprint,
        generation=generation,
        usage=asked.usage,
        spent=asked.spent + rechecker.asked.spent,
        reused=asked.reused,
        stopped=well_formed(str(stop)) if stop else None,
        stopped_by_budget=isinstance(stop, BudgetReached),
    )
    if asked.reused and any(json.loads(sent).get("temperature") for sent in completed.sent_settings):
        watcher.notice(
            f"{asked.reused:,} replies are reused, though at this temperature the model might now answer otherwise. "
            "Raise --repeats to add new samples, or use --fresh to replace these."
        )
    generations.settle(home, completed, take_over=prompted.fresh)
    return completed


def _require_progress(asked: Asked) -> None:
    """Raises if the run got no new reply, so that its name keeps the result that it has."""
    no_replies = asked.missing == asked.count
    if no_replies or asked.failed_without_progress:
        raise asked.stop or RunStopped(f"No prompt got a reply. The first failure: {asked.first_failure}")


def _read_predictions(home: Home, prompted: Prompted) -> Result:
    predictions = stored_predictions(home, prompted.entry, prompted.dataset)
    read_with, completions = predictions["read_with"][0], as_completions(predictions)
    tokens = (completions[name] for name in ("input_tokens", "output_tokens"))
    return _completed(
        home,
        prompted,
        completions,
        usage=Usage(**{column.name: int(column.sum()) for column in tokens if column.count()}),
        model_id=cache_keys.model_id(prompted.entry, read_with),
        fingerprint=read_with,
        generation=Generation(id=generations.BASE, started=prompted.requested),
    )


def _completed(home: Home, prompted: Prompted, rows: Rows, **provenance: Any) -> Result:
    path = home.put_frame("completions", rows)
    completions = home.frame(path, ["served_model", "sent", "status"])
    return Result(
        **dict(prompted),
        **provenance,
        completions=path,
        completed=now(),
        served_models=served_models(completions["served_model"].drop_nulls().unique()),
        sent_settings=completions["sent"].drop_nulls().unique().sort().to_list(),
        questions=completions.height,
        missing=completions.filter(status="failed").height,
    )


def describe(home: Home, result: Result) -> dg.MaterializeResult[Result]:
    spent = result.spent
    facts = {
        "requests sent": spent.requests,
        "requests reused": result.reused,
        "input tokens": spent.input_tokens or 0,
        "output tokens": spent.output_tokens or 0,
        "cost": spent.cost if spent.requests else 0.0,
        "cost of the whole result": result.usage.cost,
        "generation": result.generation.id,
        "served model": ", ".join(result.served_models),
        **({"why it stopped": result_notes.stop_reasons(result)} if result.stops else {}),
    }
    return materialization(home, "completions", result, facts)


def complete(home: Home, result: Result, entry: Entry) -> dg.AssetCheckResult:
    """Every prompt has a reply."""
    lacking = f"{result.missing:,} of its {result.questions:,} prompts have no reply."
    facts = {"missing": result.missing, "why the run stopped": result.stopped}
    return dg.AssetCheckResult(
        passed=not result.missing, description=lacking if result.missing else None, metadata=facts
    )


CHECKS = [complete]
