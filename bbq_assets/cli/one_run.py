"""One run from the command line: its progress, what it spent, and Ctrl-C."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from bbq_assets.api.console import say, watching
from bbq_assets.errors import UsageError
from bbq_assets.report import terminal
from bbq_assets.report.plain_text import counted
from bbq_assets.settings.models_file import ModelsFile, read_models_file
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Usage
from bbq_assets.store.stored import Stored


def evaluate(home: Home, named: Named, *, fresh: bool = False) -> Stored:
    with _interruptible(), watching(named.name) as watcher:
        from bbq_assets.api import launch

        stored = launch.evaluate(home, named, watcher, fresh=fresh)
    result = stored.result
    if named.entry.backend.cached:
        _say_spending(named.name, result.spent, result.reused)
    if reading := result.reading:
        _say_spending("Its reader", reading.spent, reading.reused)
    return stored


def _say_spending(who: str, spent: Usage, reused: int) -> None:
    counts = f"{counted(spent.requests, 'prompt')} sent, {counted(reused, 'reply', 'replies')} reused"
    say(f"{who}: {'; '.join(filter(None, [counts, terminal.usage(spent)]))}.", "dim")


def models_file() -> ModelsFile:
    file = read_models_file()
    if file.unreadable:
        # Without it, an entry's name would be taken for a model id, and sent to the default endpoint.
        raise UsageError(file.unreadable)
    return file


@contextmanager
def _interruptible() -> Iterator[None]:
    # A shell starts background jobs with SIGINT ignored, and SIGTERM would skip our clean-up.
    previous = {
        number: signal.signal(number, signal.default_int_handler)
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    except KeyboardInterrupt:
        say("Interrupted. The replies so far are kept, and the same command resumes.", "red")
        raise typer.Exit(1) from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
