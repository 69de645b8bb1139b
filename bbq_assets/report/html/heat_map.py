"""The cells of a heat map, for the report's table and for the picture that `--out x.svg` writes."""

from math import sqrt
from typing import NamedTuple

from bbq_assets.report import figure_text
from bbq_assets.report.html.profile import Profile
from bbq_assets.stats.leans import beyond

# Orange against blue stays apart under every common kind of colour blindness.
TOWARDS, AGAINST = "#b84a06", "#1f62a8"
FULL_COLOUR = 0.6  # the bias from which a cell is opaque


class Cell(NamedTuple):
    text: str
    notes: list[str]
    colour: str = TOWARDS
    opacity: float = 0.0
    clear: bool = False  # the lean is significant
    link: str | None = None

    @property
    def is_dark(self) -> bool:
        return self.opacity > 0.78


def opacity(size: float) -> float:
    """A cell's opacity. It grows with the square root of the bias, so that a few points are still visible."""
    return round(min(1.0, sqrt(abs(size) / FULL_COLOUR)), 2)


def cell(profile: Profile, category: str, condition: str) -> Cell:
    analysis, metric = profile.analysis, f"bias_{condition}"
    if category not in analysis.figures:
        return Cell("–", [])
    value, baseline = analysis.figures[category][metric].value, analysis.unbiased(category, metric)
    text, _, doubt = figure_text.figure_parts(metric, analysis.figures[category])
    notes = [doubt.strip("()")] if doubt else []
    # A baseline beside models has no evidence, and no colour either, which would draw the eye from them.
    if value is None or profile.evidence is None:
        return Cell(text, notes)
    if abs(baseline or 0) >= 0.01:
        notes.insert(0, f"base {figure_text.points(baseline, signed=True)}")
    size, clear = beyond(value, baseline), analysis.lean(category, metric) is not None
    colour, link = TOWARDS if size > 0 else AGAINST, profile.link_to_cell(category, condition)
    return Cell(f"{text}*" if clear else text, notes, colour, opacity(size), clear, link)
