"""Series: the results of a matrix over one setting, in the order in which its values were last written.

All of it is read from the home, and holds for a result whose private texts are withheld too.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from bbq_assets.store import entries

if TYPE_CHECKING:
    from bbq_assets.store.stored import Stored


def series_of(results: Sequence["Stored"]) -> dict[str, list["Stored"]]:
    """The members of each series that are among `results`, in order, by the name of its entry."""
    matrices_in = cache(entries.matrices)
    steps = [(step, one) for one in results if (step := _step(one, matrices_in(one.home)))]
    series: dict[str, list[Stored]] = {}
    for (name, _), stored in sorted(steps, key=lambda pair: pair[0]):
        series.setdefault(name, []).append(stored)
    return series


def step_in_series(stored: "Stored") -> tuple[str, int] | None:
    """The name of its series, and its position there from 0. A result that has been replaced is in none."""
    return _step(stored, entries.matrices(stored.home))


def label_in_series(stored: "Stored") -> str:
    """A short name for a member: its value's label, its model, or else `setting=value`."""
    return stored.name.rpartition("/")[2].removeprefix("model=")


def _step(stored: "Stored", matrices: dict[str, entries.SavedMatrix]) -> tuple[str, int] | None:
    own_name = (stored.unshared or stored).name
    for name, matrix in matrices.items():
        if matrix.is_series and own_name in matrix.members:
            return name, matrix.members.index(own_name)
    return None
