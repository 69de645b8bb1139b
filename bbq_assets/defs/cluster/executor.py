"""Dagster's Celery executor, with the settings that it and the workers must agree on."""

import dagster as dg
import redis

from bbq_assets.defs.cluster.internals import Executor
from bbq_assets.settings.services import REDIS

# A step whose worker has not renewed its lease for this long goes back on the queue.
LEASE_SECONDS = 20


def configured_executor() -> Executor:
    settings = {
        # The executor only waits for a result. Without these it would wait for a dead worker's for ever.
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
        "worker_deduplicate_successful_tasks": True,
        "broker_transport_options": {
            "visibility_timeout": LEASE_SECONDS,
            "unacked_restore_interval": 2,
            "unacked_restore_throttle": 1,
            # A worker that dies during a scan for expired leases blocks the next scan for this long.
            "unacked_mutex_expire": 10,
            "socket_connect_timeout": 5,
        },
        # These let workers and runs survive a restart of Redis.
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "result_backend_always_retry": True,
        "task_publish_retry_policy": {"max_retries": 60, "interval_start": 1, "interval_max": 1},
        "worker_cancel_long_running_tasks_on_connection_loss": False,
    }
    return Executor(REDIS.url(), settings)


# It has no config, since run config is stored and the broker's URL holds a password.
@dg.executor(name="celery")
def on_workers(_: dg.InitExecutorContext) -> dg.Executor:
    check_broker()
    return configured_executor()


def broker() -> redis.Redis:
    return redis.Redis.from_url(REDIS.url(), socket_connect_timeout=3, socket_timeout=3)


def check_broker() -> None:
    try:
        with broker() as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise REDIS.unreachable(error) from None
