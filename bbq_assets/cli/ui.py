"""`bbq ui`: Dagster's webserver and daemon, on the home's instance."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bbq_assets.errors import UsageError

if TYPE_CHECKING:
    from bbq_assets.settings.entry import Entry

HOST = "127.0.0.1"
# `dagster dev` recommends `dg dev`, which is a further package and wants a project folder.
_SUPERSEDED = "ignore:Function `dev_command` is superseded"


def ui(port: Annotated[int, Option(min=1, max=65535, help="The port, on this machine only.")] = 3000) -> None:
    """Open the Dagster UI. While it runs, new and edited entries of models.yaml are evaluated."""
    from bbq_assets.api.console import say
    from bbq_assets.defs import ui_process
    from bbq_assets.defs.automation import has_current_result, update_partitions
    from bbq_assets.defs.instance import dagster_home, open_instance
    from bbq_assets.settings.models_file import read_models_file
    from bbq_assets.settings.services import POSTGRES, REDIS
    from bbq_assets.store import entries
    from bbq_assets.store.home import REPORT, Home

    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None

    if POSTGRES.configured or REDIS.configured:
        POSTGRES.url()
        REDIS.url()
        from bbq_assets.defs.cluster.executor import check_broker

        check_broker()

    home, file = Home(), read_models_file()
    entries.follow(home, file)
    with open_instance(home) as instance:
        update_partitions(instance, home, entries.configured(home, file))

    say(f"Dagster will be at http://{HOST}:{port}. Ctrl-C stops it.", "bold")
    if REDIS.configured:
        say("Steps run on the cluster, and wait until a `bbq worker` takes them.")
    say(f"Each new or edited entry of {file.path} is evaluated by itself, and may cost money.")
    for name, entry in file.entries.items():
        say(f"  {name}: {_what_runs(entry, has_current_result(home, name, entry))}")
    for problem in file.problems:
        say(f"  Skipped: {problem}", "yellow")

    # Dagster starts in another folder, so it gets absolute paths.
    environment = os.environ | {
        "DAGSTER_HOME": str(dagster_home(home)),
        "BBQ_HOME": str(home.root),
        "BBQ_MODELS": str(file.path),
        ui_process.PROCESS_ID: str(os.getpid()),
        ui_process.FOLDER: str(Path.cwd()),
    }
    if can_fork := hasattr(os, "fork"):
        environment[ui_process.REPORT_URL] = f"http://{HOST}:{_free_port(port + 1)}/{REPORT}"
        say(f"The report will be at {environment[ui_process.REPORT_URL]}.")
    # A script's background job starts with SIGINT ignored, and Dagster stops its children with it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = ["dev", "--module-name", "bbq_assets.definitions", "--host", HOST, "--port", str(port)]
    arguments += ["--working-directory", str(Path.cwd())]
    module = "bbq_assets.cli.tethered" if can_fork else "dagster"
    os.chdir(environment["DAGSTER_HOME"])
    command = [sys.executable, "-W", _SUPERSEDED, "-m", module, *arguments]
    if can_fork:
        os.execve(sys.executable, command, environment)
    # On Windows exec splits an argument at its spaces, and gives the console back while Dagster runs on.
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches Dagster too, which is left to shut down
    sys.exit(subprocess.call(command, env=environment))


def _free_port(preferred: int) -> int:
    """The preferred port if it is free, so that the links in Dagster's records keep working. Else any free one."""
    try:
        probe = socket.create_server((HOST, preferred))
    except (OSError, OverflowError):
        probe = socket.create_server((HOST, 0))
    with probe:
        return int(probe.getsockname()[1])


def _what_runs(entry: "Entry", up_to_date: bool) -> str:
    if not entry.auto:
        return "runs only when you start it."
    if entry.discover:
        when = f"up to {entry.max_discovered} models matching {entry.model} run as they appear"
    else:
        when = "up to date" if up_to_date else "runs now, unless its last run failed or spent its budget"
    limits = [
        f"{name} {value:,}"
        for name in (("max_requests", "max_cost") if entry.backend.remote else ("max_requests",))
        if (value := getattr(entry, name)) is not None
    ]
    parts = [
        when,
        f"asked afresh {entry.refresh}" if entry.refresh else "",
        f"{entry.limit:,} items a category" if entry.limit else "every item",
        ", ".join(limits) or ("no spending limit" if entry.backend.paid else "free"),
    ]
    return "; ".join(filter(None, parts)) + "."
