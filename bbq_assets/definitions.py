"""The Dagster entry points: `defs` for a deployment of its own, and `build_definitions` for part of another."""

import os
from collections.abc import Sequence

import dagster as dg

from bbq_assets.defs import ui_process
from bbq_assets.defs.assemble import assemble
from bbq_assets.defs.partitions import CATEGORY, MODEL
from bbq_assets.defs.resources import HomeResource, SupervisedHome
from bbq_assets.names import user_path
from bbq_assets.settings.services import POSTGRES, REDIS
from bbq_assets.store.home import files_at

__all__ = ["CATEGORY", "MODEL", "build_definitions", "defs"]


def build_definitions(
    home: str | os.PathLike[str] | None = None,
    models: str | os.PathLike[str] | None = None,
    key_prefix: str | Sequence[str] | None = None,
    automation: bool = True,
) -> dg.Definitions:
    """The assets and jobs, with no executor, to pass to `Definitions.merge`.

    `home` and `models` stand in for BBQ_HOME and BBQ_MODELS. `key_prefix` goes before every asset's key.
    Without `automation` there are no sensors or schedules, so nothing is spent until a run is launched.
    """
    # Runs may start in another folder, so paths are made absolute here.
    resource = HomeResource(
        location=str(files_at(os.fspath(home)).root) if home else None,
        models=str(user_path(os.fspath(models)).absolute()) if models else None,
    )
    prefix = [key_prefix] if isinstance(key_prefix, str) else key_prefix or []
    return assemble(
        resource, prefix=[part for one in prefix for part in one.split("/") if part], automation=automation
    )


def _executor() -> dg.ExecutorDefinition:
    if not REDIS.configured:
        # A process for each step would spend longer starting than most steps take.
        return dg.in_process_executor
    POSTGRES.url()
    REDIS.url()
    from bbq_assets.defs.cluster.executor import on_workers

    return on_workers


ui_process.return_to_users_folder()
defs = assemble(SupervisedHome(), automation=True, executor=_executor())
