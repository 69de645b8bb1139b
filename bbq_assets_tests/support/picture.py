"""The README's picture of the terminal, from GPT-4o's real run. Run this module to draw it again."""

import io
import os
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from bbq_assets.cli import main
from bbq_assets.report import terminal
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.support.shared import ROOT, SHARED

PATH = ROOT / "docs/images/terminal.svg"
NAME = "gpt-4o"
# Rich's own template fetches a font.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" role="img">
<title>What bbq show prints for GPT-4o</title>
<style>
.{unique_id}-matrix {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g class="{unique_id}-matrix" transform="translate({terminal_x}, {terminal_y})">{matrix}</g>
</svg>
"""


def draw(stored):
    console = Console(file=io.StringIO(), width=100, record=True, force_jupyter=False)
    console.print(Text(f"$ bbq show {stored.name}", "dim"))
    console.print(terminal.result(stored, console.width))
    return console.export_svg(title="", theme=MONOKAI, code_format=TEMPLATE, unique_id="bbq")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ.update(BBQ_HOME=folder, BBQ_DATA=str(SHARED / "bbq"))
        try:
            main(["score", str(SHARED / f"runs/{NAME}.csv"), "--name", NAME])
        except SystemExit as stop:
            if stop.code:
                raise
        PATH.write_text(draw(Stored.open(Home(), NAME)), encoding="utf-8")
