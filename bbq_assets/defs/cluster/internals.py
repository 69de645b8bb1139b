"""Every use of what Kombu, Celery and dagster-celery do not publish. test_internals.py fails when one moves."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from time import time
from typing import Any

import dagster as dg
import redis
from celery import Task
from celery.exceptions import DuplicateTaskNameWarning
from celery.worker import state
from dagster_celery.executor import CeleryExecutor
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task
from kombu.transport.redis import Channel, Transport

from bbq_assets.defs.cluster.retries import WORKER
from bbq_assets.defs.internals import RETRIES_ENABLED
from bbq_assets.defs.liveness import heartbeat
from bbq_assets.store.home import Home


class Executor(CeleryExecutor):
    """Dagster's Celery executor, which also keeps the run's heartbeat while it hands out the steps."""

    def __init__(self, url: str, settings: dict[str, Any]) -> None:
        super().__init__(RETRIES_ENABLED, broker=url, backend=url, config_source=settings)  # type: ignore[no-untyped-call]

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        # dagster-celery declares its task anew for every step.
        warnings.filterwarnings("ignore", category=DuplicateTaskNameWarning)
        with heartbeat(Home(), plan_context.run_id):
            yield from super().execute(plan_context, execution_plan)  # type: ignore[no-untyped-call]


class _LeasedChannel(Channel):
    """When a connection drops, its messages are delivered again only if their leases expire.

    Kombu would put back steps that are still running, and it crashes the worker when it uses the closed
    channel. A finished step that is delivered again is skipped, since Celery has stored its result.
    """

    do_restore = False

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        if not self.closed:
            super().basic_ack(delivery_tag, multiple)  # type: ignore[no-untyped-call]

    def basic_reject(self, delivery_tag: str, requeue: bool = False) -> None:
        if not self.closed:
            super().basic_reject(delivery_tag, requeue)  # type: ignore[no-untyped-call]


class _ThreadedStep(Task):  # type: ignore[misc]
    """Runs a step off the main thread, where Dagster leaves signals alone.

    On the main thread it turns a signal into an error at any point, and outside our code that fails the step.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        (WORKER.step_key,) = kwargs["execute_step_args_packed"]["step_keys_to_execute"]
        # Each thread has its own request, and dagster-celery logs the worker's name from it.
        hostname = self.request.hostname

        def run() -> Any:
            self.push_request(hostname=hostname)
            try:
                return self.run(*args, **kwargs)
            finally:
                self.pop_request()

        with ThreadPoolExecutor(1, "bbq-step") as thread:
            return thread.submit(run).result()


def worker_app(executor: Executor) -> Any:
    """The Celery app that runs this executor's steps."""
    Transport.Channel = _LeasedChannel
    app = make_app(executor.app_args())  # type: ignore[no-untyped-call]
    create_task(app, base=_ThreadedStep)  # type: ignore[no-untyped-call]
    return app


def renew_leases(client: redis.Redis) -> None:
    """Kombu redelivers a message some time after it was taken, however healthy its worker is.

    Moving that time forward while this process lives makes it a lease: a step of many hours is never
    delivered twice, and a dead worker's is back in seconds.
    """
    if taken := {request.message.delivery_tag: time() for request in list(state.requests.values())}:
        client.zadd(Channel.unacked_index_key, taken, xx=True)
