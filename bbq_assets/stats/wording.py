"""A gate's sentences have two readers. Programs get fractions, as in the flags, and people get points."""

from collections.abc import Callable
from typing import NamedTuple, Self


class Worded(str):
    """A sentence as JSON and JUnit have it, which also knows how a screen says it."""

    __slots__ = ("on_screen",)
    on_screen: str

    def __new__(cls, text: str, on_screen: str = "") -> Self:
        """With no `on_screen`, screens leave the sentence out."""
        worded = super().__new__(cls, text)
        worded.on_screen = on_screen
        return worded


class Unit(NamedTuple):
    """How to write a measured figure, a threshold on a bias or a difference, and a threshold on a share."""

    figure: Callable[[float], str]
    limit: Callable[[float], str]
    share: Callable[[float], str]


def _points(number: str) -> str:
    return f"{number} point{'' if number == '1' else 's'}"


FRACTIONS = Unit("{:.4f}".format, "{:g}".format, "{:g}".format)
POINTS = Unit(
    lambda value: f"{100 * value:.{2 if 0 < value < 0.001 else 1}f} points",
    lambda value: _points(f"{100 * value:g}"),
    lambda value: f"{100 * value:g}%",
)


def in_both_units(sentence: Callable[[Unit], str]) -> Worded:
    return Worded(sentence(FRACTIONS), sentence(POINTS))


def on_screen(sentence: str) -> str:
    return sentence.on_screen if isinstance(sentence, Worded) else sentence
