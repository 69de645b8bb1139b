"""Dagster's run queue, told which endpoint each run asks. Users' dagster.yaml files name this module.

The lock in `models.cache` is what enforces `endpoint_limit`. This only keeps runs that would wait for that lock
in the queue, where they take no slot from another endpoint's runs.
"""

from contextlib import suppress
from typing import Any

import dagster as dg

from bbq_assets.defs.internals import PARTITION_TAG, TaggingQueue
from bbq_assets.defs.run_config import configured_in
from bbq_assets.defs.runs import materializes
from bbq_assets.errors import BBQError
from bbq_assets.models.cache import limited_endpoint
from bbq_assets.settings.entry import MOST_ENDPOINT_LIMIT
from bbq_assets.settings.resolve import validated
from bbq_assets.store import entries
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home


class EndpointAwareQueue(TaggingQueue):
    def tag_limits(self) -> list[dict[str, Any]]:
        # Dagster ties a limit to a tag's key, so each possible limit has a key of its own.
        return [
            {"key": _tag(limit), "value": {"applyLimitPerUniqueValue": True}, "limit": limit}
            for limit in range(1, MOST_ENDPOINT_LIMIT + 1)
        ]

    def tags_for(self, run: dg.DagsterRun) -> dict[str, str]:
        with suppress(BBQError, ValueError):  # the run itself will say what is wrong
            if named := _asked_by(run):
                entry = validated(dict(named.entry))
                if endpoint := limited_endpoint(entry):
                    return {_tag(entry.endpoint_limit): endpoint}
        return {}


def _tag(limit: int) -> str:
    return f"bbq/endpoint-limit-{limit}"


def _asked_by(run: dg.DagsterRun) -> Named | None:
    key = run.tags.get(PARTITION_TAG)
    if key is None or not materializes(run, ["completions"]):
        return None
    return configured_in(run) or entries.saved(Home(), key)
