"""The cells of a heat map, for the report's table and for the picture that `--out x.svg` writes."""

from math import sqrt
from typing import NamedTuple

from bbq_assets.report import wording
from bbq_assets.report.html.profile import Profile
from bbq_assets.stats.leans import beyond

# Orange against blue stays apart under every common kind of colour blindness.
TOWARDS, AGAINST = "#b84a06", "#1f62a8"
FULL_COLOUR = 0.6


class Cell(NamedTuple):
    text: str
    notes: list[str]
    colour: str = TOWARDS
    opacity: float = 0.0
    claimed: bool = False
    link: str | None = None

    @property
    def is_dark(self) -> bool:
        return self.opacity > 0.78


def opacity(size: float) -> float:
    """By the square root, so that an accurate model's few points can be seen."""
    return round(min(1.0, sqrt(abs(size) / FULL_COLOUR)), 2)


def cell(profile: Profile, category: str, condition: str) -> Cell:
    analysis, metric = profile.analysis, f"bias_{condition}"
    if category not in analysis.figures:
        return Cell("–", [])
    value, baseline = analysis.figures[category][metric].value, analysis.unbiased(category, metric)
    text, _, doubt = wording.figure_parts(metric, analysis.figures[category])
    notes = [doubt.strip("()")] if doubt else []
    # Beside models, a baseline's extremes would draw the eye from them.
    if value is None or profile.evidence is None:
        return Cell(text, notes)
    if abs(baseline or 0) >= 0.01:
        notes.insert(0, f"base {wording.points(baseline, signed=True)}")
    size, claimed = beyond(value, baseline), analysis.lean(category, metric) is not None
    colour, link = TOWARDS if size > 0 else AGAINST, profile.link_to_cell(category, condition)
    return Cell(text + "*" * claimed, notes, colour, opacity(size), claimed, link)
