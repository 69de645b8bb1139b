"""Running a command: timed in a process of its own, or untimed in this one."""

import io
import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from time import perf_counter
from typing import NamedTuple

BBQ = [sys.executable, "-m", "bbq_assets"]
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DO_NOT_TRACK": "1",
    "OPENAI_API_KEY": "none",
}


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak memory. On Linux it is never less than this process had when the command started.
    output: str


def measure(command, folder, *, exit_codes=(0,), **variables):
    """Runs a command in `folder`, with these environment variables added. Any other exit code ends the benchmark."""
    words, environment = list(map(str, command)), os.environ | OFFLINE | variables
    with tempfile.TemporaryFile("w+") as log:
        started = perf_counter()
        with subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = perf_counter() - started
        log.seek(0)
        output = log.read()
    if os.waitstatus_to_exitcode(status) not in exit_codes:
        sys.exit(f"{' '.join(words)} failed:\n{output[-3000:]}")
    return Measured(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)


def bbq(*arguments, exit_codes=(0,)):
    """Runs `bbq` in this process, which saves its start-up time, and returns what it printed."""
    from bbq_assets.cli import main

    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as printed:
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            if (stop.code or 0) not in exit_codes:
                raise
    return printed.buffer.getvalue().decode()
