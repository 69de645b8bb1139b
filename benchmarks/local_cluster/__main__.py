"""A whole cluster on this machine: PostgreSQL, Redis, SeaweedFS, the Dagster UI and some workers."""

import argparse
import os
import shlex
import signal
import sys
import time
from pathlib import Path

from bbq_assets.errors import BBQError, require_extra
from benchmarks.local_cluster.services import Services, StackError, write_private
from benchmarks.local_cluster.stack import Stack


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.local_cluster", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".bbq/cluster"), help="for all state and logs")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--slots", type=int, default=2, help="models that each worker asks at once")
    parser.add_argument("--port", type=int, default=3000, help="of the UI")
    options = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        require_extra("cluster", "The local cluster", "dagster_celery", "dagster_postgres", "s3fs")
        with Services(options.folder) as services:
            _serve(services, options)
    except KeyboardInterrupt:
        print(f"Stopped. The results stay in {options.folder}.", file=sys.stderr)
    except (StackError, BBQError) as error:
        sys.exit(f"Error: {error}")


def _serve(services, options):
    variables = services.environment()
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    write_private(services.folder / "env", exports)
    inherited = dict(os.environ)
    if (data := inherited.get("BBQ_DATA")) and Path(data).exists():
        inherited["BBQ_DATA"] = str(Path(data).absolute())  # workers start in other folders
    with Stack(services.folder, inherited | variables) as stack:
        stack.start_ui(options.port, Path.cwd())
        for number in range(1, options.workers + 1):
            stack.start_worker(f"worker-{number}", options.slots)
        stack.wait_until_ready()
        print(
            f"The cluster is up, with {options.workers} workers. Ctrl-C stops it.\n"
            f"  UI:    {stack.url}\n"
            f"  Logs:  {options.folder / 'logs'}\n"
            f"  Shell: . .venv/bin/activate; . {shlex.quote(str(options.folder / 'env'))}; bbq show\n"
            "Each new or edited entry of models.yaml is evaluated by itself, and may cost money.",
            flush=True,
        )
        while True:
            time.sleep(1)
            # Not the workers: killing one is a fair thing to try.
            for process in (stack.ui, *services.processes.values()):
                process.check()


if __name__ == "__main__":
    main()
