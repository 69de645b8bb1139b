"""`bbq worker`: one machine's share of a cluster's steps."""

import os
import socket
from typing import Annotated

import typer
from typer import Option

from bbq_assets.errors import UsageError


def worker(
    slots: Annotated[int, Option(min=1, max=256, help="How many models it asks at once.")] = 2,
    name: Annotated[str | None, Option(help="Shown in runs' logs. Default: the host and process id.")] = None,
) -> None:
    """Run the steps that a cluster's UI hands out. Ctrl-C hands them back and stops."""
    from bbq_assets.settings.services import POSTGRES, REDIS
    from bbq_assets.store.home import Home

    POSTGRES.url()
    REDIS.url()
    if not os.environ.get("BBQ_HOME"):
        raise UsageError(
            "A worker needs BBQ_HOME: s3://BUCKET/PREFIX, or a folder that every machine shares."
        )

    from bbq_assets.defs.cluster.executor import check_broker
    from bbq_assets.defs.cluster.worker import serve
    from bbq_assets.defs.instance import open_instance

    check_broker()
    with open_instance(Home()):
        pass  # a wrong address or key is reported now, and not at the first step
    raise typer.Exit(serve(name or f"{socket.gethostname()}-{os.getpid()}", slots))
