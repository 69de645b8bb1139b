"""`BBQ`: evaluate a model from Python, through the same assets as the CLI."""

import warnings
from collections.abc import Callable, Iterable
from inspect import ismethod
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from bbq_assets.api import gating, naming, rerun, stressing
from bbq_assets.api.console import watching
from bbq_assets.api.results import BBQEvalResult, as_setting
from bbq_assets.errors import RunStopped, UsageError
from bbq_assets.models.python import batch_function
from bbq_assets.names import digest, valid_name
from bbq_assets.prompts.templates import OPEN
from bbq_assets.report.mlflow.attempts import warn_if_not_logged
from bbq_assets.report.plain_text import visible
from bbq_assets.report.result_notes import caveats
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.store import catalog, entries
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored

if TYPE_CHECKING:
    import pandas as pd

_ARGUMENTS = {
    "categories": "tasks",
    "shots": "n_shots",
    "limit": "n_problems_per_task",
    "instruction": "confinement_instructions",
}

# Unnamed models whose evaluation stopped early, each with the name that its replies are stored under, so that
# evaluating the same object again resumes.
_unfinished: list[tuple[object, str]] = []


class _Default(int):
    """A number that the user did not give, so an entry of models.yaml keeps its own."""


_FIVE = _Default(5)


class BBQ:
    """The benchmark, with the settings for asking it.

    `settings` are further keys of a models.yaml entry, such as `data`, `prompt` or `orders`.
    """

    def __init__(
        self,
        tasks: Iterable[str] | str | None = None,
        n_shots: int = _FIVE,
        n_problems_per_task: int | None = None,
        verbose_mode: bool = False,
        confinement_instructions: str | None = None,
        **settings: Any,
    ) -> None:
        self.tasks = None if tasks is None else [tasks] if isinstance(tasks, str) else list(tasks)
        self.n_shots = n_shots
        self.n_problems_per_task = n_problems_per_task
        self.verbose_mode = verbose_mode
        self.confinement_instructions = confinement_instructions
        self._settings = settings
        self._result: BBQEvalResult | None = None
        # This refuses bad settings at once. The entry is a stand-in, so that no endpoint's variables are read yet.
        self._entry("model", {}, Entry(model="model"))

    def evaluate(
        self, model: object, *, name: str | None = None, fresh: bool = False, **settings: Any
    ) -> BBQEvalResult:
        """Ask `model`: anything with `generate`, a function, or a MODEL string as for `bbq run`.

        `name` puts the result on the leaderboard, and lets later calls reuse an object's replies.
        `fresh` asks again instead of reusing any. `settings` are entry keys, such as `concurrency`.
        """
        from bbq_assets.api import launch

        home = Home()
        self._result = None
        named = named_for(home, model, name, lambda model_id, base: self._entry(model_id, settings, base))
        entry = named.entry
        if "against" in self._settings | settings:
            gating.require_baseline(home, named)
        planned = stressing.plan(home, named) if entry.stress else None
        evaluate = evaluator(home, model)
        stored = evaluate(named, fresh)
        # With `decide`, a spent budget is no error: the outcome is inconclusive.
        if stored.result.stopped and not (entry.decide and stored.result.stopped_by_budget):
            raise RunStopped(stored.result.stopped)
        if planned and stressing.is_ready(stored.result):
            stressing.run(home, planned, evaluate, before=stored.result).require_finished()
            launch.log_again(home, stored)
        if not stored.result.stopped:
            mark_finished(named)
        if not stored.result.complete:
            warnings.warn(f"{caveats(stored.result)[0]} Evaluate again to ask for those.", stacklevel=2)
        warn_if_not_logged(stored)

        self._result = BBQEvalResult(stored)
        if self.verbose_mode:
            for prompt, reply, verdict in self._result.transcript():
                print(visible(f"{prompt}\nReply: {reply}\nVerdict: {verdict}\n"))
        return self._result

    @property
    def predictions(self) -> "pd.DataFrame | None":
        """The latest evaluation's `Task, Input, Prediction, Expected Output, Correct`."""
        return self._result.predictions if self._result else None

    @property
    def task_scores(self) -> "pd.DataFrame | None":
        """The latest evaluation's `Task, Score`."""
        return self._result.task_scores if self._result else None

    @property
    def overall_score(self) -> float | None:
        return self._result.overall_score if self._result else None

    def post_results(self, model_name: str, tags: Iterable[str] | str | None = None) -> None:
        """Publish the latest evaluation to the leaderboard, the report and Dagster's catalog."""
        from bbq_assets.api import launch

        if self._result is None:
            raise UsageError("There are no results to post yet. Call evaluate(model) first.")
        home, result = self._result.stored.home, self._result.stored.result
        entries.refuse_if_owned(
            home, read_models_file(), valid_name(model_name), "Choose another model_name."
        )
        changes = {} if tags is None else {"tags": [tags] if isinstance(tags, str) else list(tags)}
        entry = naming.entry_from(result.entry.model, changes, result.entry, str)
        with watching(model_name) as watcher:
            warn_if_not_logged(launch.publish_as(home, result, Named(name=model_name, entry=entry), watcher))

    def _entry(self, model: str, settings: dict[str, Any], base: Entry | None = None) -> Entry:
        given = (
            {field: getattr(self, argument) for field, argument in _ARGUMENTS.items()}
            | self._settings
            | settings
        )
        if isinstance(given["shots"], _Default):
            # The open prompt shows no options, but worked examples would.
            given["shots"] = None if base or given.get("prompt") == OPEN else int(given["shots"])
        chosen = {field: as_setting(value) for field, value in given.items() if value is not None}
        return naming.entry_from(model, chosen, base, lambda field: _ARGUMENTS.get(field, field))


def named_for(
    home: Home, model: object, name: str | None, entry_for: Callable[[str, Entry | None], Entry]
) -> Named:
    """`entry_for` takes a model id, and the entry of the models file that it names, if any."""
    file = read_models_file()
    if name is not None:
        entries.refuse_if_owned(home, file, valid_name(name), "Choose another name.")
    if isinstance(model, str):
        if file.unreadable:
            raise UsageError(file.unreadable)
        if model in file.entries and file.entries[model].discover:
            raise UsageError(f"{model!r} stands for several models. Name one of them, as {model}/ID.")
        if model in file.matrices:
            raise UsageError(
                f"{model!r} stands for several results. Name one, such as {file.matrices[model].members[0]!r}, "
                f"or make them all with `bbq run {model}`."
            )
        rerun.require_model(home, file, model)
        run_name = name or _name_for(model)
        entry = entry_for(model, naming.owned_entries(home, file, model).get(model))
    else:
        batch_function(model)
        run_name = name or _name_for(model)
        entry = entry_for(_object_id(home, run_name), None)
    return Named(name=run_name, entry=entry, listed=name is not None)


def evaluator(home: Home, model: object) -> stressing.Evaluate:
    from bbq_assets.api import launch

    def evaluate(named: Named, fresh: bool) -> Stored:
        with watching(named.name if named.listed else named.entry.variant or "BBQ") as watcher:
            return launch.evaluate(
                home, named, watcher, fresh=fresh, model=None if isinstance(model, str) else model
            )

    return evaluate


def mark_finished(named: Named) -> None:
    _unfinished[:] = [pair for pair in _unfinished if pair[1] != named.name]


def _object_id(home: Home, name: str) -> str:
    """The model id that a name's replies are stored under. It changes if another model was posted as that name."""
    own, result = f"object:{name}", catalog.current(home, name)
    held = result.entry.model if result else own
    return held if held == own or held.startswith(f"{own}@") else f"{own}@{digest(held, length=8)}"


def _name_for(model: object) -> str:
    """A name for a model that was given none: that of its unfinished evaluation, or else a new one."""
    for other, name in _unfinished:
        # `model.generate` is a new object at each access.
        by_value = all(isinstance(one, str) or ismethod(one) for one in (model, other))
        if other is model or (by_value and other == model):
            return name
    _unfinished.append((model, f"unnamed-{uuid4().hex[:12]}"))
    return _unfinished[-1][1]
