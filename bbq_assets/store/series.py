"""A matrix's results, in the order in which its values were last written. Over one setting, they are a series.

All of it is read from the home, and holds for a result whose private texts are withheld too.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from bbq_assets.errors import UsageError
from bbq_assets.store import catalog, entries
from bbq_assets.store.home import Home, warn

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


def member_names(home: Home, names: Sequence[str]) -> list[str]:
    """The names, with each matrix's replaced by those of its members that have a result."""
    matrices = entries.matrices(home)
    return [
        one for name in names for one in (_made(home, name, matrices[name]) if name in matrices else [name])
    ]


def _made(home: Home, name: str, matrix: entries.SavedMatrix) -> list[str]:
    made = {member: result for member in matrix.members if (result := catalog.current(home, member))}
    # The entry may have had no matrix before, or have none now. Its name stands for whichever ran last.
    own = catalog.current(home, name)
    if own and all(result.requested < own.requested for result in made.values()):
        return [name]
    if not made:
        raise UsageError(f"The matrix {name} has no result yet. Make them with `bbq run {name}`.")
    if lacking := [member for member in matrix.members if member not in made]:
        more = f" and {len(lacking) - 1} more" if lacking[1:] else ""
        warn(
            f"{name} has no result yet for {lacking[0]}{more}. `bbq run {name}` asks only for what is missing."
        )
    return list(made)


def _step(stored: "Stored", matrices: dict[str, entries.SavedMatrix]) -> tuple[str, int] | None:
    own_name = (stored.unshared or stored).name
    for name, matrix in matrices.items():
        if matrix.is_series and own_name in matrix.members:
            return name, matrix.members.index(own_name)
    return None
