"""Progress and notices, on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from bbq_assets.report.terminal import text
from bbq_assets.watcher import Watcher

_REDRAW_SECONDS = 0.1
_LINE_SECONDS = 5.0


def say(message: object, style: str = "") -> None:
    Console(file=sys.stderr, force_jupyter=False, soft_wrap=True).print(text(message, style))


class ConsoleWatcher(Watcher):
    """A bar in a terminal; in a log or a notebook, a line now and then."""

    def __init__(self, name: str = "") -> None:
        self._name = name
        self._bar: Progress | None = None
        self._started = self._shown = monotonic()

    def notice(self, message: str) -> None:
        if self._bar:
            self._bar.console.print(text(message, "yellow"))
        else:
            say(message, "yellow")

    def progress(self, done: int, total: int) -> None:
        moment = monotonic()
        if done == 0:
            self._started = self._shown = moment
            if self._bar:  # a run in waves starts counting again for each wave
                self._bar.reset(self._bar.task_ids[0], total=total, rate="")
            elif sys.stderr.isatty():
                self._bar = _bar(self._name, total)
        elif moment - self._shown >= (_REDRAW_SECONDS if self._bar else _LINE_SECONDS) or (
            self._bar and done == total
        ):
            self._shown, rate = moment, done / max(moment - self._started, 1e-9)
            if self._bar:
                self._bar.update(self._bar.task_ids[0], completed=done, rate=f"{rate:,.1f}/s")
            else:
                say(
                    f"{self._name}: {done:,} of {total:,}, {rate:,.1f}/s, {(total - done) / rate:,.0f} s left"
                )

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def _bar(name: str, total: int) -> Progress:
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[rate]}"),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(name, total=total, rate="")
    bar.start()
    return bar


@contextmanager
def watching(name: str) -> Iterator[ConsoleWatcher]:
    watcher = ConsoleWatcher(name)
    try:
        yield watcher
    finally:
        watcher.close()
