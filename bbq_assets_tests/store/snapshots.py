"""Runs `bbq`, and copies the home each time a new kind of file is in it. A copy is what a kill would have left.

It looks before each file operation and after each SQL statement, so every run gives the same moments. It writes
snapshots.json, which maps each copy's folder to the files that were new in it.
"""

import json
import os
import re
import shutil
import sys
import threading
from pathlib import Path

from sqlalchemy import Engine, event

from bbq_assets.cli import main

HOME = os.environ["BBQ_HOME"]
FILE_OPERATIONS = ("open", "os.rename", "os.remove", "os.mkdir", "sqlite3.connect")

seen, snapshots = set(), {}
looking = threading.Lock()


def kind_of(path):
    """Temporary files and runs differ only by their ids. The first of each kind stands for the rest."""
    return re.sub(r"[0-9a-f-]{16,}", "*", path.removeprefix(HOME + os.sep))


def look(*_):
    if not looking.acquire(blocking=False):  # copying is a file operation too
        return
    try:
        files = {kind_of(top + os.sep + name) for top, _, names in os.walk(HOME) for name in names}
        if new := files - seen:
            seen.update(new)
            snapshots[shutil.copytree(HOME, f"killed-{len(snapshots)}")] = sorted(new)
    finally:
        looking.release()


def on_audit_event(name, arguments):
    if name in FILE_OPERATIONS and HOME in str(arguments[:2]):
        look()


if __name__ == "__main__":
    sys.addaudithook(on_audit_event)
    event.listen(Engine, "after_cursor_execute", look)
    try:
        main(sys.argv[1:])
    finally:
        Path("snapshots.json").write_text(json.dumps(snapshots))
