"""What an asset can ask for: the home, and whoever started the run."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Self

import dagster as dg
from pydantic import Field, PrivateAttr

from bbq_assets.defs.cluster.retries import WORKER, Attempt
from bbq_assets.defs.liveness import heartbeat
from bbq_assets.errors import BBQError, UsageError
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
        is_explained = isinstance(error, BBQError)
        message = str(error) if is_explained else f"{type(error).__name__}: {error}"
        if WORKER.name and isinstance(error, UsageError):
            message += f" This step ran on worker {WORKER.name}, which sees only its own files and variables."
        # A BBQError names its cause and its fix, and a retry would not change it.
        super().__init__(message, allow_retries=not is_explained)
        self.error = error


class HomeResource(dg.ConfigurableResource["HomeResource"]):
    """Where replies and results are kept, and the models file that says what to evaluate."""

    location: str | None = Field(
        default=None, description="A folder, or s3://BUCKET/PREFIX. Default: BBQ_HOME."
    )
    models: str | None = Field(default=None, description="The models file. Default: BBQ_MODELS.")

    _attempt: Attempt | None = PrivateAttr(default=None)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        """Keeps `bbq clean` from deleting what the run's steps are using."""
        with activity.working(Home(self.location)) if context.run else nullcontext():
            yield self

    @contextmanager
    def opened(self) -> Iterator[Home]:
        """The home, for a step's work. Each step opens it, since a step can be retried and a resource cannot."""
        if self._attempt:
            self._attempt.fail_if_futile()
        try:
            home = Home(self.location)
            if self._attempt:
                home.on_wait = self._attempt.postpone_if_kept_waiting
            yield home
        except dg.RetryRequested:
            raise
        except Exception as error:
            if self._attempt:
                self._attempt.retry_if_temporary(error)
            raise StepFailed(error) from (None if isinstance(error, BBQError) else error)

    def models_file(self) -> ModelsFile:
        return read_models_file(self.models)

    def look_up(self, home: Home, key: str) -> Named:
        # The sensor saves what the UI's models file says. One on a worker's machine could be out of date.
        saved = entries.saved(home, key) if WORKER.name else None
        return saved or entries.look_up(home, self.models_file(), key)

    def with_reader(self, home: Home, plan: Plan) -> Plan:
        """The plan, with the reader and the overrides that its entry names."""
        reader = plan.entry.reader
        by_name = WORKER.name and reader and "model" not in plan.entry.reader_settings
        saved = entries.saved(home, key_for(str(reader))) if by_name else None
        return planning.with_reader(home, plan, self.models_file(), saved.entry if saved else None)


class SupervisedHome(HomeResource):
    """For our own deployment, where one process lasts as long as the run and can keep its heartbeat."""

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        if not (context.run and context.instance):
            yield self
        elif WORKER.name:
            # A worker has only one step of the run, so the executor keeps the heartbeat.
            self._attempt = Attempt(context.instance, context.run)
            yield self
        else:
            with heartbeat(Home(self.location), context.run.run_id):
                yield self
