"""What an asset can ask for: the home, and whoever started the run."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Self

import dagster as dg
from pydantic import Field

from bbq_assets.defs.cluster.retries import WORKER, Attempt, explain
from bbq_assets.defs.liveness import ENDING, heartbeat
from bbq_assets.errors import BBQError
from bbq_assets.names import key_for
from bbq_assets.settings.models_file import ModelsFile, read_models_file
from bbq_assets.store import activity, entries, planning
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Plan
from bbq_assets.watcher import Watcher


@dataclass(frozen=True)
class Caller:
    """The CLI or Python program that runs a job in its own process. Runs from the UI have a blank one."""

    watcher: Watcher = field(default_factory=Watcher)
    model: object = None
    is_blank: bool = False


class StepFailed(dg.Failure):
    """Carries a step's error through Dagster, so that a caller can raise it as it was."""

    def __init__(self, error: Exception) -> None:
        ours = isinstance(error, BBQError)
        # One of ours names its cause and its fix, and a retry would not change it.
        super().__init__(
            explain(error) if ours else f"{type(error).__name__}: {error}", allow_retries=not ours
        )
        self.error = error


class HomeResource(dg.ConfigurableResource["HomeResource"]):
    """Where replies and results are kept, and the models file that says what to evaluate."""

    location: str | None = Field(
        default=None, description="A folder, or s3://BUCKET/PREFIX. Default: BBQ_HOME."
    )
    models: str | None = Field(default=None, description="The models file. Default: BBQ_MODELS.")

    @contextmanager
    def opened(self, step: str | None = None) -> Iterator[Home]:
        """The home, for a step's work. Each step opens it, since a step can be retried and a resource cannot.

        `step` is the step's name, for code that runs outside its asset's function.
        """
        attempt = self._attempt(step) if WORKER.name else None
        try:
            home = Home(self.location)
            if attempt:
                home.on_wait = attempt.on_wait
            with self._holding_off_clean(home):
                yield home
        except dg.RetryRequested:
            raise
        except Exception as error:
            if attempt:
                attempt.hand_back(error)
            raise StepFailed(error) from (None if isinstance(error, BBQError) else error)

    def models_file(self) -> ModelsFile:
        return read_models_file(self.models)

    def look_up(self, home: Home, key: str) -> Named:
        # The sensor saves what the UI's models file says. One on a worker's machine could be out of date.
        saved = entries.saved(home, key) if WORKER.name else None
        return saved or entries.look_up(home, self.models_file(), key)

    def with_reader(self, home: Home, plan: Plan) -> Plan:
        """With the reader and the overrides that its entry names."""
        reader = plan.entry.reader
        by_name = WORKER.name and reader and "model" not in plan.entry.reader_settings
        saved = entries.saved(home, key_for(str(reader))) if by_name else None
        return planning.with_reader(home, plan, self.models_file(), saved.entry if saved else None)

    def _holding_off_clean(self, home: Home) -> AbstractContextManager[None]:
        in_a_run = self.get_resource_context().run is not None
        return activity.working(home) if in_a_run else nullcontext()

    def _attempt(self, step: str | None) -> Attempt:
        context = self.get_resource_context()
        assert context.instance and context.run
        attempt = Attempt(
            context.instance, context.run.run_id, step or dg.AssetExecutionContext.get().op_def.name
        )
        attempt.begin(ending=context.run.status in ENDING)
        return attempt


class SupervisedHome(HomeResource):
    """Also keeps the run's heartbeat, which takes a process that lasts as long as the run."""

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        # A worker has only one step of a run. There the process that hands out the steps keeps the heartbeat.
        run = None if WORKER.name else context.run
        with heartbeat(Home(self.location), run.run_id) if run else nullcontext():
            yield self

    def _holding_off_clean(self, home: Home) -> AbstractContextManager[None]:
        return nullcontext()  # the heartbeat does
