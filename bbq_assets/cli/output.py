"""Results, on stdout or in the file that --out names."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console, RenderableType

from bbq_assets.api.console import say
from bbq_assets.errors import UsageError
from bbq_assets.names import user_path
from bbq_assets.report import terminal, verdict
from bbq_assets.report.judgement import Judgement

# A pipe has no width, and a row that is wrapped cannot be searched.
_PIPE_WIDTH = 200


def display(render: Callable[[int], RenderableType]) -> None:
    """Print what `render` returns for the terminal's width."""
    console = Console(width=None if sys.stdout.isatty() or "COLUMNS" in os.environ else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(render(console.width), crop=False)
    lines = "\n".join(line.rstrip() for line in captured.get().splitlines()) + "\n"
    encoding = sys.stdout.encoding or "utf-8"  # a StringIO has none
    print(lines.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def display_gate(judgement: Judgement) -> None:
    """A terminal gets a table. A pipe or a file gets Markdown, since it may be bound for a pull request."""
    if sys.stdout.isatty():
        display(lambda width: terminal.gate(judgement, width))
    else:
        print(verdict.as_markdown(judgement))


def say_if_renamed(name: str, shown_as: str) -> None:
    if shown_as != name:
        say(
            f"{name} is called {shown_as} in this file, since its name is made from a model id that may be private. "
            "To choose what it is called, run it with --name, which reuses its replies.",
            "yellow",
        )


@contextmanager
def writing_to(out: Path) -> Iterator[Path]:
    try:
        yield user_path(out).absolute()
    except OSError as error:
        raise UsageError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
