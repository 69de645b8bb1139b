"""The home's Dagster instance, which the CLI, the Python API, the UI and the daemon all share."""

from pathlib import Path

import dagster as dg

from bbq_assets.cluster.local_copies import own_dagster_home
from bbq_assets.cluster.services import POSTGRES
from bbq_assets.defs.internals import NO_COMPUTE_LOGS
from bbq_assets.store.home import Home

_CONFIG = """\
# Written once by bbq-assets, and yours to edit.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: {runs}
run_coordinator:
  module: bbq_assets.defs.run_queue
  class: EndpointAwareQueue
retention:
  sensor:
    purge_after_days:
      skipped: 2
"""
# This is stored, shown in the UI and sent through the broker, so it names the variable and not its value.
_CLUSTER_CONFIG = f"""\
storage:
  postgres:
    postgres_url:
      env: {POSTGRES.variable}
# Workers share no disk with the UI. What a step logs is in PostgreSQL.
compute_logs:
  module: {NO_COMPUTE_LOGS["module"]}
  class: {NO_COMPUTE_LOGS["class"]}
"""


def dagster_home(home: Home) -> Path:
    if POSTGRES.configured:
        return own_dagster_home(
            _config(home, "dagster/cluster.yaml", _CONFIG.format(runs=16) + _CLUSTER_CONFIG)
        )
    _config(home, "dagster/dagster.yaml", _CONFIG.format(runs=4))
    return Path(home.root.path, "dagster")


def _config(home: Home, path: str, default: str) -> bytes:
    if (config := home.read(path)) is None:
        home.write(path, config := default.encode())
    return config


def open_instance(home: Home) -> dg.DagsterInstance:
    # Two processes that create the tables at once trip over each other.
    with home.lock("dagster-instance"):
        # Despite its name, this keeps a folder that it is given. Capturing stdout and stderr would take the
        # terminal away from the progress bar and from notebooks.
        instance = dg.DagsterInstance.local_temp(str(dagster_home(home)), {"compute_logs": NO_COMPUTE_LOGS})
        # Each storage creates its tables when it is first used.
        instance.get_runs_count()
        _ = instance.schedule_storage
    return instance
