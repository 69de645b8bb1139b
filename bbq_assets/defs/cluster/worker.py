"""A worker: two Celery nodes, one for `completions` and one for every other step."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_bool
from importlib import import_module
from time import sleep
from typing import Any

import redis
from celery import platforms, signals

from bbq_assets.defs.cluster.executor import LEASE_SECONDS, broker, configured_executor
from bbq_assets.defs.cluster.internals import renew_leases, worker_app
from bbq_assets.defs.cluster.retries import ASKING_QUEUE, WORKER

_OTHER_QUEUE = "dagster"


def serve(name: str, slots: int) -> int:
    """Runs steps until it is told to stop or a node ends. Returns the exit code."""
    forking = multiprocessing.get_context("fork")
    stopping = forking.RawValue(c_bool)
    WORKER.name, WORKER.is_stopping = name, lambda: stopping.value

    def stop(*_: object) -> None:
        stopping.value = True

    # Imported before forking, so that the processes share one copy.
    for module in ("bbq_assets.definitions", "bbq_assets.models.endpoint.client", "dagster_postgres"):
        import_module(module)

    nodes = [
        forking.Process(target=_node, args=(name, queue, size, stop))
        for queue, size in ((ASKING_QUEUE, slots), (_OTHER_QUEUE, 1))
    ]
    for node in nodes:
        node.start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    ended: list[Any] = []
    while not ended and not stopping.value:
        ended = multiprocessing.connection.wait([node.sentinel for node in nodes], 0.1)
    exit_code = 0 if stopping.value else 1
    stopping.value = True
    # Celery then takes nothing new and waits for its steps, which see `stopping` and hand themselves back.
    for node in nodes:
        node.terminate()
    for node in nodes:
        node.join()
    return exit_code


def _node(name: str, queue: str, size: int, stop: Callable[..., None]) -> None:
    if sys.platform == "linux":
        platforms.set_pdeathsig("SIGKILL")
    # Celery warns about root because of pickled messages. These are JSON.
    os.environ["C_FORCE_ROOT"] = "1"
    app = worker_app(configured_executor())

    def ready(**_: object) -> None:
        threading.Thread(target=_keep_leases, name="bbq-leases", daemon=True).start()
        print(
            f"{name} is taking steps from the queue {queue!r}, {size} at a time.", file=sys.stderr, flush=True
        )

    # A service manager signals every process. One that is running a step must hand it back, not fail it.
    handlers: list[Any] = []
    signals.task_prerun.connect(lambda **_: handlers.append(signal.signal(signal.SIGTERM, stop)), weak=False)
    signals.task_postrun.connect(lambda **_: signal.signal(signal.SIGTERM, handlers.pop()), weak=False)
    signals.worker_ready.connect(ready)
    node = app.Worker(
        hostname=f"{queue}@{name}",
        queues=[queue],
        concurrency=size,
        loglevel="WARNING",
        redirect_stdouts=False,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
    )
    node.start()
    sys.exit(node.exitcode)


def _keep_leases() -> None:
    client = broker()
    while True:
        sleep(LEASE_SECONDS / 10)
        with suppress(redis.RedisError):
            renew_leases(client)
