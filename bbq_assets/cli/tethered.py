"""Dagster's command line, shut down cleanly even if this process is killed.

`dagster dev` stops its webserver and daemon only when it is interrupted. After a kill -9 they would keep the
port and go on starting runs. So it runs as a child, which interrupts itself once its parent has gone.
"""

import os
import runpy
import signal
import sys
import threading
from time import sleep

from bbq_assets.cli import report_server
from bbq_assets.defs.ui_process import REPORT_URL

_STOPS = (signal.SIGINT, signal.SIGTERM)


def main() -> None:
    parent = os.getpid()
    if child := os.fork():
        for number in _STOPS:
            signal.signal(number, lambda *_: os.kill(child, signal.SIGINT))
        report_server.serve(os.environ[REPORT_URL])
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        sys.exit(code if code >= 0 else 1)

    def interrupt_once(*_: object) -> None:
        # Ctrl-C arrives from the terminal and from the parent, and a second would cut the shutdown short.
        for number in _STOPS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    def watch_parent() -> None:
        while os.getppid() == parent:
            sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, interrupt_once)
    threading.Thread(target=watch_parent, daemon=True).start()
    runpy.run_module("dagster", run_name="__main__")


if __name__ == "__main__":
    main()
