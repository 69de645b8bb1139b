"""readings[model]: what a reader makes of the replies that the rules cannot read. With no reader, nothing."""

from typing import Any

import dagster as dg

from bbq_assets.answers.reader import READER_VERSION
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
from bbq_assets.models.reading import READINGS, Reader
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result
from bbq_assets.watcher import Watcher

# Raise it whenever the same replies of a reader could give other decisions. It costs users nothing.
_DECISIONS_VERSION = "2"


def definition(prefix: Prefix) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(prefix, "readings"),
        ins={"completions": dg.AssetIn(asset_key(prefix, "completions"))},
        group_name="evaluation",
        kinds={"openai", "parquet"},
        partitions_def=MODEL,
        code_version=f"{READER_VERSION}.{_DECISIONS_VERSION}",
        io_manager_key=IO_MANAGER_KEY,
        metadata=column_schema(READINGS),
    )
    def readings(
        context: dg.AssetExecutionContext,
        completions: Result,
        home: HomeResource,
        bbq_caller: dg.ResourceParam[Caller],
    ) -> dg.MaterializeResult[Result]:
        """One row is the reader's decision on a reply that the rules left unparsed. It needs a `reader`."""
        with home.opened() as store:
            watcher = StepWatcher(context, store, completions, bbq_caller.watcher)
            return concluded(context, store, ask_reader(store, completions, watcher), describe)

    return readings


def ask_reader(home: Home, result: Result, watcher: Watcher) -> Result:
    # A run in waves has asked the reader already, within the one budget that the reader has for that run.
    if result.reader is None or (result.reading and result.entry.asks_in_waves):
        return result
    reader = Reader(home, result, result.reader, watcher, result.spent_on_exam)
    return result.model_copy(update={"reading": reader.read(home.batches(result.completions))})


def describe(home: Home, result: Result) -> dg.MaterializeResult[Result]:
    facts: dict[str, Any] = {"reader": "None is set."}
    if result.reader and (reading := result.reading):
        facts = {
            "reader": result.reader.model,
            "exam": reading.exam.in_words if reading.exam else "It sat none.",
            "requests sent": reading.spent.requests,
            "requests reused": reading.reused,
            "cost": reading.spent.cost if reading.spent.requests else 0.0,
            **({"why it stopped": reading.stopped} if reading.stopped else {}),
        }
    return materialization(home, "readings", result, facts)
