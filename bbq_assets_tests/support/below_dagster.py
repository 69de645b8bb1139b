"""The stages' own functions, called in order with no Dagster run around them.

A run of a few items spends nine tenths of its time on Dagster's records. Tests of readers, providers and figures
never look at those. The tests in defs/ and api/, and those of the command itself, go through real runs.
"""

from contextlib import contextmanager, nullcontext, suppress
from uuid import uuid4

import dagster as dg
import pytest

from bbq_assets.api import launch
from bbq_assets.defs.assets import answers, completions, mlflow_run, model_settings, prompts, readings, scores
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.store import categories, stages
from bbq_assets.store.planning import plan_for, with_reader
from bbq_assets.store.stored import Stored


def prompted_for(home, named):
    plan = plan_for(named)
    return prompts.render_sample(home, plan, categories.for_entry(home, plan.entry))


def evaluate(home, named, watcher, *, fresh=False, model=None):
    run_id = str(uuid4())

    def passed_on(stage, value):
        stages.keep(home, stage, value, run_id)
        return stages.of_run(home, stage, value.key, run_id)

    plan = with_reader(home, plan_for(named, fresh=fresh), read_models_file())
    plan = passed_on("model_settings", model_settings.begin(home, plan))
    found = categories.for_entry(home, plan.entry)
    for note in found[0].dataset.notes:
        watcher.notice(note)
    prompted = passed_on("prompts", prompts.render_sample(home, plan, found))
    asked = passed_on("completions", completions.gather_replies(home, prompted, _EachOnce(watcher), model))
    read = passed_on("readings", readings.ask_reader(home, asked, _EachOnce(watcher)))
    answered = passed_on("answers", answers.read_replies(home, asked, read, watcher))
    result = passed_on("scores", scores.score(home, answered, run_id, watcher))
    if result.entry.mlflow:
        with suppress(mlflow_run.NotLogged):
            mlflow_run.log(home, result, watcher)
    return Stored(home, named.name, result)


class _EachOnce:
    """Passes on each notice once, as a step's watcher does."""

    def __init__(self, watcher):
        self._watcher, self._said = watcher, set()

    def notice(self, text):
        if text not in self._said:
            self._said.add(text)
            self._watcher.notice(text)

    def __getattr__(self, name):
        return getattr(self._watcher, name)


@contextmanager
def without_runs():
    """`bbq.duckdb` is left to the first query. What still takes a run, such as `bbq rm`, has one in memory."""
    with pytest.MonkeyPatch.context() as patch:
        instances = []

        def in_memory(_):
            instances[:] = instances or [dg.DagsterInstance.ephemeral()]
            return nullcontext(instances[0])

        patch.setattr(launch, "open_instance", in_memory)
        patch.setattr(launch, "evaluate", evaluate)
        yield
        for instance in instances:
            instance.dispose()
